"""Progress bars and tables for the terminal."""

import sys
from collections.abc import Iterable, Mapping
from typing import TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Table

from postsift.terminal import printable

T = TypeVar("T")
PIPE_COLUMNS = 160


def console() -> Console:
    """A console with markup and emoji codes off, so that text from mail is shown literally."""
    width = None if sys.stdout.isatty() else PIPE_COLUMNS
    return Console(markup=False, emoji=False, highlight=False, width=width)


def track(steps: Iterable[T], total: int, description: str) -> Iterable[T]:
    """Show a bar on standard error, if that is a terminal."""
    errors = Console(stderr=True)
    return progress.track(
        steps, description, total, console=errors, transient=True, disable=not errors.is_terminal
    )


def table(title: str, headings: Iterable[str], rows: Iterable[Iterable[str]]) -> Table:
    """A heading that starts with ">" marks a column of numbers."""
    result = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
    result.min_width = len(title)
    for heading in headings:
        numbers = heading.startswith(">")
        result.add_column(
            heading.lstrip(">"), justify="right" if numbers else "left", overflow="fold"
        )
    for row in rows:
        result.add_row(*row)
    return result


def sum_table(parts: Mapping[str, float], score: float) -> Table:
    rows = [(f"{points:+.2f}", printable(name)) for name, points in parts.items() if points]
    return table("", (">Points", "Part"), [*rows, (f"= {score:.2f}", "score")])
