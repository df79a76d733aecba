"""The private key from a study's IDs to the numbers under which they are exported."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from experiment.records.ids import normalised_id
from lab_common.errors import InputError
from lab_common.tables import read_table, write_table

# A prefix that protects IDs: a spreadsheet turns 001 into 1 and 3-4 into a date, but leaves id:001
# alone.
_EXACT = "id:"
_COLUMNS = ("kind", "study_id", "exported_id")


class ExportKey:
    """Numbers the subjects and faces, so that each keeps its own number in every export."""

    def __init__(self, path: Path, known: dict[str, Collection[str]]) -> None:
        """`known` has every ID in the study, exported or not, by its kind: "sub" or "face"."""
        self._path = path
        self._numbers: dict[str, dict[str, int]] = {kind: {} for kind in known}
        if path.exists():
            self._read(known)

    def labels(self, kind: str, names: Sequence[str]) -> dict[str, str]:
        numbers = self._numbers[kind]
        for name in names:
            if name not in numbers:
                numbers[name] = max(numbers.values(), default=0) + 1
        return {name: f"{kind}-{numbers[name]:02d}" for name in names}

    def save(self, path: Path) -> None:
        rows = [
            (kind, name, label, _EXACT + name)
            for kind, numbers in self._numbers.items()
            for name, label in self.labels(kind, list(numbers)).items()
        ]
        write_table(pd.DataFrame(rows, columns=[*_COLUMNS, "exact_id"]), path)

    def _read(self, known: dict[str, Collection[str]]) -> None:
        table = read_table(self._path, *_COLUMNS)
        restore = "Restore the file from a backup."
        kinds = table.choice("kind", {kind: kind for kind in known})
        digits = table.text("exported_id").str.extract(r"^[a-z]+-(\d+)$", expand=False)
        table.refuse(digits.isna(), "exported_id", restore)
        exact = table.cells.get("exact_id", [""] * len(table))
        for row, kind, cell, spelt, number in zip(
            table.cells.index, kinds, table.text("study_id"), exact, map(int, digits), strict=True
        ):
            where, numbers = f"{self._path}, row {row}", self._numbers[kind]
            name = spelt.removeprefix(_EXACT) or _recognised(cell, known[kind], where)
            if name in numbers or number in numbers.values():
                raise InputError(f"{where} repeats an ID or a number. {restore}")
            numbers[name] = number


def _recognised(cell: str, known: Collection[str], where: str) -> str:
    """The study's ID that `cell` stands for, in a row of the key that has no `exact_id`.

    A spreadsheet may have rewritten the cell, for example 001 as 1.
    """
    cell = cell.removeprefix("'")
    alike = (
        [cell] if cell in known else [n for n in known if normalised_id(n) == normalised_id(cell)]
    )
    if len(alike) == 1:
        return alike[0]
    if alike or cell[:1].isdigit():
        raise InputError(
            f"{where}: it is unclear who or what '{cell}' is, and a spreadsheet may have changed "
            f"it. In a column exact_id, write {_EXACT} and then the ID as it was, such as "
            f"{_EXACT}001."
        )
    # No ID in the study matches, so take this to be someone whose folder has been deleted.
    return cell
