"""The kinds of array that the package takes and gives: NumPy's, CuPy's and PyTorch's.

Neither CuPy nor PyTorch is imported here: whoever has one of their arrays has done that."""

import functools
import struct
import sys
from collections.abc import Callable, Sequence
from ctypes import addressof, c_int64
from typing import Any

import numpy as np

from ._structs import GPU, HOST, MAX_AXES
from .errors import Error

# In the order of ts_dtype.
DTYPES = [np.dtype(code) for code in ("u1", "u2", "i4", "i8", "f4", "f8", "c8", "c16")]
DTYPE_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}

# Other types are widened as they are in files.
_WIDER = {
    "bool": "uint8",
    "int8": "int32",
    "int16": "int32",
    "uint32": "int64",
    "uint64": "int64",
    "float16": "float32",
    "bfloat16": "float32",
    "complex32": "complex64",
}

# A ts_block. To pack one takes a tenth of the time that filling the ctypes struct does.
BLOCK = struct.Struct(f"Piii{2 * MAX_AXES}qP")


def _widened(name: str) -> str:
    if name not in _WIDER and name not in (dtype.name for dtype in DTYPES):
        raise Error(f"an array of {name} is not supported; convert it to float64 or complex128")
    return _WIDER.get(name, name)


class Kind:
    """NumPy's arrays. The subclasses do the same for the others."""

    gpu: int | None = None

    def layout(self, array: Any) -> Any:
        """A key that is equal for arrays which are the same view of the same address, or None."""
        if type(array) is not np.ndarray:
            return None
        return array.ctypes.data, array.shape, array.strides, array.dtype

    def prepare(self, array: Any) -> Any:
        """The array itself if the library can use its memory, or else a copy."""
        if type(array) is not np.ndarray:
            if np.ma.is_masked(array):
                raise Error("a masked array has no values under its mask; pass .filled(np.nan)")
            array = np.asarray(array)
        # A complex field of a record may be aligned, and yet a fraction of an element apart.
        is_usable = array.flags.aligned and not any(
            s % (array.itemsize or 1) for s in array.strides
        )
        return self._retyped(array if is_usable else array.copy())

    def _retyped(self, array: Any) -> Any:
        if array.dtype in DTYPE_CODES:
            return array
        if array.dtype.name == "uint64" and array.size and array.max() >= 2**63:
            raise Error("the array has values past the range of int64; convert it to float64")
        return array.astype(_widened(array.dtype.name))

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def dtype(self, array: Any) -> int:
        return DTYPE_CODES[array.dtype]

    def strides(self, array: Any) -> Sequence[int] | None:
        """In elements, or None if the array is dense."""
        return None if array.flags.c_contiguous else [s // array.itemsize for s in array.strides]

    def is_writable(self, array: Any) -> bool:
        return bool(array.flags.writeable)

    def empty(self, shape: Sequence[int], dtype: int) -> Any:
        return np.empty(shape, DTYPES[dtype])

    def stream(self) -> int:
        """Where the caller's work on GPU arrays is queued."""
        return 0

    def finish(self, array: Any) -> Any:
        """What a function returns for a result."""
        return array if array.ndim else array[()]


class CuPy(Kind):
    def __init__(self, gpu: int) -> None:
        self.cupy, self.gpu = sys.modules["cupy"], gpu

    def layout(self, array: Any) -> Any:
        return self, array.data.ptr, array.shape, array.strides, array.dtype

    def prepare(self, array: Any) -> Any:
        return self._retyped(array)

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def is_writable(self, array: Any) -> bool:
        return True

    def empty(self, shape: Sequence[int], dtype: int) -> Any:
        return self.cupy.ndarray(shape, DTYPES[dtype])  # the library has made its GPU current

    def stream(self) -> int:
        return int(self.cupy.cuda.get_current_stream(self.gpu).ptr)

    def finish(self, array: Any) -> Any:
        return array


class Torch(Kind):
    def __init__(self, device: Any) -> None:
        if device.type not in ("cpu", "cuda"):
            raise Error(f"a tensor on {device} is not supported; move it to the CPU or a GPU")
        self.torch, self.device = sys.modules["torch"], device
        self.gpu = device.index if device.type == "cuda" else None
        self.dtypes = [getattr(self.torch, dtype.name, None) for dtype in DTYPES]

    def layout(self, array: Any) -> Any:
        if array.layout != self.torch.strided or array.is_neg() or array.is_conj():
            return None
        return self, array.data_ptr(), array.shape, array.stride(), array.dtype

    def prepare(self, array: Any) -> Any:
        if array.layout != self.torch.strided:
            raise Error("a sparse tensor is not supported; pass .to_dense()")
        array = array.resolve_neg().resolve_conj()
        if array.dtype in self.dtypes:
            return array
        wide = array.to(getattr(self.torch, _widened(str(array.dtype).removeprefix("torch."))))
        if not array.dtype.is_signed and bool((wide < 0).any()):
            raise Error("the tensor has values past the range of int64; convert it to float64")
        return wide

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def dtype(self, array: Any) -> int:
        return self.dtypes.index(array.dtype)

    def strides(self, array: Any) -> Sequence[int] | None:
        return None if array.is_contiguous() else tuple(array.stride())

    def is_writable(self, array: Any) -> bool:
        return not array.requires_grad

    def empty(self, shape: Sequence[int], dtype: int) -> Any:
        return self.torch.empty(shape, dtype=self.dtypes[dtype], device=self.device)

    def stream(self) -> int:
        return int(self.torch.cuda.current_stream(self.device).cuda_stream)

    def finish(self, array: Any) -> Any:
        return array


NUMPY = Kind()
_cupy, _torch = functools.cache(CuPy), functools.cache(Torch)


@functools.cache
def _finder(array_type: Any) -> Callable[[Any], Kind]:
    if issubclass(array_type, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return lambda array: _cupy(array.data.device_id)
    if issubclass(array_type, getattr(sys.modules.get("torch"), "Tensor", ())):
        return lambda array: _torch(array.device)
    return lambda _: NUMPY


def kind_of(array: Any) -> Kind:
    return _finder(array.__class__)(array)


def block_of(kind: Kind, array: Any, start: Sequence[int] = ()) -> tuple[bytes, Any]:
    """The ts_block of a prepared array, and what must stay alive while that is used. Too many axes
    are left for the library to refuse, so that all ranks learn of it."""
    ranges = [0] * (2 * MAX_AXES)
    counts, first = array.shape[:MAX_AXES], start[:MAX_AXES]
    ranges[1 : 2 * len(counts) : 2] = counts
    ranges[: 2 * len(first) : 2] = first
    strides = kind.strides(array)
    kept = (c_int64 * len(strides))(*strides) if strides else None
    block = BLOCK.pack(
        kind.address(array),
        HOST if kind.gpu is None else GPU,
        kind.dtype(array),
        max(array.ndim, len(start)),
        *ranges,
        addressof(kept) if kept else 0,
    )
    return block, kept
