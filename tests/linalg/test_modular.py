"""matmul --method modular: its promise, its guard and its bits."""

import zlib

import numpy as np
import pytest

import products
from harness import Tessera, assert_same_bits, normal


def multiply(tessera, a, b, *options, **launch):
    np.save(tessera.folder / "a.npy", a)
    np.save(tessera.folder / "b.npy", b)
    return tessera.result("matmul", "a.npy", "b.npy", "--method", "modular", *options, **launch)


def assert_promise(a, b, c, record):
    stated = record["result"]["error_bound"] / (np.finfo(c.dtype).eps / 2)
    assert products.Exact(a, b).errors(c).max() <= stated <= 16
    assert record["method"] == "modular"


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("kind", products.KINDS)
def test_it_keeps_its_bound(tessera, kind, dtype):
    a, b = products.operands(kind, 21, 300, 19, dtype)
    if kind == "log-normal, 30 decades":  # so that f32 holds the product
        a, b = a / 2**10, b / 2**10
    assert_promise(a, b, *multiply(tessera, a, b, fault="poison"))


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("case", ["huge meets tiny", "huge meets zero", "cancelling", "underflow"])
def test_any_finite_operands(tessera, case, dtype):
    """Each row and column has entries from both ends of the type's range."""
    top, bottom = np.finfo(dtype).maxexp - 4, np.finfo(dtype).minexp
    a, b = normal((9, 200), dtype, seed=1), normal((200, 7), dtype, seed=2)
    if case == "huge meets tiny":
        sizes = 2.0 ** np.linspace(-top, top, 200).round()
        a, b = a * sizes, b / sizes[:, None]
    elif case == "cancelling":  # |A| |B| overflows, but not 16 u times that
        a[:, :2], b[0], b[1] = 2.0**top, 64, -64
    else:
        a, b = (x * 2.0 ** (bottom // 2 - 6) for x in (a, b))  # each term is subnormal
        size = 2.0**top if case == "huge meets zero" else 1
        a[:, 0], b[0], a[:, 1], b[1] = size, 0, 0, size
    a, b = a.astype(dtype), b.astype(dtype)
    c, record = multiply(tessera, a, b)
    assert_promise(a, b, c, record)
    assert_same_bits(multiply(Tessera(tessera.folder, "cpu"), a, b, ranks=3)[0], c)


@pytest.mark.parametrize(
    "kind, most_redone", [("half zeros", 0), ("checkerboard", 0), ("triangular", 0.002)]
)
@pytest.mark.parametrize("dtype, most", [("f4", 9), ("f8", 16), ("c16", 17)])
def test_zeros_take_few_moduli_and_leave_little_to_redo(tessera, kind, most_redone, dtype, most):
    a, b = products.operands(kind, 600, 600, 600, dtype)
    c, record = multiply(tessera, a, b, fault="poison")
    assert record["result"]["moduli"] <= most + (dtype == "c16")
    assert record["result"].get("redone", 0) <= most_redone * c.size
    some = [0, 1, 255, 256, 298, 299, 598, 599]
    assert_promise(a[some], b[:, some], c[np.ix_(some, some)], record)


@pytest.mark.parametrize("dtype, most", [("f4", 8), ("f8", 15), ("c8", 9), ("c16", 16)])
@pytest.mark.parametrize("k", [1, 3, 40, 1000, 16384])
def test_ordinary_operands_run_and_are_as_good_as_blas(tessera, k, dtype, most):
    kind = products.ORDINARY[k % 2]
    a, b = products.operands(kind, 9, k, 8, dtype)
    a *= 1.37  # the powers of two fall less kindly
    c, record = multiply(tessera, a, b)
    exact = products.Exact(a, b)
    assert exact.errors(c).max() <= 2 * exact.errors(a @ b).max()
    assert k < 1000 or record["result"]["moduli"] <= most


@pytest.mark.parametrize("kind", ["squares", "exponential", "a tenth zeros", "two tiny entries"])
def test_skewed_dense_operands_run(tessera, kind):
    a, b = normal((12, 16384)) ** 2, normal((16384, 11), seed=1) ** 2
    if kind == "exponential":
        a, b = (a + a[:, ::-1]) / 2, (b + b[::-1]) / 2
    elif kind == "a tenth zeros":
        a[:, ::10], b[5::10] = 0, 0
    elif kind == "two tiny entries":
        a[1, 1], b[2, 2] = 1e-300, 5e-324
    c, record = multiply(tessera, a, b)
    assert products.Exact(a, b).errors(c).max() <= record["result"]["error_bound"] * 2**53 <= 16
    assert record["result"]["moduli"] <= 17


def test_the_bound_holds_where_all_roundings_point_one_way(tessera):
    """Most of a line is just off its integers, and meets the other factor's largest entries."""
    k = 4096
    low = np.where(np.arange(k) % 5 < 2, 2.0**-10 / 3, 1.0)
    a = np.stack([low * scale for scale in np.linspace(1, 2, 17)])
    b = np.stack([np.roll(low, 2) * scale for scale in np.linspace(1, 2, 13)], axis=1)
    c, record = multiply(tessera, a, b)
    errors = products.Exact(a, b).errors(c)
    assert errors.max() <= record["result"]["error_bound"] * 2**53 <= 16


def test_whole_numbers_give_the_exact_product_with_few_moduli(tessera):
    random = np.random.default_rng(0)
    a, b = random.integers(-99, 100, (70, 500)), random.integers(-99, 100, (500, 300))
    a[3], b[:, 5] = 0, 0
    c, record = multiply(tessera, a, b, fault="poison")
    assert_same_bits(c, (a @ b).astype("f8"))
    assert record["result"]["moduli"] <= 4


def test_sums_go_past_32_bits(tessera):
    """128 is the largest residue, and 2^17 of its squares fill an int32."""
    k = 300_000
    a, b = np.full((2, k), 128.0), np.full((k, 3), -128.0)
    a[:, 0], b[0] = 1, 1
    c, _ = multiply(tessera, a, b)
    np.testing.assert_array_equal(c, np.full((2, 3), 1 - 128 * 128 * (k - 1)))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_ends_of_the_range(tessera, dtype):
    kind = np.finfo(dtype)
    sizes = np.array([kind.smallest_subnormal, kind.smallest_normal, 1, kind.max / 8], dtype)
    a = sizes[:, None] * np.array([3, -5, 7], dtype)
    b = np.array([[1], [2], [4]], dtype) * sizes
    c, _ = multiply(tessera, a, b)
    with np.errstate(over="ignore"):
        expected = (21 * np.outer(sizes.astype(np.longdouble), sizes)).astype(dtype)
    np.testing.assert_allclose(c, expected, rtol=3 * kind.eps, atol=0)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "dtype, kind",
    [
        ("f8", "normal"),
        ("f4", "normal"),
        ("f8", "sparse"),
        ("c16", "normal"),
        ("c8", "triangular"),
        ("f8", "Gaussian kernel"),
        ("c16", "log-normal, 30 decades"),
    ],
)
@pytest.mark.parametrize("shape", [(131, 520, 270), (9, 3001, 20)], ids=["panels", "layers"])
def test_the_same_bits_on_any_ranks_memory_and_device(tessera, dtype, kind, shape):
    a, b = products.operands(kind, *shape, dtype)
    expected, first = multiply(Tessera(tessera.folder, "cpu"), a, b)
    runs = (
        [(2, None), (3, "100K"), (4, None), (7, None)]
        if kind == "normal"
        else [(4, "100K"), (3, None)]
    )
    for ranks, memory in [(1, "100K"), *runs]:
        options = ["--check", *(["--memory", memory] if memory else [])]
        c, record = multiply(tessera, a, b, *options, ranks=ranks, fault="poison")
        assert_same_bits(c, expected)
        assert record["streamed"] == bool(memory)
        assert record["result"]["layers"] == (ranks if shape[0] == 9 else 1)
        for key in ("moduli", "error_bound", "redone"):
            assert record["result"].get(key) == first["result"].get(key)


@pytest.mark.heavy
@pytest.mark.parametrize("m, n, ranks", [(20000, 3, 1), (2, 30000, 3)])
def test_thin_operands_stay_within_the_memory(tessera, m, n, ranks):
    """Each line has a scale of its own, and whole numbers make NumPy's product exact."""
    random = np.random.default_rng(0)
    a = random.integers(-99, 100, (m, 3)) * 2.0 ** random.integers(-40, 40, (m, 1))
    b = random.integers(-99, 100, (3, n)) * 2.0 ** random.integers(-40, 40, (1, n))
    c, record = multiply(tessera, a, b, "--memory", "96K", ranks=ranks, fault="poison")
    np.testing.assert_array_equal(c, a @ b)
    assert max(rank["peak_host_bytes"] for rank in record["per_rank"]) <= 96 << 10


@pytest.mark.parametrize("flags", ["", "a", "b", "ab"])
def test_transposes_change_no_bit(tessera, flags):
    a, b = normal((530, 300), seed=1), normal((300, 2310), seed=2)
    expected, _ = multiply(Tessera(tessera.folder, "cpu"), a, b)
    stored = [m.T.copy() if letter in flags else m for m, letter in ((a, "a"), (b, "b"))]
    options = [f"--transpose-{letter}" for letter in flags]
    c, _ = multiply(tessera, *stored, *options, "--repeat", 1, ranks=1 + len(flags), fault="poison")
    assert_same_bits(c, expected)
    np.testing.assert_allclose(c, a @ b, atol=1e-12)


@pytest.mark.parametrize(
    "shape, ranks", [((1, 1, 1), 3), ((3, 2, 1), 4), ((5, 0, 4), 2), ((0, 5, 4), 2)]
)
def test_empty_ranks_and_empty_matrices(tessera, shape, ranks):
    m, k, n = shape
    a, b = np.rint(9 * normal((m, k))), np.rint(9 * normal((k, n), seed=1))
    c, record = multiply(tessera, a, b, ranks=ranks, fault="poison")
    np.testing.assert_array_equal(c, a @ b)
    assert record["method"] == "modular"


@pytest.mark.parametrize("value, side", [(np.nan, "A"), (-np.inf, "B")])
def test_nan_and_infinity_are_refused(tessera, value, side):
    operands = {"A": normal((40, 50)), "B": normal((50, 60))}
    operands[side][-1, -1] = value
    names = [tessera.save(f"{name}.h5", matrix) for name, matrix in operands.items()]
    message = tessera.refusal("matmul", *names, "--method", "modular", "-o", "c.h5", ranks=4)
    assert f"{side} holds NaN or infinity; use --method blas" in message


@pytest.mark.parametrize("dtype, digest", [("f32", "4a691867"), ("f64", "66952e66")])
def test_dense_products_have_the_bits_of_the_first_release(tessera, dtype, digest):
    operands = "gen:normal,shape=70x900,seed=1", "gen:uniform,shape=900x50,seed=2"
    c, _ = tessera.result("matmul", *operands, "--method=modular", "--dtype", dtype)
    assert f"{zlib.crc32(c.tobytes()):08x}" == digest


@pytest.mark.heavy
def test_auto_takes_it_only_where_it_is_faster_and_safe(tessera):
    def method(n, kind, *more, dtype="f32"):
        operand = f"gen:{kind},shape={n}x{n},dtype={dtype}"
        record = tessera.record("matmul", operand, operand, "--check", *more, code=None)
        return record["method"], record["result"].get("guard"), record["check"]["passed"]

    assert method(256, "normal") == ("blas", None, True)
    card = tessera.record("info")["per_rank"][0]["gpu"] or ""
    if "H100" in card or "H200" in card:
        assert method(6000, "normal") == ("modular", None, True)
        assert method(6000, "normal", dtype="c64") == ("modular", None, True)
        assert method(8000, "sparse,density=0.5,low=-1.1", "--transpose-a") == (
            "modular",
            None,
            True,
        )
        assert method(6000, "normal", "--memory=700M") == ("blas", None, True)
        assert method(6000, "constant,value=inf")[:2] == ("blas", "A holds NaN or infinity")
