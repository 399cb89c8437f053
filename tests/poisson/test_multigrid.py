import numpy as np
import pytest

from grids import boundary, solution, sweep
from harness import Tessera, assert_same_bits, normal


@pytest.mark.parametrize(
    "shape",
    [
        "100x100",
        "1000x777",
        "3x3",
        "4x5000",
        "6000x11",
        "130x257",
        pytest.param("4098x4098", marks=pytest.mark.heavy),
    ],
)
def test_ten_digits_take_a_few_cycles_at_any_size(tessera, shape):
    options = "--shape", shape, "--left", 1, "--tol", 1e-10, "--check"
    u, record = tessera.result("laplace", *options)
    history, result = tessera.history(), record["result"]
    assert result["converged"] and result["iterations"] <= 8 and record["check"]["passed"]
    assert list(history["iteration"]) == list(range(result["iterations"] + 1))
    assert history["residual"][0] == 0.25
    assert result["residual"] == abs(sweep(u) - u).max() <= 0.25e-10


@pytest.mark.parametrize("shape", [(200, 333), (47, 600)])
def test_the_default_is_within_a_millionth_of_the_discrete_solution(tessera, shape):
    start, f = normal(shape, seed=1), 1 + normal(shape, seed=2)
    operands = tessera.save("u.h5", start), "--source", tessera.save("f.h5", f), "--spacing", 0.1
    u, record = tessera.result("laplace", *operands, "--check", fault="poison")
    error = abs(u - solution(start, f, 0.1)).max()
    assert error <= record["result"]["error_bound"] <= 1e-6 * abs(u).max()
    assert record["method"] == "multigrid" and record["check"]["passed"]


def test_the_error_is_of_second_order(tessera):
    errors = []
    for n in (50, 100, 200):
        y, x = np.mgrid[: n + 1, : 3 * n // 2 + 1] / n
        exact = np.exp(x) * np.sin(3 * y)
        start = exact.copy()
        start[1:-1, 1:-1] = 0
        grid, f = tessera.save(f"u{n}.h5", start), tessera.save(f"f{n}.h5", 8 * exact)
        u = tessera.result("laplace", grid, "--source", f, "--spacing", 1 / n, "--tol", 1e-12)[0]
        errors.append(abs(u - exact).max())
    np.testing.assert_allclose(np.log2(np.divide(errors[:-1], errors[1:])), 2, atol=0.01)


@pytest.mark.parametrize(
    "shape, ranks, options",
    [
        pytest.param("2203x2500", 4, [], marks=pytest.mark.heavy),  # 70 GiB under racecheck
        ("701x403", 9, ["--transport", "staged", "--memory", "4M"]),
        pytest.param("90000x12", 5, [], marks=pytest.mark.heavy),  # 90 GiB under racecheck
        ("5x4", 7, []),
    ],
)
def test_any_ranks_and_either_device_give_the_same_bits(tessera, shape, ranks, options):
    problem = "laplace", f"gen:normal,shape={shape}", "--source", f"gen:uniform,shape={shape}"
    alone = Tessera(tessera.folder, "cpu").result(*problem)[0]
    history = tessera.history()
    u, record = tessera.result(
        *problem, "--check", *options, ranks=ranks, fault="poison", env={"OMP_NUM_THREADS": 2}
    )
    assert_same_bits(u, alone)
    assert_same_bits(tessera.history()["residual"], history["residual"])
    assert record["check"]["passed"]


def test_f32_is_the_f64_solution_rounded(tessera):
    start = normal((150, 260), "f4")
    u, record = tessera.result("laplace", tessera.save("u.h5", start), "--check", ranks=2)
    assert_same_bits(u, tessera.result("laplace", "u.h5", "--dtype", "f64")[0].astype("f4"))
    np.testing.assert_allclose(u, solution(start), rtol=0, atol=1e-6 * abs(start).max())
    assert record["dtype"] == "f32" and record["check"]["passed"]


@pytest.mark.parametrize("tol, code", [(0, 0), (1e-30, 3)])
def test_it_stops_at_the_rounding_floor_and_says_so(tessera, tol, code):
    options = "--shape", "300x200", "--top", 7, "--tol", tol, "-o", "u.h5"
    assert "at the rounding floor" in tessera.run("laplace", *options, code=code).stderr
    u, record = tessera.load("u.h5")
    result = record["result"]
    assert (result["stopped_by"], result["converged"]) == ("floor", code == 0)
    assert result["iterations"] < 15 and result["residual"] < 1e-14
    np.testing.assert_allclose(u, solution(boundary((300, 200), top=7)), rtol=0, atol=1e-11)


def test_a_solution_of_zero_is_reached_soon(cpu):
    start = np.pad(normal((60, 60)), 1)
    u, record = cpu.result("laplace", cpu.save("u.h5", start))
    assert record["result"]["iterations"] < 10 and abs(u).max() < 1e-6
    assert cpu.record("laplace", "--shape", "9x9")["result"]["iterations"] == 0


def test_cells_that_no_stencil_reads_set_no_scale(tessera):
    start, f = boundary((50, 60), left=1), boundary((50, 60), top=1e36)
    expected = solution(start)
    start[0, 0] = expected[0, 0] = 1e20
    operands = tessera.save("u.h5", start), "--source", tessera.save("f.h5", f)
    u, record = tessera.result("laplace", *operands, "--check")
    np.testing.assert_allclose(u, expected, rtol=0, atol=1e-6)
    assert record["check"]["bound"] < 1e-9


def test_a_repeat_starts_from_the_first_guess(cpu):
    problem = "laplace", "--shape", "99x99", "--left", 1
    once, first = cpu.result(*problem)
    again, record = cpu.result(*problem, "--repeat", 2)
    assert_same_bits(again, once)
    assert record["result"] == first["result"] and len(record["samples"]) == 2
