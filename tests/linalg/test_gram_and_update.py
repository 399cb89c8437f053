"""matmul of an operand with its own transpose, of complex operands, and with --alpha and --plus."""

import numpy as np
import pytest

import products
from harness import Tessera, assert_same_bits, normal

METHODS = ["blas", "modular"]


def whole(shape, dtype="c16", seed=0):
    """Their products are exact in any order."""
    return (normal(shape, dtype, seed) * 4).round()


def oriented(matrix, name, options):
    matrix = matrix.T if f"--transpose-{name}" in options else matrix
    return matrix.conj() if f"--conjugate-{name}" in options else matrix


def assert_within(record, memory):
    for rank in record["per_rank"]:
        assert max(rank["peak_bytes"], rank["peak_host_bytes"]) <= memory << 10


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("of_a", ["", "transpose", "conjugate", "transpose conjugate"])
@pytest.mark.parametrize("of_b", ["", "conjugate", "transpose conjugate"])
def test_complex_factors_either_way_round(tessera, method, of_a, of_b):
    options = [
        f"--{word}-{name}" for name, words in (("a", of_a), ("b", of_b)) for word in words.split()
    ]
    dtype = "c8" if of_b else "c16"
    a, b = whole((70, 150), dtype, 1), whole((150, 33), dtype, 2)
    tessera.save("a.h5", oriented(a, "a", options))
    tessera.save("b.h5", oriented(b, "b", options))
    options += ["--method", method, "--check", *(["--memory=100K"] if of_a else [])]
    c, record = tessera.result(
        "matmul", "a.h5", "b.h5", *options, ranks=1 + (not of_b), fault="poison"
    )
    assert_same_bits(c + 0, a @ b + 0)
    assert record["rate"]["value"] * 1e9 * record["samples"][0] == pytest.approx(8 * 70 * 150 * 33)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 5, 1), (4, 1, 3)])
def test_conjugates_of_single_rows_and_columns(tessera, shape):
    m, k, n = shape
    a, b = whole((k, m), seed=1), whole((n, k), seed=2)
    options = "--transpose-a", "--conjugate-a", "--transpose-b", "--conjugate-b"
    c, _ = tessera.result("matmul", tessera.save("a.h5", a), tessera.save("b.h5", b), *options)
    np.testing.assert_array_equal(c, (b @ a).conj().T)


@pytest.mark.heavy
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "dtype, options",
    [
        ("f8", "--transpose-a"),
        ("f4", "--transpose-b"),
        ("c16", "--transpose-a --conjugate-a"),
        ("c8", "--transpose-b --conjugate-a"),
        ("c16", "--transpose-b"),
    ],
)
def test_a_gram_matrix_is_exactly_symmetric(tessera, method, dtype, options):
    x = normal((100, 290) if "--transpose-a" in options else (290, 100), dtype)
    a, b = oriented(x, "a", options), oriented(x, "b", options)
    problem = (
        "matmul",
        tessera.save("x.h5", x),
        "./x.h5:/data",
        *options.split(),
        "--method",
        method,
    )
    first, _ = Tessera(tessera.folder, "cpu").result(*problem)
    for ranks, memory in (1, 10**6), (1, 300), (4, 10**6), (3, 10**6), (2, 200):
        c, record = tessera.result(
            *problem, f"--memory={memory}K", "--check", ranks=ranks, fault="poison"
        )
        assert record["result"]["gram"] and record["streamed"] == (memory < 10**6)
        np.testing.assert_array_equal(c, c.conj().T if "conjugate" in options else c.T)
        np.testing.assert_allclose(c, a @ b, rtol=0, atol=2000 * np.finfo(dtype).eps)
        assert_within(record, memory)
        if method == "modular":
            assert_same_bits(c, first)


@pytest.mark.parametrize("kind", ["Gaussian kernel", "triangular"])
def test_redone_elements_of_a_gram_matrix_are_the_same_however_it_is_cut(tessera, kind):
    x, _ = products.operands(kind, 140, 200, 1, "c16")
    problem = (
        "matmul",
        tessera.save("x.h5", x),
        "x.h5",
        "--transpose-b",
        "--conjugate-b",
        "--method=modular",
    )
    first, _ = Tessera(tessera.folder, "cpu").result(*problem)
    assert products.Exact(x[::20], x[::20].conj().T).errors(first[::20, ::20]).max() <= 16
    for ranks, memory in (1, "1G"), (4, "1G"), (2, "200K"):
        assert_same_bits(tessera.result(*problem, "--memory", memory, ranks=ranks)[0], first)


@pytest.mark.parametrize(
    "a, b, is_gram",
    [
        ("gen:normal,shape=9x9,seed=1", "gen:normal,seed=1,shape=9x9", True),
        ("gen:normal,shape=9x9,seed=1", "gen:normal,shape=9x9,seed=2", False),
        ("gen:normal,shape=9x9", "gen:normal,shape=9x9,dtype=f32", False),
        ("gen:uniform,shape=9x9", "gen:uniform,shape=9x9,high=2", False),
        ("two.h5:/x", "two.h5:/y", False),
        ("two.h5:/x", "link.h5:x", True),
    ],
)
def test_only_the_same_operand_is_a_gram_matrix(cpu, a, b, is_gram):
    cpu.save("two.h5", normal((9, 9), seed=1), "x"), cpu.save("two.h5", normal((9, 9), seed=2), "y")
    (cpu.folder / "link.h5").symlink_to("two.h5")
    assert cpu.record("matmul", a, b, "--transpose-a", "--check")["result"]["gram"] == is_gram
    assert not cpu.record("matmul", a, b, "--check")["result"]["gram"]


