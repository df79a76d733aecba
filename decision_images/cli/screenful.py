"""Output that fits on one screen. Whatever does not fit is in a file, which the output names."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from decision_images.cli.console import Terminal, print_warning
from lab_common.files import write_text
from lab_common.notices import notices_sent_to

if TYPE_CHECKING:
    from pandas import DataFrame

LINES, COLUMNS = 30, 100
_LONGEST_WARNING, _LONGEST_ITEM = 4, 12  # in lines
_MOST_ALIKE = 3  # the most warnings to print of one kind, such as "Left out"


class _Section:
    """A part of the output: a list of items, of which the last are dropped to save room.

    Each item is wrapped to at most `longest` lines. `cut` counts the items already dropped.
    """

    def __init__(self, items: Sequence[str], longest: int = _LONGEST_ITEM, cut: int = 0) -> None:
        self._items = [_wrapped(item, longest) for item in items[: LINES + 1]]
        self._cut = cut + len(items) - len(self._items)

    @property
    def can_shrink(self) -> bool:
        return len(self._items) > 1

    def shrink(self) -> None:
        self._items.pop()
        self._cut += 1

    def lines(self, file: Path) -> list[str]:
        more = [f"({self._cut} more in {file.name})"] if self._cut else []
        return [*(line for item in self._items for line in item), *more]


class Screenful(Terminal):
    """A terminal that holds warnings back until `show` knows how much room there is for them."""

    def __init__(self) -> None:
        self._lines_used = 0
        self._warnings: list[tuple[str, str]] = []

    def say(self, message: str) -> None:
        for line in _wrapped(message):
            super().say(line)
            self._lines_used += 1

    def warn(self, message: str, kind: str) -> None:
        self._warnings.append((kind, message))

    def show(self, sections: Sequence[Sequence[str] | DataFrame], details: str, file: Path) -> None:
        """Write the warnings and `details` to `file`, and print as much as fits.

        The longest section is shortened first. The last section is the command's main result, so
        it may be six times as long as the others.
        """
        whole = [f"{kind}: {message}" for kind, message in self._warnings]
        write_text(file, "\n".join([*whole, details, ""]))
        few = self._few_of_each_kind()
        warnings = _Section(few, _LONGEST_WARNING, len(whole) - len(few))
        parts = [_Section(own if isinstance(own, Sequence) else _rows(own)) for own in sections]
        everything = [warnings, *parts]

        def weighted_length(section: _Section) -> float:
            return len(section.lines(file)) / (6 if section is parts[-1] else 1)

        while self._lines_used + sum(len(section.lines(file)) for section in everything) > LINES:
            if not (long := [section for section in everything if section.can_shrink]):
                break
            max(long, key=weighted_length).shrink()
        self._warnings = []
        for line in warnings.lines(file):
            print_warning(line)
        for line in (line for part in parts for line in part.lines(file)):
            super().say(line)

    def flush(self) -> None:
        for kind, message in self._warnings:
            super().warn(message, kind)

    def _few_of_each_kind(self) -> list[str]:
        """The warnings to print: the first of every kind, then the second of each, and so on.

        Those of the general kind "Warning" are unrelated to each other, so each counts as a first.
        """
        seen, ranked = Counter[str](), []
        for kind, message in self._warnings:
            ranked.append((0 if kind == "Warning" else seen[kind], f"{kind}: {message}"))
            seen[kind] += 1
        return [
            text for rank, text in sorted(ranked, key=lambda pair: pair[0]) if rank < _MOST_ALIKE
        ]


@contextmanager
def one_screen() -> Iterator[Screenful]:
    """Send messages to a `Screenful`. If the command fails before `show`, print every warning."""
    with notices_sent_to(screen := Screenful()):
        try:
            yield screen
        finally:
            screen.flush()


def _wrapped(text: str, most: int | None = None) -> list[str]:
    """Wrap text into lines, at most `most` of them if that is given.

    A phrase such as "p = 0.03" is never broken, and a path only if it is longer than a line.
    """
    wrapper = textwrap.TextWrapper(COLUMNS, break_on_hyphens=False, max_lines=most)
    joined = re.sub(r"\bp ([=≤]) ", r"p\0\1\0", text)
    return [
        line.replace("\0", " ")
        for paragraph in joined.splitlines()
        for line in wrapper.wrap(paragraph)
    ]


def _rows(table: DataFrame) -> list[str]:
    """The table's rows as aligned text.

    The header is joined to the first row, so that cutting rows never leaves it by itself.
    """
    cells = [list(map(str, row)) for row in (table.columns, *table.itertuples(index=False))]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]
    return ["\n".join(lines[:2]), *lines[2:]] if len(table) else []
