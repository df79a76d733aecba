"""What `plan` is asked, and the study that it simulates to answer that."""

from statistics import geometric_mean

import numpy as np
from pydantic import Field

from analysis.formatting import factor_title
from analysis.planning.power import OBSERVER_LOG_SD, Scenario
from analysis.study_design import condition_cells, design_of
from experiment.study.conditions import Condition, Row
from experiment.study.folder import StudyFolder
from experiment.study.participants import read_participants
from experiment.study.references import references
from lab_common.errors import InputError, suggest
from lab_common.phrases import series
from lab_common.settings import Section
from lab_common.tables import column_name

_ELEVATION_LOG_SD = 0.15


class Question(Section):
    """The options of `plan`."""

    elevation: float = Field(ge=0.1, le=10)
    spread: float | None = Field(ge=0, le=1)
    threshold: float | None = Field(gt=0)
    classifier: str | None
    effect: str | None
    observers: int = Field(ge=2, le=100)
    blocks: int = Field(ge=1, le=20)
    power: float = Field(ge=0.5, le=0.99)
    alpha: float = Field(ge=0.001, le=0.2)
    simulations: int = Field(ge=50, le=5000)
    seed: int = Field(ge=0)


def scenario_for(question: Question, study: StudyFolder, rows: list[Row]) -> tuple[Scenario, str]:
    """The study to simulate, and a phrase for its effect that completes "detect ..."."""
    if question.elevation == 1:
        raise InputError("An elevation of 1 is no difference. Give a ratio to detect, such as 1.3.")
    if question.effect and question.classifier:
        raise InputError("Plan for one thing at a time: give --effect or --classifier.")
    return (_of_effect if question.effect else _of_elevation)(question, study, rows)


def _of_elevation(question: Question, study: StudyFolder, rows: list[Row]) -> tuple[Scenario, str]:
    """Set up a simulated study in which one condition has a higher threshold than its reference.

    A condition that is its own reference, such as "svm, inverted", is compared with the first
    condition instead.
    """
    like = references((row.condition for row in rows), study.settings.analysis.reference)
    elevated = {own: other for own, other in like.items() if other and other != own}
    first, *others = like
    compared = [*elevated, *others, first][0]
    if question.classifier:
        compared = _named(question.classifier.casefold(), list(like))
    reference = elevated.get(compared, first)
    conditions = [_rows_of(condition, rows) for condition in (compared, reference)]
    scenario = Scenario(
        conditions,
        study.settings.experiment.placement,
        question.threshold or geometric_mean(row.level for row in conditions[1]),
        question.elevation,
        _ELEVATION_LOG_SD if question.spread is None else question.spread,
    )
    return (
        scenario,
        f"an elevation of {question.elevation:g} ({compared.title} re. {reference.title})",
    )


def _of_effect(question: Question, study: StudyFolder, rows: list[Row]) -> tuple[Scenario, str]:
    """Set up a simulated study in which thresholds depend on one factor, or on an interaction.

    Thresholds are multiplied by the elevation wherever each of the effect's factors has its last
    value, such as "inverted" for orientation.
    """
    places = condition_cells((row.condition for row in rows), study.settings.analysis.reference)
    design, cells = design_of(list(places.values()), _planned_groups(study))
    factors = list(dict.fromkeys(map(column_name, (question.effect or "").split(":"))))
    if unknown := [factor for factor in factors if factor not in design.levels]:
        raise InputError(
            f"'{unknown[0]}' is no factor of conditions.csv, or of `between` in study.toml. "
            f"{suggest(unknown[0], design.levels)} Write an interaction as A:B."
        )
    if not (effect := design.effects(factors)[":".join(factors)]):
        raise InputError(f"conditions.csv lacks some combinations of {series(factors)}. Add them.")

    shown = {place: condition for condition, place in places.items()}
    condition_in = {cell: shown[place] for (place, _), cell in cells.items()}
    conditions = list(dict.fromkeys(condition_in[cell] for cell in effect.cells))
    groups = list(dict.fromkeys(map(design.group_of, effect.cells)))
    tested = effect.contrasts if len(effect.steps) > 1 else effect.weights(effect.steps[0])[None]
    weights = np.zeros((len(groups), len(tested), len(conditions)))
    is_elevated = np.zeros((len(groups), len(conditions)), dtype=bool)
    for cell, own in zip(effect.cells, tested.T, strict=True):
        group, column = groups.index(design.group_of(cell)), conditions.index(condition_in[cell])
        levels = dict(zip(design.levels, cell, strict=True))
        weights[group, :, column] = own
        is_elevated[group, column] = all(levels[f] == design.levels[f][-1] for f in factors)

    usual_spread = OBSERVER_LOG_SD if {*factors} <= {*design.between} else _ELEVATION_LOG_SD
    scenario = Scenario(
        [_rows_of(condition, rows) for condition in conditions],
        study.settings.experiment.placement,
        question.threshold or geometric_mean(row.level for row in _rows_of(conditions[0], rows)),
        question.elevation,
        usual_spread if question.spread is None else question.spread,
        weights,
        is_elevated,
    )
    kind = "a main effect" if len(factors) == 1 else "an interaction"
    return (
        scenario,
        f"{kind} of {series(map(factor_title, factors))} with a ratio of {question.elevation:g}",
    )


def _planned_groups(study: StudyFolder) -> dict[str, list[str]]:
    """The groups of observers to simulate, for each factor that divides them into groups.

    A factor has two groups, unless participants.csv lists more.
    """
    groups = {factor: ["first", "second"] for factor in study.settings.analysis.between}
    if groups and study.participants_file.exists():
        participants = read_participants(study.participants_file)
        participants.check_columns(list(groups), "`between` under [analysis]")
        groups |= {f: levels for f in groups if len(levels := participants.levels(f)) > 2}
    return groups


def _rows_of(condition: Condition, rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.condition == condition]


def _named(name: str, conditions: list[Condition]) -> Condition:
    """The condition of this name, or else the first of this classifier."""
    found = [c for c in conditions if c.name == name]
    found += [c for c in conditions if c.classifier == name]
    if not found:
        hint = suggest(name, [condition.name for condition in conditions])
        raise InputError(f"conditions.csv has no classifier or condition '{name}'. {hint}")
    return found[0]
