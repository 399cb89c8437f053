"""The command tessera-analysis."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .errors import AnalysisError


def _scaling(arguments: argparse.Namespace) -> None:
    from . import report

    report.write(arguments.folder, arguments.output)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tessera-analysis", description="Draws and compares the results of Tessera."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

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


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except AnalysisError as error:
        print("tessera-analysis:", *str(error).splitlines(), file=sys.stderr)
        return 2
    return 0
