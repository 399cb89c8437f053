"""Ranks walk their stripes of a long pair from guessed cells, which must change no CIGAR. The pairs
differ too much for a band."""

import numpy as np
import pytest

from sequences import align, draw, fasta, mutate, options_of

LENGTH = 12_000
AFFINE = {"match": 2, "mismatch": -3, "gap_open": 6, "gap_extend": 1}


def pairs():
    rng = np.random.default_rng(5)
    one, other = draw(rng, LENGTH), draw(rng, LENGTH)
    relative = mutate(rng, one)
    return {
        "related": (one, mutate(rng, mutate(rng, relative)), {}, True),
        "related, in 64 bits": (one, relative, {"match": 999_999, "gap_open": 999_998}, True),
        "in one run": (one + other[:2000], one, AFFINE, True),
        "with a gap across stripes": (one, relative[:3000] + relative[7000:], AFFINE, False),
        "with a false peak": (
            one,
            one[:5000] + other[:500] + relative,
            AFFINE | {"free_ends": True},
            False,
        ),
        "full of ties": (draw(rng, LENGTH, "AC"), draw(rng, LENGTH, "AC"), {}, False),
    }


PAIRS = pairs()


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.heavy
def test_guessed_walks_give_the_cigar_of_one_rank(tessera, name):
    query, target, scheme, is_guessed = PAIRS[name]
    operands = fasta(tessera, "q.fa", [query]), fasta(tessera, "t.fa", [target])
    arguments = *operands, *options_of(**scheme), "--memory=4M"
    alone, together = align(tessera, *arguments), align(tessera, *arguments, ranks=3)
    assert (together.scores, together.cigars) == (alone.scores, alone.cigars)
    if is_guessed:  # of the upper two stripes, all but the first tile or two
        assert together.record["counts"]["guessed_rows"] > 0.6 * LENGTH * 2 / 3
