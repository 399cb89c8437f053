"""The predictions of docs/reference/scaling.md, for H100 nodes with 200 Gb/s a GPU."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from . import unit_seconds
from .alignments import Pairs
from .bodies import Bodies
from .grids import Image, Jacobi, Multigrid
from .machine import Machine
from .panels import Product
from .problem import Problem
from .streams import Reduction, Stream

MACHINE = Machine.H100_200G
CARD_BYTES = 76 * 10**9  # of its 85e9, after the runtime's and a margin
GPUS, TARGET, SHOWN = 64, 0.85, (8, 64, 256, 1024)
MOST_BODIES = 1 << 26

# An H100's `plan.rows_at_once` and `plan.ramps`, as in a record of align.
ROWS_AT_ONCE = 1_080_833
RAMPS = [80, 160, 320, 640, 1280, 2560, 5120, 10240, 20480, 40960, 40960]
RAMPS += [40960, 81920, 163840, 168960]


@dataclass(frozen=True)
class Row:
    name: str
    unit: str  # of a size, which is in place of {}
    make: Callable[[int], Problem]  # the problem of that size for one GPU
    measured: int  # the size at which one GPU had this rate, in the record's unit
    rate: float
    held: Callable[[int, int], float]  # bytes on each of so many GPUs, in the weak study of a size
    least: int  # smaller sizes are not tried
    most: Callable[[int], float] = lambda gpus: 2**47  # a limit other than memory

    def fits(self, size: int, gpus: int) -> bool:
        return (
            size <= self.most(gpus) and max(self.held(size, 1), self.held(size, gpus)) <= CARD_BYTES
        )


def _pairs(pairs: int, length: int, traces: bool = False, guessed: float = 0) -> Pairs:
    sizes = pairs, pairs * length**2, length, length
    return Pairs(*sizes, traces, (3, 0, 0), ROWS_AT_ONCE, RAMPS, guessed, (), CARD_BYTES)


def _hermite(count: int) -> Bodies:
    """A Plummer sphere to time 1/128. Of 2^18 bodies each takes 7.9 steps, in some 1,170 blocks."""
    steps = 7.9 * 2**18
    base = Bodies(
        2**18, 8, 256, 0, block_steps=1170, active_groups=round(steps / 32) + 585, body_steps=steps
    )
    return base.grown((count / 2**18) ** 2)


def _rows() -> Iterator[Row]:
    def square(name: str, make: Callable[[int], Problem], rate: float, cell: int) -> Row:
        return Row(name, "{}²", make, 16384, rate, lambda n, gpus: cell * n * n, 1024)

    def product(name: str, size: int, rate: float, moduli: int = 0) -> Row:
        depth = 4096 if moduli else 2048

        def make(n: int) -> Problem:
            return Product(n, n, n, size, depth, moduli > 0)

        def held(n: int, gpus: int) -> float:
            side = n * gpus ** (1 / 3 - 1 / 2)
            return float((3 * size + moduli) * side**2 + 4 * size * depth * side * (gpus > 1))

        return Row(name, "n = {}", make, 16384, rate, held, 1024)

    def stream(command: str, each: int) -> Callable[[int], Problem]:
        return lambda n: Stream(command, (n, n), each)

    def fold(command: str, axis: int) -> Callable[[int], Problem]:
        return lambda n: Reduction(command, (n, n), (1, 1), axis, 8, 8)

    def flat(command: str, each: int, power: int) -> Callable[[int], Problem]:
        return lambda n: Reduction(command, (n**power,), (1,), 0, 8, each)

    def bodies(name: str, make: Callable[[int], Problem], at: int, rate: float, more: int) -> Row:
        def held(n: int, gpus: int) -> float:
            return float(n * gpus**0.5 * ((225 + 140 / gpus if gpus > 1 else 300) + more))

        return Row(name, "{} bodies", make, at, rate, held, 2**14, lambda g: MOST_BODIES / g**0.5)

    def long_pair(name: str, traces: bool, guessed: float) -> Row:
        """Longer pairs need 64-bit scores, whose rate was not measured."""
        rate = 4e12 / (4e12 / 3552e9 + 1.19 * traces) / 1e9

        def make(n: int) -> Pairs:
            return _pairs(1, n, traces, guessed)

        def held(n: int, gpus: int) -> float:
            return make(n).grown(gpus).device_bytes(gpus)

        return Row(
            name, "{} bases", make, 2_000_000, rate, held, 2**20, lambda g: 2**30 / 3 / g**0.5
        )

    yield product("`matmul`, BLAS, f64", 8, 51_300)
    yield product("`matmul`, BLAS, f32", 4, 49_000)
    yield product("`matmul`, modular, f64", 8, 89_200, 16)
    yield product("`matmul`, modular, f32", 4, 170_600, 9)
    yield square("`matvec`", fold("matvec", 1), 3074, 8)
    yield square("`matvec --transpose`", fold("matvec", 0), 3043, 8)
    yield square("`add`", stream("add", 24), 3099, 24)
    yield square("`scale`", stream("scale", 16), 3032, 16)
    yield square("`axpy`", stream("axpy", 24), 3095, 24)
    yield square("`reduce`", flat("reduce", 8, 2), 3020, 8)
    yield square("`reduce --axis 0`", fold("reduce", 0), 3049, 8)
    yield square("`reduce --axis 1`", fold("reduce", 1), 3067, 8)
    yield Row(
        "`pi`",
        "{} intervals",
        flat("pi", 6, 1),
        2**34,
        4122,
        lambda n, gpus: 0,
        2**20,
        lambda g: 2**47 / g,
    )
    yield square(
        "`laplace`, Jacobi, f64", lambda n: Jacobi((n, n), 8, 10, 100, range(1000)), 1482, 16
    )
    yield square(
        "`laplace`, Jacobi, f32", lambda n: Jacobi((n, n), 4, 10, 100, range(1000)), 3060, 8
    )
    yield square(
        "`laplace`, multigrid", lambda n: Multigrid((n, n), 8, 6, 2**18, 6), 16382**2 * 6 / 37e6, 24
    )
    yield bodies("`nbody`, leapfrog or Euler, f64", lambda n: Bodies(n, 8, 256, 1), 2**20, 1179, 0)
    yield bodies("`nbody`, leapfrog or Euler, f32", lambda n: Bodies(n, 4, 512, 1), 2**20, 2860, 0)
    yield bodies("`nbody`, Hermite, f64", _hermite, 2**18, 319, 610)
    yield bodies("`nbody`, Hermite, f32", lambda n: replace(_hermite(n), size=4), 2**18, 576, 610)
    yield square("`filter`, `laplacian`, u8", lambda n: Image((n, n), 1, (1, 1)), 1205, 2)
    yield square("`filter`, `gaussian:3`, u8", lambda n: Image((n, n), 1, (12, 12)), 335, 2)
    yield Row(
        "`spiral`", "{}²", stream("spiral", 1), 2880, 2880**2 / 0.16e6, lambda n, gpus: n * n, 1024
    )
    yield Row(
        "`align`, proteins of 512, scores",
        "{}² pairs",
        lambda n: _pairs(n * n, 512),
        2048,
        8076,
        lambda n, gpus: 0,
        256,
        lambda g: 2**20,
    )
    yield long_pair("`align`, one DNA pair, score", False, 0)
    yield long_pair("`align`, one distantly related DNA pair, CIGAR", True, 1)
    yield long_pair("`align`, one unrelated DNA pair, CIGAR", True, 0)


def _sizes(row: Row) -> list[int]:
    """Those that fit, four for each doubling, from the largest down."""
    sizes = (quarters << power for power in range(46, 0, -1) for quarters in (7, 6, 5, 4))
    return [size for size in sizes if size >= row.least and row.fits(size, GPUS)]


def _gigabytes(size: float) -> str:
    return "< 0.1" if size < 1e8 else f"{size / 1e9:.1f}"


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.2g}'):g} {unit}"


def _line(row: Row) -> str:
    base = row.make(row.measured)
    unit_s = unit_seconds(base, 1, base.work / (row.rate * 1e9), MACHINE)

    def efficiency(size: int, gpus: int) -> float:
        one = row.make(size)
        many = one.grown(gpus)
        alone, together = one.seconds(1, MACHINE, unit_s), many.seconds(gpus, MACHINE, unit_s)
        return many.work / together / gpus / (one.work / alone)

    sizes = _sizes(row)
    fails = next((at for at, size in enumerate(sizes) if efficiency(size, GPUS) < TARGET), None)
    size = sizes[-1 if fails is None else max(fails - 1, 0)]
    text = row.unit.format(f"{size:,}")
    text = f"any; at {text}" if fails is None else text if fails else f"**none**; at {text}"
    cells = [
        row.name,
        text,
        _duration(row.make(size).seconds(1, MACHINE, unit_s)),
        f"{_gigabytes(row.held(size, 1))}, {_gigabytes(row.held(size, GPUS))}",
        *(f"{efficiency(size, gpus):.0%}" if row.fits(size, gpus) else "" for gpus in SHOWN),
    ]
    return "| " + " | ".join(cells) + " |"


def markdown() -> str:
    heads = [
        "Workload",
        "Smallest size on 1 GPU",
        "Time on 1 GPU",
        "GB per GPU on 1 and 64 GPUs",
        *(f"{gpus:,} GPUs" for gpus in SHOWN),
    ]
    return "\n".join(
        ["| " + " | ".join(heads) + " |", "|---" * len(heads) + "|", *map(_line, _rows())]
    )
