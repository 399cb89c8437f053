"""One call of an operation: its context, operands and result.

A small product takes the GPU a few microseconds, so the usual call does little here."""

import functools
import os
from collections.abc import Mapping
from ctypes import byref, c_void_p
from typing import Any, TypedDict

from . import _options, _structs
from ._handle import Handle, defaults
from ._kinds import DTYPE_CODES, NUMPY, Kind, kind_of
from .array import Array, Path, create_file, describe, open_file, wrap, wrap_whole
from .errors import CheckFailed, Error


class Settings(TypedDict, total=False):
    """The keywords that choose a context."""

    device: str
    gpu: int
    threads: int
    memory: int | str
    io: str
    transport: str


class Reading(TypedDict, total=False):
    """The keywords that say how to read files."""

    as_stored: bool
    header: str | bool
    separator: str
    decimal: str


class Common(Settings, Reading, total=False):
    """The keywords of every operation."""

    dtype: Any
    check: bool
    repeat: int
    output: Any  # a path, or an array to fill
    force: bool
    like: Any  # an array of the kind that the result is to have


class Resumable(Common, total=False):
    """Those of an operation that can save its state."""

    checkpoint: Path
    checkpoint_every: float


_OF_OPTIONS = frozenset(name for name, _ in _structs.Options._fields_)
KEYWORDS = Resumable.__optional_keys__ | {"_handle"}


def _among(keywords: Mapping[str, Any], names: frozenset[str]) -> dict[str, Any]:
    return {name: keywords[name] for name in sorted(names.intersection(keywords))}


@functools.cache
def _is_path(value_type: Any) -> bool:
    return issubclass(value_type, str | os.PathLike)


def _kind_of(value: Any) -> Kind | None:
    if value is None or _is_path(value.__class__):
        return None
    return value._kind if value.__class__ is Array else kind_of(value)


@functools.lru_cache(maxsize=256, typed=True)
def _shared_options(struct: Any, /, **own: Any) -> Any:
    """Options that no one changes can serve every call with the same values."""
    return _options.make(struct, own)


