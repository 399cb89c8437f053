"""Operations on arrays that are spread over the ranks of a communicator."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _options, operations
from ._call import Reading, Settings
from ._handle import Handle
from ._kinds import kind_of
from .array import Array, Path, open_file, wrap, wrap_whole

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")
R = TypeVar("R")


def _method(function: Callable[P, R]) -> Callable[Concatenate[Context, P], R]:
    @functools.wraps(function)
    def method(self: Context, /, *arguments: Any, **keywords: Any) -> Any:
        untyped: Any = function
        return untyped(*arguments, **keywords, _handle=self._handle)

    return method


def _require_known(keywords: Any, known: frozenset[str]) -> None:
    if unknown := keywords.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


class Context:
    """The ranks of an mpi4py communicator, each with its device; or, without one, this process.

    Its methods are collective. Its operations take the same arguments as the plain functions, and
    return an `Array`. A plain array as an operand must be the same on every rank.
    """

    def __init__(self, comm: Any = None, **settings: Unpack[Settings]) -> None:
        _require_known(settings, Settings.__optional_keys__)
        self._handle = Handle(comm, settings)

    def __enter__(self) -> Context:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the context and closes its files. The `local` of each Array stays valid."""
        self._handle.close()

    def array(
        self, local: Any, shape: Sequence[int] | None = None, start: Sequence[int] = ()
    ) -> Array:
        """An array of that `shape`, of which this rank has the box `local` from the index `start`.
        It is not copied. Without a shape, every rank passes the whole array."""
        kind, first = kind_of(local), tuple(_options.count("start", index) for index in start)
        with self._handle.lock:
            if shape is None and not first:
                return wrap_whole(self._handle, local)
            return wrap(self._handle, kind, kind.prepare(local), shape, first)

    def open(self, operand: Path, *, bodies: bool = False, **reading: Unpack[Reading]) -> Array:
        """A file or a generator, as on the command line. With `bodies`, it may be a snapshot."""
        _require_known(reading, Reading.__optional_keys__)
        with self._handle.lock:
            return open_file(self._handle, operand, {**reading, "bodies": bodies})

    def record(self) -> dict[str, Any]:
        """The run record of the last operation: its times, its check and its `result`."""
        return self._handle.record()

    def history(self) -> dict[str, NDArray[np.float64]]:
        """The history of the last operation, such as a solver's residuals, by column."""
        return self._handle.history()

    def trim(self) -> None:
        """Frees the workspace that is kept for the next operations."""
        self._handle.trim()

    add = _method(operations.add)
    align = _method(operations.align)
    axpy = _method(operations.axpy)
    convert = _method(operations.convert)
    eval = _method(operations.eval)
    filter = _method(operations.filter)
    info = _method(operations.info)
    laplace = _method(operations.laplace)
    matmul = _method(operations.matmul)
    matvec = _method(operations.matvec)
    solve = _method(operations.solve)
    nbody = _method(operations.nbody)
    pi = _method(operations.pi)
    probe = _method(operations.probe)
    reduce = _method(operations.reduce)
    scale = _method(operations.scale)
    spiral = _method(operations.spiral)
