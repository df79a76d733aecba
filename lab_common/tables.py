"""The one reader and writer of tables, for files as people really save them."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NoReturn, TypeVar

import numpy as np
import pandas as pd

from lab_common.arrays import Bools, Floats, Ints
from lab_common.errors import InputError, suggest
from lab_common.files import check_size, decode, read_bytes, write_text

T = TypeVar("T")
Need = str | tuple[str, ...]  # a column's name, or the names that it may go by
Rows = Iterator[Sequence[str]]

MAX_ROWS = 1_000_000
MAX_HEADER_ROW = 50
YES_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
YES_NO |= {"1.0": True, "1,0": True, "0.0": False, "0,0": False}

_SEPARATORS = ",;\t| "
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+")


def column_name(text: str) -> str:
    """The spelling under which a column is known: 'N Correct ' is `n_correct`."""
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


@dataclass(frozen=True)
class Table:
    """Stripped text cells, indexed by their row in the file, with typed access by column."""

    path: Path
    cells: pd.DataFrame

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
        values = np.array([_number(cell) for cell in distinct.tolist()], dtype=float)[codes]
        bad = ~np.isfinite(values)
        self.refuse(bad & (text != "") if optional else bad, column, "Write a plain number there.")
        return values

    def integers(self, column: str) -> Ints:
        values = self.numbers(column)
        self.refuse((values % 1 != 0) | (abs(values) > 1e15), column, "Write a whole number there.")
        return values.astype(np.int64)

    def _refuse_thousands(self, column: str, distinct: list[str]) -> None:
        """1,250 is a decimal only in a table that shows decimal commas, and 1.250 only outside."""
        for mark in ",.":
            marked = [cell for cell in distinct if mark in cell]
            doubtful = marked and all(map(_MAYBE_THOUSANDS.fullmatch, marked))
            if doubtful and self._has_decimal_commas() != (mark == ","):
                remedy = (
                    f"The '{mark}' could mark decimals or thousands. "
                    "Use one decimal mark throughout, and no thousands separator."
                )
                self.refuse(self.text(column).isin(marked), column, remedy)

    def _has_decimal_commas(self) -> bool:
        return any(
            _DECIMAL_COMMA.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
            for cell in pd.unique(self.cells.to_numpy().ravel())
        )


def read_table(path: Path, *needs: Need, content: bytes | None = None) -> Table:
    """Read a text or .xlsx table whose header is the first row that has every needed column.

    `content` stands in for the file's bytes, for a caller that must trim them first.
    """
    content = read_bytes(path) if content is None else content
    wanted = [(need,) if isinstance(need, str) else need for need in needs]
    is_workbook = content.startswith(b"PK\x03\x04")
    try:
        readings = _sheets(path, content) if is_workbook else _splittings(path, content)
        headers = [_find_header(rows, wanted) for rows in readings]
        fitting = [i for i, (_, _, missing) in enumerate(headers) if not missing]
        if not fitting:
            _refuse_header(path, *min(headers, key=lambda h: (len(h[2]), -len(h[1])))[1:])
        if is_workbook and len(fitting) > 1:
            raise InputError(f"{path} has this table on {len(fitting)} sheets. Keep one.")
        row, names, _ = headers[fitting[0]]
        return Table(path, _body(path, readings[fitting[0]], names, row))
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Look for a stray quote.") from None


def write_table(table: pd.DataFrame, path: Path, *, sep: str = ",", missing: str = "") -> None:
    """Write a table in which no text can run as a spreadsheet formula."""
    safe = table.rename(columns=as_text)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(lambda c: as_text(c) if isinstance(c, str) else c)
    write_text(path, safe.to_csv(index=False, sep=sep, na_rep=missing, lineterminator="\n"))


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    runs = cell.lstrip().startswith(("=", "+", "-", "@")) and not np.isfinite(_number(cell))
    return f"'{cell}" if runs else cell


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-").replace("_", "?"))
    except ValueError:
        return np.nan


def _splittings(path: Path, content: bytes) -> list[Rows]:
    """The rows under each separator. The header will show which one is meant."""
    lines = io.StringIO(decode(path, content), newline="").readlines()
    return [csv.reader(lines, delimiter=sep, skipinitialspace=True) for sep in _SEPARATORS]


def _sheets(path: Path, content: bytes) -> list[Rows]:
    from openpyxl import load_workbook  # slow to import, and seldom needed

    try:
        check_size(path, sum(i.file_size for i in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise InputError(f"{path} is not a readable .xlsx file. Save it as CSV.") from None
    return [
        (["" if cell is None else str(cell) for cell in row] for row in sheet.values)
        for sheet in workbook.worksheets
    ]


def _find_header(
    rows: Rows, wanted: Sequence[tuple[str, ...]]
) -> tuple[int, list[str], Sequence[tuple[str, ...]]]:
    """Row number, names and missing columns of the first full header, or else of the nearest."""
    best: tuple[int, list[str], Sequence[tuple[str, ...]]] = (0, [], wanted)
    for number, row in enumerate(islice(rows, MAX_HEADER_ROW), start=1):
        names = [column_name(cell) for cell in row]
        missing = [need for need in wanted if not set(need) & set(names)]
        if not missing:
            return number, names, missing
        if len(missing) < len(best[2]) or not any(best[1]):
            best = (number, names, missing)
    return best


def _refuse_header(path: Path, names: list[str], missing: Sequence[tuple[str, ...]]) -> NoReturn:
    absent = " and no column ".join(" or ".join(f"'{n}'" for n in need) for need in missing)
    found = f"Its header reads: {', '.join(names)[:300]}." if any(names) else "It is empty."
    raise InputError(f"{path} has no column {absent}. {found} Add or rename the column.")


def _body(path: Path, rows: Iterable[Sequence[str]], names: list[str], above: int) -> pd.DataFrame:
    width = max(i for i, name in enumerate(names) if name) + 1
    key = next(i for i, name in enumerate(names) if name)
    body: dict[int, list[str]] = {}
    for number, row in enumerate(rows, start=above + 1):
        if number > MAX_ROWS:
            raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split it up.")
        cells = list(map(str.strip, row))
        if any(cells[width:]):
            raise InputError(
                f"{path}, row {number}: there are more cells than the header has names. "
                "Name every column, and quote cells that hold the separator."
            )
        cells = cells[:width] + [""] * (width - len(cells))
        is_header = cells[key].casefold() == names[key] and [*map(column_name, row)] == names
        if any(cells) and not is_header:
            body[number] = cells
    frame = pd.DataFrame(list(body.values()), list(body), names[:width], dtype=object)
    return frame.loc[:, frame.columns != ""]
