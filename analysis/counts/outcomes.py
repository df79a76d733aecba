"""How many trials each row stands for, and how many were correct, however the table says it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lab_common.arrays import Bools, Ints
from lab_common.errors import InputError
from lab_common.tables import Table, word
from lab_common.tables.vocabulary import MISSING, YES_NO

_SCORES = YES_NO | {"y": True, "n": False, "correct": True, "incorrect": False, "wrong": False}
_PROPORTION_NAME = re.compile(r"perc|pct|%|prop|accuracy|(^|_)(rate|p|pc)(_|$)|^pcorr")
_OTHER_SHAPES = (
    "For counts or percentages, add --trials or --incorrect; for keys, --response and --target."
)


@dataclass(frozen=True)
class Columns:
    """The names of the table's columns. `resolved` finds any that the user did not name."""

    level: str = "level"
    correct: str | None = None
    incorrect: str | None = None
    trials: str | None = None
    response: str | None = None
    target: str | None = None
    block: str | None = None

    @property
    def per_trial(self) -> bool:
        return not (self.trials or self.incorrect)

    def check(self, *, yes_no: bool) -> None:
        if self.trials and self.incorrect:
            raise InputError("Give --trials or --incorrect, but not both.")
        if self.response and (self.correct or not self.per_trial):
            raise InputError("--response scores single trials. Leave out the columns of counts.")
        if bool(self.response) != bool(self.target) and not (yes_no and self.response):
            raise InputError("Give --response and --target together.")

    def could_have_answers(self, names: Sequence[str]) -> bool:
        """Whether a table with these columns could hold any answers."""
        if named := self.response or self.correct:
            return named in names
        return any(name in ("correct", "n_correct") or name.endswith(".corr") for name in names)

    def resolved(self, table: Table) -> Columns:
        block = self.block or table.first_of("block")
        if self.response:
            return replace(self, block=block)
        correct, trials = self.correct or _correct_column(table), self.trials
        if self.per_trial and "n_trials" in table:
            is_scored = table.words(correct).isin([*_SCORES, *MISSING]).all()
            trials = "n_trials" if correct == "n_correct" or not is_scored else None
        return replace(self, correct=correct, trials=trials, block=block)


def answered(table: Table, columns: Columns, *, yes_no: bool) -> Bools:
    """Which rows of single trials hold an answer."""
    column = columns.response or columns.correct or ""
    has_answer = table.given(column)
    keys = column.removesuffix(".corr") + ".keys"
    if column.endswith(".corr") and keys in table and not yes_no:
        # PsychoPy Builder scores a trial with no key press as an error. We treat such trials as
        # unanswered, unless some are scored correct, which shows that not pressing is an answer.
        no_key = ~table.given(keys) & has_answer
        if not any(table.where(no_key).choice(column, _SCORES)):
            return has_answer & ~no_key
    return has_answer


def outcomes(table: Table, columns: Columns, notes: list[str]) -> tuple[Ints, Ints]:
    """The number of correct answers in each row, and its number of trials."""
    ones, correct = np.ones(len(table), int), columns.correct or ""
    if columns.response and columns.target:
        return _matches(table, columns.response, columns.target, notes).astype(int), ones
    if columns.incorrect:
        n_correct = _counts(table, correct)
        return n_correct, n_correct + _counts(table, columns.incorrect)
    if columns.trials:
        n_trials = _counts(table, columns.trials)
        return _correct_of(table, correct, n_trials, notes), n_trials
    scored = columns.response or correct
    unknown = ~table.words(scored).isin(list(_SCORES))
    table.refuse(unknown, scored, f"A single trial is scored 1 or 0. {_OTHER_SHAPES}")
    return np.array(table.choice(scored, _SCORES), dtype=int), ones


def _correct_column(table: Table) -> str:
    if "n_correct" in table and "n_trials" in table:
        return "n_correct"
    # PsychoPy Builder writes each score in two columns, with and without the name of its loop.
    # Columns with identical cells therefore count as one here.
    scores = {tuple(table.text(c)): c for c in reversed(table.cells.columns) if c.endswith(".corr")}
    if len(scores) > 1:
        names = " and ".join(sorted(scores.values()))
        raise InputError(f"{table.path} has {names}, which differ. Choose one with --correct.")
    if found := next(iter(scores.values()), None) or table.first_of("correct", "n_correct"):
        return found
    raise InputError(
        f"{table.path} has neither n_correct and n_trials, nor a column 'correct' of 0 and 1. "
        f"Name the column of correct answers with --correct. {_OTHER_SHAPES}"
    )


def _matches(table: Table, response: str, target: str, notes: list[str]) -> Bools:
    """Whether each trial's response equals its target.

    `target` names a column or, failing that, is the one response that counts as a yes.
    """
    given = table.words(response)
    if target in table:
        table.refuse(~table.given(target), target, "Fill in every trial's target.")
        wanted = table.words(target)
        never_chosen = ~wanted.isin(given.unique())
        if never_chosen.mean() > 0.25:
            remedy = f"No {response} is that. Spell responses and targets alike."
            table.refuse(never_chosen, target, remedy)
        if (odd := never_chosen | ~given.isin(wanted.unique())).any():
            notes.append(
                f"Counted as errors {odd.sum()} trials whose {response} or {target} never occurs "
                f"in the other column, first in row {odd.idxmax()}."
            )
        return (given == wanted).to_numpy()
    if not (is_target := given == word(target)).any():
        raise InputError(f"{table.path} has no column '{target}', and no {response} is that.")
    return is_target.to_numpy()


def _counts(table: Table, column: str) -> Ints:
    counts = table.integers(column)
    table.refuse(counts < 0, column, "A count cannot be negative.")
    return counts


def _correct_of(table: Table, column: str, n_trials: Ints, notes: list[str]) -> Ints:
    """The number correct in each row, from a column of counts, proportions or percentages.

    The values are taken as proportions or percentages of `n_trials` if any has a fraction or a %
    sign, or if the column's name suggests it.
    """
    text = table.text(column)
    bare = text.str.removesuffix("%").str.strip()
    values = replace(table, cells=table.cells.assign(**{column: bare})).numbers(column)
    has_sign = (bare != text).any()
    if not (has_sign or (values % 1).any() or _PROPORTION_NAME.search(column)):
        remedy = "It must be 0 to the number of trials. Name a column of percentages 'percent'."
        table.refuse((values < 0) | (values > n_trials), column, remedy)
        return values.astype(int)
    whole = 100 if has_sign or values.max() > 1 else 1
    n_correct = np.round(values / whole * n_trials)
    decimals = bare.str.extract(r"[.,](\d*)", expand=False).fillna("").str.len().to_numpy(int)
    last_digit = np.maximum(10.0**-decimals, 1e-6)
    is_off = abs(values * n_trials - n_correct * whole) > last_digit * n_trials
    kind = "percentage" if whole == 100 else "proportion"
    remedy = f"That is neither a count nor a {kind} that its number of trials can give."
    table.refuse(is_off | (values < 0) | (values > whole), column, remedy)
    notes.append(f"Took {column} as a {kind}.")
    return n_correct.astype(int)
