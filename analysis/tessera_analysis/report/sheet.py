"""The report as CSV: a row for each measured, missing or modelled point."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Sequence

from .findings import Findings
from .outlook import Outlook
from .points import Point
from .series import Missing, Series, baseline_flags

OPENING = "series,source,"
COLUMNS = """series source problem ranks nodes gpus threads size method samples
    median_s low_s high_s confidence rate rate_unit ceiling
    speedup speedup_low speedup_high efficiency efficiency_low efficiency_high
    compute_s exchange_s io_s imbalance gpu_hours core_hours streamed evidence notes files"""
FORMULA_STARTS = "=", "+", "-", "@"

Row = dict[str, object]


def render(findings: Findings, outlooks: Sequence[Outlook]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS.split())
    writer.writeheader()
    for row in _rows(findings, outlooks):
        writer.writerow({column: _cell(value) for column, value in row.items()})
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, float):
        return f"{value:.9g}"
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def _rows(findings: Findings, outlooks: Sequence[Outlook]) -> Iterator[Row]:
    lone = [(series, Outlook.beside(series.base, findings.probes)) for series in findings.lone]
    for series, outlook in [*zip(findings.series, outlooks, strict=True), *lone]:
        named: Row = {"series": series.title, "problem": series.problem}
        for point in series.points:
            yield named | _measured(point) | _compared(series, outlook, point)
        for missing in series.missing:
            yield named | _missing(missing)
        for one in outlook.predictions:
            yield named | {
                "source": "model",
                "ranks": one.ranks,
                "median_s": one.seconds,
                "speedup": one.speedup,
                "efficiency": one.efficiency,
            }
    for name, point in findings.baselines.items():
        notes = "; ".join(baseline_flags(point, findings.first_series()))
        yield {"series": name, "notes": notes} | _measured(point)
    for missing in findings.missing:
        yield {"series": missing.name} | _missing(missing)


def _missing(point: Missing) -> Row:
    return {"source": point.state, "ranks": point.ranks, "notes": point.cause}


def _measured(point: Point) -> Row:
    interval = point.interval
    return {
        "source": "measured",
        "ranks": point.ranks,
        "nodes": point.nodes,
        "gpus": point.gpus,
        "threads": point.threads,
        "size": point.size.replace("×", "x"),
        "method": point.record.get("method"),
        "samples": len(point.samples),
        "median_s": point.seconds,
        "low_s": interval and interval.low,
        "high_s": interval and interval.high,
        "confidence": interval and interval.confidence,
        "rate": point.rate,
        "rate_unit": point.unit,
        "compute_s": point.split.compute,
        "exchange_s": point.split.exchange,
        "io_s": point.split.io,
        "imbalance": point.imbalance,
        "gpu_hours" if point.gpus else "core_hours": point.hours(point.seconds),
        "streamed": point.streamed,
        "evidence": point.is_evidence,
        "files": "; ".join(point.files),
    }


def _compared(series: Series, outlook: Outlook, point: Point) -> Row:
    bound = outlook.ceiling(point)
    row: Row = {"ceiling": bound and bound[0], "notes": "; ".join(series.flags(point))}
    estimates = {"speedup": series.speedup(point), "efficiency": series.efficiency(point)}
    for name, estimate in estimates.items():
        row[name] = estimate.value
        row[f"{name}_low"], row[f"{name}_high"] = estimate.bounds or (None, None)
    return row
