"""filter (src/image/tiles_plan.h), and the plain solver of laplace (src/poisson/plain/plan.h)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..study.growth import grow_shape
from .halo import Step, loads_of
from .machine import Machine
from .plans import plan
from .problem import SIZES, Load, NotModelled, Record, ceil_div

LEG = 3 / 8  # of a cycle's work, for a cell of any level: two legs, on 4/3 of the finest's cells


@dataclass(frozen=True)
class Grid(ABC):
    shape: Sequence[int]
    size: int  # of a cell, in bytes

    @property
    @abstractmethod
    def work(self) -> float: ...

    @property
    def collectives(self) -> int:
        return 0

    @abstractmethod
    def steps(self, ranks: int) -> list[Step]: ...

    def grown(self, factor: float) -> "Grid":
        return replace(self, shape=grow_shape("laplace", self.shape, factor))

    def loads(self, ranks: int) -> list[Load]:
        return loads_of(self.steps(ranks), self.size, self.work, self.collectives)

    def seconds(self, ranks: int, machine: Machine, unit_s: float) -> float:
        tests = self.collectives * (machine.launch_s + machine.wait_s + machine.collective(ranks))
        steps = sum(step.seconds(self.size, machine, unit_s) for step in self.steps(ranks))
        return steps + tests + machine.wait_s


@dataclass(frozen=True)
class Image(Grid):
    reach: Sequence[int]
    wraps: bool = False
    read_grain: Sequence[int] = (1, 1)
    write_grain: Sequence[int] = (1, 1)

    @staticmethod
    def of(record: Record) -> "Image":
        if not record.get("plan"):
            raise NotModelled(
                "the model covers single images, without canny or a Fourier transform"
            )
        keys = "reach", "wraps", "read_grain", "write_grain"
        facts = {key: record["plan"][key] for key in keys}
        return Image(record["shape"][:2], record["plan"]["pixel_bytes"], **facts)

    @property
    def work(self) -> float:
        return float(self.shape[0] * self.shape[1])

    def steps(self, ranks: int) -> list[Step]:
        tiles = plan(
            "image",
            ranks,
            shape=self.shape,
            reach=self.reach,
            wraps=self.wraps,
            read_grain=self.read_grain,
            write_grain=self.write_grain,
        )
        return [Step(**tiles["sweep"], each=1, times=1)]


@dataclass(frozen=True)
class Jacobi(Grid):
    depth: int
    test_every: int
    sweeps: range
    floor_tests: int = 0

    @staticmethod
    def of(record: Record) -> "Jacobi":
        result, facts = record["result"], record["plan"]
        sweeps = range(result.get("resumed_from", 0), result["iterations"])
        floor_tests = record["counts"].get("floor_tests", 0)
        return Jacobi(
            record["shape"],
            SIZES[facts["dtype"]],
            facts["halo"],
            facts["test_every"],
            sweeps,
            floor_tests,
        )

    @property
    def work(self) -> float:
        return float((self.shape[0] - 2) * (self.shape[1] - 2) * len(self.sweeps))

    @property
    def _tested(self) -> range:
        every = self.test_every
        return range(ceil_div(self.sweeps.start, every) * every, self.sweeps.stop, every)

    @property
    def collectives(self) -> int:
        return len(self._tested) + 2 * self.floor_tests + (self.sweeps.stop == 0)

    def steps(self, ranks: int) -> list[Step]:
        """A pass is as many sweeps as the halo is deep, but ends at a tested one."""
        sweeps, tested = self.sweeps, self._tested
        passes = ceil_div(len(sweeps), self.depth)
        if tested:
            passes = ceil_div(tested[0] + 1 - sweeps.start, self.depth)
            passes += (len(tested) - 1) * ceil_div(self.test_every, self.depth)
            passes += ceil_div(sweeps.stop - tested[-1] - 1, self.depth)
        passes += self.floor_tests + (sweeps.stop == 0)
        sweep = plan("jacobi", ranks, shape=self.shape, halo=self.depth)["sweep"]
        return [Step(**sweep, each=len(sweeps), times=passes)]


@dataclass(frozen=True)
class Multigrid(Grid):
    depth: int
    least_block: int
    cycles: int
    measures: bool = True  # the first residual, which a resumed run has already

    @staticmethod
    def of(record: Record) -> "Multigrid":
        result, facts = record["result"], record["plan"]
        first = result.get("resumed_from", 0)
        cycles = result["iterations"] - first
        return Multigrid(
            record["shape"],
            SIZES[facts["dtype"]],
            facts["halo"],
            facts["least_block"],
            cycles,
            first == 0,
        )

    @property
    def work(self) -> float:
        return float((self.shape[0] - 2) * (self.shape[1] - 2) * self.cycles)

    @property
    def collectives(self) -> int:
        return self.cycles + self.measures

    def steps(self, ranks: int) -> list[Step]:
        """The first residual, and then each level's leg down and leg up."""
        grids = plan(
            "multigrid", ranks, shape=self.shape, halo=self.depth, least_block=self.least_block
        )
        legs = [leg for level in grids["levels"] for leg in level]
        return [
            Step(**grids["sweep"], each=LEG * self.measures, times=self.measures),
            *(Step(**leg, each=LEG * self.cycles, times=self.cycles) for leg in legs),
        ]
