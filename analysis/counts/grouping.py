"""Which rows make one function, and which were run together."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from analysis.counts.outcomes import Columns
from lab_common.arrays import Ints
from lab_common.tables import Table
from lab_common.tables.rows import unused_columns
from lab_common.tables.vocabulary import PEOPLE

FILE = "file"
_CONDITIONS = ("classifier", "condition", "cond")
_FEWEST_TRIALS = 8  # in the median part of a function, for a column to be worth asking about


def is_own_log(table: Table) -> bool:
    """A study's trial log, or its BIDS export."""
    return all(column in table for column in ("classifier", "phase", "block", "male_side"))


def observer_columns(table: Table) -> list[str]:
    return [column for column in table.cells.columns if re.fullmatch("|".join(PEOPLE), column)]


def usual_groups(table: Table, columns: Columns, compared: Sequence[str]) -> list[str]:
    """The columns for observers and conditions that vary, beside those that are `compared`."""
    level, observers = table.text(columns.level), observer_columns(table)

    def holds_functions(column: str) -> bool:
        levels_in_group = level.groupby(table.text(column)).nunique()
        return len(levels_in_group) > 1 and levels_in_group.max() > 1

    def restates_compared(column: str) -> bool:
        """Whether it says again what the compared columns do, as "svm, inverted" an orientation.

        To group by it too would leave no two groups that differ in a compared column alone.
        """
        if not compared or column in (*compared, *observers):
            return False
        own, others = table.text(column), [table.text(other) for other in compared]
        is_implied = own.groupby(others).nunique().max() == 1
        return is_implied or any(_determines(own, other) for other in others)

    free = set(table.cells.columns) - set(vars(columns).values())
    known = [*observers, *_CONDITIONS, *_factors(table)]
    if is_own_log(table) and "condition" not in compared:
        known.remove("condition")  # it only spells out the classifier and its factors
    return [c for c in known if c in free and holds_functions(c) and not restates_compared(c)]


def separating_columns(
    table: Table, columns: Columns, groups: Sequence[str], explained: Collection[str]
) -> list[str]:
    """The unused columns that could each part a function's rows into two functions or more."""
    level, found = table.text(columns.level), list[str]()
    answer = table.text(columns.response or columns.correct or "")
    trials = pd.Series(1 if columns.per_trial else _FEWEST_TRIALS, level.index)
    used = [*vars(columns).values(), *groups, *explained]
    for column in unused_columns(table, used, of_trials=columns.per_trial):
        keys, own = [trials * 0, *map(table.text, [*groups, *found])], table.text(column)
        levels_in_part, functions = (
            level.groupby([*keys, own]).nunique(),
            level.groupby(keys).ngroups,
        )
        if len(levels_in_part) == functions or _determines(own, answer):
            continue
        # A column that only names the easy levels and the hard ones leaves one function at most.
        follows_level = own.groupby([*keys, level]).nunique().max() == 1
        could_be_fitted = (levels_in_part >= 3).sum() > (functions if follows_level else 0)
        has_trials = trials.groupby([*keys, own]).sum().median() >= _FEWEST_TRIALS
        if column in observer_columns(table) or (could_be_fitted and has_trials):
            found.append(column)
    return [column for column in dict.fromkeys(table.cells.columns) if column in found]


def _determines(first: pd.Series, second: pd.Series) -> bool:
    return second.groupby(first).nunique().max() == 1


def factors_of_observers(table: Table, groups: Sequence[str], notes: list[str]) -> list[str]:
    """Those of the groups that name no observer: pooled over, they would count one person twice."""
    people = [table.text(column) for column in observer_columns(table)]

    def is_factor(column: str) -> bool:
        if column in (*_CONDITIONS, *_factors(table)):
            return True
        return bool(people) and table.text(column).groupby(people).nunique().max() > 1

    factors = list(filter(is_factor, groups))
    if not people and len(rest := [column for column in groups if column not in factors]) > 1:
        notes.append(
            f"Each combination of {' and '.join(rest)} is pooled as one observer. If one of these "
            "columns names the observers, call it subject."
        )
    return factors


def group_names(table: Table, column: str) -> pd.Series:
    if column in _factors(table):
        return table.text(column).where(table.given(column), "")
    table.refuse(table.text(column) == "", column, "Fill in every row's group.")
    return table.names(column)


def blocks(table: Table, block: str | None) -> Ints:
    """Numbered in the order of testing: by session, file and block, or as words first appear."""
    # A study counts blocks on through its sessions, and a block may span two.
    columns = [block] if is_own_log(table) else ["session", FILE, block]
    keys = [np.zeros(len(table))]
    for column in columns:
        if column and column in table:
            text = table.text(column)
            numbers = pd.to_numeric(text, errors="coerce")
            keys.append(pd.factorize(text)[0] if numbers.isna().any() else numbers.to_numpy())
    return pd.DataFrame(dict(enumerate(keys))).groupby(list(range(len(keys)))).ngroup().to_numpy()


def _factors(table: Table) -> Collection[str]:
    """Elsewhere, a column such as `orientation` may as well be what the observer judges."""
    if "classifier" not in table:
        return ()
    from experiment.study.conditions import FACTORS  # with the stimuli, slow to import

    return FACTORS
