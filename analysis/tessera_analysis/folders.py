"""The run records of a folder of results."""

from __future__ import annotations

import json
import os
import shlex
import statistics
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import results
from .errors import DAMAGE, AnalysisError, damaged
from .results import Record

if TYPE_CHECKING:
    import pandas as pd

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4")  # all that are written as HDF5
LEADING_COLUMNS = ["file", "command", "ranks", "nodes", "device", "gpus", "median_s"]
NOT_FINITE = ("nan", "inf", "-inf")


def warn(reason: str) -> None:
    warnings.warn(f"skipped a file: {reason}", stacklevel=1)


def _record_in(path: Path, skip: Callable[[str], None]) -> Record | None:
    try:
        if path.suffix.lower() == ".json":
            return results.as_record(json.loads(path.read_bytes()))
        if path.suffix.lower() in HDF5_SUFFIXES:
            with results.open(path) as result:
                return result.record
    except results.NotAResult:
        pass
    except (AnalysisError, OSError) as error:
        skip(str(error))
    except (ValueError, RecursionError) as error:
        skip(f"cannot read {path}: {error}")
    return None


def records(
    folder: str | os.PathLike[str], skip: Callable[[str], None] = warn
) -> list[tuple[Path, Record]]:
    """The record of each HDF5 result, and of each *.json that holds one, in order of name.

    Other files and subfolders are skipped; of a file that cannot be read, `skip` is told why.
    """
    try:
        paths = sorted(Path(folder).iterdir())
    except OSError as error:
        raise AnalysisError(f"cannot list {folder}: {error.strerror}") from error
    files = [path for path in paths if path.is_file() and not path.name.startswith(".")]
    return [(path, record) for path in files if (record := _record_in(path, skip))]


def _cells(values: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}_")
        elif prefix in ("rate_", "check_", "result_") and value in NOT_FINITE:
            yield prefix + key, float(value)
        elif value is not None and not isinstance(value, list):
            yield prefix + key, value


def _row(path: Path, record: Record) -> dict[str, Any]:
    row: dict[str, Any] = {"file": path.name, **dict(_cells(record))}
    row["argv"] = shlex.join(record.get("argv", []))
    row["shape"] = "x".join(map(str, record.get("shape", [])))
    samples, ranks = record.get("samples", []), record.get("per_rank", [])
    row["samples"] = len(samples)
    row["median_s"] = statistics.median(samples) if samples else float("nan")
    row["bytes_received"] = sum(rank["bytes_received"] for rank in ranks)
    row["peak_bytes"] = max((rank["peak_bytes"] for rank in ranks), default=0)
    return row


def runs(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each of the folder's records, and a column for each scalar, as seconds_total."""
    import pandas as pd

    rows = []
    for path, record in records(folder):
        try:
            rows.append(_row(path, record))
        except DAMAGE as error:
            warn(damaged(path.name, error))
    columns = dict.fromkeys([*LEADING_COLUMNS, *(key for row in rows for key in row)])
    return pd.DataFrame(rows, columns=list(columns))
