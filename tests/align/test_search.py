"""--top, .m8, and targets that are not held in memory."""

import gzip
import math
import re
import subprocess
import sys

import numpy as np
import pytest

from harness import BUILD, assert_same_bits, is_sanitized
from sequences import (
    AMINO_ACIDS,
    POSITIONS,
    align,
    draw,
    family,
    fasta,
    mutate,
    reverse_complement,
    tool,
)

BLASTP = "--local", "--matrix=blosum62", "--gap-open=12", "--gap-extend=1"


def proteins(tessera, queries=5, targets=150):
    """Each query has relatives among the targets, and some targets come twice."""
    rng = np.random.default_rng(1)
    asked = [draw(rng, length, AMINO_ACIDS) for length in rng.integers(30, 200, queries)]
    database = [draw(rng, length, AMINO_ACIDS) for length in rng.integers(10, 300, targets)]
    for k in range(0, targets, 7):
        database[k] += mutate(rng, asked[k % queries][k % 20 :], AMINO_ACIDS)
    database += database[:30:3]
    return fasta(tessera, "q.fa", asked), fasta(tessera, "t.fa", database)


def assert_best_of(hits, everything, top):
    scores = np.nan_to_num(everything.scores, nan=-np.inf)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    np.testing.assert_array_equal(hits.more["target"], best)
    assert_same_bits(hits.scores, np.take_along_axis(everything.scores, best, 1))
    if hits.cigars:
        places = best + scores.shape[1] * np.arange(len(scores))[:, None]
        assert hits.cigars == [everything.cigars[place] for place in places.flat]
        for name, values in everything.more.items():
            np.testing.assert_array_equal(hits.more[name], values.flat[places])


@pytest.mark.parametrize("ranks, memory", [(1, "1G"), (2, "200K"), (3, "1G"), (7, "300K")])
def test_hits_are_the_best_of_all_pairs_on_any_ranks_and_memory(tessera, ranks, memory):
    operands = proteins(tessera)
    everything = align(tessera, *operands, *BLASTP)
    options = *BLASTP, "--top=12", "--memory", memory, "--check"
    hits = align(tessera, *operands, *options, ranks=ranks)
    assert_best_of(hits, everything, 12)
    assert hits.target_names == everything.target_names
    assert (hits.record["result"]["pairs"], hits.record["result"]["hits"]) == (800, 60)


@pytest.mark.parametrize("more", [[], ["--score-only", "--repeat=2"]])
def test_global_hits_of_both_strands_with_long_pairs_among_them(tessera, more):
    queries = [*family(2, [40, 0]), reverse_complement(family(3, [2600])[0])]
    operands = (
        fasta(tessera, "q.fa", queries),
        fasta(tessera, "t.fa", family(4, [2500, 0, *range(20, 60)])),
    )
    everything = align(tessera, *operands, "--strands=both")
    hits = align(tessera, *operands, "--strands=both", "--top=2", "--check", *more, ranks=3)
    assert_best_of(hits, everything, 2)


def test_one_operand_is_searched_against_the_others_and_spare_places_are_marked(cpu):
    operand = fasta(cpu, "s.fa", family(5, [30, 31, 30, 45]))
    everything = align(cpu, operand, operand, "--local")
    hits = align(cpu, operand, "--local", "--top=5", "--check", ranks=3)
    assert np.isnan(hits.scores[:, 3:]).all() and hits.cigars[3::5] == hits.cigars[4::5] == [""] * 4
    assert all((hits.more[name][:, 3:] == -1).all() for name in ("target", *POSITIONS))
    np.fill_diagonal(everything.scores, np.nan)
    hits.scores, hits.more = hits.scores[:, :3], {k: v[:, :3] for k, v in hits.more.items()}
    hits.cigars = [cigar for k, cigar in enumerate(hits.cigars) if k % 5 < 3]
    assert_best_of(hits, everything, 3)


def test_a_sequence_is_not_aligned_with_itself(cpu):
    """That pair would be refused, as it does not fit."""
    long = draw(np.random.default_rng(8), 200_000)
    operand = fasta(cpu, "s.fa", [long[500:560], long, long[9000:9050]])
    hits = align(cpu, operand, "--local", "--top=1", "--memory=4M")
    assert hits.more["target"].tolist() == [[1], [0], [1]] and hits.cigars == ["60=", "60=", "50="]
    assert hits.record["result"]["pairs"] == 6


