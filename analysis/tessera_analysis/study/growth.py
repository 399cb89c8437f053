"""How each workload's problem grows so that a rank's work stays constant."""

from collections.abc import Sequence

# The work goes with this power of a side, or of the count of intervals, bodies or sequences.
POWERS = {
    "matmul": 3,
    "solve": 3,
    "matvec": 2,
    "add": 2,
    "scale": 2,
    "axpy": 2,
    "reduce": 2,
    "pi": 1,
    "laplace": 2,
    "nbody": 2,
    "filter": 2,
    "spiral": 2,
    "align": 2,
}
ANY_AXES = ("add", "scale", "axpy", "reduce")  # whose operands need not be matrices


def growth(command: str, ranks: float) -> float:
    """The factor on each side, or on the count, for `ranks` times the work of one rank.

    For align it applies to both counts of sequences, or to both lengths of a single pair. Only
    with `--pairs zip` does the count of many pairs grow by `ranks` itself.
    """
    return float(ranks ** (1 / POWERS[command]))


def grow_shape(command: str, shape: Sequence[int], ranks: float) -> list[int]:
    """An operand's shape for `ranks` times the work.

    A vector or a stack grows along its longest axis alone, so that 3x3 matrices stay such. An
    image keeps its channels, and an axis of 1 stays 1.
    """
    if command in ANY_AXES and (len(shape) != 2 or 1 in shape):
        longest = shape.index(max(shape))
        factors = [ranks if axis == longest else 1 for axis in range(len(shape))]
    elif command == "laplace":
        factors = [ranks ** (1 / len(shape))] * len(shape)
    else:
        side = growth(command, ranks)
        factors = [side if axis < 2 and size > 1 else 1 for axis, size in enumerate(shape)]
    return [max(1, round(size * factor)) for size, factor in zip(shape, factors, strict=True)]
