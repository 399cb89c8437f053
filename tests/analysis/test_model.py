"""The model's times, against cases that can be worked out by hand."""

import math
import sys
from dataclasses import replace

import pytest

from harness import LIBRARY, ROOT, execute
from tessera_analysis import model
from tessera_analysis.model import Link, Machine

FREE = Machine(
    Link(0, math.inf),
    Link(0, math.inf),
    ranks_per_node=8,
    host_gb_s=math.inf,
    tasks_at_once=0,
    launch_s=0,
    wait_s=0,
    combine_gb_s=math.inf,
)


def linked(latency_s=0, gb_s=math.inf):
    return replace(FREE, within=Link(latency_s, gb_s), between=Link(latency_s, gb_s))


def run(command, work, result, **more):
    """Of one second on one rank."""
    rate = {"value": work / 1e9}
    more["plan"] = result.pop("plan", None)
    usual = {"method": None, "dtype": "f64", "device": "cuda", "ranks": 1, "streamed": False}
    return (
        usual
        | {"command": command, "samples": [1], "rate": rate, "counts": {}, "result": result}
        | more
    )


def laplace(method, side, iterations, **plan):
    result = {"iterations": iterations, "plan": {"dtype": "f64", **plan}}
    return run("laplace", (side - 2) ** 2 * iterations, result, method=method, shape=[side, side])


def pair(length, traces=False):
    plan = {"largest": [length] * 2, "traces": traces, "span": [3, 0, 0]}
    plan |= {"rows_at_once": 128, "ramps": [128]}
    return run("align", length**2, {"pairs": 1, "cells": length**2, "plan": plan})


