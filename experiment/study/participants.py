"""participants.csv: the user's own table, with a row for each subject and any columns."""

import csv
import io
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from experiment.records.ids import normalised_id
from lab_common.errors import InputError, suggest
from lab_common.files import decode, encoded_like, read_bytes, write_bytes
from lab_common.phrases import listed
from lab_common.tables import Table, as_text, column_name, read_table

_ID_COLUMNS = ("subject", "participant_id", "participant", "subject_id", "id")


@dataclass(frozen=True)
class Participants:
    table: Table
    id_column: str

    @property
    def columns(self) -> list[str]:
        """The names of all columns except the ID column."""
        return [name for name in dict.fromkeys(self.table.cells.columns) if name != self.id_column]

    def __contains__(self, subject: str) -> bool:
        return normalised_id(subject) in set(self._ids)

    def rows_of(self, subjects: Collection[str]) -> Table:
        """The rows of these subjects, indexed by subject and in the file's order.

        A subject who has no row is left out.
        """
        owners = self._ids.map({normalised_id(subject): subject for subject in subjects})
        owned = self.table.where(owners.notna())
        owners = owners.dropna()
        is_repeat = owned.cells.assign(**{self.id_column: owners}).duplicated()
        remedy = "Another row has this subject too, and differs. Keep one of them."
        owned.refuse(owners.duplicated() & ~is_repeat, self.id_column, remedy)
        return replace(owned, cells=owned.cells.set_axis(owners)[~is_repeat.to_numpy()])

    def values(self, column: str, subjects: Collection[str]) -> pd.Series:
        """A column's non-empty cells, by subject. Words differing only in case are spelt alike."""
        return _filled(self.rows_of(subjects), column)

    def groups(self, between: Sequence[str], subjects: Sequence[str]) -> pd.DataFrame:
        """Each subject's group in each of the columns `between`, such as patient or control.

        Subjects come in the file's order.
        """
        self.check_columns(between, "`between` under [analysis]")
        columns = {}
        for factor in between:
            columns[factor] = levels = self.values(factor, subjects)
            if absent := [subject for subject in subjects if subject not in levels.index]:
                raise InputError(
                    f"{self.table.path} gives no {factor} for {listed(absent)}. Add it there, or "
                    "exclude them in study.toml."
                )
        return pd.DataFrame(columns)

    def levels(self, factor: str) -> list[str]:
        """The distinct values in a factor's column."""
        return _filled(self.table, factor).unique().tolist()

    def check_columns(self, columns: Sequence[str], setting: str) -> None:
        for column in columns:
            if column not in self.columns:
                raise InputError(
                    f"{setting} names '{column}', but {self.table.path} has no such column. "
                    + suggest(column, self.columns)
                )

    def add(self, subject: str, answers: Mapping[str, str]) -> None:
        """Append a row, with the answers by column."""
        cells = {self.id_column: subject} | {name: as_text(text) for name, text in answers.items()}

        def with_row(rows: list[list[str]]) -> list[list[str]]:
            header = next(row for row in rows if self.id_column in map(column_name, row))
            while not any(rows[-1]):
                rows.pop()
            return [*rows, [cells.get(column_name(title), "") for title in header]]

        self._rewrite(with_row)

    def erase(self, subject: str) -> None:
        numbers = set(self._ids.index[self._ids == normalised_id(subject)])
        self._rewrite(lambda rows: [r for n, r in enumerate(rows, start=1) if n not in numbers])

    @property
    def _ids(self) -> pd.Series:
        """The ID column, normalised for matching, as a spreadsheet turns 007 into 7."""
        return self.table.text(self.id_column).map(normalised_id)

    def _rewrite(self, change: Callable[[list[list[str]]], list[list[str]]]) -> None:
        """Write the file again with `change` applied to its rows, keeping its separator."""
        path, separator = self.table.path, self.table.separator
        content = read_bytes(path)
        lines = io.StringIO(decode(path, content), newline="")
        # If the separator is a space, an empty cell would vanish without its quotes.
        quoting: Any = csv.QUOTE_ALL if separator == " " else csv.QUOTE_MINIMAL
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
            text = io.StringIO()
            csv.writer(text, delimiter=separator, quoting=quoting).writerows(change(rows))
            write_bytes(path, encoded_like(content, text.getvalue()))
        except csv.Error as error:
            raise InputError(f"{path} has a stray quote ({error}). Mend it.") from None
        except UnicodeEncodeError:
            raise InputError(f"{path} cannot hold those letters. Save it as UTF-8.") from None


def _filled(table: Table, column: str) -> pd.Series:
    """A column's non-empty cells. "none" counts as a value, as in a column of drugs taken."""
    rows = table.where(table.given(column) | (table.words(column) == "none"))
    return rows.text(column).groupby(rows.words(column)).transform("first")


def read_participants(path: Path) -> Participants:
    if not path.exists():
        raise InputError(
            f"There is no {path}. Write one, with a column subject and a row for each participant."
        )
    table = read_table(path, _ID_COLUMNS)
    return Participants(table, table.first_of(*_ID_COLUMNS) or "")
