"""Turns keyword arguments into the fields of the library's structs."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from ctypes import c_bool, c_char_p, c_double, c_int64
from typing import Any

import numpy as np

from . import _structs
from ._kinds import DTYPES
from ._library import library
from .errors import Error

# The words of each choice, in the order of its enumeration.
CHOICES = {
    "device": "auto cuda cpu",
    "io": "auto posix mpiio",
    "transport": "auto staged nccl",
    "header": "auto yes no",
    "separator": "auto semicolon tab comma space",
    "decimal": "auto point comma",
    "op": "min max sum mean std var count",
    "matmul.method": "auto blas modular",
    "solve.method": "auto lu cholesky qr",
    "laplace.method": "multigrid jacobi",
    "filter.method": "auto direct",
    "integrator": "leapfrog euler hermite",
    "gravity": "direct tree",
    "border": "nearest reflect mirror wrap constant",
    "mode": "log sin cos tan",
    "pairs": "all zip",
    "strands": "forward both",
}
DTYPE_NAMES = ("u8", "u16", "i32", "i64", "f32", "f64", "c64", "c128")


def count(name: str, value: Any) -> int:
    """Takes 1e9 too. ctypes would silently cut a number that is too large."""
    if isinstance(value, str | tuple | list) or not (abs(value) < 2**63 and value == int(value)):
        raise Error(f"{name}: {value!r} is not a whole number below 2**63")
    return int(value)


def text(name: str, value: Any) -> bytes:
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise Error(f"{name} has a NUL character")
    return encoded


def shape(name: str, sizes: Sequence[int]) -> Any:
    if len(sizes) > _structs.MAX_AXES:
        raise Error(f"{name}: an array has at most {_structs.MAX_AXES} axes")
    return _structs.Shape(len(sizes), tuple(count(name, size) for size in sizes))


def factor(value: Any) -> Any:
    number = complex(value)
    return _structs.Complex(number.real, number.imag)


def _choice(name: str, value: Any, words: list[str]) -> int:
    if name == "header" and isinstance(value, bool):
        value = "yes" if value else "no"
    if value not in words:
        raise Error(f"{name}: {value!r} is not one of {', '.join(words)}")
    return words.index(value)


def _dtype(name: str, value: Any) -> int:
    """Tessera's own names come first: to NumPy, "u8" would be eight bytes."""
    if isinstance(value, str) and value in DTYPE_NAMES:
        return DTYPE_NAMES.index(value)
    given = str(value).removeprefix("torch.") if "torch" in type(value).__module__ else value
    try:
        return DTYPES.index(np.dtype(given))
    except (TypeError, ValueError):
        raise Error(f"{name}: {value!r} is not one of {', '.join(DTYPE_NAMES)}") from None


def _size(name: str, value: Any) -> int:
    if not isinstance(value, str):
        return count(name, value)
    parts = re.fullmatch(r"(\d+\.?\d*)(?:([KMGT])i?)?B?", value, re.IGNORECASE)
    if not parts:
        raise Error(f"{name}: {value!r} is not a size; write it like 64M or 40G")
    return count(name, int(float(parts[1]) * 1024 ** " KMGT".index((parts[2] or " ").upper())))


def _wall(name: str, value: Any) -> Any:
    if isinstance(value, str) and value == "periodic":
        return _structs.Wall(_structs.WALL_PERIODIC, 0)
    is_flux = isinstance(value, str) and value.startswith("flux:")
    try:
        number = float(value.removeprefix("flux:") if is_flux else value)
    except (TypeError, ValueError):
        raise Error(f'{name}: {value!r} is not a number, "flux:Q" or "periodic"') from None
    return _structs.Wall(_structs.WALL_FLUX if is_flux else _structs.WALL_FIXED, number)


def _spacing(name: str, value: Any) -> tuple[float, ...]:
    """The library takes a 0 for the end of the list."""
    steps = tuple(float(step) for step in np.ravel(value))
    if not (1 <= len(steps) <= 3 and all(steps)):
        raise Error(f"{name}: {value!r} is not a number above 0, or one for each axis")
    return steps


_BY_NAME: dict[str, Any] = {
    "dtype": _dtype,
    "memory": _size,
    "shape": shape,
    "gpu": count,
    "threads": count,
    "external": lambda name, terms: tuple(text(name, term) for term in terms),
    "spacing": _spacing,
    "center": lambda _, pair: tuple(pair),
}
_BY_TYPE: dict[Any, Any] = {
    c_int64: count,
    c_char_p: text,
    c_bool: lambda _, value: bool(value),
    c_double: lambda _, value: float(value),
    _structs.Complex: lambda _, value: factor(value),
    _structs.Wall: _wall,
}


@functools.cache
def _converters(struct: Any) -> dict[str, Any]:
    """For each field, a function of its name and its value."""
    subject = struct.__name__.split("_")[1]
    converters = {}
    for name, kind in struct._fields_:
        if words := CHOICES.get(name) or CHOICES.get(f"{subject}.{name}"):
            converters[name] = functools.partial(_choice, words=words.split())
        else:
            converters[name] = _BY_NAME.get(name) or _BY_TYPE.get(kind, lambda _, value: value)
    return converters


def fill(options: Any, values: Mapping[str, Any]) -> Any:
    """Sets the fields of a struct, but not those whose value is None."""
    converters = _converters(options.__class__)
    for name, value in values.items():
        if value is not None:
            setattr(options, name, converters[name](name, value))
    return options


@functools.cache
def _defaults(struct: Any) -> bytes:
    return bytes(getattr(library(), struct.__name__.replace("options", "defaults"))())


def make(struct: Any, values: Mapping[str, Any]) -> Any:
    """The library's defaults, with those values."""
    return fill(struct.from_buffer_copy(_defaults(struct)), values)
