"""solve against LAPACK, through SciPy and NumPy."""

import re
import signal
import time
import warnings

import numpy as np
import pytest
import scipy.linalg

from harness import assert_same_bits, normal
from systems import DEFINITE, GENERAL, backward_error, growing, powers, with_condition

TYPES = "f4", "f8", "c8", "c16"


def arguments(tessera, a, b):
    """A GPU's own blocks are wider than these matrices."""
    np.save(tessera.folder / "a.npy", a)
    np.save(tessera.folder / "b.npy", b)
    is_small = tessera.device == "cuda" and min(a.shape) < 1000
    return ["solve", "a.npy", "b.npy", *(["--block", 48] if is_small else [])]


def solve(tessera, a, b, *options, **how):
    x, record = tessera.result(*arguments(tessera, a, b), "--check", *options, **how)
    return x, record["result"] | {"method": record["method"]}


def lapack(a, b, kind):
    with warnings.catch_warnings(action="ignore"):
        if kind == "lu":
            return scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(a), b)


@pytest.mark.parametrize(
    "method, name", [("lu", n) for n in GENERAL] + [("cholesky", n) for n in DEFINITE]
)
def test_the_backward_error_is_within_four_times_lapacks(tessera, method, name):
    a = (GENERAL if method == "lu" else DEFINITE)[name](331)
    b = a @ normal((331, 5), seed=5)
    ranks = 1 + [*GENERAL, *DEFINITE].index(name) % 7
    x, result = solve(tessera, a, b, ranks=ranks)
    assert result["method"] == method
    error = backward_error(a, x, b)
    assert error <= 4 * max(backward_error(a, lapack(a, b, method), b), 2**-54)
    assert result["residual"] <= 4 * max(error, 2**-53)
    sign, logarithm = np.linalg.slogdet(a)
    assert result["determinant_sign"] == sign
    assert result["log_determinant"] == pytest.approx(logarithm, rel=1e-5, abs=1e-9)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "method, shape", [("lu", (200, 200)), ("cholesky", (200, 200)), ("qr", (700, 170))]
)
def test_each_type_has_the_same_bits_on_any_ranks(tessera, dtype, method, shape):
    a = with_condition(shape, 50, dtype, hermitian=method == "cholesky")
    b = normal((shape[0], 3), dtype, seed=4)
    x, result = solve(tessera, a, b)
    assert (x.dtype, result["method"]) == (dtype, method)
    expected = np.linalg.lstsq(a.astype("c16"), b, rcond=None)[0]
    assert abs(x - expected).max() <= 2000 * np.finfo(dtype).eps * abs(expected).max()
    ranks = 2 + (TYPES.index(dtype) + len(method)) % 6
    again, record = solve(tessera, a, b, "--reproducible", ranks=ranks)
    assert_same_bits(again, x)
    assert record == result


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("method", ["lu", "cholesky"])
def test_wide_blocks_are_as_accurate_on_any_ranks(tessera, dtype, method):
    """On an H100 their updates take the modular product."""
    n, block = (6500, 2048) if tessera.device == "cuda" else (1300, 576)
    a, b = normal((n, n), dtype), normal((n, 2), dtype, seed=1)
    if method == "cholesky":
        a = a + a.conj().T + np.eye(n, dtype=dtype) * float(4.5 * np.sqrt(n))
    else:
        a += np.eye(n, dtype=dtype)[::-1] * float(np.sqrt(n) * 2)
    x, result = solve(tessera, a, b, "--block", block)
    assert result["method"] == method
    wide = a.astype(np.result_type(dtype, "f8"))
    # In f32, a GPU's deep sums are up to 6 times as far off as LAPACK's, in any blocks.
    is_deep = tessera.device == "cuda" and dtype in ("f4", "c8")
    peer = solve(tessera, a, b, "--block", n)[0] if is_deep else lapack(a, b, method)
    assert abs(wide @ x - b).max() <= (2 if is_deep else 4) * abs(wide @ peer - b).max()
    assert_same_bits(solve(tessera, a, b, "--block", block, ranks=3)[0], x)


@pytest.mark.parametrize("n, sides", [(1, ()), (2, (1,)), (33, (3000,)), (97, (200,)), (300, ())])
@pytest.mark.parametrize("method", ["lu", "qr"])
def test_any_number_of_right_hand_sides(tessera, n, sides, method):
    a, b = normal((n, n)) + 3 * np.eye(n), normal((n, *sides), seed=1)
    x, _ = solve(tessera, a, b, "--method", method, ranks=1 + n % 3)
    np.testing.assert_allclose(x, np.linalg.solve(a, b), rtol=0, atol=1e-9 * abs(x).max())


