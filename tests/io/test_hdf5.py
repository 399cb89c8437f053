"""HDF5 as users have it, through convert and matmul."""

import json
import os

import h5py
import numpy as np
import pytest

from conversions import values_of
from harness import assert_same_bits, is_sanitized, normal


@pytest.mark.parametrize(
    "stored, widened",
    [
        ("u1", "u1"), ("i1", "i4"), (">u2", "u2"), (">i2", "i4"), ("<i4", "i4"), (">u4", "i8"),
        (">i8", "i8"), ("<u8", "i8"), ("<f2", "f4"), (">f4", "f4"), (">f8", "f8"),
        (np.longdouble, "f8"), ("?", "i4"),
    ],
)  # fmt: skip
def test_types_widen(cpu, stored, widened):
    array = values_of(stored, (40, 300))
    found, _ = cpu.result("convert", cpu.save("a.h5", array), "--check", ranks=2)
    assert_same_bits(found, array.astype(widened))


STORAGE = {
    "contiguous": {},
    "chunked": {"chunks": (7, 33)},
    "gzip": {"chunks": (64, 64), "compression": "gzip", "shuffle": True, "fletcher32": True},
    "gzip columns": {"chunks": (130, 1), "compression": "gzip"},
    "one gzip chunk": {"chunks": (130, 130), "compression": "gzip"},
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("io", ["posix", "mpiio"])
def test_layouts(tessera, storage, io):
    array = np.rint(10 * normal((130, 130))).astype(">f8")
    operand = tessera.save("a.h5", array, "run 1/fields/a", **STORAGE[storage])
    options = "--memory", "128K", "--io", io, "--check"
    assert_same_bits(tessera.result("convert", operand, *options, ranks=3)[0], array.astype("f8"))
    found, _ = tessera.result("matmul", operand, operand, *options, ranks=4)
    np.testing.assert_array_equal(found, array @ array)


@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (2, 3, 4, 5, 60)])
@pytest.mark.parametrize("options", [["--io", "mpiio"], ["--repeat", "2"]])
def test_any_number_of_axes(tessera, shape, options):
    array = normal(shape)
    assert_same_bits(
        tessera.result("convert", tessera.save("a.h5", array), *options, ranks=3)[0], array
    )


def test_narrowing_rounds_saturates_and_warns(cpu):
    cpu.save("a.h5", np.array([0.5, 1.5, 2.5, -4, 400, np.nan, np.inf]))
    done = cpu.run("convert", "a.h5", "--dtype", "u8", "--check", "--quiet")
    assert done.stdout.split() == ["0", "2", "2", "0", "255", "0", "255"]
    assert done.stderr.count("warning: a.h5 has values that u8 cannot hold") == 1


def test_the_check_of_convert_catches_a_spoiled_element(tessera):
    tessera.run("convert", tessera.save("a.h5", normal((30, 30))), "--check", fault="copy", code=3)


def test_which_dataset_is_meant(cpu):
    cpu.save("a:b.h5", "text", "title")
    cpu.save("a:b.h5", [1], "group/x")
    assert cpu.run("convert", "a:b.h5").stdout == "1\n"
    cpu.save("a:b.h5", [2], "y")
    assert "/group/x, /y" in cpu.refusal("convert", "a:b.h5", ranks=3)
    assert cpu.run("convert", "a:b.h5:/y").stdout == "2\n"
    assert "there is no dataset /z; choose" in cpu.refusal("convert", "a:b.h5:/z")
    assert "/group is not a dataset" in cpu.refusal("convert", "a:b.h5:/group")
    assert "neither integers nor reals" in cpu.refusal("convert", "a:b.h5:/title")
    cpu.save("a:b.h5", [3])
    assert cpu.run("convert", "a:b.h5").stdout == "3\n"


def test_every_array_counts_when_the_only_one_is_meant(cpu):
    cpu.save("far.h5", [5.0])
    others = {
        "choose one": h5py.ExternalLink("far.h5", "data"),
        "broken link": h5py.ExternalLink("gone.h5", "data"),
        "compound": np.zeros(2, "f8,i4"),
    }
    for cause, other in others.items():
        with h5py.File(cpu.folder / "a.h5", "w") as file:
            file["exposure"], file["frames"] = 0.5, other
        message = cpu.refusal("convert", "a.h5")
        assert "/exposure" in message and "/frames" in message and cause in message


