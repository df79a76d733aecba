"""The one reader and writer of tables, for files as people really save them."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeVar

import numpy as np
import pandas as pd

from lab_common.arrays import Bools, Floats, Ints
from lab_common.errors import InputError, suggest
from lab_common.files import check_size, decode, read_bytes, write_text
from lab_common.notices import warn

T = TypeVar("T")
Need = str | tuple[str, ...]  # a column's name, or the names that it may go by
Rows = Iterator[Sequence[str]]

MAX_ROWS = 1_000_000
MAX_HEADER_ROW = 50
YES_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
YES_NO |= {"1.0": True, "1,0": True, "0.0": False, "0,0": False}

_SEPARATORS = ",;\t| "
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FILLED_LINE = re.compile(rb'[^\s\0,;|"][^\r\n]*')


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
        values = np.array([_number(cell) for cell in distinct.tolist()], dtype=float)[codes]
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


def read_table(
    path: Path,
    *needs: Need,
    content: bytes | None = None,
    is_header: Callable[[list[str]], bool] = any,
    unnamed: Sequence[str] = (),
) -> Table:
    """Read a text or .xlsx table whose header is the first row that has every needed column.

    `content` stands in for the file's bytes, for a caller that must trim them first. A header's
    names must also pass `is_header`. A table of bare numbers gets the names `unnamed`.
    """
    content = read_bytes(path) if content is None else content
    wanted = [(need,) if isinstance(need, str) else need for need in needs]
    is_workbook = content.startswith(b"PK\x03\x04")
    try:
        readings = _sheets(path, content) if is_workbook else _splittings(path, content)
        headers = [_find_header(rows, wanted, is_header, unnamed) for rows in readings]
        fitting = [i for i, header in enumerate(headers) if header.found]
        if not fitting:
            _refuse_header(path, min(headers, key=lambda h: (len(h.missing), -len(h.names))))
        if is_workbook and len(fitting) > 1:
            raise InputError(f"{path} has this table on {len(fitting)} sheets. Keep one.")
        header = headers[fitting[0]]
        if header.row == 0:
            warn(f"{path} has no header. Its columns were taken as {', '.join(unnamed)}.")
        separator = "" if is_workbook else _SEPARATORS[fitting[0]]
        return Table(path, _body(path, header), separator)
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Look for a stray quote.") from None


def write_table(table: pd.DataFrame, path: Path, *, sep: str = ",", missing: str = "") -> None:
    write_text(path, table_text(table, sep=sep, missing=missing))


def table_text(table: pd.DataFrame, *, sep: str = ",", missing: str = "") -> str:
    """A table in which no text can run as a spreadsheet formula."""
    safe = table.rename(columns=as_text)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(lambda c: as_text(c) if isinstance(c, str) else c)
    return safe.to_csv(index=False, sep=sep, na_rep=missing, lineterminator="\n")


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
    if content.count(b"\n") + content.count(b"\r") > MAX_ROWS:  # before they take up memory
        _check_rows(path, sum(1 for _ in islice(_FILLED_LINE.finditer(content), MAX_ROWS + 1)))
    lines = io.StringIO(decode(path, content), newline="").readlines()
    return [csv.reader(lines, delimiter=sep, skipinitialspace=True) for sep in _SEPARATORS]


def _sheets(path: Path, content: bytes) -> list[Rows]:
    from openpyxl import load_workbook  # slow to import, and seldom needed

    try:
        check_size(path, sum(i.file_size for i in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise InputError(f"{path} is not a readable .xlsx file. Save it as CSV.") from None
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # or every row is padded to the furthest formatted cell
    return [
        (["" if cell is None else str(cell) for cell in row] for row in sheet.values)
        for sheet in workbook.worksheets
    ]


def _check_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split it up.")


class _Header(NamedTuple):
    found: bool
    row: int
    names: list[str]
    missing: Sequence[tuple[str, ...]]
    below: Iterable[Sequence[str]] = ()


def _find_header(
    rows: Rows,
    wanted: Sequence[tuple[str, ...]],
    is_header: Callable[[list[str]], bool],
    unnamed: Sequence[str],
) -> _Header:
    """The first full header, or else the nearest."""
    top = list(islice(rows, MAX_HEADER_ROW))
    first = next((row for row in top if any(row)), [])
    numbers = [_number(cell) for cell in first if cell.strip()]
    if unnamed and len(numbers) == len(unnamed) and np.isfinite(numbers).all():
        given = iter(unnamed)
        names = [next(given) if cell.strip() else "" for cell in first]
        return _Header(True, 0, names, [], chain(top, rows))
    best = _Header(False, 0, [], wanted)
    for number, row in enumerate(top, start=1):
        names = [column_name(cell) for cell in row]
        missing = [need for need in wanted if not set(need) & set(names)]
        if not missing and is_header(names):
            return _Header(True, number, names, missing, chain(top[number:], rows))
        if len(missing) < len(best.missing) or not any(best.names):
            best = _Header(False, number, names, missing)
    return best


def _refuse_header(path: Path, nearest: _Header) -> NoReturn:
    if not any(nearest.names):
        raise InputError(f"{path} holds no table. It is empty. Check the file.")
    absent = [" or ".join(f"'{name}'" for name in need) for need in nearest.missing]
    lack = " and ".join(f"no column {names}" for names in absent) or "no usable header"
    names = ", ".join(nearest.names)[:300]
    raise InputError(f"{path} has {lack}. Its header reads: {names}. Add or rename the column.")


def _body(path: Path, header: _Header) -> pd.DataFrame:
    names = header.names
    width = max(i for i, name in enumerate(names) if name) + 1
    key = next(i for i, name in enumerate(names) if name)
    body: dict[int, list[str]] = {}
    for number, row in enumerate(header.below, start=header.row + 1):
        if not any(row):
            continue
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
    _check_rows(path, len(body))
    frame = pd.DataFrame(list(body.values()), list(body), names[:width], dtype=object)
    return frame.loc[:, frame.columns != ""]
