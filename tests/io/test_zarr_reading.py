"""Zarr arrays as zarr-python writes them."""

import json
import os
import warnings

import numpy as np
import pytest

import tessera
from harness import assert_same_bits, is_sanitized, normal

zarr = pytest.importorskip("zarr", minversion="3.1")
numcodecs = pytest.importorskip("numcodecs")
codecs = zarr.codecs
VALUES = (normal((13, 21, 10)) * 100).astype("i4")


def store(cpu, values=VALUES, name="x.zarr", part=..., **settings):
    settings = {"chunks": (4, 5, 3), "dtype": values.dtype} | settings
    with warnings.catch_warnings(action="ignore"):
        array = zarr.create_array(cpu.folder / name, shape=values.shape, **settings)
        array[part] = values[part]
    return array


def read(cpu, operand="x.zarr", *options, **settings):
    cpu.run("convert", operand, "-o", "read.npy", "--force", *options, **settings)
    return np.load(cpu.folder / "read.npy")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def sharded(inner=(), **settings):
    settings = {"chunk_shape": (4, 5, 3), "codecs": inner or [codecs.BytesCodec()]} | settings
    return {
        "chunks": (8, 10, 6),
        "serializer": codecs.ShardingCodec(**settings),
        "compressors": None,
    }


def keys(name, separator):
    return {"chunk_key_encoding": {"name": name, "separator": separator}}


