"""Volumes, medians, Canny and large kernels beside NPP, CuPy and dask-image; and a sweep that looks
for cliffs in speed."""

import itertools
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from library import run_script
from measure import Programs, Row, Work, alternate, script, whole_command

TYPES = {"u8": "uint8", "u16": "uint16", "f32": "float32", "f64": "float64"}

# The peer's name, and the target as a multiple of its speed or else in Gpixel/s.
TARGETS: dict[str, tuple[str, float, float]] = {
    "1024^3 u16 gaussian:2": ("CuPy", 0, 100),
    "1024^3 u16 median:3": ("CuPy", 0, 60),
    **{
        f"{dtype} median:{side}": ("NPP", 2 if side == 3 else 3, 0)
        for dtype in ("u8", "u16", "f32")
        for side in (3, 5, 7, 15)
    },
    "u8 canny": ("NPP", 1, 0),
    "RGB u8 laplacian": ("", 0, 250),
    "f32 gaussian:3": ("", 0, 220),
    "u16 gaussian:3": ("", 0, 220),
    "u16 gaussian:20": ("", 0, 25),
    "f32 101x101": ("CuPy's fftconvolve", 1, 0),
}

# Each is compared with "grey", or if it has a z with "volume".
SHAPES = {
    "grey": ("yx", (8192, 8192)),
    "odd": ("yx", (8191, 8209)),
    "tall": ("yx", (200_003, 333)),
    "2 channels": ("yxc", (5801, 5801, 2)),
    "RGB": ("yxc", (4733, 4733, 3)),
    "4 channels": ("yxc", (4096, 4096, 4)),
    "31 channels": ("yxc", (1471, 1471, 31)),
    "frames": ("tyx", (256, 511, 513)),
    "volume": ("zyx", (256, 512, 512)),
    "odd volume": ("zyx", (401, 409, 419)),
    "RGB volume": ("zyxc", (251, 300, 300, 3)),
}
SWEPT = "laplacian", "sobel", "general:5", "gaussian:2", "log:1", "max:5", "median:3", "median:5"

# Sizes, and the power of the size with which the arithmetic grows.
SERIES = {
    "general": ((2, 3, 4, 5, 7, 8, 11, 15, 17, 18, 31, 101, 301), 2),
    "gaussian": ((1, 2, 3, 4, 6, 10, 16, 20, 40), 1),
    "max": ((2, 3, 5, 9, 17, 33, 65, 129, 201), 1),
    "median": ((2, 3, 4, 5, 6, 7, 8, 9, 11, 15, 31, 51), 2),
}


def on_gpu(programs: Programs) -> Iterator[Row]:
    for name, (pixels, own, *peer) in run_script(programs, "cupy_filters.py", "targets").items():
        work, (peer_name, least, rate) = Work(name, pixels, "Gpixel/s"), TARGETS[name]
        row = work.row(own, peer_name, peer[0], least) if peer else work.alone(own)
        yield work.requiring(row, own, rate) if rate else row


def neighbours() -> Iterator[tuple[str, str, float]]:
    """A case, its neighbour, and how many times more arithmetic or bytes it has."""
    for dtype in TYPES:
        for kernel, (name, (axes, _)) in itertools.product(SWEPT, SHAPES.items()):
            usual = "volume" if "z" in axes else "grey"
            if name != usual:
                yield f"{dtype}; {name}; {kernel}", f"{dtype}; {usual}; {kernel}", 1
        for kind, (sizes, power) in SERIES.items():
            for small, large in itertools.pairwise(sizes):
                pair = f"{dtype}; grey; {kind}:{small}", f"{dtype}; grey; {kind}:{large}"
                yield pair[1], pair[0], (large / small) ** power
                yield pair[0], pair[1], 1
    for (narrow, wide), kernel in itertools.product(itertools.pairwise(TYPES), SWEPT):
        for name in "grey", "volume":
            yield f"{wide}; {name}; {kernel}", f"{narrow}; {name}; {kernel}", 2


def sweep(programs: Programs) -> Iterator[Row]:
    """Shows the comparisons that fail, and counts the rest."""
    yield from judge(run_script(programs, "cupy_filters.py", "sweep"))


def judge(found: dict[str, tuple[float, str]]) -> Iterator[Row]:
    rows = []
    for name, other, more in neighbours():
        (own, arithmetic), (peer, usual) = found[name], found[other]
        if arithmetic > usual and name.split(";")[0] == other.split(";")[0]:
            more *= 2  # longer sums are kept in f64
        rows.append(Work(name, 1, "Gvalue/s").row(own, other, peer, least=0.5 / more))
    yield from (row for row in rows if not row.met)
    passed = sum(row.met for row in rows)
    yield Row(f"{len(found)} cases", f"{passed} of {len(rows)} comparisons with neighbours pass")


def on_cpu(programs: Programs) -> Iterator[Row]:
    if not find_spec("dask_image"):
        return
    import zarr

    source, result = programs.scratch / "in.zarr", programs.scratch / "out.zarr"
    volume = np.random.default_rng(0).poisson(300, (256, 512, 512)).astype("u2")
    zarr.create_array(source, data=volume, chunks=(128, 128, 128))
    for kernel in "gaussian:2", "median:3":
        options = "--kernel", kernel, "--axes", "zyx", "--device", "cpu", "--quiet", "-o", result
        commands = [
            [*programs.command("tessera", cores=2), "filter", source, *options],
            [*script("dask_filters.py", cores=2), kernel.split(":")[0], source, result],
        ]
        own, peer = alternate([whole_command(c, result) for c in commands], rounds=3)
        work = Work(f"{kernel}, 256x512x512 u16, Zarr to Zarr, 2 cores", 0)
        yield work.row(own, "dask-image", peer, least=3)
