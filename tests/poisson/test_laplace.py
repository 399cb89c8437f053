"""What laplace refuses, and what its check catches."""

import re
import time

import numpy as np
import pytest

from grids import sweep
from harness import assert_same_bits, normal

GRID = "gen:normal,shape=20x30"


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "needs GRID or --shape"),
        ([GRID, GRID], "takes up to 1 operand, but got 2"),
        ([GRID, "--shape", "20x30"], "not both"),
        ([GRID, "--front", 0], "--front is for the first of three axes"),
        ([GRID, "--top", "periodic"], "give --bottom periodic too"),
        ([GRID, "--top", "insulated"], "flux:0 insulates"),
        ([GRID, "--top", "flux:0", "--method", "jacobi"], "use --method multigrid"),
        ([GRID, "--spacing", "1x2x3"], "has 3 values"),
        ([GRID, "--spacing", "1x"], "--spacing"),
        ([GRID, "--spacing", "1x1e-13"], "times apart"),
        ([GRID, "--coefficient", "gen:uniform,shape=30x20"], "the grid's shape, 20x30"),
        (["--coefficient", "gen:constant,shape=9x9,value=0"], "nothing conducts"),
        (["--shape", "20x30", "--fixed", GRID], "so give GRID"),
        (["gen:constant,shape=9x9x9,value=1e308", "--left=-1e308"], "overflows f64"),
        (["--shape", "2x30"], "at least 3x3"),
        (["gen:normal,shape=4x4x4x4"], "two axes or three"),
        ([GRID, "--source", "gen:normal,shape=18x28"], "the grid's shape, 20x30"),
        (["--shape", "9x9", "--left", "nan"], "--left: 'nan' is not a finite number"),
        (["--shape", "9x9", "--left", 1e39, "--dtype", "f32"], "--left: f32"),
        (["gen:constant,shape=9x9,value=1e39", "--dtype", "f32"], "overflows f32"),
        (["gen:constant,shape=9x9,value=1e308"], "overflows f64"),
        ([GRID, "--spacing", 0], "above 0"),
        ([GRID, "--spacing", 1e-200], "cannot hold the square"),
        ([GRID, "--tol", -1], "of 0 or more"),
        ([GRID, "--dtype", "i32"], "computes in f32 or f64"),
    ],
)
def test_bad_usage(cpu, arguments, message):
    assert message in cpu.refusal("laplace", *arguments, "-o", "u.h5")


def test_the_first_value_that_is_not_finite_is_named(tessera):
    u = normal((40, 50))
    good = tessera.save("good.h5", u)
    u[31, 44], u[35, 2] = -np.inf, np.nan
    message = tessera.refusal("laplace", tessera.save("u.h5", u), "-o", "v.h5", ranks=4)
    assert "u.h5 has -inf at row 31, column 44" in message
    u[31, 44] = 0
    message = tessera.refusal("laplace", good, "--source", tessera.save("f.h5", u))
    assert "f.h5 has nan at row 35, column 2" in message


@pytest.mark.parametrize("shape", ["1000x1000", "400x30x40"])
def test_a_grid_that_cannot_fit_names_the_ranks_that_hold_it(tessera, shape):
    problem = "laplace", "--shape", shape, "--left", 1, "--memory", "8M", "-o", "u.h5"
    ranks = int(re.search(r"run it on (\d+) ranks", tessera.refusal(*problem)).group(1))
    assert f"run it on {ranks} ranks" in tessera.refusal(*problem, ranks=ranks - 1)
    record = tessera.record(*problem, ranks=ranks)
    assert all(rank["peak_bytes"] <= 8 << 20 for rank in record["per_rank"])


def test_a_huge_grid_is_refused_at_once(cpu):
    start = time.monotonic()
    assert "run it on" in cpu.refusal("laplace", "--shape", "9000000x9000000", "-o", "u.h5")
    assert time.monotonic() - start < 20


@pytest.mark.parametrize("method", ["multigrid", "jacobi"])
def test_a_missed_tolerance_exits_3_with_the_result(cpu, method):
    options = "--method", method, "--tol", 1e-12, "--max-iter", 2, "-o", "u.h5"
    assert "tolerance was missed after 2" in cpu.run("laplace", GRID, *options, code=3).stderr
    result = cpu.load("u.h5")[1]["result"]
    assert (result["converged"], result["stopped_by"]) == (False, "max-iter")


@pytest.mark.parametrize("method", ["multigrid", "jacobi"])
def test_no_iterations_measure_a_grid(cpu, method):
    start = normal((20, 30))
    options = "--method", method, "--max-iter", 0, "--check"
    u, record = cpu.result("laplace", cpu.save("u.h5", start), *options)
    assert_same_bits(u, start)
    assert record["result"]["residual"] == abs(sweep(start) - start).max()


@pytest.mark.parametrize("fault", ["blind", "copy"])
def test_the_check_catches_a_false_residual_and_a_spoiled_result(tessera, fault):
    options = "--method", "jacobi", "--check", "-o", "u.h5"
    done = tessera.run("laplace", GRID, *options, fault=fault, code=3)
    assert "--check failed" in done.stderr
    assert not tessera.load("u.h5")[1]["check"]["passed"]


def test_the_check_finds_the_residual_across_seams(tessera):
    start = np.zeros((40, 40))
    start[19, 20], start[20, 20], start[19, 19] = -1, 2, 4
    options = "--max-iter", 0, "--check", "--memory", "64K", "--method", "jacobi"
    start[18, 19] = start[19, 18] = start[21, 20] = start[20, 21] = start[18, 20] = 1
    record = tessera.record("laplace", tessera.save("u.h5", start), *options, ranks=4)
    assert record["check"]["error"] == abs(sweep(start) - start).max() == 3.75


def test_the_check_catches_a_solver_that_ignores_the_source(tessera):
    problem = "laplace", "gen:normal,shape=9x8x7", "--source", "gen:uniform,shape=9x8x7", "--check"
    assert "--check failed" in tessera.run(*problem, fault="blind", code=3, ranks=2).stderr


def test_coarse_levels_that_do_not_fit_are_refused(tessera):
    k = tessera.save("k.h5", np.exp(9 * normal((200, 40, 40))))
    problem = "laplace", "--coefficient", k, "--left", 1, "--memory", "40M", "-o", "u.h5"
    assert "with the coarse levels that its materials need" in tessera.refusal(*problem)
