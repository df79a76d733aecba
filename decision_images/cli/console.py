"""Terminal output. Rich's markup is off, so that brackets in users' text are printed as is."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import typer
from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lab_common.notices import Listener, say

if TYPE_CHECKING:
    from pandas import DataFrame


_out = Console(markup=False, emoji=False, highlight=False)
_err = Console(markup=False, emoji=False, highlight=False, stderr=True)


class Terminal(Listener):
    def say(self, message: str) -> None:
        _out.print(message, soft_wrap=True)

    def warn(self, message: str, kind: str) -> None:
        print_warning(f"{kind}: {message}")

    def confirm(self, question: str) -> bool:
        return typer.confirm(question)

    def track[T](self, items: Iterable[T], description: str, total: int | None) -> Iterable[T]:
        return progress.track(
            items, description, total, console=_err, transient=True, disable=not _err.is_terminal
        )

    def working(self, description: str) -> AbstractContextManager[object]:
        return _err.status(Text(description))


def print_warning(text: str) -> None:
    _err.print(text, style="bold", soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str = "") -> None:
    """Print whole cells, even if the table comes out wider than the terminal."""
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    if title:
        say(title)
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table)


def show_frame(frame: DataFrame, *, title: str = "") -> None:
    show_table(list(frame.columns), frame.itertuples(index=False), title=title)


def show_summary(parts: Iterable[str | DataFrame]) -> None:
    for part in parts:
        if isinstance(part, str):
            say(part)
        else:
            show_frame(part)
