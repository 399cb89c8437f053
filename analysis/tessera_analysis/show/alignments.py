"""The path of one alignment, or the scores of many."""

from collections.abc import Iterator

import h5py
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..errors import AnalysisError
from ..results import Result
from ..wording import counted
from . import arrays, views
from .labels import TWO_PANELS, plain, require_index, tick_whole_numbers, title
from .views import Part

Integers = NDArray[np.int64]

OPERATIONS = {
    "=": ("equal", "C0"),
    "X": ("different", "C3"),
    "I": ("only in the query", "C1"),
    "D": ("only in the target", "C2"),
}
MOST_NAMED = 30
COLOURED_BYTES = 1000  # of a CIGAR; the runs of a longer one are too small to tell apart
KEPT_BYTES = 20_000


def _runs(text: h5py.Dataset, span: slice) -> Iterator[tuple[NDArray[np.uint8], Integers]]:
    """The operations and lengths of a CIGAR, a piece at a time."""
    start = span.start
    while start < span.stop:
        piece = text[start : min(start + views.READ_AT_ONCE, span.stop)]
        is_operation = piece > ord("9")
        ends = np.flatnonzero(is_operation)
        if len(ends) == 0:
            raise OSError("a CIGAR ends in a number")
        # A digit's place is its distance from the operation after it. The next piece starts after
        # the last whole run.
        sizes = np.diff(ends, prepend=-1)
        places = np.repeat(ends, sizes) - np.arange(ends[-1] + 1) - 1
        digits = np.where(is_operation, 0, piece - ord("0"))[: len(places)]
        yield piece[ends], np.add.reduceat(digits * 10 ** np.maximum(places, 0), ends - sizes + 1)
        start += len(places)


def _trace(
    text: h5py.Dataset, span: slice, has_free_ends: bool
) -> tuple[Integers, NDArray[np.uint8], float]:
    """Corners of the path as (target, query), the operation before each, and the identity."""
    step = views.step_for(span.stop - span.start, KEPT_BYTES)
    corners, kinds = [np.zeros((1, 2), np.int64)], [np.zeros(0, np.uint8)]
    equal = columns = count = 0
    end_gaps = [0, 0]
    for operations, lengths in _runs(text, span):
        moves = np.stack([operations != ord("I"), operations != ord("D")], axis=1)
        reached = corners[-1][-1] + np.cumsum(moves * lengths[:, None], axis=0)
        kept = np.arange(len(reached))[::-step][::-1]  # with the last, which the next starts from
        corners.append(reached[kept])
        kinds.append(operations[kept])
        equal += int(lengths[operations == ord("=")].sum())
        columns += int(lengths.sum())
        gaps = np.where(np.isin(operations, list(b"ID")), lengths, 0)
        end_gaps = [end_gaps[0] if count else int(gaps[0]), int(gaps[-1])]
        count += len(gaps)
    columns -= sum(end_gaps[:count]) if has_free_ends else 0
    return np.concatenate(corners), np.concatenate(kinds), equal / max(columns, 1)


def _place(result: Result, index: tuple[int, ...], corners: Integers) -> Integers:
    """Moves a path to the parts that it covers. On the reverse strand it goes down the query."""
    is_local = "query_start" in result
    start = [result[f"{side}_start"][index] if is_local else 0 for side in ("target", "query")]
    if "strand" in result and result["strand"][index] < 0:
        corners = corners * [1, -1] + [0, corners[-1, 1]]
    placed: Integers = corners + start
    return placed


def _colour_runs(axes: Axes, corners: Integers, kinds: NDArray[np.uint8]) -> None:
    segments = np.stack([corners[:-1], corners[1:]], axis=1)
    for letter, (meaning, colour) in OPERATIONS.items():
        runs = list(segments[kinds == ord(letter)])
        axes.add_collection(LineCollection(runs, colors=colour, linewidths=2, label=meaning))
    axes.autoscale_view()
    axes.figure.legend(loc="outside lower center", ncols=len(OPERATIONS), frameon=False)