class Call:
    """Holds the context's lock from `with` on. `arrays` are all that the call will read."""

    __slots__ = ("gives_array", "handle", "kept", "keywords", "kind", "on_gpu", "output")

    def __init__(self, keywords: Mapping[str, Any], *arrays: Any) -> None:
        self.keywords = keywords
        self.output: Any = keywords.get("output")
        self.kept: list[Any] = []
        owner: Handle | None = keywords.get("_handle")

        # The result is of the first kind on a GPU, or else of the first.
        self.on_gpu: list[Kind] = []
        first = None
        for array in (keywords.get("like"), *arrays, self.output):
            if array is None:
                continue
            kind = _kind_of(array)
            first = first or kind
            owner = owner or (array._handle if array.__class__ is Array else None)
            if kind and kind.gpu is not None and kind not in self.on_gpu:
                self.on_gpu.append(kind)
        self.kind = (self.on_gpu[0] if self.on_gpu and "like" not in keywords else first) or NUMPY

        settings = (("device", "cuda"), ("gpu", self.on_gpu[0].gpu)) if self.on_gpu else ()
        given = self._settings(owner) if keywords else ()
        self.handle: Handle = owner or defaults.get(settings + given)
        self.gives_array = owner is not None

    def _settings(self, owner: Handle | None) -> tuple[tuple[str, Any], ...]:
        if unknown := self.keywords.keys() - KEYWORDS:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        settings = _among(self.keywords, Settings.__optional_keys__)
        if owner and settings:
            raise TypeError(f"{min(settings)!r} is a setting of the Context")
        return tuple(settings.items())

    def __enter__(self) -> "Call":
        self.handle.lock.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.kept.clear()
        self.handle.lock.release()

    @property
    def reading(self) -> dict[str, Any]:
        return _among(self.keywords, Reading.__optional_keys__)

    def _plain_operand(self, value: Any) -> int:
        """On one rank."""
        handle, kind = self.handle, kind_of(value)
        layout = kind.layout(value)
        if known := handle.layouts.get(layout):
            return known
        prepared = kind.prepare(value)
        if layout is None or prepared is not value:
            self.kept.append(wrap(handle, kind, prepared))
            return int(self.kept[-1]._pointer)
        handle.layouts[layout] = describe(handle, kind, value)
        return handle.layouts[layout]

    def operand(self, value: Any, bodies: bool = False) -> int | None:
        """The ts_array of a value, or None for None."""
        if value is None:
            return None
        if value.__class__ is Array:
            if value._handle is not self.handle:
                raise Error("an Array belongs to another context")
        elif _is_path(value.__class__):
            value = open_file(self.handle, value, self.reading | {"bodies": bodies})
        elif self.handle.ranks == 1:
            return self._plain_operand(value)
        else:
            value = wrap_whole(self.handle, value)
        self.kept.append(value)
        return int(value._pointer)

    def factors(self, a: Any, b: Any) -> tuple[int | None, int | None, tuple[bool, bool]]:
        """The ts_arrays of two matrices, and whether each is that of its transpose.

        The library knows a Gram matrix by its operands' memory. Two views of one array would lose
        that if each were divided among the ranks, or copied to a wider type."""
        if self.handle.ranks > 1 or getattr(a, "dtype", None) not in DTYPE_CODES:
            kind = _kind_of(a) if a.__class__ is b.__class__ and a.__class__ is not Array else None
            layout = kind.layout(a) if kind and getattr(a, "ndim", 0) == 2 == b.ndim else None
            if kind and layout and layout in (kind.layout(b), kind.layout(b.T)):
                is_flipped = layout != kind.layout(b)
                if is_flipped and not kind.strides(b):
                    return (both := self.operand(b)), both, (True, False)
                return (both := self.operand(a)), both, (False, is_flipped)
        return self.operand(a), self.operand(b), (False, False)

    def options(self, struct: Any = _structs.Options, /, **own: Any) -> Any:
        """A new struct, with the operation's own values and the common ones."""
        options = _options.make(struct, own)
        common = options if struct is _structs.Options else options.common
        _options.fill(common, _among(self.keywords, _OF_OPTIONS))
        return options

    def fixed_options(self, struct: Any = _structs.Options, /, **own: Any) -> Any:
        """The same, but faster, for values that are hashable and a struct that stays as it is."""
        if _OF_OPTIONS.isdisjoint(self.keywords):
            return _shared_options(struct, **own)
        return self.options(struct, **own)

    def _given_result(self) -> Array:
        handle, output = self.handle, self.output
        if _is_path(output.__class__):
            return create_file(handle, output, bool(self.keywords.get("force")))
        kind = _kind_of(output)
        local = output.local if isinstance(output, Array) else output
        if not kind or kind.prepare(local) is not local or not kind.is_writable(local):
            raise Error("output must be a path, or a writable array of one of Tessera's types")
        return output if isinstance(output, Array) else wrap(handle, kind, output)

    def _new_result(self, context: c_void_p) -> Array:
        handle, kind, pointer = self.handle, self.kind, c_void_p()
        handle.callbacks.kind = kind
        place = _structs.HOST if kind.gpu is None else _structs.GPU
        handle.library.ts_array_create(
            context, place, handle.callbacks.allocator, None, byref(pointer)
        )
        return Array(handle, pointer.value or 0, kind)

    def _stream(self) -> int:
        """A context waits for one stream, so arrays of two libraries must share theirs."""
        stream = self.on_gpu[0].stream()
        if len(self.on_gpu) > 1 and any(kind.stream() != stream for kind in self.on_gpu):
            raise Error("CuPy and PyTorch have different current streams; give them the same one")
        return stream

    def run(self, name: str, *arguments: Any) -> Any:
        """Calls that function of the library. The last argument is the struct of options."""
        handle, callbacks, context = self.handle, self.handle.callbacks, self.handle.pointer
        result = self._new_result(context) if self.output is None else self._given_result()
        handle.use_stream(self._stream() if self.on_gpu else 0)
        function = getattr(handle.library, name)
        status = function(context, *arguments[:-1], byref(arguments[-1]), result._pointer)
        local, callbacks.allocated = callbacks.allocated, None
        handle.forget_old_layouts()
        failure = handle.conclude(status)
        if failure and not isinstance(failure, CheckFailed):
            raise failure

        if self.output is not None:
            returned = None if _is_path(self.output.__class__) else self.output
        elif self.gives_array:
            returned, result.local, result.start = result, local, callbacks.start
        else:
            returned = self.kind.finish(local)
        if isinstance(failure, CheckFailed):
            failure.result = returned
            raise failure
        return returned
