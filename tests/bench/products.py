"""Operands that are hard for a product, and its errors against exact arithmetic."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

Array = Any
Maker = Callable[["Draws"], tuple[Array, Array]]


class Draws:
    """Random factors of m x k and k x n."""

    def __init__(self, m: int, k: int, n: int, dtype: str) -> None:
        self.m, self.k, self.n, self.dtype = m, k, n, np.dtype(dtype)
        self.random = np.random.default_rng(m + k + n)

    def each(self, make: Callable[[tuple[int, int]], Array]) -> tuple[Array, Array]:
        return make((self.m, self.k)), make((self.k, self.n))

    def normal(self, shape: tuple[int, int]) -> Array:
        return self.random.standard_normal(shape, self.dtype)

    def graded(self, count: int) -> Array:
        """Sizes over 30 decades, which are no powers of two."""
        return np.logspace(-15, 15, count, dtype=self.dtype)


def log_normal(decades: int) -> Maker:
    """Six deviations of the logarithm span so many decades."""

    def make(draws: Draws, shape: tuple[int, int]) -> Array:
        sizes = np.exp(draws.normal(shape).clip(-4, 4) * (decades / 6 * float(np.log(10))))
        return np.copysign(sizes, draws.random.random(shape, "f4") - 0.5)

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
        matrix = np.zeros(shape, draws.dtype)
        np.fill_diagonal(matrix, draws.normal((1, min(shape))))
        return matrix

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
    "sparse": lambda d: d.each(lambda s: d.normal(s) * (d.random.random(s, "f4") < 0.02)),
    "cancelling": cancelling,
    "subnormal": subnormal,
}
MUST_RUN = ("normal", "all-positive")


def operands(kind: str, m: int, k: int, n: int, dtype: str) -> tuple[Array, Array]:
    a, b = KINDS[kind](Draws(m, k, n, dtype))
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)


def as_integers(matrix: Array) -> tuple[Array, Fraction]:
    """Python's integers, and their unit."""
    fractions, exponents = np.frexp(matrix.astype("f8"))
    least = int(exponents.min(initial=0))
    integers = np.ldexp(fractions, 53).astype("i8").astype(object)
    return integers << (exponents - least).astype(object), Fraction(2) ** (least - 53)


class Exact:
    def __init__(self, a: Array, b: Array) -> None:
        (left, left_unit), (right, right_unit) = as_integers(a), as_integers(b)
        self.product = left @ right * (left_unit * right_unit)
        self.scale = abs(left) @ abs(right) * (left_unit * right_unit)
        self.depth = a.shape[1]

    def errors(self, c: Array) -> Array:
        """Each element's, beyond k smallest subnormals, in units of u (|A| |B|)."""
        kind = np.finfo(c.dtype)
        floor = self.depth * Fraction(float(kind.smallest_subnormal))
        roundoff = Fraction(float(kind.eps)) / 2

        def error(found: float, exact: Fraction, scale: Fraction) -> float:
            excess = abs(Fraction(float(found)) - exact) - floor
            return 0 if excess <= 0 else float(excess / (roundoff * scale)) if scale else np.inf

        return np.vectorize(error, "d")(c, self.product, self.scale)
