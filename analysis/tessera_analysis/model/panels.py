"""matmul: panels go round the rows and columns of a grid of ranks (src/linalg/panels_plan.h)."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from ..study.growth import growth
from .machine import Machine
from .plans import Plan, plan
from .problem import SIZES, Load, Record, ceil_div

# The modular product: starting and storing a slice of k takes as long as so much more of it.
SLICE_COST, DEEPEST_SLICE = 600, 16384
RESIDUE_ALIGNMENT = 16  # of a row of residues
MOST_FOLLOWED = 512  # panels; any later ones are taken to go as these did


@dataclass(frozen=True)
class Product:
    m: int
    k: int
    n: int
    size: int
    depth: int  # of the panels that the kernel prefers
    is_modular: bool = False
    is_gram: bool = False
    parts: int = 1  # 2 for complex numbers
    sum_bytes: int = 0  # of the modular method, for each element

    @staticmethod
    def of(record: Record) -> "Product":
        result = record["result"]
        parts = 1 + record["dtype"].startswith("c")
        return Product(
            result["m"],
            result["k"],
            result["n"],
            SIZES[record["dtype"]],
            result.get("panel_depth", result["panel"]),
            record["method"] == "modular",
            result.get("gram", False),
            parts,
            parts * result.get("moduli", 0) + 4 * ("redone" in result),
        )

    @property
    def work(self) -> float:
        return self._work(self.m, self.k, self.n)

    def _work(self, m: int, k: int, n: int) -> float:
        return 2.0 * self.parts**2 * m * k * n

    def _cost(self, depth: int) -> int:
        """Of a panel, as a depth."""
        return depth + self.is_modular * SLICE_COST * ceil_div(depth, DEEPEST_SLICE)

    @property
    def _partial_bytes(self) -> int:
        """What a layer sends."""
        if not self.is_modular:
            return self.m * self.n * self.size
        return self.m * ceil_div(self.n, RESIDUE_ALIGNMENT) * RESIDUE_ALIGNMENT * self.sum_bytes

    def _layer_loads(self, depths: list[int]) -> list[Load]:
        """A layer sends its sums to the rank that has the lowest bit of its number cleared."""
        children = Counter(rank & (rank - 1) for rank in range(1, len(depths)))
        return [
            Load(
                self._work(self.m, depth, self.n),
                children[rank] * self._partial_bytes,
                children[rank],
                self.is_modular * (5 - 2 * self.is_gram),
            )
            for rank, depth in enumerate(depths)
        ]

    def _layer_seconds(self, depths: list[int], machine: Machine, unit_s: float) -> float:
        ranks = len(depths)
        gaps = (1 << level for level in range((ranks - 1).bit_length()))
        merging = sum(
            machine.wait_s + machine.link(gap, 0).seconds(self._partial_bytes) for gap in gaps
        )
        return (
            machine.launch_s + self._work(self.m, self._cost(depths[0]), self.n) * unit_s + merging
        )

    def grown(self, factor: float) -> "Product":
        m, k, n = (round(side * growth("matmul", factor)) for side in (self.m, self.k, self.n))
        return replace(self, m=m, k=k, n=n)

    def _plan(self, ranks: int) -> Plan:
        sides = {"m": self.m, "k": self.k, "n": self.n}
        return plan("panels", ranks, **sides, element_bytes=self.size, panel_depth=self.depth)

    def loads(self, ranks: int) -> list[Load]:
        grid = self._plan(ranks)
        if len(grid["layers"]) > 1:
            return self._layer_loads(grid["layers"])
        received: list[list[int]] = [[] for _ in range(ranks)]  # the elements of each message
        for side, rings in enumerate(grid["rings"]):
            for ring in rings:
                for place, rank in enumerate(ring):
                    if lines := grid["blocks"][rank][side]:
                        received[rank] += [
                            lines * depth
                            for depth, *owners in grid["panels"]
                            if owners[side] != place
                        ]
        for sizes, mirrored in zip(received, grid["mirrored"], strict=True):
            sizes += [mirrored] if self.is_gram and mirrored else []
        shared_sides = sum(len(rings[0]) > 1 for rings in grid["rings"])
        agrees = self.is_modular * (2 * shared_sides + (ranks > 1))
        return [
            Load(self._work(m, self.k, n), sum(sizes) * self.size, len(sizes), agrees)
            for (m, n), sizes in zip(grid["blocks"], received, strict=True)
        ]

    def seconds(self, ranks: int, machine: Machine, unit_s: float) -> float:
        """Follows each panel round its rings. A rank has room for two, and passes each piece on
        when it has come."""
        grid = self._plan(ranks)
        scaling = self._scaling(ranks, machine) if self.is_modular else 0
        if len(grid["layers"]) > 1:
            return self._layer_seconds(grid["layers"], machine, unit_s) + scaling + machine.wait_s
        blocks, rings = grid["blocks"], grid["rings"]
        # A rank whose two rings both leave its node sends both panels through one port.
        leaving = [0] * ranks
        for side in (0, 1):
            for ring in rings[side]:
                for rank, to in zip(ring, [*ring[1:], ring[0]], strict=True):
                    leaving[rank] += blocks[rank][side] * (
                        machine.link(rank, to) is machine.between
                    )

        # For each rank: when its host goes on, its device is done, and its two buffers are free.
        host, done = [0.0] * ranks, [0.0] * ranks
        free = [[0.0] * ranks, [0.0] * ranks]
        followed = 0  # of k
        for index, (depth, *owners) in enumerate(grid["panels"][:MOST_FOLLOWED]):
            slot = free[index % 2]
            posted = [max(pair) for pair in zip(host, slot, strict=True)]
            host = [time + (machine.wait_s if ranks > 1 else 0) for time in posted]
            for side, owner in enumerate(owners):
                for ring in rings[side]:
                    order = [*ring[owner:], *ring[:owner]]
                    first = last = posted[order[0]] + machine.wait_s  # when a rank has those pieces
                    for rank, to in pairwise(order):
                        link = machine.link(rank, to)
                        own = blocks[rank][side] * depth * self.size
                        pieces = max(ceil_div(own, grid["piece_bytes"][side]), 1)
                        size = leaving[rank] * depth * self.size if link is machine.between else own
                        start = max(first, posted[to])
                        first = start + link.seconds(size / pieces)
                        last = max(start + link.seconds(size), last + link.seconds(size / pieces))
                        host[to], slot[rank] = max(host[to], last), max(slot[rank], last)
            for rank, (m, n) in enumerate(blocks):
                done[rank] = (
                    max(done[rank], host[rank] + machine.launch_s)
                    + self._work(m, self._cost(depth), n) * unit_s
                )
                slot[rank] = max(slot[rank], done[rank])
            followed += depth
        mirrored = self.is_gram * max(grid["mirrored"]) * self.size
        mirroring = machine.link(0, ranks - 1).seconds(mirrored) if mirrored else 0
        return max(done) * self.k / followed + scaling + mirroring + machine.wait_s

    def _scaling(self, ranks: int, machine: Machine) -> float:
        """Each ring merges the figures of its lines twice, and then all ranks agree."""
        grid = self._plan(ranks)
        merges = (
            machine.collective(len(rings[0]) * len(grid["layers"]), grid["stats_bytes"] * lines)
            for rings, lines in zip(grid["rings"], grid["blocks"][0], strict=True)
        )
        return 2 * sum(merges) + machine.collective(ranks)
