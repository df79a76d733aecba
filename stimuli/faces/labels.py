"""The labels table, and which of its rows belongs to which image file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from unicodedata import normalize

import numpy as np

from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.tables import Table, column_name, read_table
from stimuli.faces.settings import FaceSettings

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".pgm", ".ppm", ".bmp", ".webp")
ID_COLUMNS = ("file", "filename", "file_name", "image", "photo", "face_id", "id", "face", "name")
LABEL_COLUMNS = ("face_gender", "gender", "sex", "label", "class")
EYE_COLUMNS = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")

_GENDERS = (("female", "f", "woman", "women", "w"), ("male", "m", "man", "men"))
_MISSING = ("", "na", "n/a", "nan", "#n/a")
_PARTS = re.compile(r"\d+|[^\W\d_]+")

Key = str | tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    id: str
    """As the file's name spells it, so that it outlives a spreadsheet's loss of leading zeros."""
    path: Path
    label: int
    pupils: Floats | None
    attributes: Mapping[str, float]


def label_files(
    folder: Path, files: Sequence[Path], table_path: Path, settings: FaceSettings
) -> tuple[list[Entry], list[tuple[str, str]]]:
    """The labelled files in order of ID, and the name and fault of every other file and row."""
    wanted = (column_name(settings.label_column),) if settings.label_column else LABEL_COLUMNS
    table = read_table(table_path, ID_COLUMNS, wanted)
    id_column = next(column for column in ID_COLUMNS if column in table)
    label_column, *rivals = (column for column in wanted if column in table)
    if rivals:
        raise InputError(
            f"{table_path} has both '{label_column}' and '{rivals[0]}'. "
            "Name the one to use as label_column under [stimuli] in study.toml."
        )
    ids, words = table.text(id_column).tolist(), table.text(label_column).tolist()
    labels = _labels(table, label_column, settings.classes)
    pupils = _pupils(table)
    attributes = _attributes(table, {*ID_COLUMNS, label_column, *EYE_COLUMNS})
    lines = table.cells.index

    matches = _match(folder, files, ids, table_path)
    left_out = [
        (path.relative_to(folder).as_posix(), f"it has no row in {table_path.name}")
        for path in set(files) - {path for _, path, _ in matches}
    ]
    matched = {row for _, _, rows in matches for row in rows}
    for row in sorted(set(range(len(table))) - matched):
        left_out.append((ids[row] or f"row {lines[row]}", "no image has this ID"))
    entries = []
    for face_id, path, rows in matches:
        row, where = rows[0], "rows " + ", ".join(str(lines[row]) for row in rows[:5])
        if len({(labels[row], pupils[row].tobytes()) for row in rows}) > 1:
            left_out.append((face_id, f"{where} disagree about it; keep one"))
        elif not labels[row]:
            other = f"its label '{words[row][:60]}' is neither {' nor '.join(settings.classes)}"
            left_out.append((face_id, other if words[row] else "it has no label"))
        else:
            if len(rows) > 1:
                left_out.append((f"a duplicate of {face_id}", f"it is in {where}; used once"))
            eyes = None if np.isnan(pupils[row]).all() else pupils[row]
            values = {name: _agreed(column[rows]) for name, column in attributes.items()}
            entries.append(Entry(face_id, path, labels[row], eyes, values))
    return sorted(entries, key=lambda entry: entry.id), left_out


def _agreed(values: Floats) -> float:
    return values[0] if (values == values[0]).all() else np.nan


def _labels(table: Table, column: str, classes: tuple[str, str]) -> list[int]:
    """-1, +1, or 0 for anything else."""
    names = [_word(name) for name in classes]
    first = 1 if names[0] in _GENDERS[1] and names[1] in _GENDERS[0] else -1  # -1 stays female
    meanings = {} if "1" in names else {"-1": first, "1": -first}
    for name, label in zip(names, (-1, 1), strict=True):
        meanings |= dict.fromkeys(next((g for g in _GENDERS if name in g), ()), label)
    meanings |= {names[0]: -1, names[1]: 1}
    words = table.text(column).map(_word)
    if "-1" not in set(words) and "1" not in names:  # without a -1, a 1 could be either class
        remedy = (
            f"That code could mean either class. Write {classes[0]} and {classes[1]}, or -1 and "
            "+1, or give the two codes as `classes` under [stimuli] in study.toml."
        )
        table.refuse((words == "1") & (table.text(column) != "+1"), column, remedy)
    return [meanings.get(word, 0) for word in words]


def _word(cell: str) -> str:
    """A label without case or the ways of writing a whole number: '+1.0' is '1'."""
    return re.sub(r"^\+?(-?\d+)([.,]0+)?$", r"\1", cell.casefold().replace("−", "-"))


def _numbers(table: Table, column: str) -> Floats:
    given = ~table.text(column).map(str.casefold).isin(_MISSING).to_numpy()
    values = np.full(len(table), np.nan)
    values[given] = table.where(given).numbers(column)
    return values


def _pupils(table: Table) -> Floats:
    """(rows, 2, 2), NaN where the table gives none."""
    if not table.first_of(*EYE_COLUMNS):
        return np.full((len(table), 2, 2), np.nan)
    values = np.column_stack([_numbers(table, column) for column in EYE_COLUMNS])
    for column, empty in zip(EYE_COLUMNS, np.isnan(values).T, strict=True):
        partial = empty & ~np.isnan(values).all(axis=1)
        table.refuse(partial, column, "Give all four eye coordinates, or none.")
    return values.reshape(-1, 2, 2)


def _attributes(table: Table, taken: set[str]) -> dict[str, Floats]:
    """The other columns that hold only numbers. London's face_age is `age`."""
    found = {}
    for column in table.cells.columns.difference(list(taken)):
        with suppress(InputError):
            if not np.isnan(values := _numbers(table, column)).all():
                short = column.removeprefix("face_")
                found[column if short in table else short] = values
    return found


