"""Scalars, vectors, heat maps, and a field with its residuals."""

from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from ..results import Result
from ..wording import counted
from . import views
from .labels import (
    TWO_PANELS,
    axis_names,
    ends_in_channels,
    require_index,
    shape_text,
    tick_whole_numbers,
    title,
)
from .views import Part, Plane, Reals

NOT_FINITE = "magenta"  # in none of the colour maps
MOST_NUMBERED = 12
MOST_MARKED = 100


def describe(result: Result) -> str:
    dtype = result.data.dtype
    return f"{shape_text(result.data.shape)} {dtype.kind}{8 * dtype.itemsize}"


def _in_unit(label: str, unit: float) -> str:
    return label if unit == 1 else f"{label} / {unit:g}"


def place_cells(axes: Axes, plane: Plane, cells: ArrayLike) -> AxesImage:
    """Draws a plane's cells at the rows and columns of the array itself."""
    (rows, columns), (down, across) = plane.shape, plane.steps
    height, width = plane.values.shape[:2]
    image = axes.imshow(
        cells,
        extent=(-0.5, width * across - 0.5, height * down - 0.5, -0.5),
        aspect="equal" if 1 / 4 <= rows / columns <= 4 else "auto",
    )
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), xlabel="column", ylabel="row")
    tick_whole_numbers(axes.xaxis, axes.yaxis)
    return image


def explain_not_finite(
    axes: Axes, colour: str = NOT_FINITE, meaning: str = "NaN or infinite"
) -> None:
    key = Patch(color=colour, label=meaning)
    axes.figure.legend(handles=[key], loc="outside lower right", frameon=False)


@dataclass(frozen=True)
class ColourScale:
    """Of values that are divided by `unit`."""

    colours: str
    unit: float
    low: float
    high: float


def colour_scale(
    values: Reals, colours: str = "", limits: tuple[float, float] | None = None
) -> ColourScale:
    """By default, values well to both sides of zero get a colour for each side."""
    unit = views.drawable_unit(values)
    low, high = limits or views.finite_range(values / unit)
    if not colours and min(-low, high) > max(-low, high) / 4:
        return ColourScale("RdBu_r", unit, -max(-low, high), max(-low, high))
    return ColourScale(colours or "viridis", unit, low, high)


def paint(axes: Axes, plane: Plane, scale: ColourScale, bad: str = NOT_FINITE) -> AxesImage:
    values = plane.values / scale.unit
    image = place_cells(axes, plane, np.ma.masked_invalid(values))
    image.set_cmap(matplotlib.colormaps[scale.colours].with_extremes(bad=bad))
    spare = (abs(scale.low) or 1) if scale.low == scale.high else 0
    image.set_clim(scale.low - spare, scale.high + spare)
    lost = np.argwhere(~np.isfinite(values))
    if 0 < len(lost) <= MOST_MARKED < max(values.shape):  # a lone cell may be less than a pixel
        rows, columns = ((lost + 0.5) * plane.steps - 0.5).T
        axes.plot(columns, rows, "s", color=bad, markersize=4)
    return image


def label_bar(bar: Colorbar, label: str, scale: ColourScale) -> None:
    bar.set_label(_in_unit(label, scale.unit))
    if scale.low == scale.high:
        bar.set_ticks([scale.low])


def heat_map(
    axes: Axes,
    plane: Plane,
    label: str,
    colours: str = "",
    limits: tuple[float, float] | None = None,
    bad: tuple[str, str] = (NOT_FINITE, "NaN or infinite"),
) -> AxesImage:
    scale = colour_scale(plane.values, colours, limits)
    image = paint(axes, plane, scale, bad[0])
    if np.isfinite(plane.values).any():
        label_bar(
            axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1))), label, scale
        )
    if not np.isfinite(plane.values).all():
        explain_not_finite(axes, *bad)
    return image


def number_cells(axes: Axes, image: AxesImage, plane: Plane) -> None:
    if max(plane.shape) > MOST_NUMBERED:
        return
    colours = image.to_rgba(np.ma.asarray(image.get_array()))
    for row, column in np.argwhere(~np.isnan(plane.values)):
        value = plane.values[row, column]
        is_dark = np.dot(colours[row, column, :3], (0.299, 0.587, 0.114)) < 0.5
        text = f"{value:.0f}" if abs(value) < 1e5 and value % 1 == 0 else f"{value:.3g}"
        axes.text(
            column,
            row,
            text,
            ha="center",
            va="center",
            color="white" if is_dark else "black",
            fontsize=10 if max(plane.shape) <= 6 else 6,
        )


