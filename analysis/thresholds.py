"""The 2AFC trials fitted condition by condition, and the tables of the results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from analysis.psychometric import MEANINGS, Fit, Group, Tables, fit_groups, tabulate
from analysis.psychometric.design import constant_for_each
from analysis.psychometric.effects import Effects, Function
from analysis.study_design import NO_DEFAULTS, condition_cells, design_of, differ_in_one_thing
from experiment.study.conditions import Condition, condition_columns
from experiment.study.references import references
from experiment.study.settings import AnalysisSettings
from experiment.tasks.discrimination.taste import OPPOSITE
from lab_common.errors import InputError
from lab_common.notices import track, warn
from lab_common.phrases import counted, series

_NAME_COLUMNS = ("condition", "reference", "versus")
_MOST_NAMED = 4


@dataclass(frozen=True)
class Discriminations:
    trials: pd.DataFrame
    """The test trials that were fitted."""
    groups: pd.DataFrame
    """Which group each subject is in, with a column for each grouping, such as age."""
    fits: Mapping[str, Mapping[str, Fit]]
    """The fitted psychometric functions, as `fits[subject][condition name]`."""
    thresholds: pd.DataFrame
    pooled: pd.DataFrame
    contrasts: pd.DataFrame
    effects: Effects | None
    """The main effects and interactions, or None if the design is too large to test."""


def fit_discriminations(
    trials: pd.DataFrame,
    settings: AnalysisSettings,
    groups: pd.DataFrame | None = None,
    defaults: Condition = NO_DEFAULTS,
) -> Discriminations:
    """Fit a psychometric function for each subject and condition, and compare the thresholds.

    `groups` says which group each subject is in, with a column for each grouping, such as age.
    """
    groups = pd.DataFrame(index=trials.subject.unique()) if groups is None else groups
    functions = _fitted_functions(trials, settings, groups)
    fits: dict[str, dict[str, Fit]] = {subject: {} for subject in trials.subject.unique()}
    for function in functions:
        fits[function.name["subject"]][function.name["condition"]] = function.fit
    reference_values = {
        function.name["condition"]: function.reference_value for function in functions
    }
    if alone := [
        name for name, reference_value in reference_values.items() if reference_value is None
    ]:
        warn(
            f"{settings.reference} was not shown in the same way as {'; '.join(alone)}, so there "
            'is no like threshold to divide by. For every other ratio, set contrasts = "all".',
            kind="No elevation",
        )
    places = condition_cells(map(Condition.named, reference_values), settings.reference, defaults)

    def is_contrasted(first: str, second: str) -> bool:
        pair = places[Condition.named(first)], places[Condition.named(second)]
        return (
            settings.contrasts == "all"
            or reference_values[first] == second
            or differ_in_one_thing(*pair)
        )

    between = list(groups.columns)
    tables = tabulate(
        functions, "condition", apart=between, is_contrasted=is_contrasted, keep_evidence=True
    )
    pooled, contrasts = (
        _with_factors(t, list(reference_values)) for t in (tables.pooled, tables.contrasts)
    )
    effects = _effects(tables, places, groups, settings)
    return Discriminations(
        trials, groups, fits, _thresholds(tables, trials), pooled, contrasts, effects
    )


def _effects(
    tables: Tables,
    places: Mapping[Condition, Condition],
    groups: pd.DataFrame,
    settings: AnalysisSettings,
) -> Effects | None:
    run = [
        (places[Condition.named(name["condition"])], tuple(name[factor] for factor in groups))
        for name, _ in tables.evidence
    ]
    levels = {factor: groups[factor].unique().tolist() for factor in groups}
    try:
        design, cells = design_of(list(places.values()), levels, run)
    except InputError as error:
        warn(str(error), kind="No effects")
        return None
    functions = [
        Function(name["subject"], cells[place], evidence)
        for place, (name, evidence) in zip(run, tables.evidence, strict=True)
    ]
    # A factor of conditions.csv also divides the observers into groups if each saw only one of its
    # values, as when some saw only upright faces and the rest only inverted ones.
    between = constant_for_each(
        (f.observer for f in functions), (f.cell for f in functions), design.levels
    )
    design = replace(design, between=between)
    return Effects(
        design,
        list(design.levels),
        functions,
        settings.options,
        contrasted=[f for f in design.levels if f not in between],
    )


def psignifit_thresholds(trials: pd.DataFrame, settings: AnalysisSettings) -> pd.DataFrame:
    """A table like thresholds.csv, but fitted by the psignifit package as a cross-check.

    All blocks are merged into one, as separate blocks make psignifit slower.
    """
    summed = trials.assign(block=1, placement="fixed")
    # These trials may not include the study's reference classifier. The first classifier that they
    # do include is then used in its place.
    classifiers = list(trials.classifier)
    reference = settings.reference if settings.reference in classifiers else classifiers[0]
    bayes = settings.model_copy(update={"method": "bayes", "reference": reference})
    functions = _fitted_functions(summed, bayes, pd.DataFrame())
    return _thresholds(tabulate(functions, "condition"), trials)


def summary(
    formatter: Callable[[pd.DataFrame, float, str], pd.DataFrame],
    table: pd.DataFrame,
    confidence: float,
) -> pd.DataFrame:
    """A table of `Results` as text, with each condition in one column, as figures spell it."""
    names = table.iloc[:, : table.columns.get_loc("criterion")].join(table.filter(_NAME_COLUMNS))
    names = names.drop(columns=[c for c in names if c.removeprefix("versus_") in Condition._fields])
    for column in names.columns.intersection(_NAME_COLUMNS):
        names[column] = [Condition.named(name).title for name in names[column]]
    values = table.loc[:, "criterion":].drop(columns=list(_NAME_COLUMNS), errors="ignore")
    return formatter(names.join(values), confidence, "#.3g")


def missing_thresholds(thresholds: pd.DataFrame) -> list[str]:
    """A sentence for each reason why thresholds could not be estimated, naming those affected."""
    sentences = []
    for status, rows in thresholds[thresholds.status != "ok"].groupby("status", sort=False):
        names = [
            f"{row.subject}, {Condition.named(row.condition).title} at {row.criterion:.0%}"
            for row in rows.head(_MOST_NAMED).itertuples()
        ]
        if len(rows) > _MOST_NAMED:
            names.append(f"{len(rows) - _MOST_NAMED} more in thresholds.csv")
        sentences.append(f"{'; '.join(names)}: {MEANINGS[status]}.")
    return sentences


def wrong_way_sentences(thresholds: pd.DataFrame) -> list[str]:
    """A sentence naming the conditions in which a model answered the wrong way round, if any.

    A model's simulated participants differ only in their noise, so a condition is named once half
    or more of its fits go the wrong way.
    """
    is_wrong = thresholds.status.isin(["below_chance", "wrong_direction"])
    shares = is_wrong.groupby(thresholds.condition, sort=False).mean()
    if not (titles := [Condition.named(name).title for name in shares.index[shares >= 0.5]]):
        return []
    return [
        f"The model answered the wrong way along {series(titles)}, so it has no threshold there."
    ]


def opposite_taste_sentences(thresholds: pd.DataFrame) -> list[str]:
    """A sentence on which observers preferred the opposite end of an axis.

    It applies only to questions of taste, which have no right answer.
    """
    if "direction" not in thresholds:
        return []
    dissenters = []
    for subject, own in thresholds.groupby("subject", sort=False):
        opposite = own.condition[own.direction == OPPOSITE].unique()
        if len(opposite) == own.condition.nunique():
            dissenters.append(subject)
        elif len(opposite):
            dissenters.append(f"{subject} for {series(Condition.named(n).title for n in opposite)}")
    if not dissenters:
        return ["No observer steadily preferred the opposite end of an axis."]
    return [
        f"Of {counted(thresholds.subject.nunique(), 'observer')}, {len(dissenters)} steadily "
        f"preferred the opposite end of the axes ({'; '.join(dissenters)}). Their thresholds are "
        "for their own direction."
    ]


def _fitted_functions(
    trials: pd.DataFrame, settings: AnalysisSettings, groups: pd.DataFrame
) -> list[Group]:
    """Each subject's fit of each condition, condition by condition in the paper's order."""
    like = references(map(Condition.named, trials.condition.unique()), settings.reference)
    reference_values = {condition.name: other and other.name for condition, other in like.items()}
    rows = trials.assign(adaptive=trials.placement == "adaptive")
    counts = rows.groupby(["subject", "condition", "block", "level"], sort=False).agg(
        n_correct=("correct", "sum"), n_trials=("correct", "size"), adaptive=("adaptive", "max")
    )
    by = ["subject", *groups.columns, "condition"]
    counts = counts.reset_index()
    counts = counts.assign(**{factor: counts.subject.map(groups[factor]) for factor in groups})
    functions = fit_groups(counts, by, settings.options, ("condition", reference_values))
    fitted = track(functions, "Fitting psychometric functions", counts.groupby(by).ngroups)
    return sorted(
        fitted, key=lambda function: list(reference_values).index(function.name["condition"])
    )


def _thresholds(tables: Tables, trials: pd.DataFrame) -> pd.DataFrame:
    order = {subject: place for place, subject in enumerate(trials.subject.unique())}
    table = tables.thresholds.sort_values("subject", key=lambda ids: ids.map(order), kind="stable")
    if "direction" in trials:
        directions = trials[["subject", "condition", "direction"]].drop_duplicates()
        table = table.merge(directions, how="left", on=["subject", "condition"])
    return _with_factors(table, trials.condition.unique().tolist())


def _with_factors(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Give each factor of the conditions its own column, and move the conditions' names last."""
    factors = condition_columns([Condition.named(name) for name in names]).set_axis(list(names))
    columns = [table.loc[:, :"condition"].iloc[:, :-1], factors.loc[table.condition]]
    if "versus" in table:
        columns.append(factors.loc[table.versus].add_prefix("versus_"))
    columns += [table.loc[:, "criterion":], table.filter(_NAME_COLUMNS)]
    return pd.concat([part.reset_index(drop=True) for part in columns], axis=1)
