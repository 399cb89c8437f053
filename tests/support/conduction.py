"""-div(k grad u) = f by finite volumes, assembled and solved directly with SciPy."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph, linalg

NAMES = [("front", "back"), ("top", "bottom"), ("left", "right")]


def pores(shape, porosity=0.4, sigma=3):
    noise = np.random.default_rng(1).standard_normal(shape, "f4")
    smooth = ndimage.gaussian_filter(noise, sigma)
    return smooth < np.quantile(smooth[(slice(None, None, 4),) * len(shape)], porosity)


def across(axis, axes=3, high=1, low=0, others="flux:0"):
    """Walls that drive a flux along one axis."""
    walls = {name: others for pair in NAMES[-axes:] for name in pair}
    return walls | dict(zip(NAMES[-axes:][axis], (high, low), strict=True))


@dataclass
class Problem:
    shape: tuple
    walls: dict = field(default_factory=dict)
    spacing: tuple | None = None
    grid: np.ndarray | None = None
    source: np.ndarray | None = None
    coefficient: np.ndarray | None = None
    fixed: np.ndarray | None = None

    def arguments(self, tessera):
        """Saves its arrays."""
        words = ["laplace", *(f"--{name}={wall}" for name, wall in self.walls.items())]
        for name in ("source", "coefficient", "fixed", "grid"):
            if (array := getattr(self, name)) is not None:
                np.save(tessera.folder / f"{name}.npy", array)
                words += [f"{name}.npy"] if name == "grid" else [f"--{name}", f"{name}.npy"]
        if self.grid is None:
            words += ["--shape", "x".join(map(str, self.shape))]
        return words + (["--spacing", "x".join(map(str, self.spacing))] if self.spacing else [])

    def run(self, tessera, *options, **how):
        """The solution, and the record's result."""
        u, record = tessera.result(*self.arguments(tessera), "--check", *options, **how)
        return u, record["result"]

    def sides(self):
        """(axis, index, wall) for each wall."""
        for axis, pair in enumerate(NAMES[-len(self.shape) :]):
            for index, name in zip((0, -1), pair, strict=True):
                yield axis, index, self.walls.get(name)

    def step(self, axis):
        return self.spacing[axis] if self.spacing else 1

    def widths(self, axis):
        """Of the cells along an axis, at every point."""
        width = np.full(self.shape[axis], float(self.step(axis)))
        if self.walls.get(NAMES[-len(self.shape) :][axis][0]) != "periodic":
            width[[0, -1]] /= 2
        return np.moveaxis(
            np.broadcast_to(width, (*np.delete(self.shape, axis), len(width))), -1, axis
        )

    def volumes(self):
        return np.prod([self.widths(axis) for axis in range(len(self.shape))], axis=0)

    def k(self):
        return np.ones(self.shape) if self.coefficient is None else self.coefficient.astype("f8")

    def links(self):
        """The symmetric matrix of conductances."""
        k, index = self.k(), np.arange(np.prod(self.shape)).reshape(self.shape)
        links = sparse.csr_matrix((k.size, k.size))
        for axis, end, wall in self.sides():
            if end == 0:
                continue
            with np.errstate(divide="ignore"):
                mean = 2 / (1 / k + 1 / np.roll(k, -1, axis))
            weight = mean * self.volumes() / self.widths(axis) / self.step(axis)
            if wall != "periodic":
                np.moveaxis(weight, axis, 0)[-1] = 0
            ends = index.ravel(), np.roll(index, -1, axis).ravel()
            links += sparse.csr_matrix((weight.ravel(), ends), links.shape)
        links = (links + links.T).tocsr()
        links.eliminate_zeros()
        return links

    def conditions(self):
        """The given values, where they are fixed, and what flows into each cell."""
        start = np.zeros(self.shape) if self.grid is None else self.grid.astype("f8")
        u, is_fixed = start.copy(), np.zeros(self.shape, bool)
        load = self.volumes() * (0 if self.source is None else self.source)
        for axis, end, wall in self.sides():
            face = (slice(None),) * axis + (end,)
            if str(wall).startswith("flux:"):
                load[face] += float(wall[5:]) * (self.volumes() / self.widths(axis))[face]
            elif wall != "periodic":
                u[face], is_fixed[face] = start[face] if wall is None else wall, True
        if self.fixed is not None:
            u, is_fixed = np.where(self.fixed != 0, start, u), is_fixed | (self.fixed != 0)
        return u.ravel(), is_fixed.ravel(), load.ravel()

    def solution(self):
        u, is_fixed, load = self.conditions()
        links, floats = self.links(), not is_fixed.any()
        _, part = csgraph.connected_components(links)
        if floats:
            is_fixed[np.unique(part, return_index=True)[1]] = True
        has_value = np.isin(part, part[is_fixed]) & (self.k().ravel() > 0)
        free = has_value & ~is_fixed
        operator = sparse.diags(np.asarray(links.sum(1)).ravel()) - links
        factors = linalg.splu(operator[free][:, free].tocsc()) if free.any() else None
        u, pairs = np.where(has_value, u, 0), links.tocoo()
        for _ in range(4 if factors else 0):  # refinement makes up for a high contrast
            flow = np.bincount(pairs.row, pairs.data * (u[pairs.col] - u[pairs.row]), u.size)
            u[free] += factors.solve((load + flow)[free])
        if floats:
            u -= (np.bincount(part, u) / np.bincount(part))[part]
        return np.where(has_value, u, np.nan).reshape(self.shape)

    def outflow(self, u):
        """From each point, through its links."""
        links, values = self.links().tocoo(), np.nan_to_num(u).ravel()
        flows = links.data * (values[links.row] - values[links.col])
        return np.bincount(links.row, flows, u.size).reshape(self.shape)


def assert_solves(u, expected, within=1e-6):
    np.testing.assert_array_equal(np.isnan(u), np.isnan(expected))
    assert np.nanmax(abs(u - expected), initial=0) <= within * np.nanmax(abs(expected), initial=0)


def random_problem(seed):
    """Small, with any walls and spacings, a mask, insulators, and a contrast of a million."""
    random = np.random.default_rng(seed)
    shape = tuple(
        int(n) for n in (random.integers(3, 20, 3) if seed % 2 else random.integers(3, 70, 2))
    )
    problem = Problem(shape, grid=random.standard_normal(shape))
    for pair in NAMES[-len(shape) :]:
        kinds = [None, round(random.normal(), 3), "flux:0", f"flux:{random.normal():.3f}"]
        walls = ["periodic"] * 2 if random.random() < 0.3 else random.choice(kinds, 2)
        problem.walls |= {n: w for n, w in zip(pair, walls, strict=True) if w is not None}
    if random.random() < 0.5:
        problem.spacing = tuple(10 ** random.uniform(-1, 0.5, len(shape)))
    if random.random() < 0.5:
        problem.source = random.standard_normal(shape)
    if seed % 4 > 0:
        k = 10 ** (random.uniform(-3, 3, shape) if seed % 3 else random.choice([-3.0, 3], shape))
        problem.coefficient = k * (random.random(shape) > random.choice([0, 0.1, 0.45]))
    if seed % 8 > 2 or not problem.conditions()[1].any():
        problem.fixed = random.integers(1, 4, shape, "u1") * (random.random(shape) < 0.01)
        problem.fixed.flat[random.integers(problem.fixed.size)] = 1
    return problem
