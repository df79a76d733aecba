"""A study's results as files, and as tables for people to read."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from analysis import formatting
from analysis.figures.figure3 import figure3
from analysis.figures.people_and_machines import people_and_machines
from analysis.psychometric import MEANINGS, Fit
from analysis.results import Discriminations, Results
from experiment.study_folder import StudyFolder
from lab_common.errors import InputError, suggest
from lab_common.notices import working
from lab_common.plotting import save_figure
from lab_common.tables import write_table
from stimuli.names import figure_name

with_interval = partial(formatting.with_interval, form="#.3g")

_FILES = (
    *("thresholds.csv", "pooled.csv", "figure3.png", "figure3.pdf", "report.html"),
    *(f"people_and_machines.{suffix}" for suffix in ("csv", "png", "pdf")),
)


def write_results(results: Results, study: StudyFolder) -> None:
    folder, settings, simulated = study.results_folder, study.settings.analysis, results.simulated
    tables, figures = {"exclusions": results.exclusions}, {}
    with working("Drawing the figures"):
        if found := results.discriminations:
            tables |= {"thresholds": found.thresholds, "pooled": found.pooled}
            figures["figure3"] = figure3(
                found.fits,
                found.thresholds,
                found.pooled,
                example=_example(found.fits, settings.example_subject),
                reference=settings.reference,
                confidence=settings.confidence,
            )
        if results.correlations is not None:
            tables["people_and_machines"] = results.correlations
            figures["people_and_machines"] = people_and_machines(
                results.correlations, settings.confidence
            )
        for name in _FILES:  # nothing of an earlier analysis may pass for part of this one
            (folder / name).unlink(missing_ok=True)
        for name, table in tables.items():
            write_table(table.assign(simulated=int(simulated)), folder / f"{name}.csv")
        for name, figure in figures.items():
            save_figure(figure, folder / name, simulated=simulated)


def threshold_summary(thresholds: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "subject": thresholds.subject,
            **_named(thresholds),
            "threshold": with_interval(thresholds, "threshold", "ci"),
            "elevation": with_interval(thresholds, "elevation", "elevation_ci"),
            "p (elevation is 1)": thresholds.p_elevation.map(_p),
            "p (deviance)": thresholds.p_deviance.map(_p),
            "status": thresholds.status,
        }
    )


def pooled_summary(pooled: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **_named(pooled),
            "observers": pooled.n_observers,
            "elevation": with_interval(pooled, "elevation", "ci"),
            "p": pooled.p_elevation.map(_p),
            "in the population": with_interval(pooled, "elevation", "between_ci"),
            "p (population)": pooled.p_between.map(_p),
        }
    )


def unsound_fits(found: Discriminations) -> list[str]:
    unsound = found.thresholds[found.thresholds.status != "ok"]
    return [
        f"{row.subject}, {figure_name(row.classifier)} at {row.criterion:.0%}: "
        f"{MEANINGS[row.status]}."
        for row in unsound.itertuples()
    ]


def _named(table: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        "classifier": table.classifier.map(figure_name),
        "criterion": table.criterion.map("{:.0%}".format),
    }


def _p(p: float) -> str:
    return "-" if pd.isna(p) else "≤ 0.001" if p <= 0.001 else f"{p:.3f}"


def _example(fits: Mapping[str, Mapping[str, Fit]], chosen: str) -> str:
    if chosen and chosen not in fits:
        raise InputError(f"example_subject '{chosen}' has no fits. {suggest(chosen, fits)}")
    return chosen or max(fits, key=lambda s: sum(fit.status == "ok" for fit in fits[s].values()))
