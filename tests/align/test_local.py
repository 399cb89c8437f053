"""Local alignment and the reverse strand, against a full matrix, Biopython and samtools."""

import itertools
import re

import numpy as np
import pytest

from harness import assert_same_bits
from sequences import (
    AMINO_ACIDS,
    POSITIONS,
    align,
    draw,
    family,
    fasta,
    mutate,
    options_of,
    reverse_complement,
    tool,
    trace,
    trace_locally,
)

AFFINE = {"match": 2, "mismatch": -3, "gap_open": 5, "gap_extend": 2}
WIDE = {"match": 1e6, "mismatch": -999999.9, "gap_open": 1e6, "gap_extend": 0.1}
SCHEMES = [{}, AFFINE, {"match": 1, "mismatch": 0, "gap_open": 0, "gap_extend": 0}, WIDE]


def expected(query, target, local=True, both=False, **scheme):
    """The score, the CIGAR, the positions and the strand."""
    found = []
    for strand in (1, -1)[: 1 + both]:
        bases = query if strand > 0 else reverse_complement(query)
        if not local:
            found.append((*trace(bases, target, **scheme), (), strand))
            continue
        score, cigar, (start, end, *rest) = trace_locally(bases, target, **scheme)
        part = (start, end) if strand > 0 else (len(query) - end, len(query) - start)
        found.append((score, cigar, (*part, *rest), strand))
    return max(found, key=lambda one: one[0])


def assert_aligned(result, pairs, **settings):
    strands = result.more.get("strand", np.ones(result.scores.shape)).flat
    for k, pair in enumerate(pairs):
        positions = tuple(result.more[name].flat[k] for name in POSITIONS if name in result.more)
        found = result.scores.flat[k], result.cigars[k], positions, strands[k]
        assert found == expected(*pair, **settings), pair


def planted(seed, lengths, piece=60, letters="ACGT"):
    """Unrelated sequences with a relative of one piece in each, on either strand."""
    rng, shared = np.random.default_rng(seed), draw(np.random.default_rng(0), piece, letters)
    sequences = []
    for length in lengths:
        at = rng.integers(length + 1)
        own = (
            draw(rng, at, letters) + mutate(rng, shared, letters) + draw(rng, length - at, letters)
        )
        sequences.append(reverse_complement(own) if rng.integers(2) else own)
    return sequences


@pytest.mark.parametrize("scheme", SCHEMES, ids=range(len(SCHEMES)))
def test_ends_and_cigars_are_those_of_the_full_matrix(tessera, scheme):
    """Two letters make many ties."""
    queries = [*family(1, [0, 1, 7, 64, 140], "AT"), "GG", *planted(1, [90])]
    targets = [*family(2, [30, 0, 1, 131, *range(5, 20)], "AT"), *planted(2, [1500])]
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets)
    for both in False, True:
        options = "--local", *options_of(**scheme), *["--strands=both"] * both, "--check"
        result = align(tessera, *operands, *options)
        assert_aligned(result, itertools.product(queries, targets), both=both, **scheme)
    alone = align(tessera, *operands, *options, "--score-only")
    assert_same_bits(alone.scores, result.scores)
    assert alone.more == {}


@pytest.mark.parametrize("free_ends", [False, True])
def test_a_global_alignment_takes_the_better_strand(tessera, free_ends):
    queries = [*planted(3, range(20)), "ACGT", "", "AARYKMBDHVNSW"]
    targets = [*planted(4, [0, 9]), "ACGT", "", "WSNBDHVKMRYTT"]
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets)
    options = *options_of(**AFFINE, free_ends=free_ends), "--strands=both", "--check"
    result = align(tessera, *operands, *options, ranks=2)
    pairs = itertools.product(queries, targets)
    assert_aligned(result, pairs, local=False, both=True, free_ends=free_ends, **AFFINE)
    assert (result.cigars[-1], result.more["strand"][-1, -1]) == ("13=", -1)
    assert_same_bits(align(tessera, *operands, *options, "--score-only").scores, result.scores)