def test_a_long_hit_keeps_within_the_memory_on_several_ranks(cpu):
    operands = "gen:dna,length=260", "gen:dna,n=20,length=250000,seed=1"
    hits = align(cpu, *operands, "--top=1", "--memory=1500K", "--check", ranks=2)
    assert all(rank["peak_bytes"] <= 1500 * 1024 for rank in hits.record["per_rank"])


def test_the_screen_needs_no_memory_for_places_without_a_hit(cpu):
    operands = "gen:dna,n=100000,length=5", "gen:dna,length=5,seed=1"
    assert "99800 more hits" in cpu.run("align", *operands, "--top=1e6", "--score-only").stdout


def test_runs_of_n_in_a_local_search_get_a_warning(cpu):
    operand = fasta(cpu, "s.fa", ["AC" + "N" * 10, "N" * 12])
    assert "runs of N" in cpu.run("align", operand, "--local").stderr
    rows, _ = m8_rows(cpu, operand, "--local", "--gap-open=7", "--gap-extend=2", ranks=2)
    assert [row[10:] for row in rows] == [["nan", "nan"]]
    assert "runs of N" not in cpu.run("align", operand, "--local", "--matrix=ednafull").stderr


def m8_rows(cpu, *arguments, **options):
    done = cpu.run("align", *arguments, "-o", "hits.m8", "--force", **options)
    return [line.split("\t") for line in (cpu.folder / "hits.m8").read_text().splitlines()], done


@pytest.mark.parametrize("matrix, theirs", [("blosum62", "BL62"), ("blosum80-blast", "BL80")])
def test_hits_have_the_highest_raw_scores_of_ssearch(cpu, matrix, theirs):
    operands = proteins(cpu)
    tool(
        cpu, "ssearch36", "-q", "-p", "-s", theirs, "-f", -11, "-g", -1, "-R", "raw.txt", *operands
    )
    raw = np.full((5, 160), -1)
    for query, block in enumerate((cpu.folder / "raw.txt").read_text().split("\n>>>")[1:]):
        for target, score in re.findall(r"^t(\d+)(?:\s+\S+){4}\s+(\d+)", block, re.MULTILINE):
            raw[query, int(target)] = int(score)
    hits = align(
        cpu, *operands, *(w.replace("blosum62", matrix) for w in BLASTP), "--top=10", ranks=2
    )
    np.testing.assert_array_equal(hits.more["target"], np.argsort(-raw, 1, kind="stable")[:, :10])
    np.testing.assert_array_equal(hits.scores, -np.sort(-raw, 1)[:, :10])


def test_m8_has_the_columns_of_blast(cpu):
    """The expected lines are those of blastp and blastn 2.12, but for the E-value. blastp cuts
    its 112.8 bits to 112."""
    query = "MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQAPILSRVGDGTQDNLSGAEKAVQVKVKALPDAQ"
    target = "GGGG" + query[:20] + "W" + query[21:40] + query[43:] + "PPPP"
    operands = fasta(cpu, "q.fa", [query]), fasta(cpu, "t.fa", ["CCC", target])
    (row,), _ = m8_rows(cpu, *operands, *BLASTP, "--top=1")
    assert " ".join(row[:10] + row[11:]) == "q0 t1 93.939 66 1 1 1 66 5 67 112.8"
    assert float(row[10]) == pytest.approx(66 * 74 * 2 ** -float(row[11]), rel=0.04)
    screen = cpu.run("align", *operands, *BLASTP, "--top=1").stdout.splitlines()
    assert screen[1].split()[:2] + screen[1].split()[3::3] == ["q0", "t1", row[11], "1-66"]

    bases = "GATTACAGGCTTACCGATCGGATCCATGCAAGTCTAGCTAGGATCTTAGC"
    operands = (
        fasta(cpu, "q.fa", ["CCCC" + bases]),
        fasta(cpu, "t.fa", ["AAAAAAA" + reverse_complement(bases[:20] + "T" + bases[21:]) + "A"]),
    )
    blastn = (
        "--local",
        "--strands=both",
        "--match=2",
        "--mismatch=-3",
        "--gap-open=7",
        "--gap-extend=2",
    )
    (row,), _ = m8_rows(cpu, *operands, *blastn)
    assert " ".join(row[:10] + row[11:]) == "q0 t0 98.000 50 1 0 5 54 57 8 86.9"


