"""MATLAB's default format, versions 5 to 7, as SciPy writes it."""

import struct
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from harness import Tessera, assert_same_bits, normal

both_kinds = pytest.mark.parametrize("compressed", [False, True])


@both_kinds
def test_arrays_are_as_matlab_shows_them(cpu: Tessera, compressed: bool) -> None:
    arrays = {
        "A": (normal((130, 5, 40)), "f8"),
        "Z": (normal((70, 90), "c16"), "c16"),
        "W": (normal((2, 3), "c8"), "c8"),
        "I": (np.int16([[1, -2, 3]]), "i4"),
        "U": (np.uint32([[2**32 - 1], [2]]), "i8"),
        "L": (normal((3, 4)) > 0, "u1"),
        "E": (np.zeros((0, 3), "f4"), "f4"),
    }
    variables = {name: array for name, (array, _) in arrays.items()}
    scipy.io.savemat(cpu.folder / "a.mat", variables, do_compression=compressed)
    for name, (array, dtype) in arrays.items():
        found, record = cpu.result("convert", f"a.mat:{name}", ranks=3 if name == "A" else 1)
        assert_same_bits(found, array.astype(dtype))
        assert record["inputs"][0]["dataset"] == f"/{name}"


@both_kinds
def test_fields_of_structs(cpu: Tessera, compressed: bool) -> None:
    large, small = normal((100, 90)), normal((2, 3), "f4")
    fields = {"note": "text", "large": large, "inner": {"small": small}}
    scipy.io.savemat(cpu.folder / "a.mat", {"s": fields}, do_compression=compressed)
    assert_same_bits(cpu.result("convert", "a.mat:s/large")[0], large)
    assert_same_bits(cpu.result("convert", "a.mat:/s/inner/small")[0], small)
    assert cpu.refusal("convert", "a.mat").endswith("from: s/large, s/inner/small")
    assert "the name of a field" in cpu.refusal("convert", "a.mat:s")


def test_the_choice_of_a_variable(cpu: Tessera) -> None:
    scipy.io.savemat(cpu.folder / "a.mat", {"title": "text", "x": 2.5})
    scipy.io.savemat(cpu.folder / "b.mat", {"data": 7.0, "x": 2.5})
    others = {"S": scipy.sparse.eye(2).tocsc(), "C": np.array([1.0, "a"], object)}
    scipy.io.savemat(cpu.folder / "c.mat", {"x": 2.5, **others})
    assert cpu.run("convert", "a.mat").stdout == "2.5\n"
    assert cpu.run("convert", "b.mat").stdout == "7\n"
    assert "title is a MATLAB char" in cpu.refusal("convert", "a.mat:title")
    assert "there is no array y;" in cpu.refusal("convert", "a.mat:y", ranks=2)
    assert cpu.refusal("convert", "c.mat").endswith("from: x, S, C")
    assert "S is sparse; save full()" in cpu.refusal("convert", "c.mat:S")
    assert "C is a MATLAB cell" in cpu.refusal("convert", "c.mat:C")


def test_big_endian_doubles_that_are_stored_as_bytes(cpu: Tessera) -> None:
    """MATLAB stores whole numbers in the narrowest type that holds them."""
    variable = struct.pack(">8I", 6, 8, 6, 0, 5, 8, 2, 3) + struct.pack(">2H4s", 1, 1, b"x")
    variable += struct.pack(">2I6B2x", 2, 6, 1, 2, 3, 4, 5, 250)
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\1\0MI"
    path = cpu.folder / "a.mat"
    path.write_bytes(header + struct.pack(">2I", 14, len(variable)) + variable)
    assert_same_bits(cpu.result("convert", "a.mat")[0], scipy.io.loadmat(path)["x"].astype("f8"))


@both_kinds
def test_a_truncated_file(cpu: Tessera, compressed: bool) -> None:
    path = cpu.folder / "a.mat"
    scipy.io.savemat(path, {"x": normal((20, 20))}, do_compression=compressed)
    path.write_bytes(path.read_bytes()[:-8])
    assert "a.mat is truncated" in cpu.refusal("convert", "a.mat", ranks=2)


def test_a_flipped_bit_fails_the_checksum(cpu: Tessera) -> None:
    path = cpu.folder / "a.mat"
    noise = np.random.default_rng(0).integers(0, 256, (300, 300), "u1")
    scipy.io.savemat(path, {"x": noise}, do_compression=True)
    content = bytearray(path.read_bytes())
    content[50000] ^= 1
    path.write_bytes(content)
    assert "a.mat is damaged" in cpu.refusal("convert", "a.mat")


def test_sizes_that_the_file_cannot_hold(cpu: Tessera) -> None:
    path = cpu.folder / "a.mat"
    scipy.io.savemat(path, {"x": np.ones((2, 3))})
    path.write_bytes(
        path.read_bytes().replace(struct.pack("2i", 2, 3), struct.pack("2i", 2, 2**30))
    )
    assert "a.mat is damaged" in cpu.refusal("convert", "a.mat")


def test_version_4_gets_the_remedy(cpu: Tessera) -> None:
    scipy.io.savemat(cpu.folder / "a.mat", {"x": 1.0}, format="4")
    assert "version 5 or later" in cpu.refusal("convert", "a.mat")


def test_the_library_is_loaded_only_for_such_a_file(cpu: Tessera, tmp_path: Path) -> None:
    scipy.io.savemat(cpu.folder / "a.mat", {"x": 1.0})
    for version in range(9, 20):
        (tmp_path / f"libmatio.so.{version}").touch()
    broken = {"LD_LIBRARY_PATH": tmp_path}
    assert cpu.run("convert", cpu.save("a.h5", [1]), env=broken).stdout == "1\n"
    done = cpu.run("convert", "a.mat", env=broken, code=None)
    if done.returncode == 0:
        pytest.skip("this build's run path comes before LD_LIBRARY_PATH")
    assert "matio cannot be loaded" in done.stderr and "libmatio-dev" in done.stderr