def _match(
    folder: Path, files: Sequence[Path], ids: Sequence[str], table_path: Path
) -> list[tuple[str, Path, list[int]]]:
    """Give each file the rows whose ID spells most of its name, from the start."""
    rows_of: dict[Key, list[int]] = defaultdict(list)
    subfolders = {path.parent.relative_to(folder).as_posix() for path in files}
    for row, face_id in enumerate(ids):
        for key in _keys(_bare(face_id, subfolders)):
            rows_of[key].append(row)
    claims: dict[tuple[str, ...], list[tuple[str, Path, Key]]] = defaultdict(list)
    for path in files:
        name = normalize("NFC", path.relative_to(folder).as_posix())  # macOS splits off accents
        fits = ((s, path, k) for s in _spellings(name) for k in _keys(s) if k and k in rows_of)
        if claim := next(fits, None):
            claims[_keys(claim[0])[1]].append(claim)
    matches = []
    for loose, claimants in claims.items():
        whole = [c for c in claimants if c[0].endswith(normalize("NFC", c[1].stem))]
        rivals = whole or claimants
        if len(rivals) == 1:  # 1 and 001 are one ID, unless each has its own file
            matches.append((*rivals[0][:2], rows_of[loose]))
        elif len({key for _, _, key in rivals if isinstance(key, str)}) == len(rivals):
            matches += [(face_id, path, rows_of[key]) for face_id, path, key in rivals]
        else:
            first, second = (path.relative_to(folder).as_posix() for _, path, _ in rivals[:2])
            raise InputError(
                f"{table_path}: the ID '{ids[rows_of[loose][0]]}' fits both {first} and {second}. "
                "Keep one image for each ID, or write whole file names as IDs."
            )
    return matches


def _bare(face_id: str, subfolders: set[str]) -> str:
    """An ID without a spreadsheet's .0, an image's suffix, or folders above the faces' own."""
    face_id = re.sub(r"^(\d+)[.,]0+$", r"\1", normalize("NFC", face_id).replace("\\", "/"))
    path = PurePosixPath(face_id)
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        return face_id
    return str(path.with_suffix("")) if str(path.parent) in subfolders else path.stem


def _keys(text: str) -> tuple[str, tuple[str, ...]]:
    """An ID without case, and then also without separators and leading zeros."""
    text = text.casefold()
    return text, tuple(part.lstrip("0") or "0" for part in _PARTS.findall(text))


def _spellings(name: str) -> Iterator[str]:
    """What an ID might say of a file, longest first: a/001_03.jpg gives a/001_03, 001_03, 001."""
    path = PurePosixPath(name)
    yield from (str(path.with_suffix("")), path.stem)
    yield from (path.stem[: part.end()] for part in reversed([*_PARTS.finditer(path.stem)]))
