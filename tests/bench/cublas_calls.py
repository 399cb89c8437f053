"""With the drop-in preloaded, times its gemm and cuBLAS's own in turns, and prints JSON."""

import ctypes
import json
import time
from typing import Any

import cupy
import numpy as np

from measure import Timer, alternate

SQUARES = 64, 256, 1024, 2048, 3072, 4096, 5120, 6656, 8192, 10001, 12288
THIN = (16384, 256, 16384), (16384, 2048, 16384), (16384, 4096, 16384), (2048, 65536, 2048)
LETTERS = {"float64": "D", "float32": "S", "complex128": "Z"}

handle = ctypes.c_void_p(cupy.cuda.Device().cublas_handle)
with open("/proc/self/maps") as maps:
    path = next(line.split()[-1] for line in maps if "/libcublas.so" in line)
LIBRARIES = ctypes.CDLL(None), ctypes.CDLL(path)
noise = {real: cupy.random.standard_normal(3 * 32768**2 // 2, real) for real in ("f8", "f4")}


def timer(library: Any, dtype: str, m: int, k: int, n: int, calls: int, c: Any) -> Timer:
    """A and B overlap, to save memory, but are not the same."""
    gemm, scalars = getattr(library, f"cublas{LETTERS[dtype]}gemm_v2"), np.array([1, 0], dtype)
    source = noise["f4" if dtype == "float32" else "f8"]
    a, b, to = (ctypes.c_void_p(x.data.ptr) for x in (source, source[len(source) // 3 :], c))
    one, zero = scalars[:1].ctypes, scalars[1:].ctypes

    def run() -> list[float]:
        start = time.perf_counter()
        for _ in range(calls):
            assert gemm(handle, 0, 0, m, n, k, one, a, m, b, k, zero, to, m) == 0
        cupy.cuda.Device().synchronize()
        return [(time.perf_counter() - start) / calls]

    return run


def compare(dtype: str, m: int, k: int, n: int) -> list[float]:
    work, c = m * k * n * (4 if "complex" in dtype else 1), cupy.empty((n, m), dtype)
    calls = min(max(int(3e11 / work), 1), 1000)
    timers = [timer(library, dtype, m, k, n, calls, c) for library in LIBRARIES]
    if work < 1e13:
        alternate(timers, rounds=1)  # warms up
    return alternate(timers, rounds=1 if work > 1e13 else 4 if calls < 10 else 12)


def free_bytes() -> int:
    cupy.get_default_memory_pool().free_all_blocks()
    return int(cupy.cuda.Device().mem_info[0])


own, plain = compare("float64", 64, 64, 64)
before = free_bytes()
compare("float64", 12288, 12288, 12288)
found: dict[str, Any] = {"extra": own - plain, "kept": before - free_bytes(), "products": []}
for dtype in LETTERS:
    largest = [] if "complex" in dtype else [(32768, 32768, 32768)]
    for shape in *((n, n, n) for n in SQUARES), *THIN, *largest:
        found["products"].append([dtype, *shape, *compare(dtype, *shape)])
        free_bytes()
print(json.dumps(found))
