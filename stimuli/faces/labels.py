"""The labels table: what it says of each image file."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import say, warn
from lab_common.tables import Table, column_name, read_table, word
from lab_common.tables.rows import parse_where, rows_where
from stimuli.faces.class_names import GENDERS, spellings
from stimuli.faces.matching import FACE_COLUMN, Files, Match, Matches, face_column
from stimuli.faces.settings import FaceSettings

LABEL_COLUMNS = ("face_gender", "gender", "sex", "label", "class")
EYE_COLUMNS = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")
PERSON_COLUMNS = ("person", "person_id", "identity")
_PERHAPS_PERSONS = ("subject", "subject_id", "model", "actor", "target", "face_id", "id", "name")

LeftOut = list[tuple[str, str]]


@dataclass(frozen=True)
class Entry:
    """What the labels table says of one image file."""

    id: str
    file: int
    """The file's index in the list of the folder's images."""
    label: int = 0
    pupils: Floats | None = None
    attributes: Mapping[str, float] = field(default_factory=dict)
    persons: Mapping[str, str] = field(default_factory=dict)
    """The row's value in each column that may identify the pictured person, by column name."""


def label_files(
    files: Files, path: Path, settings: FaceSettings
) -> tuple[dict[int, Entry], dict[int, tuple[str, str]], LeftOut]:
    """Read the labels table, and match its rows to the image files.

    Returns three things: each file's entry, the name and fault of each file that has no usable
    label, and the rows that were not used. The first two are keyed by the file's index.
    """
    table = _table(path, settings)
    if not settings.judgements:
        table = table.where(rows_where(table, parse_where(settings.where)))
    label_column = _label_column(table, settings)
    id_column, matches = _ids(table, label_column, files, settings)
    ids, lines = table.text(id_column).tolist(), table.cells.index
    words = table.text(label_column).tolist() if label_column else [""] * len(table)
    labels = _labels(table, label_column, settings.classes) if label_column else [0] * len(table)
    pupils = _pupils(table)
    persons = {column: table.text(column).tolist() for column in _person_columns(table, settings)}
    attributes = _attributes(table, {id_column, label_column or "", *EYE_COLUMNS, *persons})

    rows_of: dict[int, list[int]] = defaultdict(list)
    unused = []
    for row, face_id in enumerate(ids):
        for fit in matches.get(face_id, ()):
            rows_of[fit.file].append(row)
        if face_id not in matches:
            unused.append((face_id or f"row {lines[row]}", "no image has this ID"))
    names = _names(files, matches)
    entries = {}
    faults = {
        file: (name, f"it has no row in {path.name}")
        for file, name in enumerate(files.names)
        if file not in rows_of
    }
    for file, rows in rows_of.items():
        name, row = names[file], rows[0]
        where = "rows " + ", ".join(str(lines[row]) for row in rows[:5])
        if len({(labels[row], pupils[row].tobytes()) for row in rows}) > 1:
            faults[file] = (name, f"{where} disagree about it; keep one")
            continue
        if not labels[row]:
            other = f"its label '{words[row][:60]}' is neither {' nor '.join(settings.classes)}"
            faults[file] = (name, other if words[row] else "it has no label")
        elif len(rows) > 1:
            unused.append((f"a duplicate of {name}", f"it is in {where}; used once"))
        eyes = None if np.isnan(pupils[row]).all() else pupils[row]
        values = {title: _agreed(column[rows]) for title, column in attributes.items()}
        who = {title: word(column[row]) for title, column in persons.items()}
        entries[file] = Entry(name, file, labels[row], eyes, values, who)
    if 2 * len(entries) < len(rows_of) and len(table) > 2 * len(rows_of):
        raise InputError(
            f"{path} has several rows that disagree for most pictures. If they are people's "
            "answers, give the table as --judgements."
        )
    return entries, faults, unused


def is_labels_table(path: Path, settings: FaceSettings) -> bool:
    """Whether the file holds the pictures' labels, and not people's judgements.

    A table of judgements may have a column `sex` too, but there it describes the raters.
    """
    try:
        return not _table(path, settings).first_of("rater", "participant", "response")
    except InputError as error:
        warn(f"{error} It is not used for labels.")
        return False


def _table(path: Path, settings: FaceSettings) -> Table:
    """Read the labels table. With judgements, it may hold only eye coordinates or persons."""
    needed = [column_name(settings.label_column)] if settings.label_column else [*LABEL_COLUMNS]
    if settings.judgements and not settings.label_column:
        needed += [EYE_COLUMNS[0], column_name(settings.persons) or "person"]
    return read_table(path, tuple(needed), is_header=lambda names: sum(map(bool, names)) > 1)


