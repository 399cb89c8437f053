"""ts_plan, from which the model takes its plans. test_model_bytes.py compares them with runs."""

import json

import pytest

from tessera import Error, _library
from tessera_analysis.model import NotModelled
from tessera_analysis.model.plans import plan

IMAGE = {"shape": [40, 6], "reach": [1, 1], "wraps": False}
IMAGE |= {"read_grain": [1, 6], "write_grain": [1, 1]}
PAIRS = {"traces": False, "span": [3, 0, 0], "rows_at_once": 128, "ramps": [128]}
PROBLEMS = {
    "stream": {"shape": [6, 4]},
    "reduction": {"shape": [9000, 3], "block": [1, 1], "axis": 0},
    "panels": {"m": 9, "k": 8, "n": 7, "element_bytes": 8, "panel_depth": 4},
    "image": IMAGE | {"wraps": True},
    "jacobi": {"shape": [30, 40], "halo": 3},
    "multigrid": {"shape": [30, 40], "halo": 6, "least_block": 64},
    "bodies": {"bodies": 100, "tile": 32},
    "alignments": PAIRS | {"pairs": 1, "cells": 9e6, "largest": [3000, 3000], "traces": True},
}


def test_the_docs_example():
    assert plan("stream", 2, shape=[6, 4]) == {"ranks": [{"elements": 12}, {"elements": 12}]}


def test_a_step_has_its_messages_and_each_ranks_boxes():
    boxes = [[20, 6], [19, 6], [1, 6]]
    expected = {"messages": [[1, 0, 6], [0, 1, 6]], "boxes": [boxes, boxes]}
    assert plan("image", 2, **IMAGE) == {"sweep": expected}


def test_more_pairs_than_memory_could_list_are_shared_out():
    pairs = 2**40 + 2
    shares = plan("alignments", 4, **PAIRS, pairs=pairs, cells=pairs * 81, largest=[9, 9])
    assert (shares["is_joint"], shares["wavefront"]) == (False, None)
    assert [own - 2**38 for own in shares["pairs"]] == [1, 0, 1, 0]


@pytest.mark.parametrize("pattern", PROBLEMS)
def test_a_bad_or_missing_key_is_named(pattern):
    good = PROBLEMS[pattern]
    assert plan(pattern, 1, **good) and plan(pattern, 1000, **good)
    for key in good:
        rest = {other: good[other] for other in good if other != key}
        for bad in {}, {key: -1}, {key: "1"}, {key: [-1, -1]}, {key: [1] * 99}:
            with pytest.raises(NotModelled, match=f"'{key}'"):
                plan(pattern, 3, **rest, **bad)


@pytest.mark.parametrize(
    "problem, ranks, message",
    [
        ("{", 1, "cannot read the problem as JSON"),
        ("[]", 1, "'pattern' must be stream, "),
        ({"pattern": "stream", "shape": [1]}, 0, "ranks, not 0"),
        ({"pattern": "stream", "shape": [1]}, 2**32 + 1, "a plan is for 1 to"),
        ({"pattern": "stream", "shape": [2**40, 2**40]}, 1, "more than 2.56 elements"),
        (
            PROBLEMS["panels"] | {"pattern": "panels", "m": 2**24, "n": 2**24, "k": 2**26},
            2,
            "panels",
        ),
        (PROBLEMS["image"] | {"pattern": "image", "reach": [2**20] * 2}, 1, "wraps round"),
        (PROBLEMS["multigrid"] | {"pattern": "multigrid", "shape": [9, 2]}, 1, "from 3 to"),
    ],
)
def test_what_has_no_plan_is_bad_input(problem, ranks, message):
    with pytest.raises(Error, match=message) as caught:
        _library.plan(problem if isinstance(problem, str) else json.dumps(problem), ranks)
    assert caught.value.status == 2
