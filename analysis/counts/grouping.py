"""Decides which rows of a table belong to one psychometric function, and which to one block."""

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
# If splitting the data by a column leaves fewer trials than this in the median group, the column is
# unlikely to name conditions. The user is then not asked whether to fit its groups separately.
_FEWEST_TRIALS = 8


def is_own_log(table: Table) -> bool:
    """Whether the table is one of this program's trial logs, or the BIDS export of one."""
    return all(column in table for column in ("classifier", "phase", "block", "male_side"))


def observer_columns(table: Table) -> list[str]:
    return [column for column in table.cells.columns if re.fullmatch("|".join(PEOPLE), column)]


def usual_groups(table: Table, columns: Columns, compared: Sequence[str]) -> list[str]:
    """The columns to group by if the user names none: those for observers and conditions.

    A column is left out if it does not vary. It is also left out if it only repeats what is in the
    `compared` columns, whose values the user wants to compare.
    """
    level, observers = table.text(columns.level), observer_columns(table)

    def holds_functions(column: str) -> bool:
        """Whether the column makes several groups, and some group has several stimulus levels."""
        levels_in_group = level.groupby(table.text(column)).nunique()
        return len(levels_in_group) > 1 and levels_in_group.max() > 1

    def restates_compared(column: str) -> bool:
        """Whether the column repeats information from one whose values are to be compared.

        For example, a condition called "svm, inverted" repeats the orientation. If we grouped by
        both columns, upright and inverted groups would differ in condition too. No two would differ
        in orientation alone, so none could be paired for the comparison.
        """
        if not compared or column in (*compared, *observers):
            return False
        own, others = table.text(column), [table.text(other) for other in compared]
        is_implied = own.groupby(others).nunique().max() == 1
        return is_implied or any(_determines(own, other) for other in others)

    free = set(table.cells.columns) - set(vars(columns).values())
    known = [*observers, *_CONDITIONS, *_factors(table)]
    if is_own_log(table) and "condition" not in compared:
        # In our logs, this column only repeats the classifier and the other factors.
        known.remove("condition")
    return [c for c in known if c in free and holds_functions(c) and not restates_compared(c)]


def separating_columns(
    table: Table, columns: Columns, groups: Sequence[str], explained: Collection[str]
) -> list[str]:
    """Find columns that the user may have forgotten to group by, such as a second condition.

    Rows that agree in the `groups` columns are fitted as one curve. Each column returned would
    split such rows further, so ignoring it might mix different observers or conditions.
    """
    level = table.text(columns.level)
    found: list[str] = []
    answer = table.text(columns.response or columns.correct or "")
    trials = pd.Series(1 if columns.per_trial else _FEWEST_TRIALS, level.index)
    used = [*vars(columns).values(), *groups, *explained]
    for column in unused_columns(table, used, of_trials=columns.per_trial):
        keys = [trials * 0, *map(table.text, [*groups, *found])]
        own = table.text(column)
        levels_in_part = level.groupby([*keys, own]).nunique()
        functions = level.groupby(keys).ngroups
        if len(levels_in_part) == functions or _determines(own, answer):
            continue
        # A column that merely labels the stimulus levels, say as easy or hard, is no condition: it
        # only cuts each curve into pieces. So if each level always has the same label, the column
        # counts only if it gives more fittable curves (of three levels or more) than there are now.
        follows_level = own.groupby([*keys, level]).nunique().max() == 1
        could_be_fitted = (levels_in_part >= 3).sum() > (functions if follows_level else 0)
        has_trials = trials.groupby([*keys, own]).sum().median() >= _FEWEST_TRIALS
        if column in observer_columns(table) or (could_be_fitted and has_trials):
            found.append(column)
    return [column for column in dict.fromkeys(table.cells.columns) if column in found]


def _determines(first: pd.Series, second: pd.Series) -> bool:
    """Whether each value of `first` always goes with the same value of `second`."""
    return second.groupby(first).nunique().max() == 1


def non_observer_columns(table: Table, groups: Sequence[str], notes: list[str]) -> list[str]:
    """The columns of `groups` that name conditions rather than observers.

    Treating such a column as an observer would count one person twice when pooling.
    """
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
    """Each row's block, numbered in the order of testing: by session, file and block.

    Labels that are not numbers are ordered by their first appearance.
    """
    # In our own logs, block numbers run on across sessions, and a block may span two sessions.
    columns = [block] if is_own_log(table) else ["session", FILE, block]
    keys = [np.zeros(len(table))]
    for column in columns:
        if column and column in table:
            text = table.text(column)
            numbers = pd.to_numeric(text, errors="coerce")
            keys.append(pd.factorize(text)[0] if numbers.isna().any() else numbers.to_numpy())
    return pd.DataFrame(dict(enumerate(keys))).groupby(list(range(len(keys)))).ngroup().to_numpy()


def _factors(table: Table) -> Collection[str]:
    """The columns by which this program's conditions differ, such as `orientation`.

    They are returned only if the table has a `classifier` column, as our logs do. In someone else's
    table, `orientation` may be what the observer judges, and not a condition.
    """
    if "classifier" not in table:
        return ()
    # This module imports the stimulus code, which is slow, so it is imported only when needed.
    from experiment.study.conditions import FACTORS

    return FACTORS
