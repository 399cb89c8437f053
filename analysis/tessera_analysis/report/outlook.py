"""What the model says of a series: its ceiling, and its course up to 1,024 ranks."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .. import model
from ..results import Record
from .points import Point, sharing
from .series import Series

MOST_RANKS = 1024


@dataclass(frozen=True)
class Predicted:
    ranks: int
    place: float  # on the series' axis
    seconds: float
    speedup: float
    efficiency: float


@dataclass
class Outlook:
    probe: Record | None = None
    predictions: list[Predicted] = field(default_factory=list)
    basis: str = ""  # of the predictions, or why there are none

    def ceiling(self, point: Point) -> tuple[float, str] | None:
        """Of all the point's devices together."""
        if not self.probe or not _is_like(self.probe, point):
            return None
        bound = model.ceiling(point.record, self.probe)
        return (bound[0] * point.ranks, bound[1]) if bound and bound[0] > 0 else None


def _is_like(probe: Record, point: Point) -> bool:
    key = "gpu" if point.gpus else "threads"
    probed, measured = probe["per_rank"][0], point.record["per_rank"][0]
    return bool(probe["device"] == point.record["device"] and probed[key] == measured[key])


def _worth(probe: Record) -> tuple[bool, int]:
    return not sharing(probe), probe["ranks"]


def outlook(series: Series, probes: list[Record]) -> Outlook:
    if not series.points:
        return Outlook()
    base = series.base
    alike = [probe for probe in probes if _is_like(probe, base)]
    probe = max(alike, key=_worth, default=None)
    linked = [one for one in alike if one["result"]["links"]]
    powers = {2**power for power in range(MOST_RANKS.bit_length())}
    counts = sorted(n for n in powers | {p.ranks for p in series.points} if n >= base.ranks)
    try:
        if base.sharing:
            raise model.NotModelled(f"at the first point {base.sharing}")
        machine, links = _machine(base, max(linked, key=_worth, default=None))
        found = model.predict(base.record, machine, series.kind, counts)
    except model.NotModelled as reason:
        return Outlook(probe, basis=f"No prediction: {reason}.")
    predictions = []
    for one in found:
        ideal = one.ranks / base.ranks
        place, speedup = series.place(base) * ideal, one.efficiency * ideal
        predictions.append(Predicted(one.ranks, place, one.seconds, speedup, one.efficiency))
    basis = f"A model, not a measurement. It scales the run on {series.count(base)}, with {links}."
    return Outlook(probe, predictions, basis)


def _machine(base: Point, probe: Record | None) -> tuple[model.Machine, str]:
    """The probe's links, as far as they stand for a cluster's."""
    reference = model.Machine.H100_200G
    if base.gpus and (not probe or sharing(probe)):
        return reference, "the assumed links of nodes of 8 H100s with 200 Gb/s a GPU"
    if not probe:
        raise model.NotModelled("the folder has no probe of the links between such ranks")
    machine = model.Machine.from_probe(probe)
    if sharing(probe):
        return machine, f"the links of a probe whose {sharing(probe)}, so it is only a sketch"
    if all(link["same_node"] for link in probe["result"]["links"]):
        text = "the probe's links within a node, and an assumed 200 Gb/s a rank between nodes"
        return replace(machine, between=reference.between), text
    return machine, "the links that the probe measured"