BIG = codecs.BytesCodec(endian="big")
TURN = codecs.TransposeCodec(order=(1, 2, 0))
OLD = {"zarr_format": 2}
LAYOUTS = {
    "2 plain": OLD | {"compressors": None},
    "2 blosc F": OLD | {"compressors": numcodecs.Blosc("lz4"), "order": "F"},
    "2 zstd big-endian": OLD | {"compressors": numcodecs.Zstd(), "dtype": ">i4"},
    "2 gzip nested": OLD | {"compressors": numcodecs.GZip()} | keys("v2", "/"),
    "2 zlib shuffle": OLD | {"compressors": numcodecs.Zlib(), "filters": numcodecs.Shuffle(4)},
    "3 plain turned": {"compressors": None, "filters": TURN} | keys("default", "."),
    "3 turned twice": {"filters": [TURN, codecs.TransposeCodec(order=(1, 0, 2))]} | keys("v2", "."),
    "3 chain": {
        "compressors": [codecs.Crc32cCodec(), codecs.GzipCodec(), codecs.ZstdCodec()],
        "serializer": BIG,
    },
    "3 blosc": {"compressors": codecs.BloscCodec(shuffle="bitshuffle")} | keys("v2", "/"),
    "3 shards": {"shards": (8, 10, 6)},
    "3 plain shards, index first": sharded(index_location="start"),
    "3 turned in shards": sharded([TURN, BIG, codecs.GzipCodec()], index_codecs=[BIG]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_with_absent_chunks(cpu, layout):
    array = store(cpu, part=np.s_[5:, :12], fill_value=-7, **LAYOUTS[layout])
    assert (array[...] == -7).sum() > 1000
    assert_same_bits(read(cpu), array[...].astype("i4", order="C"))


def test_shards_of_a_transposed_array(cpu):
    tensorstore = pytest.importorskip("tensorstore")
    chain = [
        {"name": "transpose", "configuration": {"order": [1, 2, 0]}},
        {"name": "sharding_indexed", "configuration": {"chunk_shape": [5, 3, 2]}},
    ]
    grid = {"name": "regular", "configuration": {"chunk_shape": [8, 10, 9]}}
    metadata = {"shape": VALUES.shape, "data_type": "int32", "chunk_grid": grid, "codecs": chain}
    where = {"driver": "file", "path": str(cpu.folder / "x.zarr")}
    spec = {"driver": "zarr3", "kvstore": where, "metadata": metadata}
    tensorstore.open(spec, create=True).result().write(VALUES).result()
    assert_same_bits(read(cpu), VALUES)


TYPES = [
    ("?", True, "u1"),
    ("i1", -128, "i4"),
    ("u1", 255, "u1"),
    ("i2", -300, "i4"),
    ("u2", 65535, "u2"),
    ("u4", 2**32 - 1, "i8"),
    ("i8", -(2**62) - 1, "i8"),
    ("u8", 2**64 - 1, "f8"),
    ("f2", 0.1, "f4"),
    ("f4", -np.inf, "f4"),
    ("f8", np.nan, "f8"),
    ("c8", 1.5 - 2j, "c8"),
    ("c16", complex(np.inf, 3), "c16"),
]


@pytest.mark.parametrize(("stored", "fill", "dtype"), TYPES)
def test_types_and_their_fill_values(cpu, stored, fill, dtype):
    values = np.arange(7).astype(stored)
    for version, order in (2, ">"), (3, "<"):
        settings = {"zarr_format": version, "dtype": np.dtype(stored).newbyteorder(order)}
        array = store(
            cpu, values, str(version), np.s_[:3], chunks=(3,), fill_value=fill, **settings
        )
        options = ["--dtype", "f64"] if stored == "u8" else []
        assert_same_bits(read(cpu, str(version), *options), array[...].astype(dtype))


def test_fill_values_in_hexadecimal_and_null(cpu):
    store(cpu, np.ones(4, "f4"), "new", np.s_[:2], chunks=(2,))
    edit(cpu.folder / "new/zarr.json", fill_value="0x40490fdb")
    assert_same_bits(read(cpu, "new/"), np.float32([1, 1, np.pi, np.pi]))
    store(cpu, np.ones(4, "f4"), "old", np.s_[:2], chunks=(2,), fill_value=None, **OLD)
    assert_same_bits(read(cpu, "old"), np.float32([1, 1, 0, 0]))


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalars_and_empty_arrays(cpu, version, shape):
    values = np.full(shape, 2.5)
    store(cpu, values, chunks="auto", zarr_format=version)
    assert_same_bits(read(cpu), values)


@pytest.mark.parametrize(
    "settings",
    [
        {"chunks": (100, 700)},
        {"chunks": (700, 30), "filters": codecs.TransposeCodec(order=(1, 0))},
        {"chunks": (600, 500), "compressors": None},
        {"chunks": (33, 47), "shards": (330, 235)},
    ],
)
def test_boxes_that_cut_chunks(cpu, settings):
    values = normal((1000, 700))
    values[300:700] = 0
    store(cpu, values, **settings)
    threads = {"OMP_NUM_THREADS": 3}
    assert_same_bits(read(cpu, "x.zarr", "--memory", "4MiB", ranks=3, env=threads), values)
    np.save(cpu.folder / "x.npy", values)
    for name in "x.zarr", "x.npy":
        cpu.run("filter", name, "--kernel", "box:5", "--memory", "2MiB", "-o", f"{name}.npy")
    assert_same_bits(np.load(cpu.folder / "x.zarr.npy"), np.load(cpu.folder / "x.npy.npy"))


def bytes_read():
    """By this process and the children that it has waited for."""
    with open("/proc/self/io") as counts:
        return int(counts.readline().split()[1])


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="the kernel counts no reads")
def test_a_chunk_is_read_once_although_slabs_cut_it(cpu):
    values = np.random.default_rng(0).integers(0, 256, (2048, 4096), "u1")
    store(cpu, values, chunks=(2048, 256), shards=(2048, 2048))
    np.save(cpu.folder / "x.npy", values)
    costs = {}
    for name in "x.npy", "x.zarr":
        before = bytes_read()
        found, _ = cpu.result("reduce", name, "--op", "max", "--axis", 1, "--memory", "8MiB")
        costs[name] = bytes_read() - before
        np.testing.assert_array_equal(found, values.max(axis=1))
    assert costs["x.zarr"] < costs["x.npy"] + values.nbytes / 4


DAMAGE = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[:-3],
    "lengthened": lambda data: data + b"more",
}