@pytest.mark.parametrize(
    "name", ["blosum45", "blosum50", "blosum62", "blosum80", "blosum90", "pam30", "pam70", "pam250"]
)
def test_scores_of_proteins_are_biopythons(tessera, name):
    """Single residues show every value of the matrix in the global scores."""
    matrix = pytest.importorskip("Bio.Align.substitution_matrices").load(name.upper())
    sequences = [*matrix.alphabet, *family(5, [20, 90, 600], matrix.alphabet)]
    operand = fasta(tessera, "s.fa", sequences)
    for mode in "local", "global":
        aligner = pytest.importorskip("Bio.Align").PairwiseAligner(
            mode=mode, substitution_matrix=matrix, open_gap_score=-10, extend_gap_score=-0.5
        )
        options = "--matrix", name, "--score-only", *["--local"] * (mode == "local")
        right = [[aligner.score(a, b) for b in sequences] for a in sequences]
        np.testing.assert_array_equal(align(tessera, operand, operand, *options).scores, right)


def test_a_local_score_past_16_bits_is_computed_again(tessera):
    rng = np.random.default_rng(6)
    queries = ["W" * 700, draw(rng, 50, AMINO_ACIDS)]
    targets = [*("W" * n for n in range(270, 310)), "W" * 900]
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets)
    options = "--local", "--matrix=blosum62", "--gap-extend=0.1", "--score-only", "--check"
    assert align(tessera, *operands, *options).scores[0].tolist() == [
        11 * n for n in [*range(270, 310), 700]
    ]


@pytest.mark.parametrize("scheme", [AFFINE, WIDE], ids=["narrow", "wide"])
def test_one_long_pair_on_any_ranks_and_memory(tessera, scheme):
    """The alignment is longer than the first window in which its start is sought."""
    rng = np.random.default_rng(7)
    left, right = draw(rng, 300), draw(rng, 300)
    query = reverse_complement(draw(rng, 700) + left + right + draw(rng, 500))
    target = draw(rng, 400) + mutate(rng, left) + "N" * 2500 + mutate(rng, right) + draw(rng, 300)
    scheme = scheme | {"gap_extend": 0.1}
    operands = fasta(tessera, "q.fa", [query]), fasta(tessera, "t.fa", [target])
    for ranks, more in [(1, []), (1, ["--memory=400K"]), (3, [])]:
        options = "--local", "--strands=both", *options_of(**scheme), *more
        result = align(tessera, *operands, *options, ranks=ranks)
        assert_aligned(result, [(query, target)], both=True, **scheme)
    assert result.more["target_end"] - result.more["target_start"] > 3000


def test_one_operand_has_positions_above_the_diagonal(cpu):
    sequences = planted(8, [10, 20, 30, 40])
    result = align(cpu, fasta(cpu, "s.fa", sequences), "--local", "--strands=both", ranks=3)
    for a, b in itertools.product(range(4), repeat=2):
        right = expected(sequences[a], sequences[b], both=True)[2:] if a < b else ((-1,) * 4, 0)
        assert (
            tuple(result.more[name][a, b] for name in POSITIONS),
            result.more["strand"][a, b],
        ) == right


