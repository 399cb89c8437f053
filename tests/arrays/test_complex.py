"""Complex numbers in the array commands and the generators, and their refusal elsewhere."""

import numpy as np
import pytest

from harness import Tessera, assert_same_bits, normal

TYPES = {"c64": "c8", "c128": "c16"}


def unfused(factor, z):
    """NumPy's own complex product may be fused."""
    real, imag = z.real.dtype.type(factor.real), z.real.dtype.type(factor.imag)
    product = np.empty_like(z)
    product.real, product.imag = real * z.real - imag * z.imag, real * z.imag + imag * z.real
    return product


@pytest.mark.parametrize("dtype", TYPES.values())
def test_element_wise_commands_round_each_operation(tessera, dtype):
    x, y = normal((33, 1001), dtype, 1), normal((33, 1001), dtype, 2)
    operands = tessera.save("x.h5", x), tessera.save("y.h5", y)
    for command, expected in [
        (("add", *operands), x + y),
        (("scale", "x.h5", "--by=0.3"), unfused(0.3, x)),
        (("scale", "x.h5", "--by=-1e-1+2.5e+0i"), unfused(-0.1 + 2.5j, x)),
        (("axpy", *operands, "--alpha=0.7j"), unfused(0.7j, x) + y),
    ]:
        found, _ = tessera.result(*command, "--check", "--memory=100K", ranks=2, fault="poison")
        assert_same_bits(found, expected)


def test_types_mix_as_in_numpy(tessera):
    z, x = normal(9, "c8"), normal(9, "f4", 1)
    tessera.save("z.h5", z), tessera.save("x.h5", x), tessera.save("n.h5", np.arange(9, dtype="i4"))
    assert_same_bits(tessera.result("add", "z.h5", "x.h5")[0], z + x)
    assert_same_bits(tessera.result("add", "z.h5", "n.h5")[0], z + np.arange(9, dtype="i4"))
    assert_same_bits(tessera.result("scale", "x.h5", "--by=2j")[0], unfused(2j, x.astype("c8")))
    for name, array in ("z.h5", z), ("x.h5", x), ("n.h5", np.arange(9)):
        for dtype, code in TYPES.items():
            found, _ = tessera.result("convert", name, "--dtype", dtype, "--check")
            assert_same_bits(found, array.astype(code))


def test_a_real_factor_keeps_an_infinite_part_to_itself(tessera):
    found, _ = tessera.result(
        "scale", tessera.save("z.h5", [complex(np.inf, 1)]), "--by=2", "--check"
    )
    assert found[0] == complex(np.inf, 2)


@pytest.mark.parametrize("dtype", TYPES.values())
def test_sums_means_and_matrix_vector_products(tessera, dtype):
    a, x, y = normal((3000, 21), dtype, 1), normal(21, dtype, 2), normal(3000, dtype, 3)
    tessera.save("a.h5", a), tessera.save("x.h5", x), tessera.save("y.h5", y)
    wide = a.astype("c16")
    for command, expected in [
        ("reduce a.h5 --op sum", wide.sum()),
        ("reduce a.h5 --op mean --axis 0", wide.mean(axis=0)),
        ("reduce a.h5 --op sum --axis 1", wide.sum(axis=1)),
        ("matvec a.h5 x.h5", wide @ x),
        ("matvec a.h5 y.h5 --transpose", y @ wide),
    ]:
        found, record = tessera.result(*command.split(), "--check", "--memory=200K", ranks=3)
        np.testing.assert_allclose(found, expected, rtol=np.finfo(dtype).eps, atol=1e-12)
        assert_same_bits(found, Tessera(tessera.folder, "cpu").result(*command.split())[0])
        if found.ndim == 0:
            assert record["result"]["value"] == [found.real, found.imag]


def test_a_nan_in_either_part_is_skipped(tessera):
    z = np.array([[1 + 2j, complex(np.nan, 5)], [complex(7, np.nan), 3 - 1j], [2j, 1]])
    options = "--op=mean", "--axis=0", "--skip-nan", "--check"
    found, record = tessera.result("reduce", tessera.save("z.h5", z), *options)
    assert_same_bits(found, [0.5 + 2j, 2 - 0.5j])
    assert record["result"]["skipped"] == 2


def test_generators_draw_both_parts(tessera):
    def made(text):
        found, _ = tessera.result("convert", f"gen:{text},shape=300x200", "--check", ranks=2)
        return found

    z = made("normal,dtype=c128")
    assert_same_bits(z.real, made("normal"))
    assert abs(z.imag.std() - 1) < 0.02 and abs(np.corrcoef(z.real.flat, z.imag.flat)[0, 1]) < 0.02
    z = made("sparse,density=0.3,low=1,high=2,dtype=c64")
    np.testing.assert_array_equal(z.real == 0, z.imag == 0)
    assert z.imag[z != 0].min() >= 1 and z.imag.max() < 2 and abs(np.mean(z != 0) - 0.3) < 0.02
    assert_same_bits(made("constant,value=1.5-2j"), np.full((300, 200), 1.5 - 2j))
    assert_same_bits(made("identity,dtype=c64"), np.eye(300, 200, dtype="c8"))


def test_small_results_print_as_python_reads_them(cpu):
    done = cpu.run("convert", cpu.save("z.h5", np.array([0.1 - 2j, 3j], "c8")), "--quiet")
    assert done.stdout.split() == ["0.1-2j", "0+3j"]


@pytest.mark.parametrize(
    "command, message",
    [
        ("reduce Z --op max", "complex numbers have no order"),
        ("reduce Z --op sum --dtype f64", "would lose its imaginary parts"),
        ("convert Z --dtype i32", "would lose its imaginary parts"),
        ("convert Z -o z.csv", "holds no complex numbers"),
        ("convert Z -o z.tif", "holds no complex numbers"),
        ("filter Z --kernel sobel", "filter takes only real numbers"),
        ("filter gen:normal,shape=9x9 --kernel Z", "filter takes only real numbers"),
        ("laplace Z", "laplace takes only real numbers"),
        ("laplace --shape 7x7 --source Z", "laplace takes only real numbers"),
        ("nbody Z --steps 0", "nbody takes only real numbers"),
        ("pi --intervals 9 --dtype c64", "pi takes no complex numbers"),
        ("convert gen:constant,shape=1,value=1j,dtype=f32", "needs dtype=c64 or dtype=c128"),
    ],
)
def test_refusals(cpu, command, message):
    assert message in cpu.refusal(*command.replace("Z", "gen:normal,shape=7x7,dtype=c64").split())
