"""nbody: the all-pairs pattern (src/nbody/pairs.c), and Hermite's block steps on top of it."""

import math
from dataclasses import dataclass, replace

from ..study.growth import growth
from .machine import Machine
from .plans import Plan, plan
from .problem import SIZES, Load, NotModelled, Record, work_of

ENERGY_COST = {4: 1.4, 8: 0.6}  # in steps of that type; see docs/reference/nbody.md
REPLICATED_S = 5e-9  # for every rank to correct an active body and sort it by its level


@dataclass(frozen=True)
class Bodies:
    count: int
    size: int  # of a number in a pair force
    tile: int
    forces: int  # evaluations of all pairs
    energies: int = 0
    block_steps: int = 0  # Hermite's, in place of `forces`
    active_groups: int = 0  # in all block steps; Hermite fills its active bodies up to whole groups
    body_steps: float = 0  # Hermite's, of all bodies together

    @staticmethod
    def of(record: Record) -> "Bodies":
        result, counts = record["result"], record["counts"]
        if not record.get("plan"):
            raise NotModelled("the model covers direct summation, and not the tree")
        count, keys = result["bodies"], ("energies", "block_steps", "active_groups")
        passes = work_of(record) / count**2
        is_hermite = record["method"] == "hermite"
        return Bodies(
            count,
            SIZES[record["dtype"]],
            record["plan"]["tile"],
            forces=0 if is_hermite else round(passes),
            body_steps=passes * count if is_hermite else 0,
            **{key: counts.get(key, 0) for key in keys},
        )

    @property
    def work(self) -> float:
        return float(self.count) * (self.count * self.forces + self.body_steps)

    def grown(self, factor: float) -> "Bodies":
        """Each body takes as many steps. The closest pairs get closer, so block steps get more."""
        side = growth("nbody", factor)
        blocks = round(self.block_steps * math.sqrt(side))
        full_groups = self.body_steps / self._plan(1)["group"]
        filling = (self.active_groups - full_groups) * math.sqrt(side)
        return replace(
            self,
            count=round(self.count * side),
            block_steps=blocks,
            active_groups=round(full_groups * side + filling),
            body_steps=self.body_steps * side,
        )

    def _plan(self, ranks: int) -> Plan:
        return plan("bodies", ranks, bodies=self.count, tile=self.tile)

    def loads(self, ranks: int) -> list[Load]:
        ring, loads = self._plan(ranks), []
        group, sizes = ring["group"], ring["bytes"]
        for own in ring["ranks"]:
            sources, sums = sizes["source"] * own["sources"], own["users"] * own["slots"]
            size = (
                self.forces * (sources + sums * sizes["force"])
                + self.energies * (sources + sums * sizes["potential"])
                + self.active_groups * group * sizes["pull"] * (ranks > 1)
            )
            loads.append(
                Load(
                    self.forces * own["interactions"] + self.body_steps * own["bodies"],
                    size,
                    (self.forces + self.energies) * (own["partners"] + own["users"]),
                    self._collectives * (ranks > 1),
                )
            )
        return loads

    @property
    def _collectives(self) -> int:
        """An energy takes two for faults and two to add up its sums; faults end a run too."""
        return 4 * self.energies + self.block_steps + 1

    def _evaluation(self, ranks: int, machine: Machine, unit_s: float, summed: str) -> float:
        """Of all pairs, on rank 0, which has the most. Its own pairs hide the partners' sources
        (three quarters of them) and the last sums' way back (the rest)."""
        ring = self._plan(ranks)
        own, *others = (interactions * unit_s for interactions in ring["rounds"])
        # A kernel ends with, on average, half of the device idle for one pair of tiles.
        kernel = machine.launch_s + machine.tasks_at_once * self.tile**2 * unit_s
        if ranks == 1:
            return float(own + kernel + machine.launch_s)
        link = machine.link(0, ranks - 1)
        sources, sums = (
            ring["bytes"][key] * ring["ranks"][0]["slots"] for key in ("source", summed)
        )
        start = max(0.75 * own, machine.wait_s + link.seconds(len(others) * sources))
        middle = max(sum(others), (len(others) - 1) * link.seconds(sums))
        end = max(0.25 * own, machine.wait_s + link.seconds(sums))
        kernels = 3 + sum(seconds > 0 for seconds in others)
        launches = (2 * len(others) + 1) * machine.launch_s
        return float(start + middle + end + kernels * kernel + launches)

    def _block_steps(self, ranks: int, machine: Machine, unit_s: float) -> float:
        """The sums go down to the hosts, are added up and come back. Large block steps hide half
        of that, and the model none."""
        ring = self._plan(ranks)
        blocks, slots = self.block_steps, self.active_groups * ring["group"]
        seconds: float = slots * (ring["ranks"][0]["bodies"] * unit_s + REPLICATED_S)
        seconds += blocks * (4 * machine.launch_s + machine.wait_s)
        if ranks == 1 or blocks == 0:
            return seconds
        size = slots * ring["bytes"]["pull"] / blocks
        copies: float = 2 * (machine.launch_s + size / (machine.host_gb_s * 1e9)) + machine.wait_s
        return seconds + blocks * (copies + machine.collective(ranks, size))

    def seconds(self, ranks: int, machine: Machine, unit_s: float) -> float:
        force = self._evaluation(ranks, machine, unit_s, "force")
        # Hermite's unit of work is the more costly.
        slower = ENERGY_COST[self.size] / (4 if self.block_steps else 1)
        energy = self._evaluation(ranks, machine, unit_s * slower, "potential")
        energy += (ranks - 1) * machine.link(0, ranks - 1).seconds(0)  # the ranks add in turn
        return (
            self.forces * force
            + self.energies * (energy + 3 * machine.collective(ranks) + 2 * machine.wait_s)
            + self._block_steps(ranks, machine, unit_s)
            + machine.wait_s
            + machine.collective(ranks)
        )
