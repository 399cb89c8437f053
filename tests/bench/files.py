"""Whole commands from file to file, beside an h5py + CuPy script."""

import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from measure import Programs, Row, Work, alternate, whole_command

N = 16384
MOST_SECONDS = {"matmul": 2.7, "add": 2.5}


def on_gpu(programs: Programs) -> Iterator[Row]:
    a, b, c = (programs.scratch / f"{name}.h5" for name in "abc")
    for seed, path in enumerate((a, b)):
        programs.record("convert", f"gen:normal,shape={N}x{N},seed={seed}", "-o", path)
    for operation, most in MOST_SECONDS.items():
        command = [*programs.command("tessera"), operation, a, b, "-o", c, "--quiet"]
        peers = {"tessera --io mpiio": [*command, "--io", "mpiio"]}
        if importlib.util.find_spec("cupy"):
            script = Path(__file__).with_name("h5py_cupy.py")
            peers["h5py + CuPy"] = [sys.executable, script, operation, a, b, c]
        own, *others = alternate(
            [whole_command(x, c) for x in (command, *peers.values())], rounds=3
        )
        for name, seconds in zip(peers, others, strict=True):
            row = Work(f"{operation} {N} f64, file to file", 0).row(own, name, seconds)
            yield replace(row, target=f"at most {most} s", met=own <= most)


def growth(programs: Programs) -> Iterator[Row]:
    """The sum of two files, and of two that are ten times as large."""
    a, b, c = (programs.scratch / f"{name}.h5" for name in "abc")
    seconds, resident = [], []
    for rows in (N // 10, 10 * (N // 10)):
        for seed, path in enumerate((a, b)):
            programs.record(
                "convert", f"gen:normal,shape={rows}x{N},seed={seed}", "-o", path, "--force"
            )
        record = programs.record("add", a, b, "-o", c, "--force")
        seconds.append(record["samples"][0])
        resident.append(record["per_rank"][0]["resident_bytes"] / 1e6)
    c.unlink()
    name, smaller = f"add {N} f64, file to file", "a tenth of the data"
    small, large = (f"{1e3 * s:.0f} ms streaming" for s in seconds)
    yield Row(
        name,
        large,
        smaller,
        small,
        seconds[1] / seconds[0],
        "about 10x",
        7 < seconds[1] / seconds[0] < 13,
    )
    small, large = (f"{megabytes:.0f} MB resident" for megabytes in resident)
    yield Row(
        name,
        large,
        smaller,
        small,
        resident[1] / resident[0],
        "no more",
        resident[1] < 1.02 * resident[0],
    )