def curve(axes: Axes, part: Part, label: str, line: str = "-") -> str:
    """Returns how the vector was reduced."""
    found = views.envelope(part)
    unit = views.drawable_unit(np.concatenate([found.least, found.most]))
    if found.note:
        axes.fill_between(found.starts, found.least / unit, found.most / unit, color="C0")
    else:
        marker = "o" if len(found.starts) <= MOST_MARKED else "."
        axes.plot(found.starts, found.least / unit, marker + line, markersize=4, linewidth=1)
    if found.not_finite.any():
        for start in found.starts[found.not_finite]:
            axes.axvline(start, color=NOT_FINITE, linewidth=1)
        explain_not_finite(axes)
    axes.set(xlabel="index", ylabel=_in_unit(label, unit))
    axes.grid(alpha=0.3)
    tick_whole_numbers(axes.xaxis)
    return found.note


def state(figure: Figure, text: str, caption: str) -> None:
    figure.set_size_inches(7, 2)
    axes = figure.subplots()
    axes.text(0.5, 0.5, text, ha="center", va="center", fontsize=24)
    axes.set_title(caption)
    axes.set_axis_off()


def _choose(result: Result, index: tuple[int, ...]) -> Part:
    """Up to two axes that are longer than 1: y and x, or else the last but for channels."""
    shape = result.data.shape
    long = [axis for axis, size in enumerate(shape) if size > 1]
    names = axis_names(result.data)
    if {"y", "x"} <= {names[axis] for axis in long}:
        fixed = [axis for axis in long if names[axis] not in ("y", "x")]
    elif len(shape) == 3 and (ends_in_channels(result) or shape[2] <= 4 < min(shape[:2])):
        fixed = [2]
    else:
        fixed = long[:-2]
    index = index or (0,) * len(fixed)
    require_index(result, index, [shape[axis] for axis in fixed])
    chosen = dict(zip(fixed, index, strict=True))
    place = [chosen.get(axis, None if size > 1 else 0) for axis, size in enumerate(shape)]
    return Part(result.data, tuple(place))


def draw(figure: Figure, result: Result, index: tuple[int, ...]) -> None:
    heading = describe(result)
    if result.data.size == 0:
        state(figure, "no elements", heading)
        return
    part = _choose(result, index)
    if not part.shape:
        state(figure, str(result.data[part.place]), heading)
        return
    if result.data.ndim > 2:
        heading += f", at [{', '.join(':' if at is None else str(at) for at in part.place)}]"
    axes = figure.subplots()
    label = "magnitude" if result.data.dtype.kind == "c" else "value"
    if len(part.shape) == 1:
        figure.set_size_inches(8, 4.5)
        note = curve(axes, part, label)
    else:
        plane = views.plane(part)
        number_cells(axes, heat_map(axes, plane, label), plane)
        note = plane.note
    axes.set_title(title(heading, note))


def _residuals(axes: Axes, result: Result) -> None:
    history, outcome = result.history, result.record["result"]
    count = len(history["residual"])
    rows = views.spaced(count, 2000)
    iterations, residuals = history["iteration"][rows], history["residual"][rows]
    axes.plot(iterations, residuals, marker="o" if count <= MOST_MARKED else "", markersize=4)
    if views.finite_range(residuals)[1] > 0:
        axes.set_yscale("log", nonpositive="mask")
    step = "cycle" if result.record["method"] == "multigrid" else "sweep"
    error = f"at most {float(outcome.get('error_bound', 'nan')):.3g}"
    if "error_estimate" in outcome:
        step, error = "iteration", f"estimated at {float(outcome['error_estimate']):.2g}"
    verdict = "converged" if outcome["converged"] else "not converged"
    axes.set(xlabel=step, ylabel="residual, max |u′ − u|")
    axes.set_title(
        title(
            f"{verdict} after {counted(outcome['iterations'], step)}",
            f"residual {float(outcome['residual']):.3g}, error {error}",
        )
    )
    axes.grid(alpha=0.3)
    tick_whole_numbers(axes.xaxis)


def draw_field(figure: Figure, result: Result) -> None:
    figure.set_size_inches(*TWO_PANELS)
    left, right = figure.subplots(1, 2, width_ratios=(5, 4))
    plane = views.plane(Part.whole(result.data))
    heat_map(left, plane, "u")
    left.set_title(title(describe(result), plane.note))
    _residuals(right, result)
