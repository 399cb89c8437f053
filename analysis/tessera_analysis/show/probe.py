"""Each rank's rates, with the slow ones marked."""

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..results import Result
from ..wording import MEASURES
from .labels import tick_whole_numbers


def draw(figure: Figure, result: Result) -> None:
    found = result.record["result"]
    slow = {(entry["rank"], entry["measure"]) for entry in found["slow"]}
    figure.set_size_inches(11, 5.5)
    *panels, spare = figure.subplots(2, 4).flat
    for axes, (key, (name, unit)) in zip(panels, MEASURES.items(), strict=True):
        ranks = range(len(found["ranks"]))
        colours = ["C3" if (rank, key) in slow else "C0" for rank in ranks]
        axes.bar(ranks, [rank[key] for rank in found["ranks"]], color=colours)
        axes.set(xlabel="rank", ylabel=f"{name} ({unit})", xlim=(-0.9, len(ranks) - 0.1))
        tick_whole_numbers(axes.xaxis)
    shared = sum(rank["shares_gpu"] or rank["shares_cores"] for rank in found["ranks"])
    spare.legend(
        handles=[Patch(color="C0", label="usual"), Patch(color="C3", label="slow")],
        title=f"ranks that share\na GPU or cores: {shared}",
        loc="center",
        frameon=False,
    )
    spare.set_axis_off()
