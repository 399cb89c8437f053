"""Test matrices of the kinds that LAPACK's own tests use, and how well a solution fits."""

import numpy as np

from harness import normal


def orthogonal(rows, columns, dtype, seed):
    return np.linalg.qr(normal((rows, columns), np.result_type(dtype, "f8"), seed))[0]


def with_condition(shape, condition, dtype="f8", hermitian=False):
    """Its singular values fall geometrically."""
    u, v = orthogonal(*shape, dtype, 1), orthogonal(shape[1], shape[1], dtype, 2)
    a = (u * np.geomspace(1, 1 / condition, shape[1])) @ (u if hermitian else v).conj().T
    return ((a + a.conj().T) / 2 if hermitian else a).astype(dtype)


def powers(n, decades, seed):
    return 10 ** np.random.default_rng(seed).uniform(-decades, decades, n)


def growing(n):
    """Partial pivoting doubles its last column at every step."""
    a = np.eye(n) - np.tril(np.ones((n, n)), -1)
    a[:, -1] = 1
    return a


GENERAL = {
    "random": lambda n: normal((n, n)),
    "graded": lambda n: normal((n, n)) * np.outer(*[np.geomspace(1, 1e-30, n)] * 2),
    "badly scaled": lambda n: normal((n, n)) * np.outer(powers(n, 60, 1), powers(n, 60, 2)),
    "nearly singular": lambda n: with_condition((n, n), 1e13),
    "pivots from afar": lambda n: np.eye(n)[::-1] + 1e-9 * normal((n, n)),
    "near overflow": lambda n: normal((n, n)) * 1e300,
    "near underflow": lambda n: normal((n, n)) * 1e-295,
    "triangular": lambda n: np.triu(normal((n, n))) / n + np.eye(n),
}
DEFINITE = {
    "well conditioned": lambda n: with_condition((n, n), 10, hermitian=True),
    "nearly singular": lambda n: with_condition((n, n), 1e12, hermitian=True),
    "badly scaled": lambda n: with_condition((n, n), 1e4, hermitian=True)
    * np.outer(*[powers(n, 50, 3)] * 2),
}


def backward_error(a, x, b):
    """The largest over the columns, with the residual in extended precision."""
    wide = np.result_type(a, x, np.longdouble)
    a, x, b = (np.asarray(m, wide).reshape(len(m), -1) for m in (a, x, b))
    sizes = abs(a).sum(1).max() * abs(x).max(0) + abs(b).max(0)
    return float((abs(b - a @ x).max(0) / sizes).max())
