"""The modular product beside cuBLAS: its speed, the choices of `auto`, and its errors."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import products
from library import run_script
from measure import Programs, Row, Work, alternate, within

TARGETS = {"f64": (1.3, 72), "f32": (2.4, 128)}
# 5120 in f32 and 6656 in f64 are about the smallest for which `auto` asks the guard.
SQUARES = [(n, n, n) for n in (512, 1024, 2048, 4096, 5120, 6656, 8192, 32768)]
THIN = [(16384, 256, 16384), (16384, 2048, 16384), (256, 16384, 16384), (1024, 262144, 1024)]


def product(shape: tuple[int, int, int], dtype: str) -> list[object]:
    m, k, n = shape
    a, b = (f"gen:normal,dtype={dtype},shape={s}" for s in (f"{m}x{k},seed=1", f"{k}x{n},seed=2"))
    return ["matmul", a, b, "--device", "cuda"]


def work(shape: tuple[int, int, int], dtype: str, method: str) -> Work:
    m, k, n = shape
    return Work(f"matmul {m}x{k}x{n} {dtype}, {method}", 2 * m * k * n, "GFLOP/s")


def speed(programs: Programs) -> Iterator[Row]:
    n = 16384
    for dtype, (ratio, teraflops) in TARGETS.items():
        timers = [
            programs.tessera(*product((n, n, n), dtype), "--method", "modular", "--repeat", 5),
            programs.peer("cublas", dtype, n, 5),
        ]
        own, peer = alternate(timers, rounds=2)
        modular = work((n, n, n), dtype, "modular")
        yield modular.row(own, "cuBLAS", peer, least=ratio)
        yield modular.row(own, "the target", modular.amount / teraflops / 1e12, least=1)


def compare_auto(programs: Programs, shape: tuple[int, int, int], dtype: str, spoilt: bool) -> Row:
    """A spoilt A is normal but for one NaN, so the guard rejects it."""
    m, k, n = shape
    repeat = min(max(int(5e12 / (m * k * n)), 2), 300)
    command = [*product(shape, dtype), "--repeat", repeat]
    if spoilt:
        a = np.random.default_rng(0).standard_normal((m, k)).astype(dtype.replace("f", "float"))
        a[-1, -1] = np.nan
        np.save(programs.scratch / "spoilt.npy", a)
        command[1] = programs.scratch / "spoilt.npy"
    result: dict[str, object] = {}

    def auto() -> list[float]:
        record = programs.record(*command)
        result.update(record["result"], method=record["method"])
        return list(record["samples"])

    timers = [auto, programs.peer("cublas", dtype, m, repeat, k, n)]
    own, blas = alternate(timers, rounds=1 if m * k * n > 1e13 else 2)
    is_rejected = "guard" in result
    method = "auto, rejected" if is_rejected else f"auto: {result['method']}"
    return work(shape, dtype, method).row(own, "cuBLAS", blas, least=0.9 if is_rejected else 0.97)


def choice(programs: Programs) -> Iterator[Row]:
    for dtype in TARGETS:
        for shape in SQUARES + THIN:
            row = compare_auto(programs, shape, dtype, spoilt=False)
            yield row
            if "modular" in row.workload and max(shape) < 32768:
                yield compare_auto(programs, shape, dtype, spoilt=True)


def kinds(programs: Programs) -> Iterator[Row]:
    """With the default method."""
    n, found = 16384, run_script(programs, "cupy_products.py", "kinds")

    def named(name: str, title: str, operations: float) -> Work:
        moduli = found[name].get("moduli")
        return Work(
            f"{title}, " + (f"{moduli} moduli" if moduli else "BLAS"), operations, "GFLOP/s"
        )

    for dtype, gigaflops in ("complex128", 140_000), ("complex64", 250_000):
        timed, own = named(dtype, f"matmul {n} {dtype}", 8 * n**3), found[dtype]["own"]
        yield timed.requiring(timed.row(own, "cuBLAS", found[dtype]["gemm"]), own, gigaflops)
    for kind in "half zeros", "triangular":
        timed = named(kind, f"matmul {n} f64, {kind}", 2 * n**3)
        yield timed.row(found[kind]["own"], "cuBLAS", found[kind]["gemm"], least=1.3)
    for name, shape in ("square", f"{n}x{n}"), ("tall", "4000000x256"):
        own, peer = found[name]["own"], min(("syrk", "gemm"), key=found[name].get)
        ratio = found[name][peer] / own
        row = within(named(name, f"Gram matrix of {shape} f64", 0).name, 1e3 * own, 58, "ms")
        row = replace(
            row, peer_name=f"cuBLAS {peer}", peer=f"{1e3 * found[name][peer]:.3g} ms", ratio=ratio
        )
        yield row if name == "square" else replace(row, target="at least 1.00x", met=ratio >= 1)


def accuracy(programs: Programs) -> Iterator[Row]:
    for name, found in run_script(programs, "cupy_products.py", "accuracy").items():
        (own, peer), is_ordinary = found["errors"], name.split(";")[0] in products.ORDINARY
        redone = f", {found['redone'] / 16384**2:.2%} redone" if "redone" in found else ""
        yield Row(
            f"largest error, {name}",
            f"{own:.2g} u with {found['moduli']} moduli{redone}",
            "cuBLAS",
            f"{peer:.3g} u",
            peer / own if own else np.inf,
            "at most twice its error" if is_ordinary else "16 u",
            own <= (min(2 * peer, 16) if is_ordinary else 16),
        )
        timed = Work(f"speed, {name}", 2 * 16384**3, "GFLOP/s")
        yield timed.row(found["own"], "cuBLAS", found["gemm"], least=0.15)
