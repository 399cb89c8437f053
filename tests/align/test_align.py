"""Scores and CIGARs, against Biopython and against a traceback of the full matrix."""

import itertools

import numpy as np
import pytest

from harness import ROOT, assert_same_bits
from sequences import AMINO_ACIDS, align, family, fasta, options_of, trace

AFFINE = {"match": 2, "mismatch": -3, "gap_open": 5, "gap_extend": 2}
SCHEMES = [
    {},
    AFFINE | {"free_ends": True},
    {"match": 1.5, "mismatch": -0.7, "gap_open": 2.1, "gap_extend": 0},
    {"match": 1, "mismatch": 0, "gap_open": 0, "gap_extend": 0},
    {"match": 1e6, "mismatch": -999999.9, "gap_open": 1e6, "gap_extend": 0.1},
]


def assert_traced(result, pairs, **scheme):
    scores, cigars = zip(*(trace(*pair, **scheme) for pair in pairs), strict=True)
    assert result.scores.ravel().tolist() == list(scores)
    assert result.cigars == list(cigars)


def biopython(queries, targets, matrix=None, free_ends=False, **given):
    scheme = {"match": 1, "mismatch": -1, "gap_open": 1, "gap_extend": 1} | given
    aligner = pytest.importorskip("Bio.Align").PairwiseAligner(mode="global")
    aligner.match_score, aligner.mismatch_score = scheme["match"], scheme["mismatch"]
    if matrix is not None:
        aligner.substitution_matrix = matrix
    aligner.open_gap_score, aligner.extend_gap_score = -scheme["gap_open"], -scheme["gap_extend"]
    if free_ends:
        aligner.end_gap_score = 0
    return np.round([[aligner.score(query, target) for target in targets] for query in queries], 1)


def test_the_bundled_pair_scores_0(tessera):
    result = align(tessera, ROOT / "inputs/query.fa", ROOT / "inputs/target.fa", "--repeat", 2)
    assert_traced(result, [("GCATGCT", "GATTACA")])
    found = result.record["result"]
    assert (found["score"], found["min_score"], found["max_score"]) == (0, 0, 0)
    assert (found["pairs"], found["cells"], len(result.record["samples"])) == (1, 49, 2)
    assert result.record["inputs"][0]["path"] == str(ROOT / "inputs/query.fa")
    assert [(i["shape"], i["residues"]) for i in result.record["inputs"]] == [([1], 7)] * 2


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: " ".join(options_of(**scheme)))
def test_cigars_are_those_of_the_full_matrix(tessera, scheme):
    """Two letters make many ties."""
    queries = family(1, [0, 1, 7, 33, 64, 140], "AC")
    targets = family(2, [30, 0, 1, 2, 65, 131], "AC")
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets)
    result = align(tessera, *operands, *options_of(**scheme), "--check")
    assert result.scores.shape == (6, 6)
    assert_traced(result, itertools.product(queries, targets), **scheme)
    alone = align(tessera, *operands, *options_of(**scheme), "--score-only", "--check")
    assert_same_bits(alone.scores, result.scores)
    assert alone.cigars is None
    found = alone.record["result"]
    assert (found["min_score"], found["max_score"]) == (result.scores.min(), result.scores.max())
    assert "score" not in found


@pytest.mark.parametrize("scheme", [AFFINE, *SCHEMES[:3]], ids=range(4))
def test_scores_are_biopythons(tessera, scheme):
    queries, targets = family(3, range(9, 300, 40)), family(4, range(5, 200, 3))
    expected = biopython(queries, targets, **scheme)
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets)
    result = align(tessera, *operands, *options_of(**scheme), "--score-only")
    np.testing.assert_array_equal(result.scores, expected)


