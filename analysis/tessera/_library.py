"""Finds libtessera, and declares its functions."""

import ctypes
import functools
import os
import shutil
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

from . import _structs
from .errors import CHECK_FAILED, FAILED, CheckFailed, Error

VERSION = "0.1.0"

# Each function's result and parameters. Every pointer is a c_void_p.
_P = c_void_p
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "ts_version": (c_char_p,),
    "ts_last_error": (c_char_p,),
    "ts_defaults": (_structs.Options,),
    "ts_context_create": (c_int, _P, _P),
    "ts_context_create_mpi": (c_int, c_int, _P, _P),
    "ts_context_free": (None, _P),
    "ts_context_set_stream": (None, _P, _P),
    "ts_context_trim": (None, _P),
    "ts_context_record": (c_char_p, _P),
    "ts_context_history": (_structs.HistoryView, _P, c_int),
    "ts_array_open": (c_int, _P, c_char_p, _P, _P),
    "ts_array_wrap": (c_int, _P, _P, _P, _P),
    "ts_array_create": (c_int, _P, c_int, _structs.Allocator, _P, _P),
    "ts_array_create_file": (c_int, _P, c_char_p, c_bool, _P),
    "ts_array_free": (None, _P),
    "ts_array_shape": (_structs.Shape, _P),
    "ts_array_dtype": (c_int, _P),
    "ts_array_read": (c_int, _P, _P, _P),
    "ts_scale": (c_int, _P, _P, _structs.Complex, _P, _P),
    "ts_axpy": (c_int, _P, _P, _P, _structs.Complex, _P, _P),
    "ts_eval": (c_int, _P, c_char_p, _P, c_int, _P, _P),
    "ts_pi": (c_int, _P, c_int64, _P, _P),
    "ts_probe": (c_int, _P, c_double, _P, _P),
    "ts_plan": (c_int, c_char_p, c_int, _P),
    **{f"ts_{name}": (c_int, _P, _P, _P) for name in ("spiral", "info")},
    **{
        f"ts_{name}": (c_int, _P, _P, _P, _P)
        for name in ("convert", "reduce", "laplace", "nbody", "filter")
    },
    **{
        f"ts_{name}": (c_int, _P, _P, _P, _P, _P)
        for name in ("add", "matvec", "matmul", "solve", "align")
    },
    **{
        name.replace("_options", "_defaults"): (struct,)
        for name, struct in _structs.STRUCTS.items()
        if name.endswith("_options") and name not in ("ts_options", "ts_read_options")
    },
}


def _find() -> Path:
    if named := os.environ.get("TESSERA_LIBRARY"):
        return Path(named)
    if program := shutil.which("tessera"):
        folder = Path(program).resolve().parent
        for path in folder / "libtessera.so", folder.parent / "lib/libtessera.so":
            if path.exists():
                return path
    raise Error(
        "cannot find libtessera.so; put the tessera program on the PATH, or set TESSERA_LIBRARY "
        "to the library's file",
        FAILED,
    )


@functools.cache
def library() -> ctypes.CDLL:
    """Loads on first use, so that the package can be imported without the library."""
    path = _find()
    try:
        loaded = ctypes.CDLL(str(path))
        for name, (result, *parameters) in _FUNCTIONS.items():
            function = getattr(loaded, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as cause:
        raise Error(f"cannot load {path}: {cause}", FAILED) from None
    if (version := loaded.ts_version().decode()) != VERSION:
        raise Error(f"{path} is Tessera {version}, and this package is for {VERSION}", FAILED)
    return loaded


def error(status: int) -> Error:
    """For a call that has just returned that status."""
    message = library().ts_last_error().decode(errors="backslashreplace")
    return (CheckFailed if status == CHECK_FAILED else Error)(message, status)


def require(status: int) -> None:
    if status:
        raise error(status)


def plan(problem: str, ranks: int) -> bytes:
    """What ts_plan answers. Both texts are JSON."""
    text = c_void_p()
    # ctypes would drop the high bits of a count that an int cannot hold.
    require(library().ts_plan(problem.encode(), min(ranks, 2**31 - 1), ctypes.byref(text)))
    try:
        return ctypes.string_at(text)
    finally:
        ctypes.CDLL(None).free(text)
