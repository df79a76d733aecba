"""The 2AFC trials fitted condition by condition, and the tables of the results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from analysis.psychometric import MEANINGS, Fit, Group, Tables, fit_groups, tabulate
from experiment.study.conditions import Condition, condition_columns
from experiment.study.references import references
from experiment.study.settings import AnalysisSettings
from lab_common.notices import track, warn

_NAMING = ("condition", "reference", "versus")


@dataclass(frozen=True)
class Discriminations:
    trials: pd.DataFrame
    """The test trials that were fitted."""
    fits: Mapping[str, Mapping[str, Fit]]
    """By subject, then the condition's name."""
    thresholds: pd.DataFrame
    pooled: pd.DataFrame
    contrasts: pd.DataFrame


def fit_discriminations(trials: pd.DataFrame, settings: AnalysisSettings) -> Discriminations:
    groups = _fitted_groups(trials, settings)
    fits: dict[str, dict[str, Fit]] = {subject: {} for subject in trials.subject.unique()}
    for group in groups:
        fits[group.name["subject"]][group.name["condition"]] = group.fit
    if alone := dict.fromkeys(g.name["condition"] for g in groups if g.standard is None):
        warn(
            f"{settings.reference} was not shown in the same way as {'; '.join(alone)}, so there "
            "is no like threshold to divide by. See contrasts.csv for other ratios.",
            kind="No elevation",
        )
    tables, names = tabulate(groups, "condition"), trials.condition.unique().tolist()
    pooled, contrasts = (_with_factors(table, names) for table in (tables.pooled, tables.contrasts))
    return Discriminations(trials, fits, _thresholds(tables, trials), pooled, contrasts)


def psignifit_thresholds(trials: pd.DataFrame, settings: AnalysisSettings) -> pd.DataFrame:
    """The rows of thresholds.csv, by psignifit. Blocks are merged, as they cost it time."""
    summed = trials.assign(block=1, placement="fixed")
    classifiers = list(trials.classifier)  # these observers may lack the study's reference
    reference = settings.reference if settings.reference in classifiers else classifiers[0]
    bayes = settings.model_copy(update={"method": "bayes", "reference": reference})
    groups = _fitted_groups(summed, bayes)
    return _thresholds(tabulate(groups, "condition"), trials)


def summary(
    formatter: Callable[[pd.DataFrame, float, str], pd.DataFrame],
    table: pd.DataFrame,
    confidence: float,
) -> pd.DataFrame:
    """A table of `Results` as text, with each condition in one column, as figures spell it."""
    names = table.filter(["subject", *_NAMING])
    for column in names.columns.intersection(_NAMING):
        names[column] = [Condition.named(name).title for name in names[column]]
    values = table.loc[:, "criterion":].drop(columns=list(_NAMING), errors="ignore")
    return formatter(names.join(values), confidence, "#.3g")


def missing_thresholds(thresholds: pd.DataFrame) -> list[str]:
    return [
        f"{row.subject}, {Condition.named(row.condition).title} at {row.criterion:.0%}: "
        f"{MEANINGS[row.status]}."
        for row in thresholds[thresholds.status != "ok"].itertuples()
    ]


def _fitted_groups(trials: pd.DataFrame, settings: AnalysisSettings) -> list[Group]:
    """Each subject's fit of each condition, condition by condition in the paper's order."""
    like = references(map(Condition.named, trials.condition.unique()), settings.reference)
    standards = {condition.name: other and other.name for condition, other in like.items()}
    rows = trials.assign(adaptive=trials.placement == "adaptive")
    counts = rows.groupby(["subject", "condition", "block", "level"], sort=False).agg(
        n_correct=("correct", "sum"), n_trials=("correct", "size"), adaptive=("adaptive", "max")
    )
    by = ["subject", "condition"]
    groups = fit_groups(counts.reset_index(), by, settings.options, ("condition", standards))
    fitted = track(groups, "Fitting psychometric functions", trials.groupby(by).ngroups)
    return sorted(fitted, key=lambda group: list(standards).index(group.name["condition"]))


def _thresholds(tables: Tables, trials: pd.DataFrame) -> pd.DataFrame:
    order = {subject: place for place, subject in enumerate(trials.subject.unique())}
    table = tables.thresholds.sort_values("subject", key=lambda ids: ids.map(order), kind="stable")
    return _with_factors(table, trials.condition.unique().tolist())


def _with_factors(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The classifier and its factors become the grouping columns, and the names go last."""
    factors = condition_columns([Condition.named(name) for name in names]).set_axis(list(names))
    columns = [table.filter(["subject"]), factors.loc[table.condition]]
    if "versus" in table:
        columns.append(factors.loc[table.versus].add_prefix("versus_"))
    columns += [table.loc[:, "criterion":], table.filter(_NAMING)]
    return pd.concat([part.reset_index(drop=True) for part in columns], axis=1)