@pytest.mark.parametrize("name, theirs", [("blosum62", "BLOSUM62"), ("EDNAFULL", "NUC.4.4")])
def test_built_in_matrices_are_biopythons(tessera, name, theirs):
    """Single residues show every value, and longer sequences the default gaps."""
    matrix = pytest.importorskip("Bio.Align.substitution_matrices").load(theirs)
    letters = matrix.alphabet
    sequences = [*letters, *family(5, [20, 90, 150], letters)]
    operand = fasta(tessera, "s.fa", sequences)
    for more, scheme in [
        ([], {"gap_open": 10, "gap_extend": 0.5}),
        (["--free-end-gaps", "--gap-open=11", "--gap-extend=1", "--score-only"], {"gap_open": 11}),
    ]:
        result = align(tessera, operand, operand, "--matrix", name, *more, "--check")
        expected = biopython(sequences, sequences, matrix, bool(more), **scheme)
        np.testing.assert_array_equal(result.scores, expected)


def test_a_matrix_file_has_a_row_for_the_query_and_unknown_fills_it(tessera):
    arrays = pytest.importorskip("Bio.Align.substitution_matrices")
    values = np.random.default_rng(6).integers(-40, 20, (21, 21)) / 10 + 5 * np.eye(21)
    matrix = arrays.Array(AMINO_ACIDS + "X", 2, values.round(1))
    text = "# A comment\n" + format(matrix, "%.1f").lower()
    (tessera.folder / "m.txt").write_text(text, newline="\r\n")
    queries, targets = (family(seed, [5, 40, 80], AMINO_ACIDS + "UO") for seed in (7, 8))
    masked = ([s.replace("U", "X").replace("O", "X") for s in side] for side in (queries, targets))
    expected = biopython(*masked, matrix, gap_open=3, gap_extend=0.5)
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets)
    options = "--matrix", "m.txt", "--unknown", "x", "--gap-open", 3, "--check"
    np.testing.assert_array_equal(align(tessera, *operands, *options, ranks=2).scores, expected)
    alone = align(tessera, *operands, *options, "--score-only")
    np.testing.assert_array_equal(alone.scores, expected)


def test_enough_short_pairs_for_all_threads_to_pack_them(tessera):
    """Every 97th pair is compared, and --check rescores the rest."""
    queries, targets = (family(seed, [0, 1, *range(8, 43)]) * 300 for seed in (14, 15))
    targets = targets[5:] + targets[:5]
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets), "--pairs=zip"
    result = align(tessera, *operands, *options_of(**AFFINE), "--memory=90M", "--check")
    result.scores, result.cigars = result.scores[::97], result.cigars[::97]
    assert_traced(result, zip(queries[::97], targets[::97], strict=True), **AFFINE)


@pytest.mark.heavy
def test_faults_that_other_programs_have(tessera):
    """On more ranks than pairs, so that they split."""
    queries = ["A" * 20000, "CCAGG", "A" * 300 + "T" * 300]
    targets = ["A" * 20000, "CCGG", "A" * 300 + "C" * 1000 + "T" * 300]
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets)
    result = align(tessera, *operands, "--pairs", "zip", *options_of(**AFFINE), ranks=4)
    assert result.scores.tolist() == [40000, 8 - 5, 1200 - 5 - 999 * 2]
    assert result.cigars == ["20000=", "2=1I2=", "300=1000D300="]


def test_scores_past_32_bits(tessera):
    queries, targets = family(9, [700, 40]), family(10, [650, 50])
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets), "--pairs=zip"
    result = align(tessera, *operands, *options_of(**SCHEMES[-1]), ranks=2)
    assert result.scores[0] * 10 > 2**32
    assert_traced(result, zip(queries, targets, strict=True), **SCHEMES[-1])


def test_a_free_end_gap_whose_cost_would_pass_32_bits(tessera):
    operands = fasta(tessera, "q.fa", ["A" * 300 + "C" * 300]), fasta(tessera, "t.fa", ["A" * 300])
    scheme = {"match": 1e6, "mismatch": -0.1, "gap_open": 1e6, "gap_extend": 1e6}
    result = align(tessera, *operands, *options_of(**scheme, free_ends=True))
    assert result.cigars == ["300=300I"]


