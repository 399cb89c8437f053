"""What align prints, generates and refuses."""

import collections

import numpy as np
import pytest

from harness import ROOT
from sequences import AMINO_ACIDS, align, family, fasta, trace


def test_a_few_short_pairs_are_drawn_as_the_user_wrote_them(cpu):
    done = cpu.run("align", ROOT / "inputs/query.fa", ROOT / "inputs/target.fa", ranks=2)
    assert done.stdout == (
        "query with target: score 0, identity 4/8 (50.0%)\n\n"
        "query     1 GCA-TGCU 7\n"
        "            | | |.|.\n"
        "target    1 G-ATTACA 7\n"
    )
    sequences = family(1, [130, 150])
    lines = cpu.run("align", fasta(cpu, "s.fa", sequences)).stdout.splitlines()
    for name, sequence in zip(("s0", "s1"), sequences, strict=True):
        rows = [line.split() for line in lines[1:] if line.startswith(name)]
        assert len(rows) == 3
        assert "".join(row[2] for row in rows).replace("-", "") == sequence
        assert all(sequence[int(a) - 1 : int(b)] == s.replace("-", "") for _, a, s, b in rows)


@pytest.mark.parametrize("more", [[], ["--score-only"]])
def test_more_pairs_get_a_table_of_the_first(cpu, more):
    sequences = family(2, range(20, 28))
    lines = cpu.run("align", fasta(cpu, "s.fa", sequences), *more, ranks=3).stdout.splitlines()
    pairs = [(a, b) for a in range(8) for b in range(a + 1, 8)][:20]
    expected = [[f"s{a}", f"s{b}", f"{trace(sequences[a], sequences[b])[0]:g}"] for a, b in pairs]
    assert [line.split()[:3] for line in lines[1:-1]] == expected
    assert ("identity" in lines[0]) == (not more)
    assert lines[-1].startswith("and 8 more pairs")


def test_u_is_t_in_bases_and_itself_in_protein(cpu):
    rna = fasta(cpu, "rna.fa", ["ACGUNR", "ACGTNR"])
    assert align(cpu, rna).cigars[1] == "6="
    (cpu.folder / "m").write_text("A U\nA 2 -1\nU -1 3\n")
    assert align(cpu, fasta(cpu, "au.fa", ["AUU", "ATU"]), "--matrix", "m").scores[0, 1] == 8
    protein = fasta(cpu, "protein.fa", ["MEU*", "MET*"])
    done = cpu.run("align", protein)
    assert "||.|" in done.stdout and "--matrix blosum62" in done.stderr
    # Both score as X, and stay two residues.
    pair = fasta(cpu, "pair.fa", ["WUUW", "WOUW"])
    result = align(cpu, pair, "--matrix", "blosum62", "--unknown", "X")
    assert (result.scores[0, 1], result.cigars[1]) == (11 - 1 - 1 + 11, "1=1X2=")


def generated(cpu, operand, **options):
    """The residues, from the first lines of the drawn pairs."""
    lines = cpu.run("align", operand, "gen:dna,length=0", **options).stdout.splitlines()
    return "".join(line.split()[2] for line in lines[1:] if "-" not in line and "seq" in line)


@pytest.mark.parametrize("kind, letters", [("dna", "ACGT"), ("protein", AMINO_ACIDS)])
def test_generated_residues_are_uniform_and_depend_on_seed_and_index(cpu, kind, letters):
    first = generated(cpu, f"gen:{kind},n=10,length=2000")
    assert len(first) == 20000
    assert generated(cpu, f"gen:{kind},n=3,length=701,seed=0", ranks=2) == first[:2103]
    other = generated(cpu, f"gen:{kind},n=10,length=2000,seed=1")
    # Neighbours, and two seeds at one place, make all pairs of letters equally often.
    for pairs in (zip(first[::2], first[1::2], strict=True), zip(first, other, strict=True)):
        counts = collections.Counter(pairs)
        found = np.array([counts[a, b] for a in letters for b in letters])
        assert found.sum() == counts.total()
        chi_squared = ((found - found.mean()) ** 2).sum() / found.mean()
        assert chi_squared < found.size + 5 * np.sqrt(2 * found.size)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("align one.fa", "one.fa holds one sequence"),
        ("align two.fa --pairs zip", "needs two operands"),
        ("align one.fa two.fa --pairs zip", "one.fa holds 1 and two.fa holds 2"),
        ("align two.fa --gap-open -2", "--gap-open is a cost"),
        ("align two.fa --gap-extend 2", "--gap-extend, 2, is above --gap-open, 1"),
        ("align two.fa --match 0.25", "at most one decimal"),
        ("align two.fa --mismatch -1000001", "at most 1000000"),
        ("align two.fa --matrix ednafull --match 2", "either it or --match"),
        ("align two.fa --matrix blosum46", "nor one of blosum45, "),
        ("align two.fa --matrix ednafull", "two.fa, record 2 (t1): the matrix ednafull lacks X, at position 3; give --unknown N"),  # noqa: E501
        ("align two.fa --matrix ednafull --unknown X", "not a letter of the matrix"),
        ("align two.fa --unknown N", "give --matrix too"),
        ("align two.fa --dtype f32", "gives f64"),
        ("align two.fa --score-only -o a.sam", "--score-only does not compute"),
        ("align two.fa -o a.bam", "use .h5, .sam, .paf or .m8"),
        ("align two.fa -o a.png", "use .h5, .sam, .paf or .m8"),
        ("align gen:uniform,shape=3x3", "is an array"),
        ("align gen:dna,n=2", "needs length="),
        ("align gen:dna,n=2,length=3e9", "from 0 to 2000000000"),
        ("align gen:dna,n=1e9,length=1e9", "lower n or length"),
        ("convert gen:protein,length=9", "only align takes"),
        ("convert two.fa", "only align takes"),
    ],
)  # fmt: skip
def test_refusals(cpu, arguments, cause):
    fasta(cpu, "one.fa", ["ACGT"])
    fasta(cpu, "two.fa", ["ACGT", "ACXT"])
    assert cause in cpu.refusal(*arguments.split())
