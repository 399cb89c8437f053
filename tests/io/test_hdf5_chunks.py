"""Compressed HDF5 chunks, which Tessera decodes itself on all threads."""

import ctypes
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
import pytest

from harness import Tessera, assert_same_bits, normal

# Importing netCDF4 puts its own plugins on HDF5's path.
ENV = {"OMP_NUM_THREADS": 3, "HDF5_PLUGIN_PATH": "none"}


def converted(cpu: Tessera, operand: str, *options: object, ranks: int = 1) -> np.ndarray:
    cpu.run("convert", operand, "-o", "out.npy", "--force", *options, ranks=ranks, env=ENV)
    return np.load(cpu.folder / "out.npy")


def coarse(shape: tuple[int, ...], dtype: str = "f4") -> np.ndarray:
    """Values that every compressor can shrink."""
    return np.abs(np.round(3 * normal(shape))).astype(dtype)


def save_virtual(path: Path, source: str, like: np.ndarray) -> None:
    layout = h5py.VirtualLayout(like.shape, like.dtype)
    layout[...] = h5py.VirtualSource(source, "data", like.shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("data", layout)


@pytest.mark.parametrize(
    "dtype, read_as, storage",
    [
        ("f4", "f4", dict(compression="gzip", shuffle=True)),
        (">f8", "f8", dict(compression="gzip", shuffle=True, fletcher32=True)),
        ("u2", "u2", dict(compression="lzf", shuffle=True)),
        ("u1", "u1", dict(fletcher32=True)),
        ("c16", "c16", dict(shuffle=True)),
        (">i2", "i4", dict(compression="lzf", fletcher32=True)),
        ("f2", "f4", dict(compression="lzf", shuffle=True)),
        ("i4", "i4", dict(compression="gzip", scaleoffset=0)),
    ],
)
def test_filters(cpu: Tessera, dtype: str, read_as: str, storage: dict[str, Any]) -> None:
    array = coarse((37, 50, 61), dtype)
    cpu.save("a.h5", array, chunks=(9, 17, 23), **storage)
    assert_same_bits(converted(cpu, "a.h5"), array.astype(read_as))


@pytest.mark.parametrize(
    "chunks, options, ranks",
    [
        ((40, 120, 130), ["--memory", "1M"], 1),
        ((1, 120, 130), ["--memory", "8M"], 1),
        ((40, 120, 1), [], 1),
        ((2, 3, 4), [], 1),
        ((13, 50, 40), ["--memory", "2M"], 3),
        ((13, 50, 40), ["--io", "mpiio"], 2),
    ],
)
def test_boxes_that_cut_chunks(
    cpu: Tessera, chunks: tuple[int, ...], options: list[str], ranks: int
) -> None:
    array = normal((40, 120, 130), "f4")
    cpu.save("a.h5", array, chunks=chunks, compression="gzip", compression_opts=1, shuffle=True)
    assert_same_bits(converted(cpu, "a.h5", *options, ranks=ranks), array)
    largest, _ = cpu.result("reduce", "a.h5", "--op", "max", "--axis", 1, *options, env=ENV)
    assert_same_bits(largest, array.max(axis=1))


def test_operands_do_not_get_each_others_chunks(cpu: Tessera) -> None:
    a, b = normal((300, 400)), normal((300, 400), seed=1)
    cpu.save("a.h5", a, chunks=(150, 400), compression="gzip")
    cpu.save("b.h5", b, chunks=(150, 400), shuffle=True)
    found, _ = cpu.result("add", "a.h5", "b.h5", "--memory", "1M", env=ENV)
    assert_same_bits(found, a + b)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_netcdf_takes_its_checksum_first(cpu: Tessera, dtype: str) -> None:
    array = normal((30, 41), dtype)
    with netCDF4.Dataset(cpu.folder / "a.nc", "w") as file:
        axes = file.createDimension("y", None), file.createDimension("x", 41)
        file.createVariable("v", dtype, axes, zlib=True, fletcher32=True, chunksizes=(7, 9))
        file["v"][:] = array
    assert_same_bits(converted(cpu, "a.nc"), array)


@pytest.mark.parametrize("codec", ["lzf", "zstd", "blosc_lz4"])
def test_compressors_that_the_library_lacks(cpu: Tessera, codec: str) -> None:
    array = coarse((30, 200))
    if codec == "lzf":
        cpu.save("a.h5", array, chunks=(10, 200), compression="lzf")
    else:
        with netCDF4.Dataset(cpu.folder / "a.h5", "w") as file:
            if not (file.has_zstd_filter() and file.has_blosc_filter()):
                pytest.skip("this netCDF4 has no plugins")
            axes = file.createDimension("y", 30), file.createDimension("x", 200)
            file.createVariable("data", "f4", axes, compression=codec, chunksizes=(10, 200))
            file["data"][:] = array
    save_virtual(cpu.folder / "virtual.h5", "a.h5", array)
    assert_same_bits(converted(cpu, "a.h5"), array)
    assert_same_bits(converted(cpu, "virtual.h5"), array)


def test_a_snapshot_with_lzf(cpu: Tessera) -> None:
    for name, storage in ("plain.h5", {}), ("packed.h5", dict(compression="lzf", shuffle=True)):
        with h5py.File(cpu.folder / name, "w") as file:
            file.create_group("Header").attrs["NumPart_ThisFile"] = [0, 200, 0, 0, 0, 0]
            bodies = file.create_group("PartType1")
            bodies.create_dataset(
                "Coordinates", data=normal((200, 3), "f4").astype("f8"), **storage
            )
            bodies.create_dataset("Velocities", data=np.zeros((200, 3)), **storage)
            bodies.create_dataset("Masses", data=np.full(200, 0.005), **storage)
            bodies.create_dataset("ParticleIDs", data=np.arange(200), **storage)
        cpu.run("nbody", name, "--steps", 1, "--dt", 0.01, "--G", 1, "-o", f"{name}.npy")
    assert_same_bits(np.load(cpu.folder / "packed.h5.npy"), np.load(cpu.folder / "plain.h5.npy"))


def test_a_chunk_may_skip_any_filter(cpu: Tessera) -> None:
    array = normal((4, 100), "f4")
    with h5py.File(cpu.folder / "a.h5", "w") as file:
        data = file.create_dataset(
            "data", array.shape, "f4", chunks=(1, 100), shuffle=True, compression="gzip"
        )
        for mask, row in enumerate(array):
            stored = row.tobytes() if mask & 1 else row.view("u1").reshape(-1, 4).T.tobytes()
            data.id.write_direct_chunk(
                (mask, 0), stored if mask & 2 else zlib.compress(stored), mask
            )
    assert_same_bits(converted(cpu, "a.h5"), array)


def test_edge_chunks_may_be_left_unfiltered(cpu: Tessera) -> None:
    array = normal((25, 25))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk((10, 10))
    creation.set_shuffle()
    library = ctypes.CDLL(h5py.h5p.__file__)  # h5py does not wrap this function
    assert library.H5Pset_chunk_opts(ctypes.c_int64(creation.id), 2) >= 0
    with h5py.File(cpu.folder / "a.h5", "w", libver=("v110", "v110")) as file:
        space = h5py.h5s.create_simple(array.shape)
        data = h5py.h5d.create(file.id, b"data", h5py.h5t.NATIVE_DOUBLE, space, creation)
        data.write(space, space, array)
    assert_same_bits(converted(cpu, "a.h5"), array)


@pytest.mark.parametrize("fill_time, unwritten", [("ifset", 7), ("never", np.nan)])
def test_chunks_that_were_never_written(cpu: Tessera, fill_time: str, unwritten: float) -> None:
    expected = np.full((30, 40), unwritten, "f4")
    with h5py.File(cpu.folder / "a.h5", "w") as file:
        data = file.create_dataset(
            "data", (30, 40), "f4", chunks=(10, 10), compression="gzip", fillvalue=7,
            fill_time=fill_time,
        )  # fmt: skip
        data[10:20, 10:] = expected[10:20, 10:] = normal((10, 30), "f4")
    np.testing.assert_array_equal(converted(cpu, "a.h5"), expected)


def flip_a_bit(stored: bytes) -> bytes:
    return stored[:40] + bytes([stored[40] ^ 4]) + stored[41:]


@pytest.mark.parametrize(
    "storage, damage, cause",
    [
        (dict(compression="gzip", compression_opts=0), flip_a_bit, "cannot be decompressed"),
        (dict(compression="gzip"), lambda _: zlib.compress(bytes(16)), "has the wrong size"),
        (dict(compression="gzip"), lambda _: zlib.compress(bytes(9999)), "cannot be decompressed"),
        (dict(compression="lzf"), lambda stored: stored[:50], ""),
        (dict(fletcher32=True), flip_a_bit, "fails its checksum"),
        (dict(fletcher32=True), lambda stored: stored[:3], "fails its checksum"),
    ],
)
def test_a_damaged_chunk(
    cpu: Tessera, storage: dict[str, Any], damage: Callable[[bytes], bytes], cause: str
) -> None:
    cpu.save("a.h5", coarse((30, 40)), chunks=(10, 20), **storage)
    with h5py.File(cpu.folder / "a.h5", "r+") as file:
        mask, stored = file["data"].id.read_direct_chunk((10, 20))
        file["data"].id.write_direct_chunk((10, 20), damage(stored), mask)
    message = cpu.refusal("convert", "a.h5", "-o", "out.npy", env=ENV)
    assert f"a.h5:/data: its chunk at [10, 20] {cause}" in message


def test_chunks_that_many_reads_cut_are_decoded_once(cpu: Tessera) -> None:
    """Each read takes a few rows of both chunks. Decoding them anew would bring the warning."""
    cpu.save("a.h5", np.ones((4000, 2000), "u1"), chunks=(4000, 1000), compression="lzf")
    done = cpu.run("reduce", "a.h5", "--op", "sum", "--memory", "1M")
    assert done.stdout == "8000000\n"
    assert "many times" not in done.stderr
