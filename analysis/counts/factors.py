"""Finding from a table's columns which factors an experiment varied, and how they were combined."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from analysis.counts.reading import Reading
from analysis.formatting import factor_title
from analysis.psychometric import Options, Tables
from analysis.psychometric.design import Design
from analysis.psychometric.effects import Effects, Function
from lab_common.errors import InputError
from lab_common.notices import warn
from lab_common.phrases import listed, series
from lab_common.tables.vocabulary import as_number


def design_in(reading: Reading, wanted: Sequence[str], reference: tuple[str, str] | None) -> Design:
    """Work out a table's factors, the values of each, and which differ only between observers.

    A factor's values, such as upright and inverted, are called its levels here. `wanted` names the
    factors whose effects are to be tested. `reference` is a (factor, value) pair, and that value is
    put first in its factor.
    """
    functions = reading.counts.drop_duplicates(reading.by)
    observer = functions.apply(_observer, axis=1, reading=reading)
    levels, between = {}, []
    for factor in reading.factors:
        own = functions[factor].unique().tolist()
        if factor in wanted and len(own) < 2:
            raise InputError(f"Every row's {factor} is '{own[0]}', so leave it out of --effects.")
        if factor not in wanted and functions.groupby(list(wanted))[factor].nunique().max() == 1:
            # This column adds nothing, as its value follows from the factors being tested. An
            # example is a "condition" such as "svm, inverted", when classifier and orientation are
            # tested.
            continue
        levels[factor] = sorted(
            _in_order(factor, own), key=lambda level: (factor, level) != reference
        )
        per_observer = functions[factor].groupby(observer).nunique()
        if per_observer.max() == 1:
            between.append(factor)
        elif per_observer.median() == 1:
            warn(
                f"Most observers have one {factor}, but it is taken to vary within observers, as "
                f"it does for {listed(per_observer.index[per_observer > 1], 5)}. If it names "
                "groups of people, give each person an ID of their own."
            )
    levels = {factor: levels[factor] for factor in (*wanted, *levels)}
    cells = set(functions[list(levels)].itertuples(index=False, name=None))
    return Design(levels, cells, [factor for factor in levels if factor in between])


def effects_in(
    reading: Reading, design: Design, wanted: Sequence[str], tables: Tables, options: Options
) -> Effects:
    functions = [
        Function(_observer(name, reading), tuple(name[f] for f in design.levels), evidence)
        for name, evidence in tables.evidence
    ]
    return Effects(design, wanted, functions, options)


def design_sentence(effects: Effects) -> str:
    """Tell the user which factors were taken as within observers, between them, or averaged."""
    design = effects.design
    kinds = {
        "Within observers": [f for f in effects.factors if f not in design.between],
        "Between observers": [f for f in effects.factors if f in design.between],
        "Averaged over": [f for f in design.levels if f not in effects.factors],
    }
    return " ".join(
        f"{kind}: {series(map(factor_title, own))}." for kind, own in kinds.items() if own
    )


def _in_order(factor: str, levels: list[str]) -> list[str]:
    """Sort a factor's values: numbers ascending, and words that we know in their usual order.

    Any other words follow, in the order in which they appear in the table.
    """
    if not np.isnan(list(map(as_number, levels))).any():
        return sorted(levels, key=as_number)
    # This module imports the stimulus code, which is slow, so it is imported only when needed.
    from experiment.study.conditions import usual_order

    usual = usual_order(factor)
    return sorted(levels, key=lambda level: (*usual, level).index(level))


def _observer(name: Mapping[str, Any], reading: Reading) -> str:
    parts = (name[column] for column in reading.by if column not in reading.factors)
    return ", ".join(parts) or "the observer"
