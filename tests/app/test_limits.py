"""An input past a limit that the docs state is refused at once, and before memory is taken."""

import gzip
import re
import zlib

import h5py
import numpy as np
import pytest

from conversions import npy_claiming
from harness import BUILD, execute, is_sanitized
from image_files import bmp, png_file, tiff

# AddressSanitizer reserves terabytes of addresses.
CAPS = "ulimit -t 20" if is_sanitized() else "ulimit -t 5; ulimit -v 524288"
SETTINGS = {
    "TESSERA_DEVICE": "cpu",
    "OMP_NUM_THREADS": 1,  # each has a stack, and a buffer in OpenBLAS
    "MALLOC_ARENA_MAX": 1,  # or each of MPI's threads may reserve 64 MiB of addresses
    "SLURM_MEM_PER_NODE": 64,  # MiB
}


def assert_refused(folder, line, cause):
    before = set(folder.iterdir())
    capped = "sh", "-c", f'{CAPS}; exec "$@"', "sh", BUILD / "tessera"
    done = execute([*capped, *line.split()], folder, SETTINGS)
    assert done.returncode == 2, done.stderr
    assert cause in done.stderr
    assert set(folder.iterdir()) == before


def ones(shape):
    return f"gen:constant,value=1,dtype=u8,shape={shape}"


LINES = {
    "axes": (f"convert {ones('1x' * 8 + '1')}", "at most 8 axes"),
    "elements": (f"reduce {ones(2**47 + 1)} --op max", "2^47"),
    "elements that wrap round": (f"reduce {ones(f'{2**32}x{2**32}')} --op max", "2^47"),
    "elements of a result": (f"matmul {ones('20000000x1')} {ones('1x20000000')}", "2^47"),
    "result in memory": (f"convert {ones(2**47)}", "give -o FILE"),
    "result on disk": (f"convert {ones(2**47)} --dtype f64 -o a.h5", "a.h5"),
    "axes of text": (f"convert {ones('1000x1000x1000')} -o a.csv", "axes"),
    "least memory": ("pi --intervals 9 --memory 63K", "at least 64 KiB"),
    "repeats": ("pi --intervals 9 --repeat 1000001", "to 1000000"),
    "TIFF planes": (f"convert {ones('1048577x9x9')} -o a.tif", "1048576"),
    "PNG side": (f"convert {ones('999x1000001')} -o a.png", "1000000"),
    "JPEG side": (f"convert {ones('9999x65501')} -o a.jpg", "65500"),
    "BMP size": (f"convert {ones('65536x65536')} -o a.bmp", "4 GiB"),
    "spiral": (f"spiral --shape {2**24}x{2**23 + 1}", "2^47"),
    "kernels": (f"filter {ones('9x9')}" + " --kernel sobel" * 17, "at most 16 times"),
    "box": (f"filter {ones('9x9')} --kernel box:16386", "to 16385"),
    "gaussian": (f"filter {ones('9x9')} --kernel gaussian:2049", "to 2048"),
    "kernel side": (f"filter {ones('9x9')} --kernel {ones(16386)}", "16385"),
    "weights": (f"filter {ones('9x9')} --kernel {ones('16385x16385')}", "2^20"),
    "reach": (f"filter {ones('9x9')}" + " --kernel box:16385" * 16, "--memory"),
    "grid": ("laplace --shape 11000000x11000000", "make it smaller"),
    "bodies": (f"nbody gen:cube,n={2**26 + 1} --steps 0", "2^26"),
    "bodies in memory": (f"nbody gen:cube,n={2**26} --steps 0", "bodies need"),
    "sequence length": ("align gen:dna,n=2,length=2000000001", "to 2000000000"),
    "sequences in memory": ("align gen:dna,n=1e12,length=2e9", "holds its sequences whole"),
    "scores in memory": ("align gen:dna,n=1e6,length=1 --score-only", "give -o FILE"),
    "pair in memory": ("align gen:dna,n=2,length=2e7", "memory"),
    "score": ("align gen:dna,n=2,length=9 --match 1000000.1", "at most 1000000"),
}


