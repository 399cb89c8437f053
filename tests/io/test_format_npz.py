"""NumPy's .npz archives."""

import zipfile
from collections.abc import Callable

import numpy as np
import pytest

from harness import Tessera, assert_same_bits, normal

Saver = Callable[..., None]
both_kinds = pytest.mark.parametrize("save", [np.savez, np.savez_compressed])


@both_kinds
def test_members_by_name(cpu: Tessera, save: Saver) -> None:
    arrays = {
        "large": normal((300, 500)),
        "fortran": np.asfortranarray(normal((5, 6, 7), ">f4")),
        "z": normal(9, "c16"),
        "mask": normal((3, 3)) > 0,
        "small/é": np.int16(-7),
        "none": np.zeros((0, 3)),
    }
    save(cpu.folder / "a.npz", **arrays)
    dtypes = "f8", "f4", "c16", "u1", "i4", "f8"
    for (name, array), dtype in zip(arrays.items(), dtypes, strict=True):
        found, record = cpu.result("convert", f"a.npz:{name}", ranks=2 if name == "large" else 1)
        assert_same_bits(found, array.astype(dtype))
        assert record["inputs"][0]["dataset"] == f"/{name}"


def test_the_choice_of_a_member(cpu: Tessera) -> None:
    np.savez(cpu.folder / "one.npz", [1.5, 2])
    np.savez(cpu.folder / "two.npz", data=[1], names=["a"])
    np.savez(cpu.folder / "none.npz")
    assert cpu.run("convert", "one.npz").stdout.split() == ["1.5", "2"]
    assert cpu.run("convert", "two.npz:/data").stdout == "1\n"
    assert cpu.refusal("convert", "two.npz", ranks=2).endswith("two.npz:data, from: data, names")
    assert "there is no array x;" in cpu.refusal("convert", "two.npz:x")
    assert "two.npz:names: its type '<U1' holds strings" in cpu.refusal("convert", "two.npz:names")
    assert "none.npz" in cpu.refusal("convert", "none.npz")


@both_kinds
def test_a_truncated_archive(cpu: Tessera, save: Saver) -> None:
    path = cpu.folder / "a.npz"
    save(path, normal(1000))
    path.write_bytes(path.read_bytes()[:-30])
    assert "damaged or truncated" in cpu.refusal("convert", "a.npz")


def test_a_flipped_bit_fails_the_checksum(cpu: Tessera) -> None:
    path = cpu.folder / "a.npz"
    np.savez_compressed(path, np.random.default_rng(0).integers(0, 256, 99999, "u1"))
    content = bytearray(path.read_bytes())
    content[50000] ^= 1
    path.write_bytes(content)
    assert "a.npz:arr_0: the archive is damaged" in cpu.refusal("convert", "a.npz", ranks=2)


def test_archives_that_numpy_does_not_write(cpu: Tessera) -> None:
    np.save(cpu.folder / "x.npy", np.ones(100))
    content = (cpu.folder / "x.npy").read_bytes()
    with zipfile.ZipFile(cpu.folder / "a.npz", "w") as archive:
        archive.writestr("short.npy", content[:-8])
        archive.writestr("lzma.npy", content, zipfile.ZIP_LZMA)
        archive.writestr("notes.txt", "passed over")
    (cpu.folder / "b.npz").write_bytes(content)
    assert "takes 800 bytes, and it holds 792" in cpu.refusal("convert", "a.npz:short")
    assert "compressed in another way" in cpu.refusal("convert", "a.npz:lzma")
    assert cpu.refusal("convert", "a.npz").endswith("from: short, lzma")
    assert "name it .npy" in cpu.refusal("convert", "b.npz")
