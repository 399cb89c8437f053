"""The general solver gives the bits of one CPU rank on any ranks and device, and after a stop."""

import signal

import numpy as np
import pytest

from conduction import Problem, across, pores
from harness import Tessera, assert_same_bits, normal

ALL_PERIODIC = across(0, 3, "periodic", "periodic", "periodic")


def balanced(shape):
    source = normal(shape)
    return source - source.mean()


def electrodes(shape):
    return (abs(normal(shape)) > 3.3) * np.sign(normal(shape))


PROBLEMS = {
    "cube": lambda: Problem((101, 50, 67), {"front": 1, "left": "flux:2"}),
    "flat cells": lambda: Problem((70, 90, 33), across(1), (0.1, 1, 3), normal((70, 90, 33))),
    "periodic": lambda: Problem((97, 45, 66), ALL_PERIODIC, source=balanced((97, 45, 66))),
    "strip": lambda: Problem(
        (1203, 350), across(1, 2, others="periodic"), grid=normal((1203, 350))
    ),
    "pores": lambda: Problem(
        (131, 60, 57), across(0), coefficient=1.0 * pores((131, 60, 57), 0.3, 1.5)
    ),
    "periodic grains": lambda: Problem(
        (113, 57, 58),
        ALL_PERIODIC,
        source=balanced((113, 57, 58)),
        coefficient=1 + 1e5 * pores((113, 57, 58), 0.3, 1),
    ),
    "electrodes": lambda: Problem(
        (801, 253),
        across(1, 2, others="periodic"),
        grid=electrodes((801, 253)),
        fixed=electrodes((801, 253)),
        coefficient=np.exp(normal((801, 253), seed=1)),
    ),
    "three planes": lambda: Problem(
        (3, 130, 140), across(2, others="periodic"), coefficient=np.exp(normal((3, 130, 140)))
    ),
}


# With little memory, a GPU divides the coarse levels of small grids among the ranks too.
TIGHT = "--memory", "72M"


def assert_as_on_one_cpu_rank(tessera, arguments, u, record):
    history = tessera.history()
    expected, alone = Tessera(tessera.folder, "cpu").result(*arguments)
    assert_same_bits(u, expected)
    for key, column in tessera.history().items():
        assert_same_bits(history[key], column)
    assert record["result"] == alone["result"]


@pytest.mark.parametrize("name", PROBLEMS)
def test_any_ranks(tessera, name):
    arguments = PROBLEMS[name]().arguments(tessera)
    for ranks in 1, 2, (3, 4, 5, 7)[list(PROBLEMS).index(name) % 4]:
        u, record = tessera.result(*arguments, *TIGHT, "--check", "--repeat", 1, ranks=ranks)
        assert_as_on_one_cpu_rank(tessera, arguments, u, record)


@pytest.mark.parametrize("name", ["periodic", "pores", "periodic grains"])
def test_a_stopped_run_resumes_on_other_ranks(tessera, name):
    arguments = PROBLEMS[name]().arguments(tessera)
    saving = *arguments, *TIGHT, "--checkpoint", "state.ckpt"
    stop = {"fault": f"signal={int(signal.SIGTERM)}", "env": {"FAULT_RANK": 1, "FAULT_AT": 8}}
    tessera.run(*saving, ranks=3, code=75, **stop)
    for ranks in 2, 4:  # the second finds the run finished
        u, record = tessera.result(*saving, "--check", ranks=ranks)
        step = record["result"].pop("resumed_from")
        assert 0 < step <= record["result"]["iterations"] - (ranks == 2)
        assert_as_on_one_cpu_rank(tessera, arguments, u, record)


def test_a_checkpoint_of_other_materials_or_walls_is_refused(cpu):
    def problem(seed, top):
        k = f"gen:uniform,shape=9x9x9,seed={seed}"
        return "laplace", "--coefficient", k, "--top", top, "--checkpoint", "state.ckpt"

    cpu.run(*problem(1, "flux:1"))
    assert "whose coefficient's digest" in cpu.refusal(*problem(2, "flux:1"))
    assert 'whose --top is "flux:1" and not 1.0' in cpu.refusal(*problem(1, 1))


def test_jacobi_resumes_in_three_dimensions(tessera):
    arguments = "laplace", "gen:normal,shape=20x9x10", "--method", "jacobi", "--test-every", 7
    tessera.run(*arguments, "--max-iter", 30, "--checkpoint", "state.ckpt", ranks=2)
    u, record = tessera.result(*arguments, "--checkpoint", "state.ckpt", "--check", ranks=3)
    assert record["result"].pop("resumed_from") == 30
    assert_as_on_one_cpu_rank(tessera, arguments, u, record)
