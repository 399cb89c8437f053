"""Operands that are hard for a product, and its errors against exact arithmetic."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

Array = Any
Maker = Callable[["Draws"], tuple[Array, Array]]


class Draws:
    """Random real factors of m x k and k x n. `xp` is NumPy or CuPy."""

    def __init__(self, m: int, k: int, n: int, dtype: str, xp: Any) -> None:
        self.m, self.k, self.n, self.dtype, self.xp = m, k, n, np.finfo(dtype).dtype, xp
        self.random = xp.random.default_rng(m + k + n)

    def each(self, make: Callable[[tuple[int, int]], Array]) -> tuple[Array, Array]:
        return make((self.m, self.k)), make((self.k, self.n))

    def normal(self, shape: tuple[int, int]) -> Array:
        return self.random.standard_normal(shape, self.dtype)

    def graded(self, count: int) -> Array:
        """Sizes over 30 decades, which are no powers of two."""
        return self.xp.asarray(np.logspace(-15, 15, count, dtype=self.dtype))


def log_normal(decades: int) -> Maker:
    """Six deviations of the logarithm span so many decades."""

    def make(draws: Draws, shape: tuple[int, int]) -> Array:
        sizes = np.exp(draws.normal(shape).clip(-4, 4) * (decades / 6 * float(np.log(10))))
        return np.copysign(sizes, draws.random.random(shape, np.float32) - 0.5)

    return lambda draws: draws.each(lambda shape: make(draws, shape))


def graded_lines(draws: Draws) -> tuple[Array, Array]:
    a, b = draws.each(draws.normal)
    return a * draws.graded(draws.m)[:, None], b * draws.graded(draws.n)


def graded_depth(draws: Draws) -> tuple[Array, Array]:
    a, b = draws.each(draws.normal)
    return a * draws.graded(draws.k), b


def balanced(draws: Draws) -> tuple[Array, Array]:
    a, b = graded_depth(draws)
    return a, b / draws.graded(draws.k)[:, None]


def cancelling(draws: Draws) -> tuple[Array, Array]:
    """The second half of each sum undoes the first, but for one rounding of each entry."""
    a, b = draws.each(draws.normal)
    half = draws.k // 2
    a[:, half : 2 * half] = a[:, :half]
    b[half : 2 * half] = -np.nextafter(b[:half], 1)
    return a, b


def subnormal(draws: Draws) -> tuple[Array, Array]:
    a, b = draws.each(draws.normal)
    return a * (np.finfo(draws.dtype).smallest_normal / 64), b


def diagonal(draws: Draws) -> tuple[Array, Array]:
    def make(shape: tuple[int, int]) -> Array:
        matrix = draws.xp.zeros(shape, draws.dtype)
        np.fill_diagonal(matrix, draws.normal((1, min(shape)))[0])
        return matrix

    return draws.each(make)


def sparse(density: float) -> Maker:
    return lambda d: d.each(lambda s: d.normal(s) * (d.random.random(s, np.float32) < density))


def banded(draws: Draws) -> tuple[Array, Array]:
    return draws.each(lambda shape: np.triu(np.tril(draws.normal(shape), 20), -20))


def checkerboard(draws: Draws) -> tuple[Array, Array]:
    """Half of the product's elements have no term at all."""
    a, b = draws.each(draws.normal)
    for matrix in a, b:
        matrix[::2, 1::2] = matrix[1::2, ::2] = 0
    return a, b


def gaussian_kernel(draws: Draws) -> tuple[Array, Array]:
    """Of points in no order, so that entries from 1 down to underflow lie everywhere."""
    points = 40 * draws.random.random(max(draws.m, draws.k, draws.n))

    def make(shape: tuple[int, int]) -> Array:
        return np.exp(-((points[: shape[0], None] - points[: shape[1]]) ** 2))

    return draws.each(make)


KINDS: dict[str, Maker] = {
    "normal": lambda d: d.each(d.normal),
    "all-positive": lambda d: d.each(lambda shape: np.abs(d.normal(shape))),
    **{f"log-normal, {decades} decades": log_normal(decades) for decades in (1, 3, 10, 30)},
    "graded rows of A and columns of B": graded_lines,
    "graded columns of A": graded_depth,
    "A D times inverse D B": balanced,
    "triangular": lambda d: d.each(lambda shape: np.triu(d.normal(shape))),
    "diagonal": diagonal,
    "banded": banded,
    "half zeros": sparse(0.5),
    "sparse": sparse(0.02),
    "checkerboard": checkerboard,
    "Gaussian kernel": gaussian_kernel,
    "cancelling": cancelling,
    "subnormal": subnormal,
}
ORDINARY = ("normal", "all-positive")


def operands(kind: str, m: int, k: int, n: int, dtype: str, xp: Any = np) -> tuple[Array, Array]:
    """Complex entries have the same magnitudes, and random phases."""
    draws = Draws(m, k, n, dtype, xp)
    a, b = KINDS[kind](draws)
    if np.dtype(dtype).kind == "c":
        a, b = (x * np.exp(2j * np.pi * draws.random.random(x.shape, np.float32)) for x in (a, b))
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)


def as_integers(*matrices: Array) -> tuple[Array, Fraction]:
    """Python's integers, and their unit."""
    fractions, exponents = np.frexp(np.array(matrices, "f8"))
    least = int(exponents.min(initial=0))
    integers = np.ldexp(fractions, 53).astype("i8").astype(object)
    return integers << (exponents - least).astype(object), Fraction(2) ** (least - 53)


def parts_and_sizes(matrix: Array) -> tuple[Array, Array, Array, Fraction]:
    """A size is at most the entry's magnitude, and equal to it for a real one."""
    (real, imag), unit = as_integers(matrix.real, matrix.imag)
    return real, imag, np.frompyfunc(math.isqrt, 1, 1)(real * real + imag * imag), unit


class Exact:
    def __init__(self, a: Array, b: Array) -> None:
        (ar, ai, left, left_unit), (br, bi, right, right_unit) = map(parts_and_sizes, (a, b))
        unit = left_unit * right_unit
        self.real, self.scale = ar @ br * unit, left @ right * unit
        self.imag = self.real * 0
        if np.iscomplexobj(a) or np.iscomplexobj(b):
            self.real, self.imag = self.real - ai @ bi * unit, (ar @ bi + ai @ br) * unit

    def errors(self, c: Array, subnormals: int = 1) -> Array:
        """Each element's, beyond so many smallest subnormals, in units of u (|A| |B|)."""
        kind = np.finfo(c.dtype)
        floor = subnormals * Fraction(float(kind.smallest_subnormal))
        roundoff = Fraction(float(kind.eps)) / 2

        def error(found: complex, real: Fraction, imag: Fraction, scale: Fraction) -> float:
            excess = [
                max(abs(Fraction(float(part)) - exact) - floor, Fraction(0))
                for part, exact in ((found.real, real), (found.imag, imag))
            ]
            if not scale:
                return np.inf if any(excess) else 0
            return math.hypot(*(part / (roundoff * scale) for part in excess))

        return np.vectorize(error, "d")(c, self.real, self.imag, self.scale)
