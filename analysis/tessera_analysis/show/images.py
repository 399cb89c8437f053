"""Grey and colour images, with or without alpha."""

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from ..results import Result
from . import arrays, views
from .labels import axis_names, ends_in_channels, title
from .views import Part, Plane, Reals

OPAQUE = {"u8": 255, "u16": 65535}
KINDS = {2: "grey with alpha", 3: "RGB", 4: "RGB with alpha"}


def is_image(result: Result) -> bool:
    data, command = result.data, result.record["command"]
    has_pixels = (
        ends_in_channels(result)
        or command == "spiral"
        or (command == "convert" and data.dtype.kind == "u")
    )
    has_pixels &= axis_names(data)[2:] != ["x"]
    return bool(
        has_pixels and data.size and (data.ndim == 2 or data.shape[2:] in [(1,), (2,), (3,), (4,)])
    )


def _black_and_white(result: Result, colours: Reals) -> tuple[float, float]:
    """Deeper types are stretched, since their values seldom fill them."""
    if result.data.dtype == np.uint8:
        return 0, 255
    low, high = views.finite_range(colours)
    return min(low, 0), high if high > min(low, 0) else 1


def _opaque(result: Result) -> float:
    """Alpha is never rescaled, so it has the range of the image that it came from."""
    return OPAQUE.get(result.record["inputs"][0]["dtype"], 1)


def _blend(result: Result, plane: Plane) -> tuple[Reals, str]:
    """The colours from 0 to 1, over a chequerboard where there is alpha, and their range."""
    height, width, channels = plane.values.shape
    has_alpha = channels % 2 == 0
    bad = np.asarray(~np.isfinite(plane.values).all(axis=2))
    values = np.where(bad[..., None], 0, plane.values)
    colours = values[..., : channels - has_alpha]
    low, high = _black_and_white(result, colours)
    colours = (colours / 2 - low / 2) / (high / 2 - low / 2) * np.ones(3)
    if has_alpha:
        alpha = np.clip(values[..., -1:] / _opaque(result), 0, 1)
        squares = np.indices((height, width)) // views.step_for(max(height, width), 40)
        board = 0.7 + 0.2 * (squares.sum(axis=0) % 2)
        colours = alpha * colours + (1 - alpha) * board[..., None]
    colours[bad] = to_rgba(arrays.NOT_FINITE)[:3]
    return np.clip(colours, 0, 1), f"{KINDS[channels]}, {low:.5g} to {high:.5g}"


def draw(figure: Figure, result: Result) -> None:
    data, heading = result.data, arrays.describe(result)
    height = np.clip(6.5 * data.shape[0] / data.shape[1], 1.6, 6.5)
    figure.set_size_inches(8, height + 1.4)
    axes = figure.subplots()
    if data.shape[2:] in [(), (1,)]:
        plane = views.plane(Part(data, (None, None, 0)[: data.ndim]))
        limits = (0, 255) if data.dtype == np.uint8 else None
        arrays.heat_map(axes, plane, "grey level", "gray", limits)
    else:
        plane = views.plane(Part.whole(data))
        colours, kind = _blend(result, plane)
        arrays.place_cells(axes, plane, colours)
        heading += f", {kind}"
        if not np.isfinite(plane.values).all():
            arrays.explain_not_finite(axes)
    axes.set_title(title(heading, plane.note))
