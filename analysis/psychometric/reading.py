"""Any forced-choice table, of counts or of single trials, as the counts that `fit_groups` takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from lab_common.arrays import Ints
from lab_common.errors import InputError
from lab_common.tables import YES_NO, Table, read_table

OBSERVERS = ("subject", "participant", "observer")
CONDITIONS = ("classifier", "condition")
_NOT_TEST = ("pilot", "training", "practice")


@dataclass(frozen=True)
class Reading:
    counts: pd.DataFrame
    by: list[str]
    simulated: bool
    notes: list[str]
    """What was left out or assumed, for the user to see."""


def read_counts(
    path: Path,
    *,
    by: Sequence[str] | None,
    compared: str | None,
    level: str,
    correct: str | None,
    block: str | None,
    log_levels: bool,
) -> Reading:
    """`by=None` groups by the usual columns for observers and conditions, where they vary."""
    notes: list[str] = []
    named = [*(by or ()), *filter(None, (compared, correct, block))]
    table = read_table(path, level, *named)
    correct = correct or _correct_column(table)
    per_trial = correct != "n_correct" and (
        "n_trials" not in table or table.text(correct).str.casefold().isin([*YES_NO, ""]).all()
    )
    if per_trial:
        # PsychoPy also writes rows for instructions, breaks and the trials of other loops.
        is_trial = (table.text(level) != "") & (table.text(correct) != "")
        if skipped := (~is_trial).sum():
            notes.append(f"Left out {skipped} rows in which {level} or {correct} is empty.")
        table = table.where(is_trial)
    if "phase" not in named:
        table = _test_phase(table, notes)
    if not len(table):
        raise InputError(f"{path} has no row with both {level} and {correct}. Check the columns.")

    levels = table.numbers(level)
    table.refuse(log_levels & (levels < 0), level, "It has no logarithm. Use --scale linear.")
    n_correct, n_trials = _outcomes(table, correct, per_trial)
    counts = pd.DataFrame({"level": levels, "n_correct": n_correct, "n_trials": n_trials})
    block = block or table.first_of("block")
    if block or per_trial:
        counts["block"] = _blocks(table, block) if block else 0
    groups = _grouping(table, by, compared, level, notes)
    for column in groups:
        if column in counts or column in (level, correct):
            raise InputError(f"Cannot group by '{column}'. Copy it to a column of another name.")
        counts[column] = _group_names(table, column).to_numpy()
    if per_trial:
        counts = counts.groupby([*groups, "block", "level"], sort=False, as_index=False).sum()
    return Reading(counts, groups, _is_simulated(table), notes)


def _correct_column(table: Table) -> str:
    if "n_correct" in table and "n_trials" in table:
        return "n_correct"
    scored = [column for column in table.cells.columns if column.endswith(".corr")]
    found = scored or [column for column in ("correct", "n_correct") if column in table][:1]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{table.path} has {' and '.join(found)}. Choose one with --correct.")
    raise InputError(
        f"{table.path} has neither n_correct and n_trials, nor a column 'correct' of 0 and 1. "
        "Name the column of correct answers with --correct."
    )


def _outcomes(table: Table, correct: str, per_trial: bool) -> tuple[Ints, Ints]:
    if per_trial:
        return table.flags(correct).astype(int), np.ones(len(table), int)
    n_correct, n_trials = table.integers(correct), table.integers("n_trials")
    table.refuse(n_trials < 0, "n_trials", "A count cannot be negative.")
    table.refuse((n_correct < 0) | (n_correct > n_trials), correct, "It must be 0 to n_trials.")
    return n_correct, n_trials


def _test_phase(table: Table, notes: list[str]) -> Table:
    """Training is never mixed with test. A `phase` that means something else is let be."""
    if "phase" not in table:
        return table
    phase = table.text("phase").str.casefold()
    if phase.nunique() < 2 or not phase.isin(_NOT_TEST).any():
        return table
    if not (is_test := phase == "test").any():
        raise InputError(f"{table.path} has several phases and no 'test'. Add phase to --by.")
    notes.append(f"Left out {(~is_test).sum()} rows whose phase is not test; see --by phase.")
    return table.where(is_test)


def _grouping(
    table: Table, by: Sequence[str] | None, compared: str | None, level: str, notes: list[str]
) -> list[str]:
    def holds_functions(column: str) -> bool:
        levels_in_group = table.text(level).groupby(table.text(column)).nunique()
        return len(levels_in_group) > 1 and levels_in_group.max() > 1

    usual = [c for c in (*OBSERVERS, *CONDITIONS) if c in table and holds_functions(c)]
    groups = list(dict.fromkeys([*(usual if by is None else by), *filter(None, [compared])]))
    if by is None and groups:
        notes.append(f"Grouped by {' and '.join(groups)}; --by chooses other columns.")
    if mixed := [column for column in usual if column not in groups]:
        notes.append(f"Not grouped by {' or '.join(mixed)}, so a function may mix several.")
    return groups


def _group_names(table: Table, column: str) -> pd.Series:
    """A stray capital or full stop would split a group, and take rows from its function."""
    names = table.text(column)
    table.refuse(names == "", column, "Fill in every row's group.")
    spellings: dict[str, str] = {}
    for name in names.unique():
        first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            remedy = f"Other rows have '{first}'. Spell them alike, or clearly differently."
            table.refuse(names == name, column, remedy)
    return names


def _blocks(table: Table, block: str) -> Ints:
    """Numbered in the order of testing: by session and block, or as words first appear."""
    keys = []
    for column in (block, "session") if "session" in table else (block,):
        text = table.text(column)
        numbers = pd.to_numeric(text, errors="coerce")
        keys.append(pd.factorize(text)[0] if numbers.isna().any() else numbers.to_numpy())
    return np.unique(np.column_stack(keys[::-1]), axis=0, return_inverse=True)[1]


def _is_simulated(table: Table) -> bool:
    if "simulated" not in table:
        return False
    simulated = table.flags("simulated")
    remedy = "Simulated and human data are never mixed. Split the table."
    table.refuse(simulated != simulated[0], "simulated", remedy)
    return bool(simulated[0])
