"""The command tessera-analysis."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from .errors import AnalysisError


def _index(text: str) -> tuple[int, ...]:
    parts = text.split(",")
    if not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not whole numbers from 0, as in 3 or 3,12")
    return tuple(map(int, parts))


def _show(arguments: argparse.Namespace) -> None:
    from . import show

    show.write(arguments.result, arguments.output, arguments.index, replace=arguments.force)


def _scaling(arguments: argparse.Namespace) -> None:
    from . import report

    report.write(arguments.folder, arguments.output)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tessera-analysis", description="Draws and compares the results of Tessera."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    show = commands.add_parser(
        "show",
        help="draw a result",
        description="Draws what suits the result, whatever its size.",
        epilog="example: tessera-analysis show field.h5 -o field.png",
    )
    show.add_argument("result", type=Path, metavar="RESULT", help="an HDF5 output of tessera")
    show.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FIGURE",
        help=".png, .jpg, .svg or .pdf; or .gif, which animates the snapshots of nbody",
    )
    show.add_argument(
        "--index",
        type=_index,
        default=(),
        metavar="I[,J...]",
        help="the plane of an array of more than two axes, or the pair of align, from 0",
    )
    show.add_argument("--force", action="store_true", help="replace an existing figure")
    show.set_defaults(run=_show)

    scaling = commands.add_parser(
        "scaling",
        help="report on a scaling study",
        description="Writes one self-contained page on how the runs scale, and a CSV beside it.",
        epilog="example: tessera-analysis scaling results/scaling-1234 -o report.html",
    )
    scaling.add_argument("folder", type=Path, metavar="FOLDER", help="a study, or any results")
    scaling.add_argument("-o", "--output", type=Path, required=True, metavar="PAGE.html")
    scaling.set_defaults(run=_scaling)
    return parser


def _warn(message: Warning | str, *_: object, **__: object) -> None:
    print("tessera-analysis: warning:", message, file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _warn
            arguments.run(arguments)
    except AnalysisError as error:
        print("tessera-analysis:", *str(error).splitlines(), file=sys.stderr)
        return 2
    return 0
