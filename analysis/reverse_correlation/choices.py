"""Tables of choices between a noisy face and its inverse, as people really keep them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.reverse_correlation.noise import MAX_STIMULI
from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError
from lab_common.notices import track, warn
from lab_common.phrases import counted, listed
from lab_common.tables import Table, read_table
from lab_common.tables.rows import Where, rows_where, unused_columns
from lab_common.tables.vocabulary import PEOPLE

FILE = "file"
_CHOSEN = ("chosen", "choice", "selected", "selectedstim", "response", "stimulus")
_STIMULUS = ("stimulus", "stimuli", "stim", "stimulus_number", "stimnumber")
_SIGNS = {"1": 1, "ori": 1, "original": 1, "-1": -1, "inv": -1, "inverse": -1, "inverted": -1}
_SIDES = {"left": -1, "l": -1, "right": 1, "r": 1}
_ORIGINAL_SIDE = ("original_side", "ori_side", "side")
_CHOSEN_SIDE = ("response_side", "chosen_side")
_TIME = ("rt", "rt_s", "rt_ms", "responsetime", "response_time", "reaction_time")
_PICTURE = re.compile(r"[^/\\]*?\.(?:png|jpe?g)\b", re.IGNORECASE)
_RCICR_NAME = re.compile(r"(\d+)_(ori|inv)\b")
_FEW_VALUES = 8  # a column with no more may name conditions
_LEAST_MS = 50  # a median response time above this is in milliseconds

Names = Mapping[str, tuple[int, int]]


def read_choices(
    data: pd.DataFrame | Sequence[Path], between: str | None, where: Where, names: Names
) -> pd.DataFrame:
    """A row for each trial: subject, group, stimulus, response, side, rt_s and simulated.

    `side` is that of the original, -1 or +1, or 0 if unknown. `names` are as in `Noise.files`.
    """
    if isinstance(data, pd.DataFrame):
        tables = [Table.of_frame(data)]
    else:
        tables = [read_table(path, _CHOSEN) for path in track(data, "Reading")]
    if not tables:
        raise InputError("Give at least one table of choices.")
    parts = []
    for number, table in enumerate(tables):
        if FILE not in table:
            table = replace(table, cells=table.cells.assign(**{FILE: table.path.stem}))
        chosen = table.where(rows_where(table, where))
        parts.append(_trials(chosen, between, where, names).assign(table=number))
    trials = pd.concat(parts, ignore_index=True)
    if trials.empty:
        raise InputError(f"{tables[0].path} has no answered trials. Check its rows.")
    # Someone who is in two groups, as for two questions, gets an image for each.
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


def _trials(table: Table, between: str | None, where: Where, names: Names) -> pd.DataFrame:
    answer = _answer_column(table, names)
    if unanswered := int(np.sum(~table.given(answer))):
        warn(
            f"{counted(unanswered, 'row')} of {table.path.name} with no {answer}.", kind="Left out"
        )
    table = table.where(table.given(answer))
    stimulus, response = _stimuli_and_responses(table, answer, names)
    people = (c for pattern in PEOPLE for c in table.cells.columns if re.fullmatch(pattern, c))
    who = next(people, FILE)
    for column in filter(None, [who, between]):
        table.refuse(table.text(column) == "", column, "Fill it in on every row.")

    known = [who, between, answer, *where, *_ORIGINAL_SIDE, *_CHOSEN_SIDE, *_STIMULUS]
    unused = unused_columns(table, known, of_trials=True)
    if kinds := [table.title(c) for c in unused if table.text(c).nunique() <= _FEW_VALUES]:
        warn(
            f"Rows that differ in {listed(kinds, 5)} were taken together. If they are of different "
            "questions, use --between or --where.",
            kind="Note",
        )
    return pd.DataFrame(
        {
            "subject": table.names(who).to_numpy(),
            "group": table.names(between).to_numpy() if between else "all",
            "stimulus": stimulus,
            "response": response,
            "side": _sides(table, response),
            "rt_s": _seconds(table),
            "simulated": table.flags("simulated") if "simulated" in table else False,
        }
    )


def _answer_column(table: Table, names: Names) -> str:
    """A response of +1 or -1 if there is one, or else the column that names the chosen picture."""
    if "response" in table and _holds_signs(table.where(table.given("response")), "response"):
        return "response"
    for column in (column for column in _CHOSEN if column in table):
        if any(_picture(cell, names) for cell in table.text(column).unique()):
            return column
    words = table.words("response")
    table.refuse(
        table.given("response") & ~words.isin(list(_SIGNS)),
        "response",
        "Write 1 where the original was chosen and -1 for the inverse, or the chosen file's name.",
    )
    return "response"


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
        is_one_kind = len(table) > _FEW_VALUES and np.ptp(signs) == 0
        if is_one_kind and "response" in table and answer != "response":
            raise InputError(
                f"{table.path}: {answer} always names the same kind of picture, so it is not the "
                "chosen one. In response, write 1 where the original was chosen, and -1 for the "
                "inverse."
            )
    table.refuse(numbers < 1, column, "Stimuli count from 1. If yours count from 0, add 1 to each.")
    table.refuse(numbers > MAX_STIMULI, column, f"The limit is {MAX_STIMULI:,} stimuli.")
    return numbers, signs


def _pictures(table: Table, column: str, names: Names) -> Ints:
    """(2, rows) the stimulus and the sign of the file that each cell names."""
    cells = table.text(column)
    pictures = cells.map({cell: _picture(cell, names) for cell in cells.unique()})
    table.refuse(pictures.isna(), column, "Write a number, or a name such as rcic_00012_ori.png.")
    return np.array(pictures.tolist(), dtype=int).reshape(-1, 2).T


def _picture(cell: str, names: Names) -> tuple[int, int] | None:
    """The stimulus and sign of a file's name, which may be part of a path or an address."""
    cell = cell.casefold()
    for name in _PICTURE.findall(cell):
        if name in names:
            return names[name]
    found = _RCICR_NAME.findall(cell)
    return (int(found[0][0]), _SIGNS[found[0][1]]) if len(found) == 1 else None


def _sides(table: Table, response: Ints) -> Floats:
    if not (column := table.first_of(*_ORIGINAL_SIDE, *_CHOSEN_SIDE)):
        return np.zeros(len(table))
    if not table.words(column).isin([*_SIDES, ""]).all():
        warn(f"{table.title(column)} is not used, as it holds other words than left and right.")
        return np.zeros(len(table))
    sides = np.array(table.choice(column, _SIDES | {"": 0}))
    if column == "side" and abs(np.sum(sides * response)) == len(table) > abs(sides.sum()):
        column = _CHOSEN_SIDE[0]  # it follows the response, so the original never changed sides
    return sides * response if column in _CHOSEN_SIDE else sides


def _seconds(table: Table) -> Floats:
    if not (column := table.first_of(*_TIME)):
        return np.full(len(table), np.nan)
    times = table.numbers_among_words(column)
    return times / (1000 if pd.Series(times).median() > _LEAST_MS else 1)