def test_least_squares_do_not_square_the_condition_number(tessera):
    a = with_condition((900, 120), 1e10) * powers(120, 20, 0)
    exact = normal(120) / powers(120, 20, 0)
    x, result = solve(tessera, a, a @ exact, ranks=3)
    assert abs((x - exact) * powers(120, 20, 0)).max() < 1e-4
    assert 1e9 < result["condition"] < 1e13


def test_columns_that_need_no_reflection(tessera):
    a, b = np.eye(90, 70) * np.arange(1, 71), normal(90)
    np.testing.assert_allclose(solve(tessera, a, b)[0], b[:70] / np.arange(1, 71), rtol=1e-15)


@pytest.mark.parametrize("dtype, hermitian", [("f8", False), ("c16", False), ("f8", True)])
def test_the_condition_number_and_the_determinant(tessera, dtype, hermitian):
    """The matrix is scaled as equilibration would leave it."""
    a = with_condition((150, 150), 1e7, dtype, hermitian)
    largest = np.maximum(abs(a.real), abs(a.imag))
    if hermitian:
        a = a / np.outer(*[2 ** np.floor(np.log2(np.diag(a)) / 2)] * 2)
    else:
        rows = 2 ** np.floor(np.log2(largest.max(1, keepdims=True)))
        a = a / rows / 2 ** np.floor(np.log2((largest / rows).max(0)))
    result = solve(tessera, a, normal(150), ranks=2)[1]
    assert 1 / 3 <= result["condition"] / abs(np.linalg.cond(a, 1)) <= 1.001
    sign, logarithm = np.linalg.slogdet(a)
    assert complex(*np.ravel(result["determinant_sign"])) == pytest.approx(sign, abs=1e-6)
    assert result["log_determinant"] == pytest.approx(logarithm, abs=1e-6)


@pytest.mark.parametrize("name, method", [("indefinite", "lu"), ("growing", "qr")])
def test_auto_changes_its_method_where_the_first_fails(tessera, name, method):
    a = growing(130) if name == "growing" else normal((130, 130)) + normal((130, 130)).T
    np.fill_diagonal(a, 1)
    b = normal(130, seed=1)
    x, result = solve(tessera, a, b, ranks=2)
    assert result["method"] == method
    assert backward_error(a, x, b) < 1e-14
    first, reason = (
        ("lu", "use --method qr") if name == "growing" else ("cholesky", "not positive definite")
    )
    assert reason in tessera.run(*arguments(tessera, a, b), "--method", first, code=3).stderr


def dependent(shape):
    a = normal(shape)
    a[:, 70] = a[:, 3] / 3 + a[:, 50]
    return a


@pytest.mark.parametrize(
    "a, method, message",
    [
        (np.zeros((60, 60)), "auto", "is singular: column 0"),
        (np.diag(np.arange(100.0) - 77), "auto", "is singular: column 77"),
        (np.arange(1.0, 10).reshape(3, 3), "auto", "is singular"),
        (np.ones((50, 50)), "auto", "is singular"),
        (dependent((100, 100)), "auto", "too ill-conditioned"),
        (scipy.linalg.hilbert(14), "auto", "too ill-conditioned"),
        (scipy.linalg.hilbert(8).astype("f4"), "lu", "give --dtype f64"),
        (dependent((5000, 100)), "auto", "columns that depend on one another"),
        (normal((60, 60)) + 30 * np.eye(60), "cholesky", "is not symmetric"),
    ],
)
def test_a_result_without_a_correct_digit_exits_3(tessera, a, method, message):
    words = arguments(tessera, a, normal(len(a), a.dtype, seed=2))
    assert message in tessera.run(*words, "--method", method, "--check", ranks=2, code=3).stderr


@pytest.mark.parametrize("operand", ["a", "b"])
def test_the_first_entry_that_is_not_finite_is_named(tessera, operand):
    arrays = {"a": normal((140, 140)), "b": normal((140, 30))}
    arrays[operand][101, 17], arrays[operand][133, 2] = -np.inf, np.nan
    message = tessera.refusal(*arguments(tessera, **arrays), "-o", "x.h5", ranks=3)
    assert f"{operand}.npy has -inf at row 101, column 17" in message