@pytest.mark.parametrize(
    ("layout", "key"),
    [
        ("2 plain", "1.1.1"),
        ("2 blosc F", "1.1.1"),
        ("2 zstd big-endian", "1.1.1"),
        ("2 gzip nested", "1/1/1"),
        ("3 shards", "c/1/1/1"),
    ],
)
def test_a_damaged_chunk_is_an_error(cpu, layout, key):
    store(cpu, **LAYOUTS[layout])
    chunk = cpu.folder / "x.zarr" / key
    sound = chunk.read_bytes()
    for damage in DAMAGE.values():
        chunk.write_bytes(damage(sound))
        message = cpu.refusal("convert", "x.zarr", "-o", "y.npy")
        assert f"x.zarr/{key}: " in message
        assert "is damaged" in message


def test_shards_that_are_cut_or_fail_their_checksum(cpu):
    store(cpu, **sharded([codecs.BytesCodec(), codecs.Crc32cCodec()], index_location="start"))
    shard = cpu.folder / "x.zarr/c/0/0/0"
    sound = shard.read_bytes()
    shard.write_bytes(sound[:-1])
    assert "cut short" in cpu.refusal("convert", "x.zarr")
    assert_same_bits(read(cpu, "x.zarr[1:4,:5,::2]"), VALUES[1:4, :5, ::2])  # its other chunks
    shard.write_bytes(sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:])
    assert "crc32c checksum does not match" in cpu.refusal("convert", "x.zarr")


@pytest.mark.parametrize("key", ["c/1/1/1", "c/1"])
def test_a_broken_link_is_not_an_absent_chunk(cpu, key):
    store(cpu)
    (cpu.folder / "x.zarr" / key).rename(cpu.folder / "moved")
    (cpu.folder / "x.zarr" / key).symlink_to("nowhere")
    assert "leads to no file" in cpu.refusal("convert", "x.zarr")


def test_a_store_that_is_replaced_while_it_is_open(cpu):
    if is_sanitized():
        pytest.skip("this Python did not start with the sanitizer")
    store(cpu)
    with tessera.Context(device="cpu") as context:
        opened = context.open(str(cpu.folder / "x.zarr"))
        store(cpu, overwrite=True)
        with pytest.raises(tessera.Error, match="changed while it was read"):
            context.reduce(opened, op="sum")


@pytest.mark.parametrize(
    ("settings", "changes", "cause"),
    [
        (OLD | {"filters": numcodecs.Delta("i4")}, {}, "filter 'delta' is not read"),
        (OLD | {"compressors": numcodecs.LZMA()}, {}, "'lzma' is not read"),
        (OLD, {"dtype": "<M8[ns]"}, "type '<M8[ns]' is not read"),
        (OLD, {"dtype": "<U3"}, "holds text"),
        (OLD, {"chunks": [4, 0, 3]}, "'chunks' is missing or wrong"),
        (OLD, {"fill_value": 2**31}, "fill_value is not a value of int32"),
        ({}, {"codecs": ["bytes", {"name": "zfp"}]}, "'zfp' is not read"),
        ({}, {"chunk_grid": {"name": "rectilinear"}}, "'rectilinear' is not read"),
        ({}, {"storage_transformers": [{"name": "hashed"}]}, "'hashed' is not read"),
        ({}, {"offsets": {"must_understand": True}}, "extension 'offsets' is not read"),
        ({}, {"shape": [2**40, 2**40, 1]}, "is too large"),
    ],
)
def test_what_is_not_read_is_named(cpu, settings, changes, cause):
    store(cpu, **settings)
    edit(cpu.folder / "x.zarr" / (".zarray" if settings else "zarr.json"), **changes)
    assert cause in cpu.refusal("convert", "x.zarr")


def test_folders_that_are_no_stores(cpu):
    (cpu.folder / "x.zarr").mkdir()
    assert "is not a Zarr store" in cpu.refusal("convert", "x.zarr")
    (cpu.folder / "x.zarr/zarr.json").write_text('{"zarr_format": 3, ')
    assert "zarr.json is damaged" in cpu.refusal("convert", "x.zarr")
