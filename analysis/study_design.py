"""Arranges a study's conditions and groups by their factors, so that effects can be tested."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product

import pandas as pd

from analysis.psychometric.design import Cell, Design
from experiment.records.subject import Subject
from experiment.study.conditions import SEARCH, Condition
from experiment.study.folder import StudyFolder
from experiment.study.participants import read_participants
from experiment.study.references import references
from lab_common.errors import InputError
from lab_common.notices import warn

_RESERVED_COLUMNS = (
    *Condition._fields,
    "condition",
    "reference",
    "versus",
    "level",
    "block",
    "adaptive",
    "direction",
)
NO_DEFAULTS = Condition("")


def groups_of(study: StudyFolder, subjects: Sequence[str]) -> pd.DataFrame:
    """A table of which group each subject is in, with a column for each grouping, such as age."""
    between, path = study.settings.analysis.between, study.participants_file
    if taken := [factor for factor in between if factor in _RESERVED_COLUMNS]:
        raise InputError(
            f"`between` names '{taken[0]}', which the results use for something else. Call that "
            f"column group, say, in both {path.name} and study.toml."
        )
    if not between:
        if path.exists():
            warn(
                f"No groups of {path.name} are compared. To compare some, set `between`.",
                kind="Note",
            )
        return pd.DataFrame(index=list(subjects))
    groups = read_participants(path).groups(between, subjects)
    for factor in between:
        sizes = groups[factor].value_counts()
        if len(sizes) == 1:
            warn(f"Everyone's {factor} is {sizes.index[0]}, so there are no groups to compare.")
        elif len(alone := sizes.index[sizes == 1]):
            warn(
                f"Only one observer has the {factor} {' or '.join(alone)}, and effects need two in "
                f"each group for a test. Check the spelling in {path.name}, or add observers."
            )
    return groups


def condition_cells(
    conditions: Iterable[Condition], reference: str, defaults: Condition = NO_DEFAULTS
) -> dict[Condition, Condition]:
    """Spell out each condition's factors in full, so that conditions can be compared by factor.

    The reference classifier comes first, and the rest follow in the paper's order. A condition that
    names no dataset, or no time at full contrast (`plateau_s`), takes that of `defaults`. An axis
    from the search task has no dataset, so it takes the dataset of its reference condition.
    """
    reference_of = references(conditions, reference)
    places = {}
    for condition in sorted(reference_of, key=lambda own: own.classifier != reference):
        beside = (
            (reference_of[condition] or condition) if condition.classifier == SEARCH else condition
        )
        plateau_s = defaults.plateau_s if condition.plateau_s is None else condition.plateau_s
        places[condition] = condition._replace(
            dataset=beside.dataset or defaults.dataset, plateau_s=plateau_s
        )
    return places


def default_factors(subject: Subject, task: str) -> Condition:
    """The dataset and the duration that applied to this subject if conditions.csv gave none.

    The duration is `plateau_s`, the time for which the stimulus is at full contrast.
    """
    made, setup = subject.stimuli_of(task), subject.setup(task)
    return Condition("", made.dataset if made else "", plateau_s=setup.plateau_s if setup else None)


def differ_in_one_thing(first: Condition, second: Condition) -> bool:
    return sum(one != other for one, other in zip(first, second, strict=True)) == 1


def design_of(
    conditions: Sequence[Condition],
    groups: Mapping[str, Sequence[str]],
    run: Collection[tuple[Condition, Cell]] | None = None,
) -> tuple[Design, dict[tuple[Condition, Cell], Cell]]:
    """Find the study's factors, and their values for each condition in each group of observers.

    `groups` has the values of each factor that divides the observers into groups. `run` lists the
    pairs of a condition and a group that were really tested, by default all of them. Factors with
    only one value are dropped.
    """
    levels = {f: list(dict.fromkeys(getattr(c, f) for c in conditions)) for f in Condition._fields}
    levels = {factor: list(own) for factor, own in {**levels, **groups}.items() if len(own) > 1}
    cells = {}
    for condition, group in product(conditions, product(*groups.values())) if run is None else run:
        named = condition._asdict() | dict(zip(groups, group, strict=True))
        cells[condition, group] = tuple(named[factor] for factor in levels)
    return Design(levels, set(cells.values()), [f for f in groups if f in levels]), cells
