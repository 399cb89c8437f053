"""Reads an array of any size as about as many values as a figure has pixels, in bounded memory."""

import math
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]

SIDE = 800
READ_WHOLE = 1 << 27  # elements; a larger array is sampled, since reading it would take too long
READ_AT_ONCE = 1 << 20
SAMPLED_RUN = 4096  # scattered values would each cost the disk as much


def step_for(size: int, most: int) -> int:
    return max(-(-size // most), 1)


def spaced(size: int, most: int) -> NDArray[np.int64]:
    """Up to `most` evenly spaced indices, with the first and the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.int64)


@dataclass(frozen=True)
class Part:
    """Some axes of a dataset. `place` has None for each of them, and an index for the others."""

    dataset: h5py.Dataset
    place: tuple[int | None, ...]

    @classmethod
    def whole(cls, dataset: h5py.Dataset) -> "Part":
        return cls(dataset, (None,) * dataset.ndim)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(n for n, at in zip(self.dataset.shape, self.place, strict=True) if at is None)

    def read(self, *ranges: slice) -> NDArray[Any]:
        """Axes after those of `ranges` are read whole. Complex numbers give their magnitudes."""
        rest = iter(ranges)
        key = tuple(next(rest, slice(None)) if at is None else at for at in self.place)
        values = np.asarray(self.dataset[key])
        return np.abs(values) if np.iscomplexobj(values) else values


@dataclass(frozen=True)
class Plane:
    values: Reals
    shape: tuple[int, int]  # of the array itself
    steps: tuple[int, int]
    note: str  # how it was reduced; empty if it was not


def _block_means(part: Part, down: int, across: int) -> Reals:
    """A NaN or an infinity takes over its block, so that even one shows."""
    rows, columns, *channels = part.shape
    means = np.empty((-(-rows // down), -(-columns // across), *channels))
    width = max(READ_AT_ONCE // (down * across), 1)
    for row in range(len(means)):
        for first in range(0, means.shape[1], width):
            tile = part.read(
                slice(row * down, (row + 1) * down), slice(first * across, (first + width) * across)
            )
            starts = np.arange(0, tile.shape[1], across)
            widths = np.diff(starts, append=tile.shape[1])
            # Dividing first keeps the largest numbers finite.
            shares = np.divide(tile, len(tile), dtype=np.float64).sum(axis=0)
            shares = (shares.T / np.repeat(widths, widths)).T
            mean = np.add.reduceat(shares, starts)
            # Rounding would draw a pattern on a constant array.
            least = np.minimum.reduceat(tile.min(axis=0), starts)
            most = np.maximum.reduceat(tile.max(axis=0), starts)
            means[row, first : first + width] = np.where(least == most, least, mean)
    return means


def plane(part: Part, sampled: bool = False) -> Plane:
    """Of rows, columns and perhaps a few channels. `sampled` treats a small part as a large."""
    rows, columns = part.shape[:2]
    down, across = step_for(rows, SIDE), step_for(columns, SIDE)
    if down == across == 1:
        values, note = part.read(), ""
    elif math.prod(part.shape) <= READ_WHOLE and not sampled:
        with np.errstate(invalid="ignore", over="ignore"):
            values = _block_means(part, down, across)
        note = f"means of blocks of {down:,} × {across:,}"
    else:
        values = part.read(slice(None, None, down), slice(None, None, across))
        note = f"one sample from each block of {down:,} × {across:,}"
    return Plane(values.astype(np.float64), (rows, columns), (down, across), note)


@dataclass(frozen=True)
class Envelope:
    """The least and the greatest finite value of each stretch of a vector, or NaN."""

    starts: NDArray[np.int64]
    least: Reals
    most: Reals
    not_finite: NDArray[np.bool_]
    note: str


def envelope(part: Part) -> Envelope:
    (size,) = part.shape
    width = step_for(size, SIDE)
    taken = width if size <= READ_WHOLE else min(width, SAMPLED_RUN)
    starts = np.arange(0, size, width)
    least, most = np.full((2, len(starts)), np.nan)
    not_finite = np.zeros(len(starts), dtype=np.bool_)
    for at, start in enumerate(starts):
        values = part.read(slice(start, start + taken))
        finite = values[np.isfinite(values)]
        not_finite[at] = len(finite) < len(values)
        if len(finite):
            least[at], most[at] = finite.min(), finite.max()
    note = f"the range of each {width:,} values" if width > 1 else ""
    if taken < width:
        note = f"the range of a sample: the first {taken:,} of each {width:,} values"
    return Envelope(starts, least, most, not_finite, note)


def finite_range(values: Reals) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def drawable_unit(values: Reals) -> float:
    """A power of ten to divide by, which is 1 unless Matplotlib would overflow or underflow."""
    size = max(map(abs, finite_range(values)))
    if size == 0 or 1e-30 < size < 1e30:
        return 1.0
    return float(f"1e{max(math.floor(math.log10(size)), -307)}")
