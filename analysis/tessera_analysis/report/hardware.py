"""The parts of the page that say what the runs ran on."""

from collections.abc import Iterable, Iterator
from statistics import median

from ..results import Record
from .findings import Findings
from .points import sharing
from .series import counted
from .words import Html, duration, number, row, table, tag

MEASURES = {
    "copy_gb_s": ("Copy, read + written", "GB/s"),
    "f64_gflop_s": ("Arithmetic, f64", "GFLOP/s"),
    "f32_gflop_s": ("Arithmetic, f32", "GFLOP/s"),
    "f64_product_gflop_s": ("BLAS product, f64", "GFLOP/s"),
    "f32_product_gflop_s": ("BLAS product, f32", "GFLOP/s"),
    "upload_gb_s": ("Host to device", "GB/s"),
    "download_gb_s": ("Device to host", "GB/s"),
}


def sections(findings: Findings) -> Iterator[Html]:
    if records := [point.record for point in findings.points()] + list(findings.probes.values()):
        yield tag("h2", "Hardware and versions")
        facts: dict[str, dict[str, None]] = {}
        for record in records:
            for name, value in _facts(record):
                if value:
                    facts.setdefault(name, {})[str(value)] = None
        yield table([], [row([name, ", ".join(seen)]) for name, seen in facts.items()], "text")
    for probe in findings.probes.values():
        yield from _probe(probe)


def _facts(record: Record) -> Iterable[tuple[str, object]]:
    yield from (("Devices", rank.get("gpu") or "CPU") for rank in record["per_rank"])
    yield from (("Hosts", rank.get("host")) for rank in record["per_rank"])
    slurm = record.get("slurm") or {}
    for name, key in ("Cluster", "cluster"), ("Partition", "partition"), ("Jobs", "job_id"):
        yield name, slurm.get(key)
    yield "Slurm nodes", slurm.get("node_list")
    yield "Transport", record.get("transport") if record["ranks"] > 1 else None
    yield "Tessera", record.get("version")
    yield from record.get("libraries", {}).items()


def _probe(probe: Record) -> Iterator[Html]:
    result = probe["result"]
    yield tag("h3", f"The probe, on {counted(probe['ranks'], 'rank')}")
    if shared := sharing(probe):
        yield tag("p", f"Its {shared}, which lowers these figures.", style="warning")
    for slow in result["slow"]:
        what = MEASURES.get(slow["measure"], [slow["measure"]])[0]
        text = f"Rank {slow['rank']} on {slow['host']} is slow. {what}: {slow['ratio']:.0%}"
        yield tag("p", text + " of its peers'.", style="warning")

    def spread(name: str, values: list[float], unit: str) -> Iterator[Html]:
        if values:
            figures = min(values), median(values), max(values)
            shown = [f"{number(value)} {unit}" if unit else duration(value) for value in figures]
            yield row([name, *shown])

    rows: list[Html] = []
    for key, (name, unit) in MEASURES.items():
        rows += spread(name, [rank[key] for rank in result["ranks"] if rank.get(key)], unit)
    for same_node, where in (True, "within a node"), (False, "between nodes"):
        links = [link for link in result["links"] if link["same_node"] == same_node]
        rows += spread(f"Latency {where}", [link["latency_s"] for link in links], "")
        rows += spread(f"Bandwidth {where}", [link["gb_s"] for link in links], "GB/s")
    for key, name in ("write_gb_s", "Writing a file"), ("read_gb_s", "Reading a file"):
        if result.get(key):
            rows.append(row([f"{name}, all ranks", "", f"{number(result[key])} GB/s", ""]))
    yield table(["Measure", "Least", "Median", "Most"], rows)
