"""Numbers for people, and HTML in which all text stays text."""

import html
from collections.abc import Iterable, Sequence


class Html(str):
    """Markup. Any other string is escaped on its way into the page."""


def join(parts: Iterable[object]) -> Html:
    return Html("".join(p if isinstance(p, Html) else html.escape(str(p)) for p in parts))


def tag(name: str, *content: object, style: str = "") -> Html:
    opening = f'{name} class="{style}"' if style else name
    return Html(f"<{opening}>{join(content)}</{name}>\n")


def row(cells: Sequence[object], style: str = "") -> Html:
    return tag("tr", *(tag("td", cell) for cell in cells), style=style)


def table(head: Sequence[str], rows: Iterable[Html], style: str = "") -> Html:
    heading = tag("thead", tag("tr", *(tag("th", cell) for cell in head))) if head else ""
    return tag("div", tag("table", heading, tag("tbody", *rows), style=style), style="scroll")


def number(value: float) -> str:
    """Three figures, or all those before the point."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"


def duration(*seconds: float) -> str:
    """One time, or a range, in the unit that suits the first."""
    scale, unit = (
        (1, "s") if seconds[0] >= 1 else (1e3, "ms") if seconds[0] >= 1e-3 else (1e6, "µs")
    )
    if not any(seconds):
        return "0"
    return f"{' to '.join(number(value * scale) for value in seconds)} {unit}"
