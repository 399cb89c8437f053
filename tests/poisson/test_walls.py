"""Three dimensions, spacings and each kind of wall, against functions whose equations are known."""

import itertools

import numpy as np
import pytest

from conduction import NAMES, Problem, across, assert_solves
from harness import normal

LENGTHS = 1.0, 0.7, 1.3


def manufactured(kinds, n, varies):
    """u is a sum of waves, one along each axis, so it has one slope all over a wall. Its fluxes are
    known if k is 1. A k that `varies` is 1 on the walls of the last axis alone."""
    axes = len(kinds)
    steps = [length / n for length in LENGTHS[:axes]]
    shape = tuple(n + (kind != "periodic") for kind in kinds)
    points = np.meshgrid(*map(np.multiply, map(np.arange, shape), steps), indexing="ij")
    k, slope_of_k = 1, 0
    if varies:
        turn = 2 * np.pi / LENGTHS[axes - 1]
        k, slope_of_k = 1 + np.sin(turn * points[-1]) / 2, turn * np.cos(turn * points[-1]) / 2
    u, f, walls, fluxes = 0, 0, {}, {}
    for axis, (kind, x, pair) in enumerate(zip(kinds, points, NAMES[-axes:], strict=True)):
        rate = (2 * np.pi if kind == "periodic" else 2) / LENGTHS[axis]
        u = u + np.sin(rate * x + 0.4)
        f = f + k * rate**2 * np.sin(rate * x + 0.4)
        for name, end, sign in zip(pair, (0, LENGTHS[axis]), (-1, 1), strict=True):
            inflow = sign * rate * np.cos(rate * end + 0.4)
            fluxes[name] = inflow * np.prod(LENGTHS[:axes]) / LENGTHS[axis]
            if kind == "periodic":
                walls[name] = kind
            elif kind == "flux" or (kind == "mixed" and sign > 0):
                walls[name] = f"flux:{inflow}"
    f = f - slope_of_k * rate * np.cos(rate * x + 0.4)
    problem = Problem(shape, walls, steps, u, f, k if varies else None)
    if not {"fixed", "mixed"} & set(kinds):  # it balances only to second order
        f -= problem.conditions()[2].sum() / problem.volumes().sum()
        u = u - u.mean()
    return problem, u, fluxes


@pytest.mark.parametrize(
    "kinds, varies",
    [
        *(((kind,) * 3, False) for kind in ("fixed", "flux", "mixed", "periodic")),
        (("periodic", "flux", "fixed"), False),
        (("fixed", "periodic", "flux"), True),
        (("periodic", "periodic", "periodic"), True),
        (("fixed", "fixed"), False),
        (("flux", "mixed"), False),
        (("periodic", "flux"), False),
        (("fixed", "mixed"), True),
    ],
)
def test_second_order(tessera, kinds, varies):
    errors, flux_errors = [], []
    for n in 17, 34:
        problem, exact, fluxes = manufactured(kinds, n, varies)
        u, result = problem.run(tessera, "--tol", 1e-9)
        errors.append(abs(u - exact).max())
        walls = [name for name in fluxes if problem.walls.get(name) != "periodic"]
        flux_errors.append(max((abs(result["flux"][w] - fluxes[w]) for w in walls), default=0))
    assert 3.6 < errors[0] / errors[1] < 4.4
    assert varies or flux_errors[1] <= flux_errors[0] / 3.6 + 1e-12


@pytest.mark.parametrize("shape", [(3, 3, 3), (3, 40, 5), (33, 4, 3), (5, 3, 130), (7, 3), (3, 9)])
@pytest.mark.parametrize("wall", [None, "flux:0.25", "periodic"])
def test_thin_and_odd_grids(tessera, shape, wall):
    walls = {name: wall for pair in NAMES[-len(shape) : -1] for name in pair if wall}
    problem = Problem(
        shape, walls | {"left": "flux:1"}, grid=normal(shape), source=normal(shape, seed=1)
    )
    assert_solves(problem.run(tessera, ranks=1 + shape[0] % 3)[0], problem.solution())


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 30, 30), (0.01, 1, 0.1), (1, 1e-6, 1)])
@pytest.mark.parametrize("others", ["flux:0", "periodic", 0.5])
def test_few_iterations_at_any_spacing(tessera, spacing, others):
    shape = 45, 38, 51
    problem = Problem(shape, across(0, others=others), spacing, grid=normal(shape))
    assert problem.run(tessera, "--tol", 1e-10)[1]["iterations"] <= 30


