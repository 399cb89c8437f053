"""Materials, masks and insulators, against a sparse direct solve and exact results."""

import numpy as np
import pytest

from conduction import Problem, across, assert_solves, pores, random_problem
from harness import assert_same_bits, normal


@pytest.mark.parametrize("seed", range(32))
def test_random_problems_agree_with_a_direct_solve(tessera, seed):
    problem = random_problem(seed)
    u, result = problem.run(tessera, ranks=[1, 1, 1, 2, 3][seed % 5])
    expected = problem.solution()
    assert_solves(u, expected)
    error = np.nanmax(abs(u - expected))
    assert error <= result.get("error_estimate", np.inf) + 1e-13 * np.nanmax(abs(u))
    inflows = [*result["flux"].values(), result["source"]]
    assert result["imbalance"] <= 1e-6
    total = np.abs(problem.outflow(expected)).sum()
    assert abs(sum(inflows)) <= 2e-6 * max(total, np.abs(inflows).sum())


@pytest.mark.parametrize("axes, axis", [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)])
@pytest.mark.parametrize("others", ["flux:0", "periodic"])
def test_layers_in_series_and_in_parallel(tessera, axes, axis, others):
    shape, spacing = (21, 14, 17)[-axes:], (0.5, 2, 1.25)[-axes:]
    walls = across(axis, axes, 7, 3, others)
    for layered in axis, (axis + 1) % axes:
        k = np.random.default_rng(layered).choice([1e-3, 0.4, 1e3], shape[layered])
        layers = np.expand_dims(k, [a for a in range(axes) if a != layered])
        problem = Problem(shape, walls, spacing, coefficient=np.broadcast_to(layers, shape))
        result = problem.run(tessera, "--tol", 1e-13)[1]
        mean = np.mean if others == "periodic" else lambda v: np.mean(v[1:] + v[:-1]) / 2
        exact = 2 / np.mean(1 / k[1:] + 1 / k[:-1]) if layered == axis else mean(k)
        assert result["effective_conductivity"] == pytest.approx(exact, rel=1e-7)


def test_electrodes_report_their_charges(tessera):
    grid, mask = np.zeros((40, 30, 33)), np.zeros((40, 30, 33))
    grid[10:12, 5:25, 5:25], mask[10:12, 5:25, 5:25] = 2, 255
    grid[20, 5:25, 5:25], mask[20, 5:25, 5:25] = -1, -0.5
    problem = Problem(grid.shape, spacing=(0.1, 0.2, 0.2), grid=grid, fixed=mask)
    u, result = problem.run(tessera, ranks=3)
    outflow = problem.outflow(u)
    for label in 255, -0.5:
        assert result["flux"][str(label)] == pytest.approx(outflow[mask == label].sum(), rel=1e-12)
    plates = 3 * (19 * 0.2) ** 2 / 0.9
    assert plates < -result["flux"]["-0.5"] < 2.5 * plates


def test_isolated_pores_are_nan_and_counted(tessera):
    k = pores((30, 26, 28), 0.3, 1.5).astype("u1")
    problem = Problem(k.shape, across(0), coefficient=k)
    expected = problem.solution()
    u, result = problem.run(tessera, ranks=2)
    assert_solves(u, expected)
    assert result["insulating_points"] == (k == 0).sum()
    assert result["cut_off_points"] == np.isnan(expected[k > 0]).sum() > 0
    assert result["percolates"]
    assert result["flux"]["front"] == pytest.approx(problem.outflow(expected)[0].sum(), rel=1e-5)
    said = tessera.run(*problem.arguments(tessera)).stderr
    assert f"{result['cut_off_points']} cut off from every fixed value" in said


@pytest.mark.parametrize("solid", [slice(9, 10), slice(0, 1), slice(None, None, 19)])
def test_a_sample_that_does_not_percolate_conducts_nothing(tessera, solid):
    k = pores((20, 16, 16), 0.6, 1.5).astype("f8")
    k[solid] = 0
    problem = Problem(k.shape, across(0, high=3, low=2), coefficient=k)
    u, result = problem.run(tessera, ranks=2)
    np.testing.assert_array_equal(u, problem.solution().round())
    assert (result["effective_conductivity"], result["percolates"]) == (0, False)
    assert set(result["flux"].values()) == {0}
    assert "no path" in tessera.run(*problem.arguments(tessera)).stderr


def test_each_floating_part_has_a_mean_of_zero(tessera):
    k = np.ones((24, 31))
    k[:, 12] = k[10] = k[3:6, 3:6] = 0
    k[4, 4] = 5
    source = np.zeros(k.shape)
    source[2, 2], source[8, 9], source[15, 20], source[20, 25] = 1, -1, 3, -3
    walls = dict.fromkeys(["left", "right", "top", "bottom"], "flux:0")
    problem = Problem(k.shape, walls, grid=normal(k.shape) + 1e6, coefficient=k, source=source)
    u, _ = problem.run(tessera, ranks=2)
    problem.grid = None
    assert_solves(u, problem.solution())
    source[8, 9], source[20, 25] = -3, -1
    message = tessera.refusal(*problem.arguments(tessera), ranks=2)
    assert "part that has row 0, column 0 (from 0), but they add up to -2;" in message


