"""Unchanged programs with and without the drop-in."""

import json
from collections.abc import Iterator, Sequence

from measure import Programs, Row, Timer, Work, alternate, median, output_of, script, within

N = 16384
GAINS = {"float64": 1.55, "float32": 2.8, "complex128": 2.6}


def run(programs: Programs, command: Sequence[object], preloads: bool = True) -> str:
    return output_of(
        command, {"LD_PRELOAD": str(programs.build / "libtessera-dropin.so") * preloads}
    )


def peer(
    programs: Programs,
    name: str,
    *arguments: object,
    preloads: bool = True,
    first: Sequence[str] = (),
) -> Timer:
    command = [*first, *programs.command(f"peer-{name}"), "f64", *arguments]
    return lambda: [float(line) for line in run(programs, command, preloads).split()]


def on_gpu(programs: Programs) -> Iterator[Row]:
    for module in "cupy", "torch":
        command = [*script("unchanged.py"), module, N, *GAINS]
        own, plain = (json.loads(run(programs, command, preloads)) for preloads in (True, False))
        for dtype, gain in GAINS.items():
            work = Work(f"{module} {N} {dtype}", (8 if "complex" in dtype else 2) * N**3, "GFLOP/s")
            yield work.row(own[dtype], "without the drop-in", plain[dtype], least=gain)

    found = json.loads(run(programs, script("cublas_calls.py")))
    yield within("A cuBLAS call that is passed on", found["extra"] * 1e6, 2, "µs more")
    yield within("GPU memory that stays allocated", found["kept"] / 2**20, 128, "MiB")
    for dtype, m, k, n, own, plain in found["products"]:
        work = Work(f"{m}x{k}x{n} {dtype}", (8 if "complex" in dtype else 2) * m * k * n, "GFLOP/s")
        yield work.row(own, "cuBLAS", plain, least=0.97)


def from_host(programs: Programs) -> Iterator[Row]:
    timers = {"dgemm_": peer(programs, "openblas", N, 3)}
    if (programs.build / "peer-scalapack").exists():
        timers["pdgemm, blocks of 64,"] = peer(programs, "scalapack", N, 3, 1, 64)
    for name, timer in timers.items():
        work, own = Work(f"{name} {N} f64 from host memory", 2 * N**3, "GFLOP/s"), median(timer)
        yield work.requiring(work.alone(own), own, 25_000)


def on_cpu(programs: Programs) -> Iterator[Row]:
    no_gpu = "env", "CUDA_VISIBLE_DEVICES="
    for n, repeat in (64, 20_000), (512, 100), (3000, 2):
        timers = [
            peer(programs, "openblas", n, repeat, preloads=p, first=no_gpu) for p in (True, False)
        ]
        own, plain = alternate(timers, rounds=6)
        work = Work(f"dgemm_ {n} f64, passed on", 2 * n**3, "GFLOP/s")
        yield work.row(own, "without the drop-in", plain, least=0.97)