def test_two_pages_of_a_stack_are_no_gram_matrix(cpu):
    tifffile = pytest.importorskip("tifffile")
    pages = whole((2, 9, 9), "f4")
    tifffile.imwrite(cpu.folder / "s.tif", pages, photometric="minisblack")
    c, _ = cpu.result("matmul", "s.tif:0", "s.tif:1", "--transpose-a")
    np.testing.assert_array_equal(c, pages[0].T @ pages[1])


def test_the_check_of_a_wide_gram_matrix_keeps_to_the_memory(tessera):
    x = "gen:normal,shape=4x4200"
    record = tessera.record("matmul", x, x, "--transpose-a", "--check", "--memory=600K")
    assert record["check"]["passed"]
    assert_within(record, 600)


def test_a_gram_matrix_that_fits_holds_its_operand_once(tessera):
    x = "gen:normal,shape=20000x50"
    assert not tessera.record("matmul", x, x, "--transpose-a", "--memory=12M")["streamed"]


@pytest.mark.parametrize("method", METHODS)
def test_a_tall_operand_stays_where_it_was_read(tessera, method):
    x = whole((200_000, 40), "f8")
    options = "--transpose-a", "--method", method, "--check"
    c, record = tessera.result("matmul", tessera.save("x.h5", x), "x.h5", *options, ranks=4)
    np.testing.assert_array_equal(c, x.T @ x)
    assert record["result"]["layers"] == 4
    assert sum(rank["bytes_received"] for rank in record["per_rank"]) < 100_000


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ranks, memory", [(1, 10**6), (4, 10**6), (3, 100)])
@pytest.mark.parametrize(
    "shape, is_gram", [((110, 60, 70), False), ((120, 50, 120), True), ((9, 3000, 9), True)]
)
def test_alpha_and_beta(tessera, method, ranks, memory, shape, is_gram):
    m, k, n = shape
    a, c = whole((k, m), "f8", 1), whole((m, n), seed=3)
    b = a if is_gram else whole((k, n), "f8", 2)
    operands = tessera.save("a.h5", a), "a.h5" if is_gram else tessera.save("b.h5", b)
    options = "--transpose-a", "--alpha=2-1j", "--plus", tessera.save("c.h5", c), "--beta=-0.5"
    more = "--method", method, f"--memory={memory}K", "--check", "--repeat=1"
    found, record = tessera.result(
        "matmul", *operands, *options, *more, ranks=ranks, fault="poison"
    )
    np.testing.assert_array_equal(found, (2 - 1j) * (a.T @ b) - 0.5 * c)
    assert_within(record, memory)


def test_alpha_alone_and_a_beta_of_zero(tessera):
    a, b = whole((5, 6), "f4", 1), whole((6, 7), "f4", 2)
    problem = "matmul", tessera.save("a.h5", a), tessera.save("b.h5", b), "--check"
    assert_same_bits(tessera.result(*problem, "--alpha=0.1")[0] + 0, np.float32(0.1) * (a @ b) + 0)
    nan = "gen:constant,shape=5x7,value=nan,dtype=f32"
    assert_same_bits(tessera.result(*problem, "--plus", nan, "--beta=0")[0] + 0, a @ b + 0)
    empty = "gen:normal,shape=5x0", "gen:normal,shape=0x7"
    c, _ = tessera.result(
        "matmul", *empty, "--plus=gen:constant,shape=5x7,value=3", "--check", ranks=2
    )
    assert_same_bits(c, np.full((5, 7), 3.0))


@pytest.mark.parametrize(
    "options, message",
    [
        ("--beta=2", "give --plus C too"),
        ("--plus=gen:normal,shape=4x3", "is 4x3 and the product is 3x3"),
        ("--alpha=1j --dtype=f64", "the factor 0+1j is complex"),
        ("--alpha=1e99 --dtype=c64", "outside the range of c64"),
        ("--alpha=1+j", "write it like 2.5, 1j or 1.5-2j"),
        ("--plus=gen:normal,shape=3x3,dtype=c64 --dtype=f32", "would lose its imaginary parts"),
    ],
)
def test_refusals(cpu, options, message):
    x = "gen:normal,shape=3x3"
    assert message in cpu.refusal("matmul", x, x, *options.split(), "-o", "c.h5")


@pytest.mark.parametrize("ranks, memory", [(1, "1G"), (2, "100K")])
@pytest.mark.parametrize("shape", ["300x90", "9000x10"])
@pytest.mark.parametrize("more", ["", "--plus=gen:normal,shape={n}x{n} --alpha=2j"])
def test_the_check_catches_one_wrong_part(tessera, ranks, memory, shape, more):
    x, n = f"gen:normal,shape={shape},dtype=c128", shape.split("x")[1]
    problem = (
        "matmul",
        x,
        x,
        "--transpose-a",
        *more.format(n=n).split(),
        "--memory",
        memory,
        "--check",
    )
    assert tessera.record(*problem, ranks=ranks)["check"]["passed"]
    tessera.run(*problem, ranks=ranks, fault="offset=1e-4", env={"FAULT_RANK": 0}, code=3)
