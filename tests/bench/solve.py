"""solve beside cuSOLVER and ScaLAPACK. All do one factorisation and one right-hand side."""

import statistics
from collections.abc import Iterator
from typing import Any

from measure import Programs, Row, Timer, Work, alternate, output_of, script, within

KINDS = {"lu": "normal", "cholesky": "definite", "qr": "normal"}
GAINS = {"lu": 1.3, "cholesky": 1.25}  # over cuSOLVER, at 32768
RATES = {"lu": 58_000, "cholesky": 62_000}  # at 65536
HPL_LIMIT = 16


def system(method: str, shape: tuple[int, int], dtype: str = "f64", sides: int = 1) -> list[object]:
    # In single precision, a large random matrix is too ill-conditioned to leave a digit.
    kind = "definite" if dtype in ("f32", "c64") else KINDS[method]
    a = f"gen:{kind},shape={shape[0]}x{shape[1]},dtype={dtype}"
    return [
        "solve",
        a,
        f"gen:normal,shape={shape[0]}x{sides},dtype={dtype},seed=1",
        "--method",
        method,
    ]


def work(method: str, n: int, where: str) -> Work:
    return Work(f"{method} {n} f64, {where}", n**3 / (1.5 if method == "lu" else 3), "GFLOP/s")


def cusolver(method: str, n: int, count: int) -> Timer:
    command = [*script("cusolver_peer.py"), method, n, count]
    return lambda: [float(line) for line in output_of(command).split()]


def hpl_test(name: str, record: Any, n: int) -> Row:
    return within(
        f"{name}: HPL's residual", record["result"]["residual"] * 2**53 / n, HPL_LIMIT, ""
    )


def on_gpu(programs: Programs) -> Iterator[Row]:
    for method in "lu", "cholesky":
        for n in 2048, 4096, 8192, 16384, 32768, 65536:
            count, job = 9 if n <= 8192 else 3 if n < 65536 else 1, work(method, n, "GPU")
            record = programs.record(*system(method, (n, n)), "--device", "cuda", "--repeat", count)
            own = statistics.median(record["samples"])
            if n == 65536:
                yield job.requiring(job.alone(own), own, RATES[method])
            else:
                peer = statistics.median(cusolver(method, n, count)())
                yield job.row(own, "cuSOLVER", peer, least=GAINS[method] if n == 32768 else 0.9)
            if n >= 32768:
                yield hpl_test(job.name, record, n)


def kinds(programs: Programs) -> Iterator[Row]:
    for method, shape, dtype, sides in [
        ("lu", (30011, 30011), "f32", 1),
        ("lu", (20011, 20011), "c128", 1),
        ("cholesky", (30011, 30011), "c64", 1),
        ("lu", (16384, 16384), "f64", 16384),
        ("qr", (60000, 10000), "f64", 1),
        ("qr", (4_000_000, 256), "f64", 1),
    ]:
        record = programs.record(
            *system(method, shape, dtype, sides), "--device", "cuda", "--repeat", 1
        )
        name = f"{method} {shape[0]} × {shape[1]} {dtype}, {sides} right-hand sides, GPU"
        yield Row(name, f"{record['samples'][0]:.2f} s, {record['rate']['value']:,.0f} GFLOP/s")


def on_cpu(programs: Programs) -> Iterator[Row]:
    if not (programs.build / "peer-scalapack").exists():
        return
    n = 4096
    for method in "lu", "cholesky":
        # ScaLAPACK gets the best of both grids and three block sizes.
        settings = [(rows, block, method) for rows in (1, 2) for block in (64, 128, 256)]
        trials = [programs.peer("scalapack", "f64", n, 1, *s, ranks=2, cores=2) for s in settings]
        _, best = min(zip(alternate(trials, rounds=1), settings, strict=True))
        timers = [
            programs.tessera(
                *system(method, (n, n)), "--device", "cpu", "--repeat", 3, ranks=2, cores=2
            ),
            programs.peer("scalapack", "f64", n, 3, *best, ranks=2, cores=2),
        ]
        own, peer = alternate(timers, rounds=3)
        name = (
            f"{'pdgesv' if method == 'lu' else 'pdposv'}, {best[0]}x{2 // best[0]}, block {best[1]}"
        )
        yield work(method, n, "2 ranks on 2 cores").row(own, name, peer, least=1)