def serpentine(n):
    k = np.zeros((n, n))
    k[::2] = k[1::4, -1] = k[3::4, 0] = 1
    return k


HARD = {
    "pores": lambda: pores((64, 64, 64)),
    "inclusions": lambda: 1 + 1e9 * pores((48, 48, 48), 0.12),
    "voids": lambda: 1e-9 + pores((48, 48, 48), 0.4),
    "salt and pepper": lambda: 1 + 1e6 * (normal((48, 48, 48)) > 0.52),
    "log-normal": lambda: np.exp(3 * normal((300, 300))),
    "one thin passage": lambda: serpentine(201),
}


@pytest.mark.parametrize("name", HARD)
def test_few_iterations_at_high_contrast_and_in_thin_passages(tessera, name):
    k = HARD[name]().astype("f8")
    result = Problem(k.shape, across(0, k.ndim, 0.5, -0.5), coefficient=k).run(tessera)[1]
    assert result["converged"]
    assert result["iterations"] <= 50


def test_a_result_can_be_the_next_grid(tessera):
    k = pores((20, 18, 22), 0.4, 1.5).astype("u1")
    problem = Problem(k.shape, across(2), coefficient=k)
    first, _ = problem.run(tessera, "--tol", 1e-12)
    problem.grid = first
    again, result = problem.run(tessera)
    assert result["iterations"] == 0
    assert_same_bits(again, first)


@pytest.mark.parametrize("k_unit, u_unit, h", [(1e-200, 1e150, 1e-30), (1e250, 1e-200, 1e20)])
def test_any_units(tessera, k_unit, u_unit, h):
    k = 10 ** normal((12, 13, 14))
    plain = Problem(k.shape, across(1), coefficient=k)
    scaled = Problem(k.shape, across(1, high=u_unit), (h, h, h), coefficient=k * k_unit)
    (u, result), (expected, usual) = scaled.run(tessera), plain.run(tessera)
    assert_solves(u / u_unit, expected)
    conductivity = result["effective_conductivity"] / k_unit
    assert conductivity == pytest.approx(usual["effective_conductivity"], rel=1e-5)


@pytest.mark.parametrize(
    "value, reason", [(-2, "k must be 0"), (np.nan, "finite"), (np.inf, "finite")]
)
def test_a_bad_coefficient_is_refused_with_its_position(tessera, value, reason):
    k = np.ones((12, 9, 10))
    k[7, 3, 5] = k[11, 0, 0] = value
    message = tessera.refusal(*Problem(k.shape, coefficient=k).arguments(tessera), ranks=3)
    assert f"has {value} at plane 7, row 3, column 5 (from 0)" in message
    assert reason in message


def test_a_mask_of_too_many_values_is_refused(tessera):
    field = normal((100, 100))
    problem = Problem(field.shape, grid=field, fixed=field)
    assert "more than 4096 different values" in tessera.refusal(*problem.arguments(tessera))


def test_conductors_that_touch_a_wall_do_not_hide_an_imbalance(tessera):
    """The first guess is far off in them, and their k magnifies what is left of that."""
    is_grain, found = pores((30, 30, 30), 0.1, 2), {}
    for contrast in 1e8, 1e11:
        problem = Problem(is_grain.shape, across(0), coefficient=1 + contrast * is_grain)
        found[contrast] = problem.run(tessera)[1]["effective_conductivity"]
    assert found[1e11] == pytest.approx(found[1e8], rel=2e-5)
    problem.coefficient = 1 + 1e25 * is_grain
    assert "lower the contrast of k" in tessera.run(*problem.arguments(tessera), code=3).stderr


@pytest.mark.parametrize(
    "left, right, barrier", [(101325.5, 101325, 1e-11), (301, 300, 1e-13), (1, -1, 1e-16)]
)
def test_a_barrier_between_conductors_that_round_to_their_walls(tessera, left, right, barrier):
    k = np.ones((40, 60))
    k[:, 28:32] = barrier
    problem = Problem(k.shape, across(1, 2, left, right), coefficient=k)
    result = problem.run(tessera, ranks=2)[1]
    assert result["effective_conductivity"] == pytest.approx(
        59 / (55 + 4 / barrier), rel=1e-5, abs=0
    )
    problem.grid, problem.fixed = np.full(k.shape, float(left)), np.zeros(k.shape)
    problem.fixed[20, 10] = 1  # a third terminal
    assert "f64 cannot resolve" in tessera.run(*problem.arguments(tessera), code=3).stderr


def test_a_flux_too_small_to_add_up_is_not_taken_for_zero(tessera):
    k = np.full((40, 60), 1e-99)
    k[:, :3] = 1
    done = tessera.run(
        *Problem(k.shape, across(1, 2, 0, 1), coefficient=k).arguments(tessera), code=None
    )
    assert done.returncode == 3 or "effective conductivity: 1.04425e-99" in done.stderr