def test_m8_has_no_statistics_without_published_parameters(cpu):
    rows, done = m8_rows(cpu, *proteins(cpu), "--local", "--matrix=pam70", "--top=1", ranks=2)
    assert len(rows) == 5 and all(math.isnan(float(x)) for row in rows for x in row[10:])
    assert "with --gap-open 11 --gap-extend 1" in done.stderr


@pytest.mark.parametrize("more", [[], ["--score-only"]])
def test_the_check_catches_a_search_with_wrong_scores(cpu, more):
    options = {"fault": "score", "code": 3, "ranks": 2, "env": {"FAULT_RANK": 1}}
    done = cpu.run("align", *proteins(cpu), *BLASTP, "--top=3", "--check", *more, **options)
    assert "has the score" in done.stderr


@pytest.mark.parametrize(
    "words, cause",
    [
        ("gen:dna,length=9 gen:dna,length=9 --pairs zip --top 1", "none to choose from"),
        ("gen:dna,n=2,length=9 --top 0", "--top"),
        ("gen:dna,n=1e6,length=1 --top 1e6", "lower --top"),
    ],
)
def test_refusals(cpu, words, cause):
    assert cause in cpu.refusal("align", *words.split())


def test_files_past_the_memory_give_the_same_results(tessera):
    """They go through scratch files: a FASTQ file with qualities, and RNA that is recoded there."""
    rng = np.random.default_rng(6)
    bases = rng.choice(np.frombuffer(b"ACGU", "u1"), (9000, 150))
    text = b"".join(b"@\n%b\n+\n%b\n" % (row.tobytes(), row[::-1].tobytes()) for row in bases)
    (tessera.folder / "large.fq.gz").write_bytes(gzip.compress(text, 1))
    small = fasta(tessera, "small.fa", [bases[8998, 50:90].tobytes().decode().replace("U", "T")])
    for operands, more in [((small, "large.fq.gz"), ["--top=3"]), (("large.fq.gz", small), [])]:
        lines = []
        for ranks, memory in (1, "1G"), (3, "2M"):
            options = "--local", *more, "--memory", memory, "-o", "a.sam", "--force"
            tessera.run("align", *operands, *options, ranks=ranks)
            lines.append(re.sub(r"@PG.*", "", (tessera.folder / "a.sam").read_text()))
        assert lines[0] == lines[1] and re.search(r"seq8999\t.*40=", lines[0])
    assert set(tessera.contents()) == {"large.fq.gz", "small.fa", "a.sam"}

    spilling = "align", small, "large.fq.gz", "--memory=2M"
    assert "TESSERA_SCRATCH" in tessera.refusal(
        *spilling, env={"TESSERA_SCRATCH": "missing"}, ranks=2
    )
    (tessera.folder / "large.fq.gz").write_bytes(gzip.compress(text + b"@last\nA-\n+\nII\n", 1))
    assert "record 9001 (last)" in tessera.refusal(*spilling, ranks=2)


@pytest.mark.heavy
@pytest.mark.skipif(is_sanitized(), reason="AddressSanitizer holds on to freed memory")
def test_memory_does_not_grow_with_the_database(cpu):
    rng = np.random.default_rng(7)
    rows = [row.tobytes() for row in rng.choice(np.frombuffer(b"ACGT", "u1"), (1000, 1000))]
    query = fasta(cpu, "q.fa", [rows[5][:20].decode()])
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    measure += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    kibibytes = []
    for copies in 8, 128:
        (cpu.folder / "t.fa").write_bytes(b"".join(b">\n%b\n" % row for row in rows) * copies)
        words = "align", query, "t.fa", "--local", "--top=2", "--memory=8M", "--device=cpu"
        command = sys.executable, "-c", measure, BUILD / "tessera", *words
        done = subprocess.run(command, cwd=cpu.folder, capture_output=True, text=True, check=True)
        *_, first, second, peak = done.stdout.splitlines()
        assert [line.split()[1:3] for line in (first, second)] == [
            ["seq6", "20"],
            ["seq1006", "20"],
        ]
        kibibytes.append(int(peak))
    assert kibibytes[1] - kibibytes[0] < 30_000
