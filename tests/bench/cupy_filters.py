"""Times tessera.filter beside NPP and CuPy on the same arrays, and prints JSON with the seconds:
cupy_filters.py targets|sweep"""

import ctypes
import json
import statistics
import sys
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cupyx.scipy import ndimage, signal

import tessera
from cupy_products import on_device
from measure import median
from volumes import SERIES, SHAPES, SWEPT, TYPES

Array = Any
N = 8192
LOW, HIGH = 200, 400


class Pair(ctypes.Structure):
    _fields_ = ("x", ctypes.c_int), ("y", ctypes.c_int)


class StreamContext(ctypes.Structure):
    _fields_ = (
        ("stream", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in ("gpu", "multiprocessors", "threads", "block")),
        ("shared", ctypes.c_size_t),
        *((name, ctypes.c_int) for name in ("major", "minor", "flags", "reserved")),
    )


def npp(name: str, *arguments: Any) -> None:
    assert getattr(NPP, f"nppiFilter{name}")(*arguments) == 0, name


def address(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.data.ptr)


def npp_median(image: Array, side: int) -> Callable[[], None]:
    """Of all but the border, which this function of NPP would read past."""
    kind = {"uint8": "8u", "uint16": "16u", "float32": "32f"}[image.dtype.name]
    inner, mask, size = Pair(N - side + 1, N - side + 1), Pair(side, side), ctypes.c_uint()
    npp(f"MedianGetBufferSize_{kind}_C1R_Ctx", inner, mask, ctypes.byref(size), CONTEXT)
    room, result, pitch = cupy.empty(size.value + 1, "u1"), cupy.empty_like(image), image.strides[0]
    return lambda: npp(
        f"Median_{kind}_C1R_Ctx",
        *(address(image[side // 2 :, side // 2 :]), pitch, address(result), pitch),
        *(inner, mask, Pair(side // 2, side // 2), address(room), CONTEXT),
    )


def npp_canny(image: Array) -> Callable[[], None]:
    sobel, three_by_three, euclidean, replicate = 0, 200, 2, 2
    whole, size = Pair(N, N), ctypes.c_int()
    npp("CannyBorderGetBufferSize", whole, ctypes.byref(size))
    room, result = cupy.empty(size.value, "u1"), cupy.empty_like(image)
    return lambda: npp(
        "CannyBorder_8u_C1R_Ctx",
        *(address(image), N, whole, Pair(0, 0), address(result), N, whole, sobel, three_by_three),
        *(ctypes.c_short(LOW), ctypes.c_short(HIGH), euclidean, replicate, address(room), CONTEXT),
    )


def noise(shape: tuple[int, ...], dtype: str) -> Array:
    values = cupy.random.default_rng(0).random(shape, "float32")
    values *= 65535.9 if dtype == "u16" else 255.9
    return values.astype(TYPES[dtype])


def general(side: int, axes: int = 2) -> Array:
    return np.random.default_rng(1).uniform(0, 2 / side**axes, (side,) * axes)


def own(image: Array, kernel: Any, repeat: int = 11, **options: Any) -> float:
    tessera.filter(image, [kernel], dtype=image.dtype, repeat=repeat, **options)
    return float(statistics.median(tessera.record()["samples"]))


def targets() -> dict[str, list[float]]:
    """Each case has its pixels, Tessera's seconds and perhaps the peer's."""
    found = {}

    def add(name: str, pixels: int, seconds: float, peer: Callable[[], object] | None) -> None:
        found[name] = [pixels, seconds, *([median(on_device(cupy, peer, 3))] if peer else [])]

    x = noise((1024,) * 3, "u16")
    for kernel, peer in (
        ("gaussian:2", lambda: ndimage.gaussian_filter(x, 2, mode="nearest")),
        ("median:3", lambda: ndimage.median_filter(x, 3, mode="nearest")),
    ):
        add(f"1024^3 u16 {kernel}", x.size, own(x, kernel, axes="zyx"), peer)
    for dtype in "u8", "u16", "f32":
        x = noise((N, N), dtype)
        for side in 3, 5, 7, 15:
            add(f"{dtype} median:{side}", x.size, own(x, f"median:{side}"), npp_median(x, side))
    x = noise((N, N), "u8")
    add("u8 canny", x.size, own(x, f"canny:0:{LOW}:{HIGH}"), npp_canny(x))
    add("RGB u8 laplacian", 10007 * 12345, own(noise((10007, 12345, 3), "u8"), "laplacian"), None)
    for dtype, kernel in ("f32", "gaussian:3"), ("u16", "gaussian:3"), ("u16", "gaussian:20"):
        add(f"{dtype} {kernel}", 4 * N * N, own(noise((2 * N, 2 * N), dtype), kernel), None)
    x, weights = noise((N, N), "f32"), cupy.asarray(general(101), "float32")
    add("f32 101x101", x.size, own(x, general(101)), lambda: signal.fftconvolve(x, weights, "same"))
    return found


def sweep() -> dict[str, tuple[float, str]]:
    """Seconds for each value and the type of the arithmetic, by type, shape and kernel."""
    found = {}
    for dtype in TYPES:
        for name, (axes, shape) in SHAPES.items():
            x, filtered = noise(shape, dtype), 2 + ("z" in axes)
            series = [f"{kind}:{size}" for kind, (sizes, _) in SERIES.items() for size in sizes]
            for kernel in {*SWEPT, *series} if name == "grey" else SWEPT:
                kind, _, size = kernel.partition(":")
                given = general(int(size), filtered) if kind == "general" else kernel
                seconds = own(x, given, 3, axes=axes) / x.size
                found[f"{dtype}; {name}; {kernel}"] = (
                    seconds,
                    tessera.record()["result"]["arithmetic"],
                )
    return found


NPP = ctypes.CDLL(f"libnppif.so.{cupy.cuda.runtime.runtimeGetVersion() // 1000}")
CARD = cupy.cuda.runtime.getDeviceProperties(0)
FACTS = "multiProcessorCount maxThreadsPerMultiProcessor maxThreadsPerBlock sharedMemPerBlock"
CONTEXT = StreamContext(None, 0, *(CARD[key] for key in (*FACTS.split(), "major", "minor")))
print(json.dumps(targets() if sys.argv[1] == "targets" else sweep()))
