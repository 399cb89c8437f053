"""align: ranks share out the pairs, and a long pair goes down all of them as a wavefront
(src/align/aligner/shares.h and wavefront_plan.h)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..study.growth import growth
from .machine import Machine
from .plans import Plan, plan
from .problem import Load, NotModelled, Record, ceil_div

# The walk over a row or a column takes as long as sweeping so many columns. It is from an H100,
# which sweeps a pair of 2 million bases at 2,800 GCUPS and traces it in 1.3 s.
WALK_COLUMNS = 0.84
BUSY_SHARE = 1 / 4  # of the rows that a device takes at once; a lower band is no faster


@dataclass(frozen=True)
class Pairs:
    pairs: int
    cells: float
    rows: int  # of the largest pair
    columns: int
    traces: bool
    span: Sequence[int]  # of the scores: for the shorter side, for both sides, and the rest
    rows_at_once: int  # that a device sweeps in one round
    ramps: Sequence[int]  # columns that it costs to start and end a sweep of 128, 256, ... rows
    guessed: float = 0  # the share of the walk that ranks take side by side
    band_text: Sequence[int] = ()  # each rank's bytes of CIGAR, in the measured run
    memory: int | None = None  # of a device, in bytes; None if it is ample

    @staticmethod
    def of(record: Record) -> "Pairs":
        result, facts, counts = record["result"], record["plan"], record["counts"]
        rows, columns = facts["largest"]
        if "hits" in result or counts.get("computed_cells", math.inf) < result["cells"] / 2:
            raise NotModelled(
                "the model does not cover --top, or sequences similar enough for a band"
            )
        above = result["pairs"] * rows * (1 - 1 / record["ranks"])
        return Pairs(
            result["pairs"],
            result["cells"],
            rows,
            columns,
            **{key: facts[key] for key in ("traces", "span", "rows_at_once", "ramps")},
            guessed=min(counts.get("guessed_rows", 0) / above, 1) if above else 0,
            band_text=counts.get("band_text", ()),
        )

    @property
    def work(self) -> float:
        return self.cells

    def grown(self, factor: float) -> "Pairs":
        if self.pairs > 1:
            pairs = round(self.pairs * factor)
            return replace(self, pairs=pairs, cells=self.cells / self.pairs * pairs)
        rows, columns = (round(n * growth("align", factor)) for n in (self.rows, self.columns))
        return replace(self, rows=rows, columns=columns, cells=rows * columns, band_text=())

    def _plan(self, ranks: int) -> Plan:
        """A pair is joint if all ranks align it together. Only a long one has a wavefront."""
        shares = plan(
            "alignments",
            ranks,
            pairs=self.pairs,
            cells=self.cells,
            largest=[self.rows, self.columns],
            traces=self.traces,
            span=self.span,
            rows_at_once=self.rows_at_once,
            ramps=self.ramps,
            **({"memory": self.memory} if self.memory else {}),
        )
        are_equal = math.isclose(self.pairs * self.rows * self.columns, self.cells, rel_tol=1e-12)
        if ranks > 1 and shares["wavefront"] and not are_equal:
            raise NotModelled(
                f"the model does not cover long pairs of unequal sizes on {ranks} ranks"
            )
        return shares

    def device_bytes(self, ranks: int) -> int:
        """Of a rank in the wavefront of a long pair."""
        return int(self._plan(ranks)["wavefront"]["device_bytes"])

    def _sweep(self, rows: int, columns: float, ramp: float) -> float:
        """The cells that a tile takes the time of. Its rounds share a ramp if it is that wide."""
        first = min(rows, self.rows_at_once)
        busy = max(first, BUSY_SHARE * self.rows_at_once)
        return busy * (columns + ramp) + (rows - first) * max(columns, ramp)

    def _text(self, bands: Sequence[int]) -> Sequence[int]:
        """Each band's bytes of CIGAR, which depend on the residues: as measured, or estimated."""
        if len(self.band_text) == len(bands):
            return self.band_text
        total = sum(self.band_text) or self.pairs * (self.rows + self.columns) // 2
        return [total * band // self.rows for band in bands]

    def loads(self, ranks: int) -> list[Load]:
        shares = self._plan(ranks)
        if not shares["is_joint"]:
            return [Load(self.cells / self.pairs * own) for own in shares["pairs"]]
        front = shares["wavefront"]
        bands, text = front["bands"], self._text(front["bands"])
        team, chunks = sum(band > 0 for band in bands), ceil_div(self.columns, front["chunk"])
        loads = []
        for rank, band in enumerate(bands):
            has_top = 0 < rank < team
            size = has_top * self.columns * front["cell_bytes"]
            size += (rank != team - 1) * front["score_bytes"]
            size += self.traces * (team - (rank < team)) * front["traceback_bytes"]
            size = self.pairs * size + self.traces * (sum(text) - text[rank])
            told = self.pairs * (1 + 2 * team * self.traces)
            loads.append(
                Load(self.pairs * band * self.columns, size, self.pairs * chunks * has_top, told)
            )
        return loads

    def seconds(self, ranks: int, machine: Machine, unit_s: float) -> float:
        shares = self._plan(ranks)
        if shares["is_joint"] or (self.pairs == 1 and shares["wavefront"]):
            return self.pairs * self._wavefront(shares["wavefront"], machine, unit_s)
        return self.loads(ranks)[0].work * unit_s + machine.launch_s + machine.wait_s

    def _wavefront(self, front: Plan, machine: Machine, unit_s: float) -> float:
        """A rank starts when the one above has sent a chunk, and the walk comes after all that."""
        bands, chunk, ramp = front["bands"], front["chunk"], front["ramp"]
        ranks, band, team = len(bands), bands[0], sum(rows > 0 for rows in bands)
        kernel, size = machine.launch_s + machine.wait_s, chunk * front["cell_bytes"]
        whole, rest = divmod(self.columns, chunk)
        stage = self._sweep(band, chunk, ramp) * unit_s + kernel
        hops = [machine.link(rank, rank + 1).seconds(size) for rank in range(team - 1)]
        seconds: float = (team - 1) * stage + sum(hops) + whole * max([stage, *hops])
        seconds += self._sweep(band, rest, ramp) * unit_s + kernel if rest else 0
        seconds += (self.rows / team + self.columns) / (machine.host_gb_s * 1e9)
        seconds += machine.collective(ranks)
        if not self.traces:
            return seconds

        # It sweeps again the tiles that it enters: one for each line on a diagonal, two at worst.
        spacing = front["spacing"]
        tile = 1.5 * spacing**2 + 2 * spacing * WALK_COLUMNS * self.rows_at_once
        walk: float = (self.rows + self.columns) / 2 / spacing * tile
        # The last band has no guess, and each other one meets its own after a tile at best.
        in_turn = max(1 - self.guessed, min(spacing / band, 1))
        walk *= (1 + (team - 1) * in_turn) / team
        told = sum(
            machine.collective(ranks) + machine.collective(ranks, size)
            for size in self._text(bands)
        )
        return seconds + walk * unit_s + told
