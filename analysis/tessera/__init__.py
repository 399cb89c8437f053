"""Tessera's operations on NumPy, CuPy and PyTorch arrays. See docs/reference/python.md.

    c = tessera.matmul(a, b, method="modular")

A function has its command's name, and a keyword its option's name with underscores. With several
ranks, call the same functions as methods of a `Context`.
"""

import importlib
from typing import TYPE_CHECKING

from .errors import CheckFailed, Error, TesseraWarning

if TYPE_CHECKING:
    from .array import Array
    from .context import Context
    from .operations import (
        Alignments,
        add,
        align,
        axpy,
        convert,
        eval,
        filter,
        history,
        info,
        laplace,
        matmul,
        matvec,
        nbody,
        pi,
        probe,
        record,
        reduce,
        scale,
        solve,
        spiral,
        trim,
    )

__all__ = [
    "Alignments",
    "Array",
    "CheckFailed",
    "Context",
    "Error",
    "TesseraWarning",
    "add",
    "align",
    "axpy",
    "convert",
    "eval",
    "filter",
    "history",
    "info",
    "laplace",
    "matmul",
    "matvec",
    "nbody",
    "pi",
    "probe",
    "record",
    "reduce",
    "scale",
    "solve",
    "spiral",
    "trim",
]

# What needs NumPy is imported on first use, because a study asks for plans on nodes without it.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = {"Array": ".array", "Context": ".context"}.get(name, ".operations")
        globals()[name] = getattr(importlib.import_module(module, __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