def test_the_proved_bound_holds_and_meets_the_default_rule(tessera):
    shape = 19, 23, 17
    problem = Problem(shape, {"left": "flux:2", "top": "flux:0"}, (1, 0.5, 2), normal(shape))
    expected = problem.solution()
    for options in ["--max-iter", 1], ["--max-iter", 3], []:
        u, result = problem.run(tessera, *options)
        assert abs(u - expected).max() <= result["error_bound"]
    assert result["error_bound"] <= 1e-6 * abs(u).max()


def test_a_small_difference_between_large_values_is_resolved(tessera):
    k = 10 ** normal((20, 20, 20))
    u, _ = Problem(k.shape, across(2, high=300.001, low=300), coefficient=k).run(tessera)
    assert_solves((u - 300) * 1000, Problem(k.shape, across(2), coefficient=k).solution())


def test_the_later_axis_owns_an_edge(tessera):
    grid = normal((6, 7, 8))
    walls = {"front": 1, "back": "flux:0", "top": 2, "right": 3}
    u, _ = Problem(grid.shape, walls, grid=grid).run(tessera)
    assert (u[:, :, -1] == 3).all()
    assert (u[:, :, 0] == grid[:, :, 0]).all()
    assert (u[:, 0, 1:-1] == 2).all()
    assert (u[:, -1, 1:-1] == grid[:, -1, 1:-1]).all()
    assert (u[0, 1:-1, 1:-1] == 1).all()


def test_a_source_that_does_not_balance_is_refused(tessera):
    walls = {name: "periodic" for name in itertools.chain(*NAMES)}
    source = normal((8, 9, 10))
    source = (source - source.mean()).astype("f4")
    problem = Problem(source.shape, walls, (2, 2, 2), source=source)
    u, _ = problem.run(tessera, "--dtype", "f64")
    assert abs(u.mean()) < 1e-14 * abs(u).max()
    source += 0.25
    message = tessera.refusal(*problem.arguments(tessera))
    assert "add up to 1440; fix a wall or a point, or add -0.2" in message


def test_walls_of_one_value_need_no_iteration(tessera):
    grid = normal((9, 9, 9))
    u, result = Problem(grid.shape, across(0, high=4, low=4), grid=grid).run(tessera)
    assert (u == 4).all()
    assert (result["iterations"], result["converged"]) == (0, True)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_plain_grid_reports_its_fluxes(tessera, ranks):
    y, x = np.meshgrid(np.arange(41) / 40, np.arange(61) / 40, indexing="ij")
    problem = Problem(x.shape, {}, (0.025, 0.025), 3 * y - x * x, np.full(x.shape, 2.0))
    result = problem.run(tessera, ranks=ranks)[1]
    exact = {"top": -4.5, "bottom": 4.5, "left": 0, "right": -3}
    assert result["flux"] == pytest.approx(exact, abs=1e-5)
    assert result["source"] == pytest.approx(3)


@pytest.mark.parametrize("shape, spacing", [((9, 12, 7), (1, 1, 1)), ((20, 11), (0.5, 2))])
def test_jacobi_sweeps_as_numpy_does(tessera, shape, spacing):
    problem = Problem(shape, {}, spacing, normal(shape), normal(shape, seed=1))
    u, inner = problem.grid.copy(), (slice(1, -1),) * len(shape)
    for _ in range(25):
        around = sum((np.roll(u, 1, a) + np.roll(u, -1, a)) / h**2 for a, h in enumerate(spacing))
        u[inner] = ((around + problem.source) / sum(2 / h**2 for h in spacing))[inner]
    assert_solves(
        problem.run(tessera, "--method", "jacobi", "--max-iter", 25, ranks=2)[0], u, 1e-14
    )
    u, result = problem.run(tessera, "--method", "jacobi")
    assert_solves(u, problem.solution())
    assert problem.run(tessera, "--method", "jacobi", "--tol", 0)[1]["stopped_by"] == "floor"
    assert result["stopped_by"] == "tolerance"