N = 8192
MATMUL = run("matmul", 2 * N**3, {"m": N, "k": N, "n": N, "panel": 1024}, method="blas")
PI = run(
    "pi",
    6 * 2**30,
    {"plan": {"shape": [2**30], "block": [1], "axis": 0, "leaf": 512, "node_bytes": 8}},
)
ADD = run("add", 24 * N * N, {}, shape=[N, N])
JACOBI = laplace("jacobi", N, 101, halo=10, test_every=100)
MULTIGRID = laplace("multigrid", N, 6, halo=6, least_block=64)
LEAPFROG = run("nbody", N * N, {"bodies": N, "plan": {"tile": 32}}, method="leapfrog")
HERMITE = LEAPFROG | {"method": "hermite", "counts": {"block_steps": 10, "active_groups": N // 32}}


def seconds(record, machine, ranks):
    return model.predict(record, machine, "strong", [ranks])[0].seconds


@pytest.mark.parametrize("kind", ["strong", "weak"])
@pytest.mark.parametrize("record", [MATMUL, PI, ADD, JACOBI, MULTIGRID, LEAPFROG, HERMITE])
def test_free_messages_scale_ideally_and_real_ones_no_better(record, kind):
    free = model.predict(record, FREE, kind, [1, 64])
    assert [point.efficiency for point in free] == pytest.approx([1, 1], abs=0.01)
    assert free[1].seconds == pytest.approx(1 if kind == "weak" else 1 / 64, rel=0.01)
    real = model.predict(record, Machine.H100_200G, kind, [1, 1024])
    assert real[0].seconds == pytest.approx(1)
    assert 0 < real[1].efficiency < 1.001


def test_a_point_on_several_ranks_sets_the_cost_of_work_without_its_messages():
    four = PI | {"ranks": 4, "samples": [0.3, 0.27, 0.2]}
    assert seconds(four, linked(latency_s=0.01), 1) == pytest.approx(4 * (0.27 - 2 * 0.01))


def test_a_merge_takes_a_latency_for_each_level_of_its_tree():
    machine = replace(FREE, within=Link(0.001, math.inf), between=Link(0.01, math.inf))
    assert seconds(PI, machine, 32) == pytest.approx(1 / 32 + 3 * 0.001 + 2 * 0.01)


def test_panels_hide_behind_products_unless_the_link_is_slower():
    panel = 1024 * N * 8 / 1e9  # of B, in GB; there are 8, and each takes 1/16 s on two ranks
    assert seconds(MATMUL, linked(gb_s=10), 2) == pytest.approx(panel / 10 + 0.5)
    assert seconds(MATMUL, linked(gb_s=0.1), 2) == pytest.approx(8 * panel / 0.1 + 1 / 16)


def test_a_halo_hides_behind_the_inner_cells_unless_it_takes_longer():
    assert seconds(JACOBI, linked(latency_s=1e-3), 2) == pytest.approx(0.5 + 2 * 1e-3)  # two tests
    boundary = 0.5 * 10 / (N / 2)
    assert seconds(JACOBI, linked(latency_s=1), 2) == pytest.approx(11 + 2 + boundary)  # 11 passes


def test_hermite_waits_for_a_collective_in_every_block_step():
    waits = seconds(HERMITE, linked(latency_s=0.01), 4) - seconds(HERMITE, FREE, 4)
    assert waits == pytest.approx((10 + 1) * 2 * 0.01)


def test_a_wavefront_takes_the_time_to_fill_its_pipeline():
    length, ranks = 2**20, 4
    chunks = math.isqrt(length * (ranks - 1) // 128)
    assert model.loads(pair(length), ranks)[1].messages == pytest.approx(chunks, rel=0.02)
    assert seconds(pair(length), FREE, ranks) == pytest.approx((1 + 3 / chunks) / ranks, rel=1e-3)


def test_only_a_measured_share_of_a_walk_is_taken_side_by_side():
    two = pair(2**14, traces=True) | {"ranks": 2}
    guessed = two | {"counts": {"guessed_rows": 2**13}}
    assert seconds(guessed, FREE, 16) < 0.9 * seconds(two, FREE, 16)


@pytest.mark.parametrize(
    "record, reason",
    [
        (ADD | {"streamed": True}, "streamed"),
        (ADD | {"command": "convert"}, "no model of convert"),
        ({key: PI[key] for key in PI.keys() - {"plan"}}, "has no 'plan'"),
        (ADD | {"command": "filter"}, "covers single images"),
        (ADD | {"samples": [1e-6]}, "too short"),
        (laplace("jacobi", N, 0, halo=10, test_every=100), "no work"),
        (pair(N) | {"result": pair(N)["result"] | {"pairs": 2, "cells": N * N + 1}}, "unequal"),
    ],
)
def test_it_says_why_it_has_no_model(record, reason):
    with pytest.raises(model.NotModelled, match=reason):
        model.predict(record, Machine.H100_200G, "strong", [2])


RATES = {"gpu": "H100", "upload_gb_s": 50, "download_gb_s": 40, "copy_gb_s": 3000}
RATES |= {"f64_gflop_s": 32000, "f64_product_gflop_s": 55000}


def probe(hosts, *links):
    keys = "same_node", "latency_s", "gb_s"
    result = {"ranks": [RATES | {"host": host} for host in hosts]}
    return {
        "device": "cuda",
        "result": result | {"links": [dict(zip(keys, link, strict=True)) for link in links]},
    }


def test_a_probe_gives_the_machine():
    machine = Machine.from_probe(probe("aabb", (True, 1, 90), (True, 3, 110), (False, 5, 20)))
    assert (machine.within, machine.between) == (Link(2, 100), Link(5, 20))
    assert (machine.ranks_per_node, machine.host_gb_s) == (2, 40)
    assert Machine.from_probe(probe("aa", (True, 1, 90))).between == Link(1, 90)
    with pytest.raises(model.NotModelled, match="one rank"):
        Machine.from_probe(probe("a"))


def test_ceilings_are_in_the_unit_of_the_rate():
    def bound(record):
        return model.ceiling(record, probe("a"))

    assert bound(ADD) == (3000, "memory bandwidth")
    assert bound(MATMUL)[0] == 55000
    assert bound(JACOBI) == (3000 / 16 * 10, "memory bandwidth")
    assert bound(LEAPFROG) == (2000, "f64 arithmetic")
    assert bound(MATMUL | {"method": "modular"}) is bound(pair(N)) is None
    assert bound(ADD | {"device": "cpu"}) is None


def test_the_doc_has_the_table_that_the_model_prints():
    done = execute([sys.executable, "-m", "tessera_analysis.model"], ROOT / "analysis", LIBRARY)
    assert done.stdout.count("\n") > 20, done.stderr
    assert f"\n\n{done.stdout}\n" in (ROOT / "docs/reference/scaling.md").read_text()
