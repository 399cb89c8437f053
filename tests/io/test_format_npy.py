"""NumPy's .npy, read and written, with NumPy as the oracle."""

import io
import struct

import numpy as np
import pytest

from conversions import npy_claiming, npy_header, values_of
from harness import assert_same_bits, normal


def converted(cpu, operand, *options, **settings):
    cpu.run("convert", operand, "-o", "out.npy", "--force", *options, **settings)
    return np.load(cpu.folder / "out.npy")


def save(cpu, array, version=None):
    with open(cpu.folder / "a.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    return "a.npy"


def saved(array, writer=np.save):
    file = io.BytesIO()
    writer(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "stored, widened, version",
    [
        ("?", "u1", 1), ("i1", "i4", 2), (">u2", "u2", 3), (">i2", "i4", 1), (">u4", "i8", 2),
        ("<i4", "i4", 3), (">i8", "i8", 1), ("<u8", "i8", 2), (">f4", "f4", 3), (">f8", "f8", 1),
    ],
)  # fmt: skip
def test_types_and_versions_in_fortran_order(cpu, stored, widened, version):
    array = np.asfortranarray(values_of(stored, (37, 70)))
    assert_same_bits(converted(cpu, save(cpu, array, (version, 0))), array.astype(widened))


def test_every_half_precision_value(cpu):
    array = np.arange(2**16, dtype=">u2").view(">f2")
    found, is_number = converted(cpu, save(cpu, array)), ~np.isnan(array)
    assert_same_bits(found[is_number], array[is_number].astype("f4"))
    assert np.isnan(found[~is_number]).all()


@pytest.mark.parametrize(
    "shape, order, mode",
    [
        ((), "C", "mpiio"), ((0, 3), "C", "mpiio"), ((7,), "C", "posix"), ((2, 9000), "C", "mpiio"),
        ((1100, 53), "F", "mpiio"), ((5000, 3, 3), "F", "posix"), ((3, 5, 1, 7, 401), "F", "posix"),
    ],
)  # fmt: skip
def test_shapes_on_three_ranks_in_little_memory(cpu, shape, order, mode):
    array = np.asarray(normal(shape), order=order)
    found = converted(cpu, save(cpu, array), "--memory", "128K", "--io", mode, "--check", ranks=3)
    assert_same_bits(found, array)


def test_a_large_array_starts_on_a_page(cpu):
    array = normal((1030, 1100), "f4").T
    assert_same_bits(converted(cpu, save(cpu, array), ranks=2), array)
    assert np.load(cpu.folder / "out.npy", mmap_mode="r").offset == 4096


def test_boxes_with_short_runs(cpu):
    array = np.rint(10 * normal((5000, 6)))
    operand = save(cpu, array)
    found, _ = cpu.result("matmul", operand, operand, "--transpose-a", ranks=4)
    np.testing.assert_array_equal(found, array.T @ array)


def test_a_header_from_another_writer(cpu):
    header = npy_header('{"shape":(2L,1L),"fortran_order":False,"descr":"<u2"}\n')
    (cpu.folder / "a.npy").write_bytes(header + struct.pack("<2H", 7, 9))
    assert cpu.run("convert", "a.npy").stdout.split() == ["7", "9"]
    assert "leave out ':/data'" in cpu.refusal("convert", "a.npy:/data")


REFUSED = {
    "astype('c16')": saved(np.ones(2, np.clongdouble)),
    "structured array": saved(np.zeros(2, [("x", "f8")])),
    "pickled": saved(np.array([{}])),
    "holds strings": saved(np.array(["a"])),
    "archives .npz": saved(np.ones(2), np.savez),
    "takes 800 bytes, and it holds 799": saved(np.ones(100))[:-1],
    "truncated in its header": saved(np.ones(100))[:40],
    "is truncated: the shape 1000000x1000000": npy_claiming((10**6, 10**6)),
    "at most 2^47 elements": npy_claiming((2**32, 2**32, 10**30)),
    "at most 8 axes": npy_claiming((1,) * 9),
    "header is damaged": npy_claiming((-1, 2)),
    "header claims 4 GiB": b"\x93NUMPY\2\0\xff\xff\xff\xff{",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(cpu, cause):
    (cpu.folder / "a.npy").write_bytes(REFUSED[cause])
    message = cpu.refusal("convert", "a.npy", "-o", "b.npy")
    assert "a.npy" in message and cause in message


@pytest.mark.parametrize("mode", ["posix", "mpiio"])
def test_a_disk_that_fills_up(cpu, mode):
    product = "matmul", "gen:normal,shape=300x60", "gen:normal,shape=60x300", "--io", mode
    fault = {"fault": "full-disk", "env": {"FAULT_RANK": 1}, "code": 1}
    assert "cannot write c.npy" in cpu.refusal(*product, "-o", "c.npy", ranks=2, **fault)
