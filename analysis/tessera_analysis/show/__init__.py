"""Draws what suits a result."""

import os
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from .. import results
from ..errors import DAMAGE, AnalysisError
from ..outputs import whole
from ..results import Result
from . import alignments, arrays, bodies, images, probe, volumes
from .labels import new_figure, refuse_index

STILL_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
DOTS_AN_INCH = 130


def figure(result: Result, index: tuple[int, ...] = ()) -> Figure:
    """`index` picks a volume or a plane of an array of more axes, or the pair of an alignment."""
    drawn = new_figure(result)
    command = result.record["command"]
    if result.bodies:
        refuse_index(result, index)
        bodies.draw(drawn, result)
    elif command == "probe":
        refuse_index(result, index)
        probe.draw(drawn, result)
    elif command == "laplace" and result.data.ndim == 3:
        volumes.draw(drawn, result, volumes.as_space(result), index)
    elif command == "laplace":
        refuse_index(result, index)
        arrays.draw_field(drawn, result)
    elif command == "align":
        alignments.draw(drawn, result, index)
    elif (space := volumes.axes_of(result)) and len(index) <= len(
        volumes.other_axes(result, space)
    ):
        volumes.draw(drawn, result, space, index)
    elif images.is_image(result) and not index:
        images.draw(drawn, result)
    else:
        arrays.draw(drawn, result, index)
    return drawn


def write(path: Path, output: Path, index: tuple[int, ...] = (), replace: bool = False) -> None:
    """Writes the figure in the format that the output's suffix names."""
    suffix = output.suffix.lower()
    if suffix not in (*STILL_SUFFIXES, ".gif"):
        raise AnalysisError(
            f"{output}: the extension must be one of {' '.join(STILL_SUFFIXES)} .gif"
        )
    with results.open(path) as result, matplotlib.style.context("default"):
        if os.path.exists(output) and output.samefile(path):
            raise AnalysisError(f"{output} is the result itself; give -o another name")
        if os.path.lexists(output) and not replace:
            raise AnalysisError(f"{output} exists; give --force to replace it")
        try:
            if suffix == ".gif":
                refuse_index(result, index)
                bodies.animate(result, output)
            else:
                drawn = figure(result, index)
                with whole(output) as draft:
                    drawn.savefig(draft, dpi=DOTS_AN_INCH)
        except (*DAMAGE, OSError) as error:
            raise AnalysisError(f"{path} is damaged or incomplete ({error})") from error
