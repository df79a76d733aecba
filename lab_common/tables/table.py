"""A table that has been read, and the meaning of its cells."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from lab_common.arrays import Bools, Floats, Ints
from lab_common.errors import InputError, suggest

T = TypeVar("T")

YES_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
YES_NO |= {"1.0": True, "1,0": True, "0.0": False, "0,0": False}

_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def column_name(text: str) -> str:
    """The spelling under which a column is known: 'N Correct ' is `n_correct`."""
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


@dataclass(frozen=True)
class Table:
    """Stripped text cells, indexed by their row in the file, with typed access by column."""

    path: Path
    cells: pd.DataFrame
    separator: str = ""

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> "Table":
        """A DataFrame as if it had been saved, with its rows counted from 0."""
        frame = frame.reset_index(drop=not any(frame.index.names))
        cells = frame.astype(object).map(lambda cell: str(cell).strip()).where(frame.notna(), "")
        names = [column_name(str(name)) for name in frame.columns]
        return cls(Path("The DataFrame"), cells.astype(object).set_axis(names, axis=1))

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def first_of(self, *columns: str) -> str | None:
        return next((column for column in columns if column in self), None)

    def where(self, keep: Bools | pd.Series) -> "Table":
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
        if cells.ndim > 1:
            raise InputError(f"{self.path} has more than one column '{column}'. Keep one.")
        return cells

    def choice(self, column: str, meanings: Mapping[str, T]) -> list[T]:
        """Each cell's meaning, in any letter case. The keys of `meanings` are lower case."""
        words = self.text(column).map(str.casefold)
        if (unknown := ~words.isin(list(meanings))).any():
            self.refuse(unknown, column, suggest(words[unknown].iloc[0], meanings))
        return [meanings[word] for word in words.tolist()]

    def flags(self, column: str) -> Bools:
        return np.array(self.choice(column, YES_NO), dtype=bool)

    def numbers(self, column: str, *, optional: bool = False) -> Floats:
        """Finite numbers, with a decimal point or comma. Optional empty cells are NaN."""
        text = self.text(column)
        codes, distinct = pd.factorize(text)
        self._refuse_thousands(column, distinct.tolist())
        values = np.array([as_number(cell) for cell in distinct.tolist()], dtype=float)[codes]
        bad = ~np.isfinite(values)
        self.refuse(bad & (text != "") if optional else bad, column, "Write a plain number there.")
        return values

    def integers(self, column: str) -> Ints:
        values = self.numbers(column)
        self.refuse((values % 1 != 0) | (abs(values) > 1e15), column, "Write a whole number there.")
        return values.astype(np.int64)

    def _refuse_thousands(self, column: str, distinct: list[str]) -> None:
        for mark in ",.":
            marked = [cell for cell in distinct if mark in cell]
            if not marked or not all(map(_MAYBE_THOUSANDS.fullmatch, marked)):
                continue
            # Whoever writes 500 for a whole number does not write 1.000 for another.
            has_bare = any(cell.isdigit() and int(cell) >= 100 for cell in distinct)
            is_padded = any(cell.endswith("0") for cell in marked)
            if (has_bare and is_padded) or mark != self._decimal_mark():
                remedy = (
                    f"The '{mark}' could mark decimals or thousands. "
                    "Write no thousands separator, and other than three decimals."
                )
                self.refuse(self.text(column).isin(marked), column, remedy)

    def _decimal_mark(self) -> str | None:
        """The one that some cell shows beyond doubt. Between semicolons, either may be meant."""
        cells = pd.unique(self.cells.to_numpy().ravel())
        plain = [cell for cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell)]
        for mark in ",.":
            if any(map(re.compile(rf"[+-]?\d*[{mark}]\d+").fullmatch, plain)):
                return mark
        return None if self.separator == ";" else "."


def as_number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-").replace("_", "?"))
    except ValueError:
        return np.nan
