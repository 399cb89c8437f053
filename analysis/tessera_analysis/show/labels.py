"""The text and the frame that all figures share."""

from collections.abc import Sequence

import h5py
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from ..errors import AnalysisError
from ..results import Result
from ..wording import counted

ONE_PANEL = (7.0, 5.6)
TWO_PANELS = (11.0, 4.8)


def plain(text: str, longest: int = 48) -> str:
    """A user's text as Matplotlib will show it literally, with the middle cut from a long one."""
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    return "".join(c if c.isprintable() else "?" for c in text).replace("$", r"\$")


def shape_text(shape: Sequence[int]) -> str:
    return " × ".join(f"{size:,}" for size in shape) or "scalar"


def axis_names(data: h5py.Dataset) -> list[str]:
    """In lower case, with "" for an axis that has none."""
    names = [d.label or (d[0].name.rpartition("/")[2] if len(d) else "") for d in data.dims]
    return ["" if name.startswith("dim_") else name.lower() for name in names]


def ends_in_channels(result: Result) -> bool:
    """Whether it is a filtered image whose last axis, if it has three, holds its channels."""
    axes = result.record.get("result", {}).get("axes", "")
    return bool(result.record["command"] == "filter" and "yxc".startswith(axes))


def new_figure(result: Result) -> Figure:
    figure = Figure(figsize=ONE_PANEL, layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.12))
    record = result.record
    words = f"{record['command']} on {counted(record['ranks'], 'rank')}"
    if not record.get("check", {}).get("passed", True):
        words += ", FAILED --check"
    figure.suptitle(f"{plain(result.path.name, 40)}: {plain(words)}", fontweight="bold")
    return figure


def title(*lines: str) -> str:
    return "\n".join(filter(None, lines))


def tick_whole_numbers(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5], min_n_ticks=1))


def refuse_index(result: Result, index: tuple[int, ...]) -> None:
    if index:
        raise AnalysisError(f"--index does not apply to {result.path}; leave it out")


def require_index(result: Result, index: tuple[int, ...], sizes: Sequence[int]) -> None:
    if not sizes:
        refuse_index(result, index)
    if len(index) != len(sizes) or any(not 0 <= i < n for i, n in zip(index, sizes, strict=True)):
        raise AnalysisError(
            f"{result.path} is {shape_text(result.data.shape)}, so --index runs from "
            f"{','.join('0' * len(sizes))} to {','.join(str(n - 1) for n in sizes)}"
        )
