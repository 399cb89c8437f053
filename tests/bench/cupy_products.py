"""Times tessera.matmul beside cuBLAS on the same CuPy arrays, and prints JSON:
cupy_products.py kinds|accuracy"""

import itertools
import json
import multiprocessing
import statistics
import sys
from collections.abc import Callable
from typing import Any

import products
import tessera
from measure import Timer, alternate

N = 16384
Array = Any


def on_device(cupy: Any, work: Callable[[], object], repeat: int) -> Timer:
    def timer() -> list[float]:
        events = [cupy.cuda.Event() for _ in range(repeat + 1)]
        for event in events:  # the first run warms up
            work()
            event.record()
        events[-1].synchronize()
        return [cupy.cuda.get_elapsed_time(*pair) / 1e3 for pair in itertools.pairwise(events)]

    return timer


def compare(cupy: Any, a: Array, b: Array, c: Array, repeat: int, **options: Any) -> dict[str, Any]:
    """Leaves Tessera's result in c."""

    def own() -> list[float]:
        tessera.matmul(a, b, output=c, repeat=repeat, **options)
        return list(tessera.record()["samples"])

    peer = on_device(cupy, lambda: cupy.dot(a, b, out=c), repeat)
    gemm, seconds = alternate([peer, own], rounds=1 if repeat == 1 else 3)
    record = tessera.record()
    return {"own": seconds, "gemm": gemm, "method": record["method"], **record["result"]}


def gram(cupy: Any, k: int, n: int, repeat: int) -> dict[str, Any]:
    from cupy import cublas

    x, c = cupy.random.default_rng(0).standard_normal((k, n)), cupy.empty((n, n), order="F")
    syrk = on_device(cupy, lambda: cublas.syrk("N", x.T, out=c), repeat)
    return {"syrk": statistics.median(syrk()), **compare(cupy, x.T, x, c.T, repeat)}


def kinds(cupy: Any) -> dict[str, Any]:
    found = {"square": gram(cupy, N, N, 4), "tall": gram(cupy, 4_000_000, 256, 10)}
    cases = [("normal", "complex128"), ("normal", "complex64")]
    cases += [(kind, "float64") for kind in ("half zeros", "triangular")]
    for kind, dtype in cases:
        a, b = products.operands(kind, N, N, N, dtype, cupy)
        cupy.get_default_memory_pool().free_all_blocks()
        found[dtype if kind == "normal" else kind] = compare(cupy, a, b, cupy.empty_like(a), 2)
    return found


def largest_errors(rows: Array, columns: Array, own: Array, peer: Array) -> list[float]:
    exact = products.Exact(rows, columns)
    return [exact.errors(own).max(), exact.errors(peer, subnormals=N).max()]


def accuracy(cupy: Any) -> dict[str, Any]:
    """Of 24 rows by 24 columns, the first and the last among them."""
    some = cupy.linspace(0, N - 1, 24).astype(int)
    found, errors = {}, {}
    with multiprocessing.get_context("spawn").Pool(12) as pool:
        for dtype in "float64", "float32":
            for kind in products.KINDS:
                a, b = products.operands(kind, N, N, N, dtype, cupy)
                c = a @ b
                peer = c[some][:, some].get()
                found[f"{kind}; {dtype}"] = compare(cupy, a, b, c, 1, method="modular")
                sample = a[some].get(), b[:, some].get(), c[some][:, some].get(), peer
                errors[f"{kind}; {dtype}"] = pool.apply_async(largest_errors, sample)
        return {name: found[name] | {"errors": errors[name].get()} for name in found}


if __name__ == "__main__":
    import cupy

    print(json.dumps({"kinds": kinds, "accuracy": accuracy}[sys.argv[1]](cupy)))
