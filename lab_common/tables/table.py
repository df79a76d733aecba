"""A table that has been read, and the meaning of its cells."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from lab_common.arrays import Bools, Floats, Ints
from lab_common.errors import InputError, suggest
from lab_common.notices import warn
from lab_common.phrases import listed
from lab_common.tables.vocabulary import MISSING, YES_NO, as_number, column_name, word

_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Table:
    """A table's cells as text, with methods that read a column as numbers, names or choices.

    Rows are indexed by their number in the file, so that an error can point to the right row.
    """

    path: Path
    cells: pd.DataFrame
    separator: str = ""
    titles: Mapping[str, str] = field(default_factory=dict)
    """Each column's name as the header spells it."""

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> Table:
        """Make a `Table` from a DataFrame, as if read from a file. Rows are numbered from 0."""
        levels = [name for name in frame.index.names if name and name not in frame.columns]
        frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
        cells = frame.astype(object).map(lambda cell: str(cell).strip()).where(frame.notna(), "")
        names = list(map(column_name, frame.columns))
        titles = dict(zip(names, map(str, frame.columns), strict=True))
        return cls(Path("The DataFrame"), cells.astype(object).set_axis(names, axis=1), "", titles)

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def first_of(self, *columns: str) -> str | None:
        return next((column for column in columns if column in self), None)

    def title(self, column: str) -> str:
        return self.titles.get(column, column)

    def where(self, keep: Bools | pd.Series) -> Table:
        return replace(self, cells=self.cells[np.asarray(keep)])

    def refuse(self, bad: Bools | pd.Series, column: str, remedy: str) -> None:
        """If any row is `bad`, stop with the file, the first such row, its value and the remedy."""
        if np.any(bad):
            found = self.text(column)[np.asarray(bad)]
            value = f"'{found.iloc[0][:60]}'" if found.iloc[0] else "empty"
            raise InputError(f"{self.path}, row {found.index[0]}: {column} is {value}. {remedy}")

    def text(self, column: str) -> pd.Series:
        if column not in self:
            hint = suggest(column, self.cells.columns)
            raise InputError(f"{self.path} has no column '{column}'. {hint}")
        cells = self.cells[column]
        if cells.ndim == 1:
            return cells
        if cells.ne(cells.iloc[:, 0], axis=0).any(axis=None):
            raise InputError(f"{self.path} has more than one column '{column}'. Keep one.")
        return cells.iloc[:, 0]

    def words(self, column: str) -> pd.Series:
        return self._each(column, word)

    def given(self, column: str) -> Bools:
        """Which cells are neither empty nor a word for a missing value."""
        return ~self.words(column).isin(MISSING).to_numpy()

    def are_numbers(self, column: str) -> Bools:
        return np.isfinite(self._each(column, as_number).to_numpy(float))

    def names(self, column: str) -> pd.Series:
        """A column of names of people or conditions.

        Names that differ only in capitals or a final full stop are refused, because such a slip
        would split one person or condition into two.
        """
        names = self._each(column, lambda name: " ".join(normalize("NFC", name).split()))
        spellings: dict[str, str] = {}
        for name in names.unique():
            first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
            if first != name:
                remedy = f"Other rows have '{first}'. Spell them alike, or clearly differently."
                self.refuse(names == name, column, remedy)
        return names

    def choice[T](self, column: str, meanings: Mapping[str, T]) -> list[T]:
        """Translate each cell of a column by `meanings`, and refuse any that is not listed.

        Cells are simplified first, so that "Yes" is looked up as "yes", and "1.0" as "1".
        """
        words = self.words(column)
        if (unknown := ~words.isin(list(meanings))).any():
            self.refuse(unknown, column, suggest(words[unknown].iloc[0], meanings))
        return [meanings[word] for word in words.tolist()]

    def flags(self, column: str) -> Bools:
        return np.array(self.choice(column, YES_NO), dtype=bool)

    def numbers(self, column: str, *, optional: bool = False) -> Floats:
        """Read a column as finite numbers, with a decimal point or comma, and refuse other cells.

        With `optional`, empty cells are allowed, and become NaN.
        """
        text = self.text(column)
        codes, distinct = pd.factorize(text)
        self._refuse_thousands(column, distinct.tolist())
        values = np.array([as_number(cell) for cell in distinct.tolist()], dtype=float)[codes]
        bad = ~np.isfinite(values)
        self.refuse(bad & (text != "") if optional else bad, column, "Write a plain number there.")
        return values

    def numbers_in(self, column: str, rows: Bools) -> Floats:
        """The numbers in these rows, and NaN in the others."""
        values = np.full(len(self), np.nan)
        values[rows] = self.where(rows).numbers(column)
        return values

    def numbers_among_words(self, column: str) -> Floats:
        """The numbers in a column that is not essential. Other text becomes NaN, with a warning."""
        numeric = self.are_numbers(column)
        words = self.text(column)[self.given(column) & ~numeric]
        if len(words):
            named = listed((f"'{cell[:20]}' in row {row}" for row, cell in words.items()), 5)
            warn(f"{self.path.name}: {column} is taken as empty where it is no number: {named}.")
        return self.numbers_in(column, numeric)

    def integers(self, column: str) -> Ints:
        values = self.numbers(column)
        self.refuse((values % 1 != 0) | (abs(values) > 1e15), column, "Write a whole number there.")
        return values.astype(np.int64)

    def _each(self, column: str, convert: Callable[[str], object]) -> pd.Series:
        """Apply `convert` to every cell of a column. For speed, equal cells are converted once."""
        text = self.text(column)
        codes, distinct = pd.factorize(text)
        converted = np.array([convert(cell) for cell in distinct.tolist()], dtype=object)
        return pd.Series(converted[codes], text.index, dtype=object)

    def _refuse_thousands(self, column: str, distinct: list[str]) -> None:
        """Refuse numbers such as 1,000 or 1.000 if the mark might separate thousands."""
        for mark in ",.":
            marked = [cell for cell in distinct if mark in cell]
            if not marked or not all(map(_MAYBE_THOUSANDS.fullmatch, marked)):
                continue
            # A cell such as 1.000 is suspect if the column also has one such as 500. Someone who
            # writes 500 without decimals would not write one as 1.000, so it probably means 1000.
            has_bare = any(cell.isdigit() and int(cell) >= 100 for cell in distinct)
            is_padded = any(cell.endswith("0") for cell in marked)
            if (has_bare and is_padded) or mark != self._decimal_mark():
                remedy = (
                    f"The '{mark}' could mark decimals or thousands. "
                    "Write no thousands separator, and other than three decimals."
                )
                self.refuse(self.text(column).isin(marked), column, remedy)

    def _decimal_mark(self) -> str | None:
        """The table's decimal mark, "," or ".", as shown by any cell that can be read only one way.

        With no such cell it is ".", or None (unknown) if the file is separated by semicolons.
        """
        cells = pd.unique(self.cells.to_numpy().ravel())
        plain = [cell for cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell)]
        for mark in ",.":
            if any(map(re.compile(rf"[+-]?\d*[{mark}]\d+").fullmatch, plain)):
                return mark
        return None if self.separator == ";" else "."
