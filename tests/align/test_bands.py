"""Similar sequences are computed in a band, with the results of the full matrix."""

import functools

import numpy as np
import pytest

from sequences import (
    POSITIONS,
    align,
    draw,
    fasta,
    options_of,
    reverse_complement,
    trace,
    trace_locally,
)

EDIT = {"match": 0, "mismatch": -1, "gap_open": 1, "gap_extend": 1}
AFFINE = {"match": 1, "mismatch": -1, "gap_open": 5, "gap_extend": 2}


def computed_share(result):
    return result.record["counts"]["computed_cells"] / result.record["result"]["cells"]


@functools.cache
def similar(length, every=150):
    """Repeats give gaps many equal places, and one gap crosses each row that a sweep saves."""
    rng = np.random.default_rng(length)
    query = "".join(draw(rng, 40) + draw(rng, 2) * 12 for _ in range(length // 64))
    target = query
    for at in sorted(
        {*rng.integers(length - 9, size=length // every), *range(509, length - 9, 512)}
    )[::-1]:
        target = (
            target[:at]
            + draw(rng, rng.integers(7))
            + target[at + (6 if at % 512 == 509 else rng.integers(3)) :]
        )
    return query, target


@pytest.mark.heavy
@pytest.mark.parametrize(
    "scheme", [EDIT, AFFINE, AFFINE | {"free_ends": True}], ids=["edit", "affine", "free ends"]
)
def test_the_cigar_is_that_of_the_full_matrix(tessera, scheme):
    """The memory is too small for a batch."""
    query, target = similar(4480)
    operands = fasta(tessera, "q.fa", [query[20:]]), fasta(tessera, "t.fa", [target[:-9]])
    score, cigar = trace(query[20:], target[:-9], **scheme)
    result = align(tessera, *operands, *options_of(**scheme), "--memory=3M")
    assert (result.scores.item(), result.cigars) == (score, [cigar]) and computed_share(
        result
    ) < 0.5
    alone = align(tessera, *operands, *options_of(**scheme), "--score-only")
    assert alone.scores.item() == score


@pytest.mark.heavy
def test_many_pairs_make_their_trials_in_batches(tessera):
    """They are enough for that to pay on a GPU."""
    query, target = similar(4480, 600)
    operands = fasta(tessera, "q.fa", [query] * 200), fasta(tessera, "t.fa", [target, query])
    result = align(tessera, *operands, *options_of(**AFFINE))
    assert result.cigars == [trace(query, target, **AFFINE)[1], "4480="] * 200
    assert computed_share(result) < 0.1


@pytest.mark.heavy
def test_a_local_alignment_on_the_reverse_strand(tessera):
    query, target = similar(4480, 600)
    query, target = "C" * 30 + query, "A" * 9 + target
    operands = fasta(tessera, "q.fa", [reverse_complement(query)]), fasta(tessera, "t.fa", [target])
    score, cigar, (start, end, *rest) = trace_locally(query, target, **AFFINE)
    result = align(
        tessera, *operands, *options_of(**AFFINE), "--local", "--strands=both", "--memory=3M"
    )
    assert (result.scores.item(), result.cigars) == (score, [cigar])
    assert [result.more[name].item() for name in POSITIONS] == [
        len(query) - end,
        len(query) - start,
        *rest,
    ]


def test_work_follows_the_differences_on_any_ranks_and_memory(tessera):
    """One pair has gaps that take it out of the first trial's band."""
    query, target = similar(30016)
    moved = target[:5000] + target[5200:20000] + "A" * 200 + target[20000:]
    operands = fasta(tessera, "q.fa", [query]), fasta(tessera, "t.fa", [query, target, moved])
    options = *operands, *options_of(**AFFINE)
    first = align(tessera, *options)
    assert first.cigars[0] == "30016="
    assert "200D" in first.cigars[2]
    for ranks, more in [(3, []), (1, ["--memory=4M"]), (2, ["--score-only"])]:
        other = align(tessera, *options, *more, ranks=ranks)
        assert "--memory=4M" not in more or computed_share(other) < 0.15
        assert other.scores.tolist() == first.scores.tolist() and other.cigars in (
            None,
            first.cigars,
        )
    aligner = pytest.importorskip("Bio.Align").PairwiseAligner(
        mode="global", match_score=1, mismatch_score=-1, open_gap_score=-5, extend_gap_score=-2
    )
    assert first.scores[0, 2] == aligner.score(query, moved)


@pytest.mark.parametrize("more", [[], ["--local"]])
def test_an_unrelated_pair_costs_little_more_than_its_matrix(tessera, more):
    operands = "gen:dna,length=30000", "gen:dna,length=30000,seed=1"
    assert (
        computed_share(align(tessera, *operands, *options_of(**AFFINE), *more, "--score-only"))
        < 1.1
    )
