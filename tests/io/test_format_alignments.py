"""What align writes: SAM, PAF and arrays of scores."""

import re

import numpy as np
import pytest

from sequences import align, family, fasta, sam_rows, tool, trace


def samtools(cpu, *arguments):
    return [line.split("\t") for line in tool(cpu, "samtools", *arguments).splitlines()]


def test_an_input_or_an_earlier_result_is_not_replaced(cpu):
    operand = fasta(cpu, "s.txt", ["AA", "A"])
    (cpu.folder / "m.txt").write_text("A\nA 1\n")
    for name in ("s.txt", "m.txt"):
        assert "is an input" in cpu.refusal(
            "align", operand, "--matrix=m.txt", "-o", name, "--force"
        )
    (cpu.folder / "a.sam").touch()
    assert "--force" in cpu.refusal("align", operand, "-o", "a.sam")


@pytest.mark.parametrize("name, more", [("a.sam", "--memory=200K"), ("a.paf", "--io=mpiio")])
def test_a_disk_that_fills_up_leaves_nothing(cpu, name, more):
    """The SAM's spool passes the limit of 16 KiB. The PAF's does not, but its output does."""
    operand = f"gen:dna,n={80 if name == 'a.sam' else 30},length=6"
    options = {"ranks": 2, "fault": "full-disk", "env": {"FAULT_RANK": 1}, "code": 1}
    assert f"cannot write {name}" in cpu.refusal("align", operand, "-o", name, more, **options)


def counts(cigar):
    """Of matches and of columns."""
    runs = [(int(length), step) for length, step in re.findall(r"(\d+)(\D)", cigar)]
    return sum(n for n, step in runs if step == "="), sum(n for n, _ in runs)


def test_sam_and_paf_have_each_pair_in_order_on_any_ranks(cpu):
    queries, targets = family(1, [90, 0, 25, 300]), family(2, [0, 20, 280, 85, 30])
    targets.append(targets[3])  # a tie for the best
    operands = fasta(cpu, "q.fa", queries), fasta(cpu, "t.fa", targets), "--gap-open=2.5"
    sam, paf = [], []
    for q, query in enumerate(queries):
        traced = [trace(query, target, gap_open=2.5) for target in targets]
        best = 1 + np.argmax([score for score, _ in traced[1:]])
        for t, (score, cigar) in enumerate(traced):
            matches, columns = counts(cigar)
            n, m, flag = len(query), len(targets[t]), 256 * (t != best)
            edits = f"NM:i:{columns - matches}"
            tags = f"AS:i:{int(score + np.copysign(0.5, score))} sc:f:{score:g}"
            place = f"{flag} t{t} 1 255 {cigar}" if m else f"{flag + 4} * 0 0 *"
            sam.append(f"q{q} {place} * 0 0 {query or '*'} * {edits if m else ''} {tags}".split())
            spans = f"q{q} {n} 0 {n} + t{t} {m} 0 {m} {matches} {columns} 255"
            paf.append(f"{spans} {edits} {tags} cg:Z:{cigar}".split())
    for ranks, more in [(1, []), (5, ["--memory=200K", "--io=mpiio"])]:
        assert sam_rows(cpu, *operands, *more, ranks=ranks) == sam
        cpu.run("align", *operands, *more, "-o", "a.paf", "--force", ranks=ranks)
        assert [row.split("\t") for row in (cpu.folder / "a.paf").read_text().splitlines()] == paf
    samtools(cpu, "view", "-b", "-o", "a.bam", "a.sam")
    assert samtools(cpu, "view", "a.bam") == sam
    # samtools counts the edits again, and complains if they differ.
    samtools(cpu, "view", "-e", "qlen > 0", "-o", "some.bam", "a.bam")
    fasta(cpu, "r.fa", targets[1:], [f"t{t}" for t in range(1, 6)])
    samtools(cpu, "calmd", "some.bam", "r.fa")


@pytest.mark.parametrize(
    "query, target, sam, paf",
    [
        ("ACGTTGCA", "CCCCCACGTTGCACCC", ["6", "8="], "8 0 8 + t0 16 5 13 8 8"),
        ("TTTACGGAGCA", "ACGGAGCACCCC", ["1", "3S8="], "11 3 11 + t0 12 0 8 8 8"),
        ("ACGGATCAGCTTTT", "CCACGGAGCAGC", ["3", "5=1X4=4S"], "14 0 10 + t0 12 2 12 9 10"),
    ],
)
def test_free_end_gaps_are_no_part_of_an_alignment(cpu, query, target, sam, paf):
    operands = fasta(cpu, "q.fa", [query]), fasta(cpu, "t.fa", [target]), "--free-end-gaps"
    (row,) = sam_rows(cpu, *operands)
    assert [row[3], row[5]] == sam and f"NM:i:{sam[1].count('X')}" in row
    cpu.run("align", *operands, "-o", "a.paf")
    assert (cpu.folder / "a.paf").read_text().split()[1:11] == paf.split()
    matches, columns = paf.split()[-2:]
    assert f"{matches}/{columns}" in cpu.run("align", *operands).stdout
    samtools(cpu, "calmd", "a.sam", "t.fa")


def test_sam_gets_names_and_residues_that_it_allows(cpu):
    queries = fasta(cpu, "q.fa", ["AC*X", "ACGT", "AC"], ["@q", "*", "é"])
    targets = fasta(cpu, "t.fa", ["ACGT", "AC", "ACGT"], ["*t(1)", "=", "*t(1)"])
    done = cpu.run("align", queries, targets, "--pairs=zip", "-o", "a.sam")
    assert "forbids in a query's name" in done.stderr and "in a target's name" in done.stderr
    rows = samtools(cpu, "view", "-h", "--no-PG", "a.sam")
    assert [row[1:] for row in rows[1:3]] == [["SN:_t_1_", "LN:4"], ["SN:_", "LN:2"]]
    assert [(row[0], row[1], row[2], row[9]) for row in rows[4:]] == [
        ("_q", "0", "_t_1_", "ACNN"),
        ("_", "0", "_", "ACGT"),
        ("__", "0", "_t_1_", "AC"),
    ]


def test_sam_has_no_room_for_protein_or_a_score_past_32_bits(cpu):
    (row,) = sam_rows(cpu, fasta(cpu, "p.fa", ["MEL*" * 600] * 2), "--match=1e6")
    assert row[5:] == ["2400=", "*", "0", "0", "*", "*", "NM:i:0", "sc:f:2400000000"]
    assert len(samtools(cpu, "view", "a.sam")) == 1


@pytest.mark.parametrize(
    "names, cause",
    [(["a(", "a)"], "record 2 (a)) would have that of record 1"), (["a" * 255, "b"], "254")],
)
def test_names_that_sam_cannot_hold_are_refused(cpu, names, cause):
    operand = fasta(cpu, "s.fa", ["AC", "AG"], names)
    assert cause in cpu.refusal("align", operand, "-o", "a.sam")


def test_array_formats_take_the_scores(cpu):
    operands = "gen:dna,n=5,length=30,seed=1", "gen:dna,n=7,length=20,seed=2", "--gap-open=1.5"
    result = align(cpu, *operands)
    assert result.query_names == [f"seq{k}" for k in range(1, 6)]
    cpu.run("align", *operands, "-o", "a.npy", ranks=2)
    cpu.run("align", *operands, "-o", "a.csv")
    np.testing.assert_array_equal(np.load(cpu.folder / "a.npy"), result.scores)
    np.testing.assert_array_equal(np.loadtxt(cpu.folder / "a.csv", delimiter=","), result.scores)
