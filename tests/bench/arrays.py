"""The array commands beside the memory's bandwidth, cuBLAS and CUB."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from measure import Programs, Row, Work, alternate, median, output_of

COLUMNS = 16384
SIZES = {"f64": 8, "f32": 4}


@dataclass(frozen=True)
class Case:
    name: str
    arguments: list[object]
    arrays: float  # of the operand's size, read or written
    vendor: str  # its name in vendor.cu
    target: float = 0.9  # on the GPU, as a share of a copy's speed; 0 for none


def cases(dtype: str, size: int) -> list[Case]:
    """For operands of `size` bytes."""
    count = size // SIZES[dtype]
    rows = count // COLUMNS

    def made(shape: object, seed: int = 0, kind: str = "uniform,low=-1") -> str:
        return f"gen:{kind},shape={shape},dtype={dtype},seed={seed}"

    a, b = made(f"{rows}x{COLUMNS}"), made(f"{rows}x{COLUMNS}", 1)
    stack = made(f"{count // 9}x3x3")
    sparse = made(f"{count // 9}x3x3", kind="sparse,density=0.01,low=-1")
    columns = f"m={made(COLUMNS, 1)}", f"s={made(COLUMNS, 2, 'uniform,low=1,high=2')}"
    deviation: list[object] = ["reduce", a, "--op", "std", "--skip-nan"]
    return [
        Case("add", ["add", a, b], 3, "geam"),
        Case("scale", ["scale", a, "--by", 3], 2, "scal"),
        Case("axpy", ["axpy", a, b, "--alpha", 3], 3, "axpy"),
        Case("eval (x - m) / s", ["eval", "(x - m) / s", f"x={a}", *columns], 2, "", 0.85),
        Case("eval x + y", ["eval", "x + y", f"x={a}", f"y={b}"], 3, "", 0),
        Case("std --skip-nan, axis 0", [*deviation, "--axis", 0], 1, "", 0.7),
        Case("std --skip-nan", deviation, 1, "", 0.7),
        Case("matvec", ["matvec", a, made(COLUMNS, 1)], 1, "gemv-rows"),
        Case("matvec --transpose", ["matvec", a, made(rows, 1), "--transpose"], 1, "gemv-columns"),
        Case("sum", ["reduce", a, "--op", "sum"], 1, "Sum"),
        Case("min", ["reduce", a, "--op", "min"], 1, "Min"),
        Case("sum, axis 0", ["reduce", a, "--op", "sum", "--axis", 0], 1, "gemv-columns"),
        Case("sum, axis 1", ["reduce", a, "--op", "sum", "--axis", 1], 1, "SegmentedSum"),
        Case("sum, 3x3 stack", ["reduce", stack, "--op", "sum", "--axis", 0], 1, "gemv-stack"),
        Case("min, 3x3 stack", ["reduce", stack, "--op", "min", "--axis", 0], 1, ""),
        Case(
            "min, 3x3 stack, axis 2",
            ["reduce", stack, "--op", "min", "--axis", 2],
            4 / 3,
            "",
            0,
        ),
        Case(
            "sum, stack of 4",
            ["reduce", made(f"4x{count // 4}"), "--op", "sum", "--axis", 0],
            5 / 4,
            "",
            0,
        ),
        Case("min, sparse 3x3 stack", ["reduce", sparse, "--op", "min", "--axis", 0], 1, ""),
    ]


def vendor_seconds(programs: Programs, dtype: str, size: int) -> dict[str, float]:
    command = [*programs.command("peer-vendor"), dtype, size // SIZES[dtype], 21, COLUMNS]
    samples: dict[str, list[float]] = {}
    for word in output_of(command).split():
        if word[0].isalpha():
            current = samples[word] = []
        else:
            current.append(float(word))
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def on_gpu(programs: Programs) -> Iterator[Row]:
    size = 2 << 30
    for dtype in SIZES:
        vendor = vendor_seconds(programs, dtype, size)
        for case in cases(dtype, size):
            timer = programs.tessera(*case.arguments, "--device", "cuda", "--repeat", 21)
            own = median(timer)
            work = Work(f"{case.name}, {dtype}, GPU", case.arrays * size, "GB/s")
            yield work.row(own, "copy", vendor["copy"] * case.arrays / 2, least=case.target)
            if case.vendor:
                library = "CUB" if case.vendor[0].isupper() else "cuBLAS"
                yield work.row(own, f"{library} {case.vendor.split('-')[0]}", vendor[case.vendor])


def on_cpu(programs: Programs) -> Iterator[Row]:
    size = 1 << 29
    triad = programs.peer("stream", "f64", size // 8, 7, cores=2)
    for dtype in SIZES:
        for case in cases(dtype, size):
            arguments = *case.arguments, "--device", "cpu", "--repeat", 7
            own, peer = alternate([programs.tessera(*arguments, cores=2), triad], rounds=3)
            core = median(programs.tessera(*arguments, cores=1))
            work = Work(f"{case.name}, {dtype}, 2 cores", case.arrays * size, "GB/s")
            least = 0.8 * (case.target == Case.target)
            yield work.row(own, "STREAM triad", peer * case.arrays / 3, least=least)
            yield work.row(own, "one core", core)