@pytest.mark.parametrize("limit", LINES)
def test_limits_of_the_command_line(folder, limit):
    assert_refused(folder, *LINES[limit])


MARKET = b"%%MatrixMarket matrix "
FILES = {
    "axes.npy": (lambda: npy_claiming((1,) * 9), "at most 8 axes"),
    "elements.npy": (lambda: npy_claiming((2**24, 2**24)), "2^47"),
    "claim.npy": (lambda: npy_claiming((2**47,)), "truncated"),
    "header.npy": (lambda: b"\x93NUMPY\2\0\xff\xff\xff\xff", "the limit is 1 MiB"),
    "line.csv": (lambda: b"1," * 2**25 + b"1", "longer than 64 MiB"),
    "number.csv": (lambda: b"1\n0." + b"1" * 1099, "line 2"),
    "titles.csv": (lambda: b"title\n" * 1001 + b"1\n", "lines 1 to 1001"),
    "elements.mtx": (lambda: MARKET + b"coordinate real general\n16777216 16777216 0\n", "2^47"),
    "dense.mtx": (lambda: MARKET + b"coordinate real general\n16777216 8388608 0\n", "free"),
    "claim.mtx": (lambda: MARKET + b"array real general\n99999 99999\n1\n", "claim.mtx"),
    "entries.mtx": (lambda: MARKET + b"coordinate real general\n9 9 99999999999\n", "entries"),
    "claim.dat": (lambda: b"99999999999\n***\n1 2\n", "claim.dat"),
    "claim.png": (lambda: png_file(10**6, 10**6, 16, 6, zlib.compress(b"\0")), "claim.png"),
    "row.tif": (
        lambda: tiff([bytes(2**20)], 1, 2**29, bits=8, compression=8, photometric=1),
        "256 MiB",
    ),
    "claim.bmp": (lambda: bmp(np.zeros((1, 6), "u1"), 20000, 24, rows=20000), "claim.bmp"),
}


@pytest.mark.parametrize("name", FILES)
def test_limits_of_files(folder, name):
    content, cause = FILES[name]
    (folder / name).write_bytes(content())
    assert_refused(folder, f"reduce {name} --op max", cause)


@pytest.mark.parametrize(
    "shape, attributes, cause",
    [
        ((1,) * 9, {}, "axes"),
        ((2**24, 2**24), {}, "2^47"),
        ((2**30,), {"missing_value": np.arange(17.0)}, "missing_value"),
    ],
)
def test_limits_of_datasets(folder, shape, attributes, cause):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("data", shape, "f8", chunks=True).attrs.update(attributes)
    assert_refused(folder, "reduce a.h5 --op max", cause)


@pytest.mark.parametrize("count", [2**26 + 1, 2**40])
def test_a_snapshot_of_too_many_bodies(folder, count):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_group("Header").attrs["MassTable"] = [0, 1.0, 0, 0, 0, 0]
        for name in ("Coordinates", "Velocities"):
            file.create_dataset(f"PartType1/{name}", (count, 3), "f4", chunks=True)
    assert_refused(folder, "nbody a.h5 --steps 0", "2^26")


@pytest.mark.parametrize("start", [b">", b">a ", b">a\n", b"@a\nA\n+\n"])
def test_a_record_that_unpacks_past_all_memory(folder, start):
    (folder / "a.gz").write_bytes(gzip.compress(start) + gzip.compress(b"A" * 2**20) * 3000)
    assert_refused(folder, "align a.gz", "a record is read whole")


def test_the_check_of_a_filter_warns_of_its_memory(cpu):
    """It holds 304 by 304 values in f64, which take 722 KiB."""
    line = "filter", ones("310x310"), "--kernel=box:301", "--check"
    message = cpu.run(*line, "--memory=2M").stderr
    assert "warning: --check" in message
    enough = re.search(r"such as (\d+M)", message)[1]
    done = cpu.run(*line, f"--memory={enough}")
    assert "check passed" in done.stderr and "warning" not in done.stderr
