"""Which rows make one function, and which were run together."""

import re
from collections.abc import Collection, Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from analysis.counts.outcomes import Columns, is_missing
from lab_common.arrays import Ints
from lab_common.tables import Table

FILE = "file"
_OBSERVER = re.compile(
    r"(subs?|subj|subjects?|sbj|participants?|ppt|pp|vp|observers?|obs|person|listener|patient"
    r"|rater|animal|monkey|mouse|rat|user|worker)[_.]?(id|no|nr|num|number|name|code|initials)?"
    r"|(prolific_p|p_?|s_?)?id|initials"
)
_CONDITIONS = ("classifier", "condition")
# What changes from trial to trial, or only orders the trials, and so tells no functions apart.
_OF_TRIALS = re.compile(
    r"(^|[._])(trials?|block|session|rt|time|date|expstart|keys?|corr|correct|corrans|response|target|side"
    r"|question|started|stopped|duration|frames|confidence|placement|this\w*)([._]|$)"
)


def is_own_log(table: Table) -> bool:
    """A study's trial log, or its BIDS export."""
    return all(column in table for column in ("classifier", "phase", "block", "male_side"))


def observer_columns(table: Table) -> list[str]:
    return [column for column in table.cells.columns if _OBSERVER.fullmatch(column)]


def grouping(
    table: Table, columns: Columns, by: Sequence[str] | None, compared: str | None, notes: list[str]
) -> list[str]:
    """`by`, or if that is None, the columns for observers and conditions that vary."""
    level = pd.Series(pd.factorize(table.text(columns.level))[0], table.cells.index)
    free = [column for column in table.cells.columns if column not in vars(columns).values()]

    def holds_functions(column: str) -> bool:
        levels_in_group = level.groupby(table.text(column)).nunique()
        return len(levels_in_group) > 1 and levels_in_group.max() > 1

    observers = observer_columns(table)
    known = [*observers, *_CONDITIONS, *_factors(table)]
    usual = [column for column in known if column in free and holds_functions(column)]
    groups = list(dict.fromkeys([*(usual if by is None else by), *filter(None, [compared])]))

    group_of = level.groupby([table.text(column) for column in groups] or level * 0).ngroup()
    cells = table.cells.loc[:, ~table.cells.columns.duplicated()]

    def splits_functions(column: str) -> bool:
        levels_in_part = level.groupby([group_of, cells[column]]).nunique()
        could_be_fitted = levels_in_part.median() >= 3 or column in (*observers, *usual)
        return len(levels_in_part) > group_of.nunique() and could_be_fitted

    explained = [*groups, FILE] if observers else groups
    others = [c for c in dict.fromkeys(free) if c not in explained and not _OF_TRIALS.search(c)]
    if mixed := list(filter(splits_functions, others)):
        notes.append(
            f"Rows that differ in {' and '.join(mixed)} were fitted together. If they are of "
            f"different people or conditions, use --by {','.join([*groups, *mixed])}."
        )
    return groups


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
    """A stray capital or full stop would split a group, and take rows from its function."""
    names = table.text(column)
    names = names.map({name: normalize("NFC", name) for name in names.unique()})
    if column in _factors(table):
        return names.mask(is_missing(table, column), "")
    table.refuse(names == "", column, "Fill in every row's group.")
    spellings: dict[str, str] = {}
    for name in names.unique():
        first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            remedy = f"Other rows have '{first}'. Spell them alike, or clearly differently."
            table.refuse(names == name, column, remedy)
    return names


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
