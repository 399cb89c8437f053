"""p?gemm. Netlib's tests have few kinds of layout and of grid, so here are the others."""

import numpy as np

import tessera
from dropins import Grid, product, stored, whole, with_dropin
from harness import assert_same_bits, normal


@with_dropin("took 48 of 48 calls", ranks=4)
def test_any_descriptors_and_offsets(xp, comm):
    import ctypes
    import os

    scalapack, random = ctypes.CDLL(os.environ["SCALAPACK"]), np.random.default_rng(0)
    for ranks in [[0, 1], [2, 3]], [[3], [1], [0], [2]], [[0, 1, 2, 3]]:
        grid = Grid(scalapack, ranks)
        for dtype in ["f4", "f8", "c8", "c16"] * 4:
            forms = "".join(random.choice(list("NTC"), 2))
            m, n, k = (int(size) for size in random.choice([1, 2, 3, 17, 40, 65], 3))
            shapes = stored(m, k, forms[0]), stored(k, n, forms[1]), (m, n)
            corners = random.integers(0, 9, (3, 2)).tolist()
            matrices = [whole((80, 77), dtype, seed) for seed in range(3)]
            layouts = [
                (
                    random.choice([1, 3, 8, 100], 2).tolist(),
                    random.integers(-1, grid.shape).tolist(),
                    random.integers(1, 9, 2).tolist() if random.random() < 0.5 else None,
                )
                for _ in range(3)
            ]
            alpha, beta = 2 - 1j if "c" in dtype else 2.0, float(random.choice([0, 0.5]))
            found = grid.gemm(forms, (m, n, k), alpha, beta, matrices, corners, layouts)
            a, b, c = (
                x[i : i + rows, j : j + columns]
                for x, (i, j), (rows, columns) in zip(matrices, corners, shapes, strict=True)
            )
            c[...] = alpha * product(a, b, forms) + beta * c
            np.testing.assert_array_equal(found, grid.part(matrices[2], *layouts[2]))
        scalapack.Cblacs_gridexit(grid.handle)


@with_dropin("took 8 of 8 calls", ranks=4)
def test_several_grids_at_once_and_on_some_ranks_give_the_same_bits(xp, comm):
    import ctypes
    import os

    scalapack = ctypes.CDLL(os.environ["SCALAPACK"])
    x, y, c = (normal((70, 70), seed=seed) for seed in range(3))
    for maps in (
        ([[[0, 1], [2, 3]]], [[[0, 3]], [[2], [1]]]),
        ([[[2]], [[0, 1, 3]]], [[[3, 2, 1, 0]]]),
    ):
        grids = [Grid(scalapack, ranks) for some in maps for ranks in some]
        for grid in (grid for grid in grids if grid.handle >= 0):
            for b in x, y:
                layouts = [([4, 9], [0, 0])] * 3
                found = grid.gemm("TN", (70, 70, 70), 0.3, 0.7, [x, b, c], [[0, 0]] * 3, layouts)
                expected = tessera.matmul(x.T, b, alpha=0.3, plus=c, beta=0.7, method="modular")
                assert_same_bits(found, grid.part(expected, *layouts[2]))
            scalapack.Cblacs_gridexit(grid.handle)  # so a later grid gets its handle


@with_dropin(r"took \d+ of \d+ calls; passed on .*refused .*NaN.*", ranks=2, devices=["cpu"])
def test_a_nan_on_one_rank_sends_all_to_the_original(xp, comm):
    import ctypes
    import os

    grid = Grid(ctypes.CDLL(os.environ["SCALAPACK"]), [[0], [1]])
    a, b, c = (whole((12, 12), seed=seed) for seed in range(3))
    a[0, 0], layouts = np.nan, [([2, 2], [0, 0])] * 3
    found = grid.gemm("NN", (12, 12, 12), 1.0, 1.0, [a, b, c], [[0, 0]] * 3, layouts)
    np.testing.assert_array_equal(found, grid.part(product(a, b) + c, *layouts[2]))
