"""Counts work and traffic, and predicts scaling from one run. See docs/design/model.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from .alignments import Pairs
from .bodies import Bodies
from .ceilings import ceiling
from .grids import Image, Jacobi, Multigrid
from .machine import Link, Machine
from .panels import Product
from .problem import Load, NoLibrary, NotModelled, Problem, Record
from .streams import Reduction, Stream

__all__ = [
    "Link",
    "Load",
    "Machine",
    "NoLibrary",
    "NotModelled",
    "Prediction",
    "bytes_received",
    "ceiling",
    "loads",
    "predict",
]

Kind = Literal["strong", "weak"]

PROBLEMS: dict[str, Callable[[Record], Problem]] = {
    "matmul": Product.of,
    **dict.fromkeys(("add", "scale", "axpy", "spiral"), Stream.of),
    **dict.fromkeys(("reduce", "matvec", "pi"), Reduction.of),
    "filter": Image.of,
    "laplace": lambda record: (Jacobi if record["method"] == "jacobi" else Multigrid).of(record),
    "nbody": Bodies.of,
    "align": Pairs.of,
}


@dataclass(frozen=True)
class Prediction:
    ranks: int
    seconds: float  # of one timed run
    efficiency: float  # a rank's rate, as a fraction of that in the measured run


def problem_of(record: Record) -> Problem:
    command = record["command"]
    if command not in PROBLEMS:
        raise NotModelled(f"there is no model of {command}")
    if record["streamed"]:
        raise NotModelled(
            "the run was streamed, and the model covers only problems that fit in memory"
        )
    if command == "laplace" and "granule" in record.get("plan", {}):
        raise NotModelled("the model covers only 2-D grids with fixed walls and no materials")
    try:
        return PROBLEMS[command](record)
    except KeyError as key:
        raise NotModelled(f"the record has no {key}; run it again with this version") from None


def loads(record: Record, ranks: int) -> list[Load]:
    """Each rank's part in one timed run of the record's problem, on so many ranks."""
    if ranks < 1:
        raise ValueError(f"there cannot be {ranks} ranks")
    return problem_of(record).loads(ranks)


def bytes_received(record: Record, ranks: int) -> list[int]:
    return [load.bytes for load in loads(record, ranks)]


def unit_seconds(problem: Problem, ranks: int, seconds: float, machine: Machine) -> float:
    """The seconds for a unit of work with which the model meets a measured time."""
    if problem.work <= 0:
        raise NotModelled("the run did no work")
    if problem.seconds(ranks, machine, 0) >= seconds:
        raise NotModelled(
            "the run is too short to separate its work from launch and message overheads"
        )
    low, high = 0.0, seconds * ranks / problem.work
    while problem.seconds(ranks, machine, high) < seconds:
        high *= 2
    for _ in range(40):  # bisection, to twelve digits
        middle = (low + high) / 2
        low, high = (
            (middle, high) if problem.seconds(ranks, machine, middle) < seconds else (low, middle)
        )
    return high


def predict(record: Record, machine: Machine, kind: Kind, ranks: Sequence[int]) -> list[Prediction]:
    """Scales a measured run. The prediction for its own number of ranks is its median sample."""
    if kind not in ("strong", "weak"):
        raise ValueError(f"the kind is 'strong' or 'weak', not {kind!r}")
    if any(count < 1 for count in ranks):
        raise ValueError(f"there cannot be {min(ranks)} ranks")
    measured, first, sample = problem_of(record), record["ranks"], median(record["samples"])
    unit_s = unit_seconds(measured, first, sample, machine)
    predictions = []
    for count in ranks:
        problem = measured.grown(count / first) if kind == "weak" else measured
        seconds = problem.seconds(count, machine, unit_s)
        efficiency = problem.work / measured.work * sample / seconds * first / count
        predictions.append(Prediction(count, seconds, efficiency))
    return predictions