def test_samtools_finds_simulated_reads_where_they_came_from(cpu):
    """Each read has an adapter that matches nothing, and two substitutions away from its ends."""
    rng = np.random.default_rng(9)
    genome = {"one": draw(rng, 3000), "two": draw(rng, 2000)}
    fasta(cpu, "genome.fa", genome.values(), list(genome))
    reads, truth = [], []
    for k in range(60):
        name, start, is_reverse = list(genome)[k % 2], rng.integers(1900), rng.integers(2)
        bases = list(genome[name][start : start + 100])
        for at in rng.choice(np.arange(20, 80, 5), 2, replace=False):
            bases[at] = reverse_complement(bases[at])
        bases, quality = "NNNNN" + "".join(bases), draw(rng, 105, "#5?I")
        truth.append([f"r{k}", str(16 * is_reverse), name, str(start + 1), bases, quality])
        reads.append((reverse_complement(bases), quality[::-1]) if is_reverse else (bases, quality))
    (cpu.folder / "reads.fq").write_text(
        "".join(f"@r{k}\n{b}\n+\n{q}\n" for k, (b, q) in enumerate(reads))
    )
    command = "align", "reads.fq", "genome.fa", "--local", "--strands=both", *options_of(**AFFINE)
    cpu.run(*command, "-o", "all.sam", ranks=3)
    cpu.run(*command, "--top=1", "-o", "a.sam", ranks=2)
    for name in "all.sam", "a.sam":
        rows = [
            line.split("\t") for line in tool(cpu, "samtools", "view", "-F256", name).splitlines()
        ]
        assert [row[:4] + row[9:11] for row in rows] == truth
        assert all(row[5].startswith("5S") for row in rows)
    tool(cpu, "samtools", "calmd", "a.sam", "genome.fa")  # it would warn of a wrong NM
    stats = tool(cpu, "samtools", "stats", "a.sam")
    assert float(re.search(r"error rate:\s+(\S+)", stats)[1]) == 2 / 100
    assert tool(cpu, "samtools", "fastq", "a.sam") == (cpu.folder / "reads.fq").read_text()

    cpu.run(*command, "--top=1", "-o", "a.paf")
    for line, (_, flag, name, start, *_) in zip(
        (cpu.folder / "a.paf").read_text().splitlines(), truth, strict=True
    ):
        part = ["0", "100", "-"] if flag == "16" else ["5", "105", "+"]
        assert line.split("\t")[2:11] == [
            *part,
            name,
            str(len(genome[name])),
            str(int(start) - 1),
            str(int(start) + 99),
            "98",
            "100",
        ]


def test_a_pair_with_nothing_in_common_aligns_nothing(cpu):
    command = "align", fasta(cpu, "q.fa", ["AAAA"]), fasta(cpu, "t.fa", ["CCC"]), "--local"
    for name, line in [
        ("a.sam", "q0 4 * 0 0 * * 0 0 AAAA * AS:i:0"),
        ("a.paf", "q0 4 0 0 + t0 3 0 0 0 0 255 NM:i:0 AS:i:0 cg:Z:"),
        ("a.m8", ""),
    ]:
        cpu.run(*command, "-o", name)
        assert re.sub(r"@.*\n", "", (cpu.folder / name).read_text()).split() == line.split()


def test_a_drawing_has_the_positions_on_the_strand_that_was_given(cpu):
    operands = fasta(cpu, "q.fa", ["TTGGGCATT"]), fasta(cpu, "t.fa", ["CTGCCCC"])
    assert cpu.run("align", *operands, "--local", "--strands=both").stdout == (
        "q0 with t0: score 5, identity 5/5 (100.0%), reverse strand\n\n"
        "q0    7 TGCCC 3\n"
        "        |||||\n"
        "t0    2 TGCCC 6\n"
    )


@pytest.mark.parametrize(
    "words, cause",
    [
        ("gen:dna,n=2,length=9 --local --free-end-gaps", "no end gaps"),
        ("gen:protein,n=2,length=99 --strands both", "these sequences are protein"),
        ("gen:dna,n=2,length=9 --strands both --matrix pam30", "the matrix is for protein"),
        ("s.fa --strands both --matrix m", "lacks G, which a reverse strand has"),
    ],
)
def test_refusals(cpu, words, cause):
    fasta(cpu, "s.fa", ["AC", "CC"])
    (cpu.folder / "m").write_text("A C\nA 1 0\nC 0 1\n")
    assert cause in cpu.refusal("align", *words.split())