@pytest.mark.parametrize("scheme", [SCHEMES[1], SCHEMES[-1]], ids=["free ends", "wide"])
def test_one_pair_down_a_wavefront_of_ranks(tessera, scheme):
    query, target = family(13, [2900, 2300])
    operands = fasta(tessera, "q.fa", [query]), fasta(tessera, "t.fa", [target])
    for ranks, more in [(3, []), (4, ["--memory=400K", "--transport=staged"])]:
        result = align(tessera, *operands, *options_of(**scheme), *more, ranks=ranks)
        assert_traced(result, [(query, target)], **scheme)
        assert all(rank["bytes_received"] > 8 * 2300 for rank in result.record["per_rank"][1:])


@pytest.mark.heavy
def test_a_read_against_a_long_target_needs_little_more_than_the_target(tessera):
    operands = "gen:dna,length=150", "gen:dna,length=1000000,seed=1"
    record = tessera.record("align", *operands, "--score-only", "--memory=2M")
    assert record["result"]["score"] == 150 - (1000000 - 150)  # it is a subsequence


@pytest.mark.parametrize("ranks, memory", [(1, "200K"), (2, "1G"), (3, "300K"), (5, "2M")])
def test_long_and_short_pairs_on_any_ranks_and_memory(tessera, ranks, memory):
    queries = family(11, [30, 1500, 0, 60, 45, 900, *range(20, 50)])
    targets = family(12, [25, 1400, 9, 1100, 0, 40, *range(50, 20, -1)])
    operands = fasta(tessera, "q.fa", queries), fasta(tessera, "t.fa", targets), "--pairs=zip"
    options = *options_of(**AFFINE), "--memory", memory, "--check"
    result = align(tessera, *operands, *options, ranks=ranks)
    assert_traced(result, zip(queries, targets, strict=True), **AFFINE)


@pytest.mark.parametrize("ranks, more", [(1, []), (3, ["--memory=200K", "--io=mpiio"])])
def test_one_operand_gives_a_mirrored_matrix(tessera, ranks, more):
    sequences = family(13, [400, 0, *[3, 9, 14, 6] * 20, 300])
    operand, count = fasta(tessera, "s.fa", sequences), len(sequences)
    square = align(tessera, operand, operand)
    np.fill_diagonal(square.scores, np.nan)
    upper = np.triu(np.ones((count, count)), 1).flat
    result = align(tessera, operand, *more, "--check", ranks=ranks)
    assert_same_bits(result.scores, square.scores)
    assert result.cigars == [
        c if kept else "" for c, kept in zip(square.cigars, upper, strict=True)
    ]
    assert result.query_names == result.target_names == [f"s{k}" for k in range(count)]
    assert result.record["result"]["pairs"] == count * (count - 1) // 2
    alone = align(tessera, operand, *more, "--score-only", "--check", ranks=ranks)
    assert_same_bits(alone.scores, square.scores)
    assert alone.record["result"]["max_score"] == np.nanmax(square.scores)


@pytest.mark.parametrize(
    "fault, more, cause",
    [
        ("score", [], "its CIGAR has"),
        ("cigar", [], "its CIGAR has a wrong run"),
        ("detour", [], "the reference implementation finds"),
        ("score", ["--score-only"], "the reference implementation finds"),
    ],
)
def test_the_check_catches_a_wrong_result(cpu, fault, more, cause):
    operands = "gen:dna,n=9,length=40,seed=1", "gen:dna,n=70,length=30,seed=2"
    options = {"fault": fault, "code": 3, "ranks": 2, "env": {"FAULT_RANK": 1}}
    done = cpu.run("align", *operands, *more, "--check", "-o", "a.h5", **options)
    assert cause in done.stderr
    assert not cpu.run_of("a.h5")["check"]["passed"]


@pytest.mark.heavy
@pytest.mark.parametrize("fault", [None, "score"])
def test_a_score_too_large_for_plain_code_needs_a_cigar_as_witness(tessera, fault):
    operands = "gen:dna,length=20100,seed=1", "gen:dna,length=20000,seed=2"
    options = {"fault": fault, "code": 3 if fault else 0, "ranks": 2}
    record = tessera.record("align", *operands, "--score-only", "--check", **options)
    assert record["check"]["error"] == (1 if fault else 0)
