"""Classes and numbers, as people write them in tables about faces."""

import re
from unicodedata import normalize

import numpy as np
import pandas as pd

from lab_common.arrays import Bools, Floats
from lab_common.notices import warn
from lab_common.tables import Table
from stimuli.faces.matching import listed

GENDERS = (("female", "f", "woman", "women", "w"), ("male", "m", "man", "men"))

_MISSING = ("", "na", "n/a", "nan", "#n/a", "<na>", "null", "none", "undefined", "-", ".")
_NUMBER = re.compile(r"[+−-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


def word(cell: str) -> str:
    """A label without case or the ways of writing a whole number: '+1.0' is '1'."""
    plain = normalize("NFKC", cell).strip().casefold().replace("−", "-")
    return re.sub(r"^\+?(-?\d+)([.,]0+)?$", r"\1", plain)


def spellings(name: str) -> tuple[str, ...]:
    """The words that stand for a class."""
    return next((gender for gender in GENDERS if word(name) in gender), (word(name),))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def are_given(cells: pd.Series) -> Bools:
    missing = [cell for cell in cells.unique() if cell.casefold() in _MISSING]
    return ~cells.isin(missing).to_numpy()


def are_numbers(cells: pd.Series) -> Bools:
    return cells.isin([cell for cell in cells.unique() if is_number(cell)]).to_numpy()


def numbers(table: Table, column: str, rows: Bools) -> Floats:
    """The numbers in these rows, and NaN in the others."""
    values = np.full(len(table), np.nan)
    values[rows] = table.where(rows).numbers(column)
    return values


def numbers_among_words(table: Table, column: str) -> Floats:
    """For a column that the faces can do without. Words become NaN, and are named."""
    cells = table.text(column)
    numeric = are_numbers(cells)
    if len(words := cells[are_given(cells) & ~numeric]):
        named = listed((f"'{cell[:20]}' in row {row}" for row, cell in words.items()), 5)
        warn(f"{table.path.name}: {column} is taken as empty where it is no number: {named}.")
    return numbers(table, column, numeric)