def _label_column(table: Table, settings: FaceSettings) -> str | None:
    wanted = (column_name(settings.label_column),) if settings.label_column else LABEL_COLUMNS
    present = [column for column in wanted if column in table]
    if len(present) > 1:
        raise InputError(
            f"{table.path} has both '{present[0]}' and '{present[1]}'. "
            "Name the one to use as label_column under [stimuli] in study.toml."
        )
    return present[0] if present else None


def _ids(
    table: Table, label_column: str | None, files: Files, settings: FaceSettings
) -> tuple[str, Matches]:
    others = table.cells.columns.difference([label_column, *EYE_COLUMNS], sort=False)
    columns = [column_name(settings.id_column)] if settings.id_column else others
    column, matches = face_column(table, columns, files, "id_column")
    say(f"{table.path.name} names the pictures in its column '{column}'.")
    if column not in (column_name(settings.persons), *PERSON_COLUMNS):
        remedy = (
            "Keep one image for each ID, or write whole file names as IDs. If both show one "
            f'person, set persons = "{column}" under [stimuli] in study.toml.'
        )
        by_name = {i: fits for i, fits in matches.items() if not all(f.is_folder for f in fits)}
        files.refuse_several(table, by_name, remedy)
    return column, matches


def _names(files: Files, matches: Matches) -> dict[int, str]:
    """Each file's ID, as matched in the table. Files that share an ID go by their own names."""
    fits: dict[int, Match] = {fit.file: fit for each in matches.values() for fit in each}
    uses = Counter(fit.spelling for fit in fits.values())
    return {
        file: fit.spelling if uses[fit.spelling] == 1 else files.own_id(file)
        for file, fit in fits.items()
    }


def _person_columns(table: Table, settings: FaceSettings) -> Sequence[str]:
    if settings.persons in ("folder", "none"):
        return []
    if settings.persons:
        return [column_name(settings.persons)]
    return [column for column in (*PERSON_COLUMNS, *_PERHAPS_PERSONS) if column in table]


def _agreed(values: Floats) -> float:
    return values[0] if (values == values[0]).all() else np.nan


def _labels(table: Table, column: str, classes: tuple[str, str]) -> list[int]:
    """Each row's label: -1 for the first class, +1 for the second, and 0 for anything else."""
    names = [word(name) for name in classes]
    female, male = GENDERS
    # In a table, the code -1 means female, whichever order the two classes are named in.
    first = 1 if names[0] in male and names[1] in female else -1
    meanings = {} if "1" in names else {"-1": first, "1": -first}
    for name, label in zip(names, (-1, 1), strict=True):
        meanings |= dict.fromkeys(spellings(name), label)
    meanings |= {names[0]: -1, names[1]: 1}
    words = table.words(column)
    # In a table that has no -1, the code 1 could mean either class, so it is refused.
    if "-1" not in set(words) and "1" not in names:
        remedy = (
            f"That code could mean either class. Write {classes[0]} and {classes[1]}, or -1 and "
            "+1, or give the two codes as `classes` under [stimuli] in study.toml."
        )
        table.refuse((words == "1") & (table.text(column) != "+1"), column, remedy)
    return [meanings.get(cell, 0) for cell in words]


def _pupils(table: Table) -> Floats:
    """(rows, 2, 2) the x and y of the left and right eye, NaN where the table gives none."""
    if not table.first_of(*EYE_COLUMNS):
        return np.full((len(table), 2, 2), np.nan)
    values = np.column_stack([table.numbers_in(name, table.given(name)) for name in EYE_COLUMNS])
    for column, empty in zip(EYE_COLUMNS, np.isnan(values).T, strict=True):
        partial = empty & ~np.isnan(values).all(axis=1)
        table.refuse(partial, column, "Give all four eye coordinates, or none.")
    return values.reshape(-1, 2, 2)


def _attributes(table: Table, taken: set[str]) -> dict[str, Floats]:
    """The values of the other columns that hold mostly numbers, by name.

    The prefix `face_` is dropped, so the London Set's `face_age` becomes `age`.
    """
    found = {}
    for column in table.cells.columns.difference([*taken, "id"]):
        short = column.removeprefix("face_")
        try:
            numbers = table.are_numbers(column).sum()
            is_numeric = 2 * numbers >= max(1, int(table.given(column).sum()))
            if is_numeric and not FACE_COLUMN.fullmatch(column):
                values = table.numbers_among_words(column)
                found[column if short in table else short] = values
        except InputError as error:
            warn(f"{error} Until then, {column} is not an attribute.")
    return found
