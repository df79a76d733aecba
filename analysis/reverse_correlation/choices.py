"""Reads tables of choices between a noisy face and its inverse, in the layouts that labs use."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os.path import commonpath
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.counts.grouping import FILE
from analysis.reverse_correlation.noise import MAX_STIMULI
from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError
from lab_common.notices import track, warn
from lab_common.phrases import counted, listed
from lab_common.tables import Table, read_table
from lab_common.tables.rows import Where, rows_where, unused_columns
from lab_common.tables.vocabulary import PEOPLE

_CHOSEN = ("chosen", "choice", "selected", "selectedstim", "selected_image", "chosen_image")
_QUALTRICS_ID = "responseid"
_STIMULUS = ("stimulus", "stimuli", "stim", "stimulus_number", "stimnumber")
_SIGNS = {"1": 1, "ori": 1, "original": 1, "-1": -1, "inv": -1, "inverse": -1, "inverted": -1}
_SIDES = {"left": -1, "l": -1, "right": 1, "r": 1}
_ORIGINAL_SIDE = ("original_side", "ori_side", "side")
_CHOSEN_SIDE = ("response_side", "chosen_side")
_TIME = re.compile(r"(.*[._])?(rt|response_?time|reaction_?time)(_?\(?m?s\)?)?")
_PICTURE = re.compile(r"[^/\\]*?\.(?:png|jpe?g)\b", re.IGNORECASE)
_RCICR_NAME = re.compile(r"(\d+)_(ori|inv)\b")
# Captures the start of an rcicr file's name: its label, base face and seed.
_RCICR_SERIES = re.compile(r"([^/\\]+_\d+)_\d{5}_(?:ori|inv)\b")
_FEW_VALUES = 8  # a column with at most this many different values may name conditions
_LEAST_MS = 50  # a median response time above this is in milliseconds

Names = Mapping[str, tuple[int, int]]


def read_choices(
    data: pd.DataFrame | Sequence[Path], between: str | None, where: Where, names: Names
) -> pd.DataFrame:
    """A row for each trial: subject, group, stimulus, response, side, rt_s, series and simulated.

    `response` is +1 if the original was chosen, and -1 for the inverse. `side` is where the
    original was: -1 for left, +1 for right, or 0 if unknown. `series` is the part of an rcicr
    file's name before its number. `names` maps picture files to stimuli, as `Noise.files` does.
    """
    tables = [_one_row_per_trial(table, names) for table in _named_tables(data)]
    # Each person may have a file of their own, so join the files before applying --where and before
    # looking for columns whose values differ.
    unique = (table.cells.loc[:, ~table.cells.columns.duplicated()] for table in tables)
    joined = replace(tables[0], cells=pd.concat(unique, ignore_index=True).fillna(""))
    is_chosen = rows_where(joined, where)
    _note_other_columns(joined.where(is_chosen), [between, *where])
    masks = np.split(is_chosen, np.cumsum([len(table) for table in tables])[:-1])
    parts = [
        _trials(table.where(mask), between, names).assign(table=number)
        for number, (table, mask) in enumerate(zip(tables, masks, strict=True))
        if mask.any()
    ]
    if not sum(map(len, parts)):
        raise InputError(f"{tables[0].path} has no answered trials. Check its rows.")
    trials = pd.concat(parts, ignore_index=True)
    # Someone who is in two groups, as when they answered two questions, is given an ID for each,
    # and so gets a classification image for each.
    is_in_several = trials.groupby("subject").group.transform("nunique") > 1
    trials["subject"] = trials.subject.mask(is_in_several, trials.subject + "_" + trials.group)
    twice = trials[trials.groupby(["subject", "stimulus"]).table.transform("nunique") > 1]
    if len(twice):
        raise InputError(
            f"Subject {twice.subject.iloc[0]} answers stimulus {twice.stimulus.iloc[0]} in more "
            "than one table. If the tables are of different people or questions, add --between "
            "file. If it is one person's second session, join the tables in one file."
        )
    if trials.simulated.nunique() > 1:
        raise InputError("Simulated and human data are never mixed. Choose one kind with --where.")
    return trials.drop(columns="table")


def _named_tables(data: pd.DataFrame | Sequence[Path]) -> list[Table]:
    """Read the tables, and give each a column `file` that holds its file's name.

    If two files have the same name, the column includes the folders too.
    """
    if isinstance(data, pd.DataFrame):
        tables = [Table.of_frame(data)]
    else:
        headings = (*_CHOSEN, "response", "stimulus", _QUALTRICS_ID)
        tables = [read_table(path, headings) for path in track(data, "Reading")]
    if not tables:
        raise InputError("Give at least one table of choices.")
    labels = [table.path.stem for table in tables]
    if len(set(labels)) < len(labels):
        paths = [table.path.resolve() for table in tables]
        top = commonpath([path.parent for path in paths])
        labels = [path.relative_to(top).as_posix() for path in paths]
    return [
        table if FILE in table else replace(table, cells=table.cells.assign(**{FILE: label}))
        for table, label in zip(tables, labels, strict=True)
    ]


def _one_row_per_trial(table: Table, names: Names) -> Table:
    """Reshape a Qualtrics export, which has a row for each person and a column for each pair.

    Any other table is returned as it is.
    """
    if _QUALTRICS_ID not in table or table.first_of(*_CHOSEN, "response", "stimulus"):
        return table
    # Qualtrics writes two more rows of headings. `read_table` drops them, but a DataFrame has them.
    table = table.where(~table.text(_QUALTRICS_ID).str.match(r'Response ID$|\{"ImportId"'))
    pairs = [column for column in table.cells if _names_pictures(table, column, names)]
    others = [column for column in table.cells if column not in pairs]
    cells = table.cells.melt(others, pairs, "trial_", "chosen", ignore_index=False)
    return replace(table, cells=cells[cells.chosen != ""].drop(columns="trial_"))


def _note_other_columns(table: Table, options: Sequence[str | None]) -> None:
    known = [_person_column(table), FILE, *_CHOSEN, *_ORIGINAL_SIDE, *_CHOSEN_SIDE, *_STIMULUS]
    unused = unused_columns(table, [*known, *options], of_trials=True)
    if kinds := [table.title(c) for c in unused if table.text(c).nunique() <= _FEW_VALUES]:
        warn(
            f"Rows that differ in {listed(kinds, 5)} were taken together. If they are of different "
            "questions, use --between or --where.",
            kind="Note",
        )


def _person_column(table: Table) -> str:
    patterns = (*PEOPLE, _QUALTRICS_ID)
    return next((c for pattern in patterns for c in table.cells if re.fullmatch(pattern, c)), FILE)


def _trials(table: Table, between: str | None, names: Names) -> pd.DataFrame:
    answer, who = _answer_column(table, names), _person_column(table)
    if unanswered := int(np.sum(~table.given(answer))):
        rows = counted(unanswered, "row")
        warn(f"{rows} of {table.path.name} with no {answer}.", kind="Left out")
    table = table.where(table.given(answer))
    stimulus, response = _stimuli_and_responses(table, answer, names)
    for column in filter(None, [who, between]):
        table.refuse(table.text(column) == "", column, "Fill it in on every row.")
    if who == FILE and len(set(stimulus)) <= len(stimulus) / 2:
        warn(
            f"{table.path.name} repeats its stimuli, but is taken to be one person's. If it has "
            "several people, call the column that names them `subject`."
        )
    series = {
        cell: "".join(_RCICR_SERIES.findall(cell)[:1]) for cell in table.text(answer).unique()
    }
    return pd.DataFrame(
        {
            "subject": table.names(who).to_numpy(),
            "group": table.names(between).to_numpy() if between else "all",
            "stimulus": stimulus,
            "response": response,
            "side": _sides(table, response),
            "rt_s": _seconds(table),
            "series": table.text(answer).map(series).to_numpy(),
            "simulated": table.flags("simulated") if "simulated" in table else False,
        }
    )


def _answer_column(table: Table, names: Names) -> str:
    """The column that names the chosen picture, or else `response`.

    If the table has a `response` column, a picture named under `stimulus` is taken to be the one
    that was shown, not the one that was chosen.
    """
    for column in (*_CHOSEN, "response" if "response" in table else "stimulus"):
        if column in table and _names_pictures(table, column, names):
            return column
    table.refuse(
        table.given("response") & ~table.words("response").isin(list(_SIGNS)),
        "response",
        "Write 1 where the original was chosen and -1 for the inverse, or give the chosen file's "
        "name in a column `chosen`.",
    )
    return "response"


def _names_pictures(table: Table, column: str, names: Names) -> bool:
    return any(_picture(cell, names) for cell in table.text(column).unique())


def _holds_signs(table: Table, column: str) -> bool:
    return bool(table.words(column).isin(list(_SIGNS)).all())


def _stimuli_and_responses(table: Table, answer: str, names: Names) -> tuple[Ints, Ints]:
    if _holds_signs(table, answer):
        column = table.first_of(*_STIMULUS) or _STIMULUS[0]
        is_numbered = table.are_numbers(column).any()
        numbers = table.integers(column) if is_numbered else _pictures(table, column, names)[0]
        signs = np.array(table.choice(answer, _SIGNS))
    else:
        column = answer
        numbers, signs = _pictures(table, column, names)
        has_both_signs = "response" in table and table.words("response").nunique() > 1
        if has_both_signs and _holds_signs(table, "response"):
            table.refuse(
                signs != np.array(table.choice("response", _SIGNS)),
                "response",
                f"That contradicts {answer}. Rename the one that does not say what was chosen.",
            )
    table.refuse(numbers < 1, column, "Stimuli count from 1. If yours count from 0, add 1 to each.")
    table.refuse(numbers > MAX_STIMULI, column, f"The limit is {MAX_STIMULI:,} stimuli.")
    return numbers, signs


def _pictures(table: Table, column: str, names: Names) -> Ints:
    """(2, rows) the stimulus number and sign of the picture that each cell of `column` names."""
    cells = table.text(column)
    pictures = cells.map({cell: _picture(cell, names) for cell in cells.unique()})
    table.refuse(
        pictures.isna(),
        column,
        "Write a name such as rcic_00012_ori.png. If the row is no trial, keep only those that "
        "are, with --where COLUMN=VALUE.",
    )
    return np.array(pictures.tolist(), dtype=int).reshape(-1, 2).T


def _picture(cell: str, names: Names) -> tuple[int, int] | None:
    """The stimulus number and sign (+1 original, -1 inverse) of the picture named in `cell`.

    The name may be part of a path or a URL. Returns None if no picture is recognised.
    """
    cell = cell.casefold()
    for name in _PICTURE.findall(cell):
        if name in names:
            return names[name]
    found = _RCICR_NAME.findall(cell)
    return (int(found[0][0]), _SIGNS[found[0][1]]) if len(found) == 1 else None


def _sides(table: Table, response: Ints) -> Floats:
    """The side of the original on each trial: -1 for left, +1 for right, or 0 if unknown."""
    if not (column := table.first_of(*_ORIGINAL_SIDE, *_CHOSEN_SIDE)):
        return np.zeros(len(table))
    if not table.words(column).isin([*_SIDES, ""]).all():
        warn(f"{table.title(column)} is not used, as it holds other words than left and right.")
        return np.zeros(len(table))
    sides = np.array(table.choice(column, _SIDES | {"": 0}))
    if column == "side" and abs(np.sum(sides * response)) == len(table) > abs(sides.sum()):
        # A column called "side" usually says where the original picture was. This one predicts the
        # response on every trial, so it must be the side that was chosen, and the original was
        # always on the same side.
        column = _CHOSEN_SIDE[0]
    return sides * response if column in _CHOSEN_SIDE else sides


def _seconds(table: Table) -> Floats:
    if not (column := next(filter(_TIME.fullmatch, table.cells), None)):
        return np.full(len(table), np.nan)
    times = table.numbers_among_words(column)
    return times / (1000 if pd.Series(times).median() > _LEAST_MS else 1)
