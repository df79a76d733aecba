"""Writing tables that are safe to open in a spreadsheet."""

from pathlib import Path

import numpy as np
import pandas as pd

from lab_common.files import write_text
from lab_common.tables.vocabulary import as_number


def write_table(table: pd.DataFrame, path: Path) -> None:
    write_text(path, table_text(table))


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """Write a table as the BIDS data standard asks: separated by tabs, with n/a where missing."""
    write_text(path, table_text(table, sep="\t", missing="n/a"))


def table_text(table: pd.DataFrame, *, sep: str = ",", missing: str = "") -> str:
    """The table as CSV text, escaped so that a spreadsheet runs no cell as a formula."""
    safe = table.rename(columns=as_text)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(lambda c: as_text(c) if isinstance(c, str) else c)
    return safe.to_csv(index=False, sep=sep, na_rep=missing, lineterminator="\n")


def as_text(cell: str) -> str:
    """Put an apostrophe before text such as "=A1", which a spreadsheet would run as a formula."""
    runs = cell.lstrip().startswith(("=", "+", "-", "@")) and not np.isfinite(as_number(cell))
    return f"'{cell}" if runs else cell
