"""Reads, draws and compares the results of Tessera.

Importing the package takes the standard library alone, so that a study runs on a bare node.
"""

from .errors import AnalysisError
from .folders import records, runs
from .results import Record, Result, open

__all__ = ["AnalysisError", "Record", "Result", "open", "records", "runs"]
