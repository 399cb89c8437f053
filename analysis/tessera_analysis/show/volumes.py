"""A volume, as the three slices through its centre."""

from dataclasses import dataclass, replace

import h5py
import numpy as np
from matplotlib.figure import Figure

from ..results import Result
from . import arrays, views
from .labels import axis_names, ends_in_channels, plain, require_index, title
from .views import Part

SPACE = "zyx"
MOST_CHANNELS = 4
MOST_ELONGATION = 8  # a thinner volume is stretched, or its slices would be lines
METRES = {
    name: metres
    for names, metres in {
        "angstrom": 1e-10,
        "nm nanometer": 1e-9,
        "um µm micron micrometer": 1e-6,
        "mm millimeter": 1e-3,
        "cm centimeter": 1e-2,
        "m meter": 1.0,
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Axis:
    number: int  # in the array
    name: str
    size: int
    step: float = 0  # 0 if it is not known
    unit: str = ""


def _axis(data: h5py.Dataset, number: int, name: str) -> Axis:
    dimension, size = data.dims[number], data.shape[number]
    scale = dimension[0] if len(dimension) else None
    axis = Axis(number, name, size)
    if scale is None or scale.shape != (size,) or size < 2 or scale.dtype.kind not in "fiu":
        return axis
    if name not in tuple(SPACE):
        return axis
    steps = np.diff(scale[:].astype(np.float64))
    if not np.isfinite(steps).all() or not np.allclose(steps, steps[0], rtol=1e-3, atol=0):
        return axis
    unit = scale.attrs.get("units", "")
    unit = unit.decode(errors="replace") if isinstance(unit, bytes) else str(unit)
    return replace(axis, step=abs(float(steps.mean())), unit=unit)


def axes_of(result: Result) -> list[Axis]:
    """Those of z, y and x; none if the result is no volume."""
    data = result.data
    every = [_axis(data, number, name) for number, name in enumerate(axis_names(data))]
    found = [axis for name in SPACE for axis in every if axis.name == name]
    if data.ndim == 3 and not any(axis.name for axis in every):
        has_channels = ends_in_channels(result) or data.shape[2] <= MOST_CHANNELS
        found = [] if has_channels else [replace(a, name=SPACE[a.number]) for a in every]
    is_volume = "".join(axis.name for axis in found) == SPACE and data.size > 0
    return found if is_volume and all(axis.size > 1 for axis in found) else []


def as_space(result: Result) -> list[Axis]:
    """The three axes of an array that is known to be a volume, whatever their names and sizes."""
    return axes_of(result) or [Axis(n, SPACE[n], size) for n, size in enumerate(result.data.shape)]


def other_axes(result: Result, space: list[Axis]) -> list[int]:
    """Those that `--index` fixes."""
    taken = [axis.number for axis in space]
    return [n for n, size in enumerate(result.data.shape) if size > 1 and n not in taken]


def _lengths(space: list[Axis]) -> tuple[list[float], str]:
    """Of the sides as they are drawn, and what the title says of that."""
    steps = [axis.step * METRES.get(axis.unit, 1) for axis in space]
    units = {"m" if axis.unit in METRES else axis.unit for axis in space}
    note = "voxels of " + " × ".join(f"{a.step:.4g} {plain(a.unit)}".strip() for a in space)
    if len(units) > 1 or not all(steps):
        steps, note = [1, 1, 1], ""
    lengths = [step * axis.size for step, axis in zip(steps, space, strict=True)]
    least = max(lengths) / MOST_ELONGATION
    if stretched := [a.name for a, length in zip(space, lengths, strict=True) if length < least]:
        note = ", ".join(filter(None, [note, f"stretched along {' and '.join(stretched)}"]))
    return [max(length, least) / max(lengths) for length in lengths], note


def _slice(result: Result, place: list[int], down: Axis, across: Axis) -> views.Plane:
    free = down.number, across.number
    part = Part(result.data, tuple(None if n in free else at for n, at in enumerate(place)))
    # A slice across the stored rows touches the whole volume on disk.
    plane = views.plane(part, sampled=result.data.size > views.READ_WHOLE)
    if down.number < across.number:
        return plane
    return views.Plane(plane.values.T, plane.shape[::-1], plane.steps[::-1], plane.note)


def draw(figure: Figure, result: Result, space: list[Axis], index: tuple[int, ...]) -> None:
    """As in a technical drawing, each side view shares an axis with the view from above."""
    shape, others = result.data.shape, other_axes(result, space)
    index = index or (0,) * len(others)
    require_index(result, index, [shape[number] for number in others])
    chosen = dict(zip(others, index, strict=True))
    place = [chosen.get(number, size // 2) for number, size in enumerate(shape)]
    z, y, x = space
    (depth, height, width), note = _lengths(space)
    panels = [(y, x, z, height / width), (y, z, x, height / depth), (z, x, y, depth / width)]
    planes = [_slice(result, place, down, across) for down, across, _, _ in panels]
    values = np.concatenate([plane.values.ravel() for plane in planes])

    inches = 7 / max(width + depth, height + depth)
    figure.set_size_inches(max(inches * (width + depth), 4) + 2.6, inches * (height + depth) + 2.4)
    grid = figure.add_gridspec(2, 2, width_ratios=(width, depth), height_ratios=(height, depth))
    scale = arrays.colour_scale(values, "gray" if result.data.dtype.kind == "u" else "")
    for cell, (down, across, fixed, aspect), plane in zip(
        [grid[0, 0], grid[0, 1], grid[1, 0]], panels, planes, strict=True
    ):
        axes = figure.add_subplot(cell)
        image = arrays.paint(axes, plane, scale)
        axes.set(aspect="auto", box_aspect=aspect, xlabel=across.name, ylabel=down.name)
        axes.set_title(f"{fixed.name} = {place[fixed.number]:,}")
    if np.isfinite(values).any():
        bar = figure.colorbar(image, ax=figure.axes, shrink=0.6)
        arrays.label_bar(bar, "magnitude" if result.data.dtype.kind == "c" else "value", scale)
    if not np.isfinite(values).all():
        arrays.explain_not_finite(axes)
    heading = arrays.describe(result)
    if others:
        heading += f", at [{', '.join(str(chosen.get(n, ':')) for n in range(len(shape)))}]"
    reduced = next((plane.note for plane in planes if plane.note), "")
    figure.supxlabel(title(heading, note, reduced), fontsize="medium")
