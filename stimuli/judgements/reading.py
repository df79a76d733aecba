"""A table of judgements, in any of its usual shapes.

Each shape is first brought to one row for each response. Only the face, the response, the rater's
ID, the time and the confidence are taken along, so a rater's own details go no further.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import say, warn, working
from lab_common.phrases import counted, listed
from lab_common.tables import Table, column_name, read_table
from lab_common.tables.rows import (
    ANY,
    Where,
    option_value,
    parse_where,
    rows_where,
    unused_columns,
    where_advice,
)
from lab_common.tables.vocabulary import PEOPLE
from stimuli.faces.face_set import MIN_PER_CLASS
from stimuli.faces.labels import PERSON_COLUMNS
from stimuli.faces.matching import FACE_COLUMN, Files, face_column
from stimuli.faces.settings import FaceSettings
from stimuli.judgements.responses import MEASURES, Judgements
from stimuli.judgements.scales import read_scale

MAX_CELLS = 20_000_000
"""The largest table that is read, as the number of raters times the number of faces."""

# If a setting such as `rater_column` is empty, its column is looked for by these patterns of usual
# names. A later pattern counts only if no earlier one fits.
_USUAL_NAMES = {
    "response_column": (
        r"(mean_|average_)?(response|rating|answer|judge?ment|choice)(_mean)?",
        r".*\.(response|rating|keys)|resp|score|value|mean|average|avg|m",
    ),
    "rater_column": (*PEOPLE[:-1], r"response_?id", PEOPLE[-1]),
    "rt_column": (r"rt(_m?s)?|(response|reaction)_?time(_m?s)?|latency", r".*\.rt"),
    "confidence_column": (r"confidence(_rating)?|conf|certainty",),
}
_NEVER_RESPONSE = re.compile(r"(rater|participant|subject)_.*|age|sex|gender|n|sd|se")
_COUNTER = re.compile(r"(trial|block|order|row|session)s?([_.]?(index|number|n|nr|no|this.*))?")
_TRAIT_COLUMNS = ("trait", "question", "dimension", "attribute")
_SUMMARY = re.compile(r"(grand )?(mean|average|median|sd|total|sum)s?:?", re.IGNORECASE)
_IN_SETTINGS = "under [stimuli] in study.toml"


def read_judgements(path: Path, files: Files, settings: FaceSettings) -> Judgements:
    """Read a table of judgements into a column for each file, all NaN if nobody judged it."""
    with working(f"Reading {path.name}"):
        table = read_table(path, is_header=lambda names: _is_header(names, settings))
    every_row = len(table)
    where = parse_where(settings.where)
    table = _of_one_trait(table.where(rows_where(table, where)), settings.trait, where)
    if not len(table):
        raise InputError(f"{path} has no rows below its header. Check the file.")
    if faces := _faces_in_header(table, files, settings):
        long = _from_face_columns(table, faces, settings)
    else:
        long = _from_face_rows(table, files, settings)
    return _as_judgements(long, len(files.names), settings, every_row)


def _is_header(names: Sequence[str], settings: FaceSettings) -> bool:
    """Whether a row is the table's header, and not a title or note above it.

    A header has many cells, or else at least two, of which one is a known column name.
    """
    names = [name for name in names if name]
    named = {column_name(getattr(settings, each)) for each in (*_USUAL_NAMES, "face_column")}
    patterns = [FACE_COLUMN.pattern, *(p for called in _USUAL_NAMES.values() for p in called)]
    known = any(name in named or re.fullmatch("|".join(patterns), name) for name in names)
    known = known or any(_is_about(name, settings.trait) for name in names)
    return len(names) >= (2 if known else MIN_PER_CLASS)


def _of_one_trait(table: Table, trait: str, where: Where) -> Table:
    """Keep only the rows about `trait`, as judgements of different traits must not be averaged."""
    column = table.first_of(*(name for name in _TRAIT_COLUMNS if name not in where))
    if not column or len(traits := sorted({*table.text(column).map(str.casefold)} - {""})) < 2:
        return table
    chosen = [name for name in traits if _is_about(name, trait)]
    if len(chosen) != 1:
        raise InputError(f"{table.path}: {_choices(table, column)} --trait chooses one too.")
    say(f"Only the rows whose {column} is {chosen[0]} are read.")
    return table.where(table.text(column).map(str.casefold) == chosen[0])


def _is_about(name: str, trait: str) -> bool:
    """Whether a name refers to the trait, as "dominance" does to "dominant"."""
    return bool(trait) and column_name(name).startswith(
        column_name(trait)[: max(4, len(trait) - 1)]
    )


def _column(table: Table, setting: str, settings: FaceSettings, taken: Sequence[str] = ()) -> str:
    """The column that a setting names, or else the one that goes by a usual name, or else ''."""
    if named := column_name(getattr(settings, setting)):
        return str(table.text(named).name)
    taken = [*taken, *PERSON_COLUMNS]  # these columns identify the pictured person
    for pattern in _USUAL_NAMES[setting]:
        found = [name for name in table.cells if re.fullmatch(pattern, name) and name not in taken]
        # Two columns of rater IDs are no conflict if they group the rows in the same way.
        if len({table.text(name).factorize()[0].tobytes() for name in found}) > 1 or (
            len(found) > 1 and setting != "rater_column"
        ):
            _refuse_choice(table, found, setting)
        if found:
            return found[0]
    return ""


def _refuse_choice(table: Table, columns: Sequence[str], setting: str) -> NoReturn:
    raise InputError(
        f"{table.path} has the columns {listed(columns)}. "
        f"Name the one to use as {setting} {_IN_SETTINGS}."
    )


def _wildcard_columns(table: Table, settings: FaceSettings) -> dict[str, str]:
    """The columns that fit a pattern such as "rating_*", each with the text in place of the *."""
    before, _, after = column_name(settings.response_column).partition("*")
    pattern = re.compile(f"{re.escape(before)}(.+){re.escape(after)}")
    found = {name: fit[1] for name in table.cells if (fit := pattern.fullmatch(name))}
    if not found:
        raise InputError(f"{table.path} has no column that fits '{settings.response_column}'.")
    return found


def _faces_in_header(table: Table, files: Files, settings: FaceSettings) -> dict[str, int]:
    """For a table with a column for each face, map each column's name to its picture's index.

    The result is empty if the table has another shape.
    """
    if settings.face_column or any(map(FACE_COLUMN.fullmatch, table.cells)):
        return {}
    ids = {name: name for name in table.cells}
    if "*" in settings.response_column:
        ids = _wildcard_columns(table, settings)
    matches = files.match(ids.values())
    if len(matches) < MIN_PER_CLASS:
        return {}
    files.refuse_several(table, matches, "Write whole file names as the columns' names.")
    first = table.cells.columns[0]
    is_rater = settings.rater_column or re.fullmatch(_USUAL_NAMES["rater_column"][0], first)
    if not is_rater and len(files.match(table.cells.iloc[:, 0].unique())) > len(matches):
        raise InputError(
            f"{table.path}: both the header and the column '{first}' could name the pictures. "
            f"Name that column as rater_column or as face_column {_IN_SETTINGS}."
        )
    return {name: matches[face_id][0].file for name, face_id in ids.items() if face_id in matches}


def _from_face_columns(table: Table, faces: dict[str, int], settings: FaceSettings) -> Table:
    """Reshape a table with a row per rater and a column per face to one row per response.

    A rater or a face that appears twice counts as repeated answers.
    """
    is_face = table.cells.columns.isin(list(faces))
    is_summary = (
        table.cells.loc[:, ~is_face].iloc[:, :1].map(_SUMMARY.fullmatch).notna().any(axis=1)
    )
    if is_summary.any() and not is_summary.all():
        numbers = listed(map(str, table.cells.index[is_summary]))
        warn(f"rows of {table.path.name} that sum up the others: {numbers}.", kind="Left out")
        table = table.where(~is_summary)
    raters = np.array([f"row {row}" for row in table.cells.index], dtype=object)
    if rater := _column(table, "rater_column", settings, list(faces)):
        _refuse_mixed_questions(table, [rater], list(faces), settings)
        raters = np.where(table.text(rater) == "", raters, table.text(rater))
    if others := [name for name in table.cells if name not in faces and name != rater]:
        warn(
            f"columns of {table.path.name} that match no picture: {listed(others)}.",
            kind="Left out",
        )
    block = table.cells.loc[:, is_face]
    rows, columns = np.indices(block.shape).reshape(2, -1)
    long = {
        "rater": raters[rows],
        "file": np.array([faces[name] for name in block])[columns],
        "response": block.to_numpy().ravel(),
    }
    titles = {"rater": table.title(rater) if rater else "rows", "face": "columns"}
    return replace(table, cells=pd.DataFrame(long, block.index[rows], dtype=object), titles=titles)


def _from_face_rows(table: Table, files: Files, settings: FaceSettings) -> Table:
    """Reshape a table that has a column of face IDs to one row per response.

    The table may have a row for each response already, or a row for each face.
    """
    has_wildcard = "*" in settings.response_column
    responses = (
        list(_wildcard_columns(table, settings)) if has_wildcard else _response(table, settings)
    )
    extras = {name: _column(table, f"{name}_column", settings) for name in MEASURES}
    rater = _column(table, "rater_column", settings, ["id", column_name(settings.face_column)])
    face, table, file = _faces(table, files, settings, [*responses, rater, *extras.values()])
    rater = rater or _column(table, "rater_column", settings, [face])
    responses = responses or [_remaining_column(table, [face, rater, *extras.values()])]
    if rater and table.text(rater).is_unique and len(set(file)) == len(file):
        # Each row has a different "rater" and a different face. So this is a table of mean ratings,
        # and that column only numbers its rows.
        rater = ""
    if has_wildcard:
        _refuse_mixed_questions(table, [face], responses, settings)
        parts = [
            pd.DataFrame({"rater": name, "file": file, "response": table.text(name)})
            for name in responses
            if name != face
        ]
        titles = {"rater": "columns", "face": table.title(face)}
        return replace(table, cells=pd.concat(parts), titles=titles)
    found = {"face": face, "response": responses[0], "rater": rater, **extras}
    answered = table.given(responses[0])
    keys = [name for name in (face, rater) if name]
    others = [*responses, *extras.values()]
    _refuse_mixed_questions(table.where(answered), keys, others, settings)
    if rater:
        table.refuse(answered & (table.text(rater) == ""), rater, "Give every response a rater.")
    elif len(set(file)) < len(file):
        warn(
            f"{table.path.name} has no column of raters, so all its responses count as one "
            f"rater's. If there is one, name it as rater_column {_IN_SETTINGS}."
        )
    long = {"rater": "all", "file": file} | {r: table.text(n) for r, n in found.items() if n}
    titles = {role: table.title(name) for role, name in found.items() if name}
    return replace(table, cells=pd.DataFrame(long), titles=titles)


def _refuse_mixed_questions(
    table: Table, keys: list[str], used: Sequence[str], settings: FaceSettings
) -> None:
    """Raise InputError if rows that would be averaged seem to answer different questions.

    Rows are averaged if they agree in the columns `keys`. `used` lists the other columns that are
    read, starting with the responses.
    """
    table = table.where(table.cells.duplicated(keys, keep=False))
    repeats = [table.text(key) for key in keys]
    response = table.text(used[0])
    explained = [*keys, *used, *parse_where(settings.where)]
    for column in unused_columns(table, explained, of_trials=True):
        kinds = table.text(column)
        is_a_kind = kinds.value_counts().median() > 2 and kinds.groupby(repeats).nunique().max() > 1
        if is_a_kind and response.groupby(kinds).nunique().max() > 1:
            about = next((kind for kind in kinds.unique() if _is_about(kind, settings.trait)), "")
            raise InputError(
                f"{table.path}: several responses to one picture would be averaged, though they "
                f"may be to different questions. {_choices(table, column, about)} If the column "
                f"names the raters, set rater_column {_IN_SETTINGS}."
            )


def _choices(table: Table, column: str, example: str = "") -> str:
    together = f"To take them all together, add --where {option_value(f'{column}={ANY}')}"
    return f"{where_advice(table, column, example)}. {together}."


def _response(table: Table, settings: FaceSettings) -> list[str]:
    """Find the column of responses, by a name such as `rating` or by the judged trait's name.

    Returns a list that holds that column's name, or is empty.
    """
    found = {_column(table, "response_column", settings)} - {""}
    if not settings.response_column:
        about = (name for name in table.cells if _is_about(name, settings.trait))
        found |= {name for name in about if not re.search(r"[_.](rt|time|sd|se|n)$", name)}
    if len(found) > 1:
        _refuse_choice(table, sorted(found), "response_column")
    return list(found)


def _remaining_column(table: Table, taken: Sequence[str]) -> str:
    """The only remaining column that could hold the responses. Raises InputError if unclear."""
    left = [name for name in table.cells if name not in taken and not _COUNTER.fullmatch(name)]
    likely = [name for name in left if not _NEVER_RESPONSE.fullmatch(name)]
    if len(likely) != 1:
        raise InputError(
            f"{table.path}: it is not clear which column holds the responses "
            f"({listed(table.cells)}). "
            f'Name it as response_column {_IN_SETTINGS}; "r*" takes several, one for each rater.'
        )
    return likely[0]


def _faces(
    table: Table, files: Files, settings: FaceSettings, taken: Sequence[str]
) -> tuple[str, Table, list[int]]:
    """Find the column that says which picture was judged, and drop rows that match no picture.

    Returns the column's name, the remaining rows, and the index of each such row's image file.
    """
    columns = [column_name(settings.face_column)]
    if not settings.face_column:
        columns = [name for name in table.cells if name not in taken and _may_be_face(table, name)]
    if not columns:
        raise InputError(
            f"{table.path}: no column names the pictures, and nor does the header "
            f"({listed(table.cells, 8)}). The files have names such as {files.names[0]}. Name the "
            f"column of pictures as face_column {_IN_SETTINGS}. If columns are called rating_001 "
            'and so on, set response_column = "rating_*".'
        )
    column, matches = face_column(table, columns, files, "face_column")
    files.refuse_several(table, matches, "Write whole file names as IDs.")
    ids = table.text(column)
    known = ids.isin(list(matches))
    if not known.all():
        unmatched = listed(name or "(empty)" for name in ids[~known].unique())
        rows = f"{(~known).sum():,} rows of {table.path.name}"
        warn(f"{rows} that match no picture: {unmatched}.", kind="Left out")
    return column, table.where(known), [matches[name][0].file for name in ids[known]]


def _may_be_face(table: Table, name: str) -> bool:
    """Whether the column could hold face IDs.

    Bare numbers count only under a heading such as `face`, as ages would match numbered files too.
    """
    if FACE_COLUMN.fullmatch(name) or name in ("id", "name"):
        return True
    values = table.cells[name]
    return values.ndim == 1 and values.head(1000).str.contains(r"[^\W\d]|\d_\d").any()


def _as_judgements(long: Table, faces: int, settings: FaceSettings, every_row: int) -> Judgements:
    """Average a table with one row per response into (raters, faces) arrays, and report on it."""
    values, kind, classes = read_scale(long, "response", settings)
    ids = long.names("rater")
    given = ~np.isnan(values)
    raters = sorted(ids[given].unique(), key=_in_counting_order)
    if silent := sorted(set(ids.unique()) - set(raters), key=_in_counting_order):
        warn(f"raters in {long.path.name} with no response: {listed(silent)}.", kind="Left out")
    if len(raters) * faces > MAX_CELLS:
        raise InputError(
            f"{long.path}: {len(raters):,} raters by {faces:,} pictures is over the limit of "
            f"{MAX_CELLS:,}. Check rater_column, or give each picture's mean."
        )
    long = long.where(given)
    shape = (len(raters), faces)
    cell = pd.Index(raters).get_indexer(ids[given]) * faces
    cell += long.text("file").to_numpy(dtype=int)

    def mean(numbers: Floats) -> Floats:
        known = ~np.isnan(numbers)
        sums = np.bincount(cell[known], numbers[known], shape[0] * faces)
        with np.errstate(invalid="ignore"):
            return (sums / np.bincount(cell[known], minlength=len(sums))).reshape(shape)

    measures = {n: mean(long.numbers_among_words(n)) for n in MEASURES if n in long}
    counts = np.bincount(cell, minlength=shape[0] * faces).reshape(shape)
    scale = f"ratings from {np.nanmin(values):g} to {np.nanmax(values):g}"
    what = scale if kind == "ratings" else f"answers, {classes[0]} or {classes[1]},"
    titled = {role: f" ({title})" for role, title in long.titles.items()}
    people = counted(len(raters), "rater") + titled.get("rater", "")
    judged = counted(int(counts.any(axis=0).sum()), "face") + titled["face"]
    left_out = counted(every_row - long.cells.index.nunique(), "row")
    say(
        f"{long.path.name}: {people} × {judged}; {len(cell):,} {what} used"
        f"{titled.get('response', '')}, {left_out} left out."
        + "".join(f" Also read: {name}{titled[name]}." for name in measures)
    )
    responses = mean(values[given])
    return Judgements(tuple(raters), responses, counts, kind, classes, long.path.name, measures)


def _in_counting_order(rater: str) -> tuple[str, str]:
    """A sort key that puts rater 2 before rater 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), rater), rater