def test_the_summary_and_the_record_name_the_dataset(cpu):
    done = cpu.run("convert", cpu.save("a.h5", [1], "group/x"), "--json")
    assert "a.h5:/group/x" in done.stderr
    assert json.loads(done.stdout)["inputs"][0]["dataset"] == "/group/x"


def memory_beyond_the_libraries(cpu, record):
    if is_sanitized():
        pytest.skip("AddressSanitizer holds on to freed memory")
    idle = cpu.record("info")
    return record["per_rank"][0]["resident_bytes"] - idle["per_rank"][0]["resident_bytes"]


def test_reading_across_compressed_chunks_keeps_the_memory_and_warns(cpu):
    cpu.save("a.h5", np.ones((4000, 4000)), chunks=(4000, 8), compression="gzip")
    done = cpu.run("reduce", "a.h5", "--op", "sum", "--memory", "32M", "--json")
    record = json.loads(done.stdout)
    assert record["result"]["value"] == 4000**2
    assert memory_beyond_the_libraries(cpu, record) < 64e6  # half of the array
    assert done.stderr.count("decompressed many times") == 1


def test_many_small_chunks_cost_little_memory(cpu):
    array = normal((60000, 3, 3))
    cpu.save("a.h5", array, chunks=(1, 3, 3))
    found, record = cpu.result("reduce", "a.h5", "--op", "min", "--axis", 0)
    assert_same_bits(found, array.min(axis=0))
    assert memory_beyond_the_libraries(cpu, record) < 64e6  # one read of all chunks takes 250 MB


def test_a_file_that_another_program_has_locked(cpu):
    with h5py.File(cpu.folder / cpu.save("a.h5", [5]), "r+"):
        assert cpu.run("convert", "a.h5").stdout == "5\n"


def test_a_missing_filter_is_named(cpu):
    cpu.save("a.h5", np.zeros((50, 50)), compression=32004, allow_unknown_filter=True)  # LZ4
    message = cpu.refusal("convert", "a.h5", env={"HDF5_PLUGIN_PATH": cpu.folder})
    assert "number 32004" in message and "HDF5_PLUGIN_PATH" in message


@pytest.mark.parametrize("io", ["posix", "mpiio"])
@pytest.mark.parametrize(
    "keep, cause", [(0, "is empty"), (5, "not an HDF5 file"), (50000, "truncated")]
)
def test_a_truncated_file(cpu, keep, cause, io):
    os.truncate(cpu.folder / cpu.save("a.h5", normal((100, 100))), keep)
    message = cpu.refusal("matmul", "a.h5", "a.h5", "-o", "c.h5", "--io", io, ranks=2)
    assert "a.h5" in message and cause in message


def test_a_damaged_chunk_leaves_no_output(cpu):
    cpu.save("a.h5", normal((100, 100)), chunks=(50, 100), compression="gzip")
    with h5py.File(cpu.folder / "a.h5") as file:
        offset = file["data"].id.get_chunk_info(1).byte_offset
    with open(cpu.folder / "a.h5", "r+b") as file:
        file.seek(offset + 100)
        file.write(bytes(100))
    assert "cannot read a.h5:/data" in cpu.refusal("convert", "a.h5", "-o", "b.h5", ranks=2)


def test_a_header_that_claims_an_absurd_size(cpu):
    with h5py.File(cpu.folder / "a.h5", "w") as file:
        file.create_dataset("data", (2**30, 2**30), "f8", chunks=(8, 8))
    assert "2^47" in cpu.refusal("convert", "a.h5", "-o", "b.h5")


@pytest.mark.large
def test_more_than_2_to_the_31_elements(tessera):
    n = 46341
    operand = f"gen:identity,shape={n}x{n},dtype=u8"
    record = tessera.record("convert", operand, "--repeat", 1, "-o", "a.h5")
    assert not record["streamed"]
    with h5py.File(tessera.folder / "a.h5") as file:
        for row in (0, n // 2, n - 2, n - 1):
            assert np.flatnonzero(file["data"][row]).tolist() == [row]


@pytest.mark.large
@pytest.mark.parametrize("io", ["posix", "mpiio"])
def test_more_than_2_gib_on_a_rank(tessera, io):
    m, k = 300_000, 1000
    tessera.run("convert", f"gen:indexsum,shape={m}x{k}", "-o", "a.h5", "--io", io)
    c, record = tessera.result("matmul", "a.h5", f"gen:constant,shape={k}x2,value=1", "--io", io)
    assert record["per_rank"][0]["peak_bytes"] > 2.4e9
    np.testing.assert_array_equal(c[:, 1], k * np.arange(m) + k * (k - 1) // 2)