@pytest.mark.parametrize(
    "shapes, options, message",
    [
        (("5", "5"), [], "A has two axes"),
        (("4x5", "4"), [], "more unknowns than equations"),
        (("5x5", "4x2"), [], "the shapes do not fit"),
        (("5x5", "5x2x2"), [], "the shapes do not fit"),
        (("6x5", "6"), ["--method", "lu"], "needs a square matrix"),
        (("5x5", "5"), ["--dtype", "i32"], "computes in f32 or f64"),
    ],
)
def test_bad_usage(cpu, shapes, options, message):
    assert message in cpu.refusal("solve", *(f"gen:normal,shape={s}" for s in shapes), *options)


def test_a_matrix_that_does_not_fit_names_the_ranks_that_hold_it(cpu):
    problem = "solve", "gen:normal,shape=1000x1000", "gen:normal,shape=1000", "--memory", "8M"
    problem += ("--check",)
    ranks = int(re.search(r"run it on (\d+) ranks", cpu.refusal(*problem))[1])
    assert f"run it on {ranks} ranks" in cpu.refusal(*problem, ranks=ranks - 1)
    record = cpu.record(*problem, ranks=ranks)
    assert all(rank["peak_bytes"] <= 8 << 20 for rank in record["per_rank"])
    start = time.monotonic()
    assert "needs" in cpu.refusal(
        "solve", "gen:normal,shape=9000000x9000000", "gen:normal,shape=9000000"
    )
    assert time.monotonic() - start < 20


@pytest.mark.parametrize("rows", [120, 300])
def test_the_check_catches_a_spoiled_result(tessera, rows):
    words = arguments(tessera, normal((rows, 120)), normal((rows, 2), seed=1))
    assert (
        "--check failed" in tessera.run(*words, "--check", fault="spoiled-solution", code=3).stderr
    )


@pytest.mark.parametrize(
    "method, shape, dtype",
    [("lu", (400, 400), "c8"), ("cholesky", (400, 400), "f8"), ("qr", (500, 390), "f8")],
)
def test_a_stopped_run_resumes_on_other_ranks(tessera, method, shape, dtype):
    a, b = (
        with_condition(shape, 100, dtype, hermitian=method == "cholesky"),
        normal(shape[0], dtype),
    )
    saving = *arguments(tessera, a, b), "--checkpoint", "state.ckpt"
    stop = {"fault": f"signal={int(signal.SIGUSR1)}", "env": {"FAULT_RANK": 1, "FAULT_AT": 2}}
    assert "stopped by SIGUSR1" in tessera.run(*saving, ranks=3, code=75, **stop).stderr
    x, result = solve(tessera, a, b, "--checkpoint", "state.ckpt", ranks=2)
    assert result.pop("resumed_from") > 1
    unbroken, expected = solve(tessera, a, b)
    assert_same_bits(x, unbroken)
    assert result == expected
    assert "whose digest of A" in tessera.refusal(
        *arguments(tessera, 2 * a, b), "--checkpoint", "state.ckpt"
    )


def test_the_generator_of_definite_matrices(tessera):
    a, _ = tessera.result("convert", "gen:definite,shape=150x150,seed=3", ranks=2)
    assert (a == a.T).all() and len(np.unique(a)) == 150 * 151 // 2
    assert np.linalg.eigvalsh(a)[0] > 0.5 * np.sqrt(150)
    assert "square" in tessera.refusal("convert", "gen:definite,shape=3x4")


def test_a_repeated_point_or_feature_is_caught(tessera):
    x = normal((400, 30))
    x[:, 20] = x[:, 4]
    apart = np.eye(300)
    apart[np.ix_([150, 48], [150, 48])] = 1 / 7
    rounded = np.array([[1, 1], [1, 1 - 2.0**-20]], "f4")  # indefinite, and κ is 2²²
    for a in x.T @ x, apart, apart.astype("f4"), rounded:
        words = arguments(tessera, (a + a.T) / 2, normal(len(a), a.dtype))
        assert "is singular" in tessera.run(*words, code=3).stderr


def test_one_large_row_does_not_hide_the_growth_of_lu(tessera):
    a, exact = growing(60), normal(60)
    a[0] *= 1e14
    x, result = solve(tessera, a, a @ exact)
    assert result["method"] == "qr"
    assert abs(x - exact).max() < 1e-12


def test_least_squares_that_the_misfit_or_the_range_leaves_no_digit(tessera):
    a = with_condition((200, 5), 1e10)
    misfit = np.linalg.svd(a)[0][:, 100]
    assert (
        "any correct digit" in tessera.run(*arguments(tessera, a, a.sum(1) + misfit), code=3).stderr
    )
    words = arguments(tessera, normal((50, 5)) * 1e200, normal(50) * 1e-200)
    assert "outside the range" in tessera.run(*words, code=3).stderr