def _draw_path(figure: Figure, result: Result, index: tuple[int, ...]) -> None:
    span = result.cigar_span(*index)
    has_free_ends = "--free-end-gaps" in result.record["argv"]
    corners, kinds, identity = _trace(result["cigar/text"], span, has_free_ends)
    covered = f"{counted(corners[-1, 1], 'residue')} with {corners[-1, 0]:,}"
    corners = _place(result, index, corners)
    target, query = corners.T
    column = result["target"][index] if "target" in result else index[-1]
    if span.stop - span.start <= COLOURED_BYTES:
        path = figure.subplots()
        _colour_runs(path, corners, kinds)
    else:  # a long path looks straight, so its departure from the diagonal is drawn too
        figure.set_size_inches(*TWO_PANELS)
        path, shift = figure.subplots(1, 2)
        path.plot(target, query)
        shift.plot(target, abs(query - query[0]) - (target - target[0]), linewidth=1)
        shift.set_title("up: residues only in the query\ndown: only in the target")
        shift.set(xlabel="residues of the target", ylabel="query − target (residues)")
        shift.grid(alpha=0.3)
    path.set_xlabel(f"residues of the target “{plain(result.target_names[column], 24)}”")
    path.set_ylabel(f"residues of the query “{plain(result.query_names[index[0]], 24)}”")
    path.set_title(
        title(
            covered,
            f"score {result.data[index]:.12g}, identity {identity:.1%}",
        )
    )
    path.grid(alpha=0.3)
    tick_whole_numbers(path.xaxis, path.yaxis)


def _name_ticks(axis: Axis, names: h5py.Dataset, noun: str) -> None:
    step = views.step_for(len(names), MOST_NAMED)
    axis.set_ticks(range(0, len(names), step), [plain(name, 24) for name in names[::step]])
    axis.set_tick_params(labelsize=8, labelrotation=90 if axis is axis.axes.xaxis else 0)
    axis.set_label_text(noun if step == 1 else f"{noun} (one name in {step:,})")


def _draw_scores(figure: Figure, result: Result) -> None:
    figure.set_size_inches(8, 7 if result.data.ndim == 2 else 5)
    axes, part, has_hits = figure.subplots(), Part.whole(result.data), "target" in result
    if result.data.ndim == 1:
        note = arrays.curve(axes, part, "score", line="")
        _name_ticks(axes.xaxis, result.query_names, "query of the pair")
    else:
        plane = views.plane(part)
        image = arrays.heat_map(
            axes, plane, "score", "viridis", bad=("0.85", "no hit" if has_hits else "with itself")
        )
        axes.set_aspect("auto")  # names need room on both sides
        arrays.number_cells(axes, image, plane)
        _name_ticks(axes.yaxis, result.query_names, "query")
        if has_hits:
            axes.set_xlabel("hit, from the best")
            tick_whole_numbers(axes.xaxis)
        else:
            _name_ticks(axes.xaxis, result.target_names, "target")
        note = plane.note
    noun = "hit" if has_hits else "pair"
    axes.set_title(title(f"scores of {counted(result.record['result'][noun + 's'], noun)}", note))


def draw(figure: Figure, result: Result, index: tuple[int, ...]) -> None:
    shape, is_mirrored = result.data.shape, result.is_mirrored
    if result.data.size == 0:
        arrays.state(figure, "no pairs", arrays.describe(result))
    elif index:
        require_index(result, index, shape)
        if is_mirrored and index[0] == index[1]:
            raise AnalysisError(
                f"--index: {result.path} has no alignment of a sequence with itself"
            )
        if "target" in result and result["target"][index] < 0:
            raise AnalysisError(f"--index: {result.path} has fewer hits for that query")
        _draw_path(figure, result, tuple(sorted(index)) if is_mirrored else index)
    elif result.record["result"]["pairs"] == 1 and "cigar/text" in result:
        _draw_path(figure, result, (0, 1) if is_mirrored else (0,) * len(shape))
    else:
        _draw_scores(figure, result)
