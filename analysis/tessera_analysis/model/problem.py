"""What the models of all patterns share."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from .machine import Machine

Record = Mapping[str, Any]
SIZES = {"u8": 1, "u16": 2, "i32": 4, "i64": 8, "f32": 4, "f64": 8, "c64": 8, "c128": 16}


class NotModelled(Exception):
    """There is no model of this run. The message says why."""


class NoLibrary(NotModelled):
    """libtessera cannot be loaded. The message says how to provide it."""


@dataclass(frozen=True)
class Load:
    """One rank's part in one timed run."""

    work: float  # in what the record's rate counts: operations, bytes, cells, ...
    bytes: int = 0  # received
    messages: int = 0  # received
    collectives: int = 0


class Problem(Protocol):
    """A workload of some size, with all that its plan depends on but the ranks."""

    @property
    def work(self) -> float:
        """As the record's rate counts it."""

    def grown(self, factor: float) -> "Problem":
        """With `factor` times the work, by the workload's weak-scaling growth rule."""

    def loads(self, ranks: int) -> list[Load]: ...

    def seconds(self, ranks: int, machine: "Machine", unit_s: float) -> float:
        """Of a timed run, if a busy device takes `unit_s` seconds for a unit of work."""


def work_of(record: Record) -> float:
    return float(record["rate"]["value"] * 1e9 * median(record["samples"]))


def ceil_div(count: int, by: int) -> int:
    return -(-count // by)
