"""Reading a table from a text or Excel file, whatever its separator or the notes above it."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from lab_common.errors import InputError
from lab_common.files import check_size, decode, read_bytes
from lab_common.notices import warn
from lab_common.tables.table import Table
from lab_common.tables.vocabulary import as_number, column_name

Need = str | tuple[str, ...]  # a column's name, or the names that it may go by
Rows = Iterator[Sequence[str]]

MAX_ROWS = 1_000_000
MAX_CELLS = 30_000_000
MAX_HEADER_ROW = 50

_SEPARATORS = ",;\t| "
_FILLED_LINE = re.compile(rb'[^\s\0,;|"][^\r\n]*')


class NoTable(InputError):
    """The file has no header with the columns that are needed."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names
        """The column names in the row that came closest to being the header."""


def read_table(
    path: Path,
    *needs: Need,
    content: bytes | None = None,
    is_header: Callable[[list[str]], bool] = any,
    unnamed: Sequence[str] = (),
) -> Table:
    """Read a text or .xlsx table whose header is the first row that has every needed column.

    If `content` is given, it is read in place of the file's bytes, for a caller that must trim them
    first. `is_header` is a further test that a row's names must pass to count as the header. A
    table of numbers with no header gets the column names in `unnamed`.
    """
    content = read_bytes(path) if content is None else content
    wanted = [(need,) if isinstance(need, str) else need for need in needs]
    is_workbook = content.startswith(b"PK\x03\x04")
    try:
        readings = _sheets(path, content) if is_workbook else _rows_by_separator(path, content)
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
        titles = dict(zip(header.names, map(str.strip, header.titles), strict=False))
        return Table(path, _body(path, header), separator, titles)
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Look for a stray quote.") from None


def _rows_by_separator(path: Path, content: bytes) -> list[Rows]:
    """Split the file's rows into cells in several ways: by commas, by semicolons, and so on.

    The caller keeps the first way in which it finds the header that it needs.
    """
    # Refuse too many rows now, before decoding and splitting them takes up memory.
    if content.count(b"\n") + content.count(b"\r") > MAX_ROWS:
        _check_rows(path, sum(1 for _ in islice(_FILLED_LINE.finditer(content), MAX_ROWS + 1)))
    lines = io.StringIO(decode(path, content), newline="").readlines()
    return [csv.reader(lines, delimiter=sep, skipinitialspace=True) for sep in _SEPARATORS]


def _sheets(path: Path, content: bytes) -> list[Rows]:
    from openpyxl import load_workbook  # slow to import, and seldom needed

    try:
        check_size(path, sum(i.file_size for i in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        # openpyxl's warnings are about the cells' formatting, which we do not read.
        with warnings.catch_warnings(action="ignore"):
            workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except zipfile.BadZipFile, KeyError, OSError:
        workbook = None
    if not (workbook and workbook.worksheets):  # openpyxl finds no sheets in Strict Open XML
        raise InputError(
            f'{path} is not a readable .xlsx file. Save it as CSV, or as an "Excel Workbook" and '
            'not as "Strict Open XML".'
        )
    for sheet in workbook.worksheets:
        # Without this, every row is padded with empty cells as far as the furthest formatted cell.
        sheet.reset_dimensions()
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
    titles: Sequence[str] = ()


def _find_header(
    rows: Rows,
    wanted: Sequence[tuple[str, ...]],
    is_header: Callable[[list[str]], bool],
    unnamed: Sequence[str],
) -> _Header:
    """The first row that names every wanted column, or else the row that comes closest."""
    top = list(islice(rows, MAX_HEADER_ROW))
    first = next((row for row in top if any(row)), [])
    numbers = [as_number(cell) for cell in first if cell.strip()]
    if unnamed and len(numbers) == len(unnamed) and np.isfinite(numbers).all():
        given = iter(unnamed)
        names = [next(given) if cell.strip() else "" for cell in first]
        return _Header(True, 0, names, [], chain(top, rows))
    best = _Header(False, 0, [], wanted)
    for number, row in enumerate(top, start=1):
        names = [column_name(cell) for cell in row]
        missing = [need for need in wanted if not set(need) & set(names)]
        if not missing and is_header(names):
            return _Header(True, number, names, missing, chain(top[number:], rows), row)
        if len(missing) < len(best.missing) or not any(best.names):
            best = _Header(False, number, names, missing)
    return best


def _refuse_header(path: Path, nearest: _Header) -> NoReturn:
    if not any(nearest.names):
        raise NoTable(f"{path} holds no table. It is empty. Check the file.")
    absent = [" or ".join(f"'{name}'" for name in need) for need in nearest.missing]
    lack = " and ".join(f"no column {names}" for names in absent) or "no usable header"
    names = ", ".join(nearest.names)[:300]
    message = f"{path} has {lack}. Its header reads: {names}. Add or rename the column."
    raise NoTable(message, nearest.names)


def _body(path: Path, header: _Header) -> pd.DataFrame:
    """The rows below the header, without empty rows, repeated headers or unnamed columns."""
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
        if len(body) <= 1 and _is_qualtrics_header(cells, names):
            body.clear()
        elif any(cells) and not _repeats(cells, names, key):
            body[number] = cells[:width]
        if len(body) * width > MAX_CELLS:
            raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells. Split it up.")
    _check_rows(path, len(body))
    rows = [cells + [""] * (width - len(cells)) for cells in body.values()]
    frame = pd.DataFrame(rows, list(body), names[:width], dtype=object)
    return frame.loc[:, frame.columns != ""]


def _repeats(cells: Sequence[str], names: Sequence[str], key: int) -> bool:
    """Whether a row repeats the header. For speed, the cell in column `key` is compared first."""
    is_alike = key < len(cells) and cells[key].casefold() == names[key]
    return is_alike and list(map(column_name, cells)) == list(names)


def _is_qualtrics_header(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a row is one of the extra headers that the survey tool Qualtrics exports.

    Below the column names it writes a row of questions and, in a CSV file, a row of its own IDs.
    """
    is_of_questions = ("responseid", "Response ID") in zip(names, cells, strict=False)
    return is_of_questions or any(cell.startswith('{"ImportId"') for cell in cells)
