"""Choosing a table's rows with `--where`, and finding the columns that a user might choose by."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from lab_common.arrays import Bools
from lab_common.errors import InputError
from lab_common.phrases import listed
from lab_common.tables.table import Table
from lab_common.tables.vocabulary import OF_TRIALS, column_name, word

Where = dict[str, set[str]]
"""For each column, the values that a chosen row may have. ANY allows every value."""
ANY = "*"
# A column that counts 1, 2, 3... is usually the trial number. But if it has no more distinct values
# than this, it may number the participants instead.
_MOST_PEOPLE_IN_TURN = 8


def parse_where(conditions: str | Sequence[str] | None) -> Where:
    where: Where = defaultdict(set)
    for condition in [conditions] if isinstance(conditions, str) else conditions or ():
        column, equals, value = str(condition).partition("=")
        if not (column.strip() and equals):
            raise InputError("Write --where as COLUMN=VALUE, such as task=main.")
        where[column_name(column)].add(word(value))
    return dict(where)


def rows_where(table: Table, where: Where) -> Bools:
    """Which rows have one of the allowed values in every column that `where` names."""
    chosen = np.ones(len(table), dtype=bool)
    for column, values in where.items():
        words = table.words(column)
        if absent := sorted(values - {ANY, *words.unique()}):
            raise InputError(
                f"{table.path}: no row has '{absent[0]}' in {table.title(column)}, which holds "
                f"{listed(table.text(column).unique(), 10)}. Correct --where."
            )
        chosen &= ANY in values or words.isin(values).to_numpy()
    return chosen


def unused_columns(table: Table, used: Collection[str | None], *, of_trials: bool) -> list[str]:
    """The columns, other than those `used`, that might tell apart people, questions or conditions.

    Columns with the fewest distinct values come first. If each row is a trial (`of_trials`), a
    column that counts upwards is taken for the trial number and left out.
    """
    names = table.cells.columns
    sizes = {}
    for column in (name for name in names[~names.duplicated(keep=False)] if name not in used):
        size = table.text(column).nunique()
        if size < 2:
            continue
        numbers = pd.to_numeric(table.text(column), errors="coerce")
        is_named_block = column in ("block", "session") and numbers.isna().all()
        is_counter = (
            of_trials and size > _MOST_PEOPLE_IN_TURN and (numbers.diff() == 1).mean() > 0.8
        )
        if is_named_block or not (OF_TRIALS.fullmatch(column) or is_counter):
            sizes[column] = size
    return sorted(sizes, key=lambda column: sizes[column])


def where_advice(table: Table, column: str, value: str = "") -> str:
    """Advice on using `--where` with this column. Its example is `value`, or the commonest one."""
    cells = table.text(column)
    example = option_value(f"{column}={value or cells.mode()[0]}")
    return (
        f"{table.title(column)} holds {listed(cells.replace('', '(empty)').unique(), 6)}. To keep "
        f"one kind of row, add an option such as --where {example}"
    )


def option_value(text: str) -> str:
    """The text as it must be typed on a command line, in quotes if it needs them.

    Double quotes are the ones that every system's shell understands.
    """
    return text if re.fullmatch(r"[\w.,=-]*\w", text) else f'"{text}"'
