"""The report's tables of thresholds and their comparisons, and its checks of the fits."""

from heapq import nlargest

import pandas as pd

from analysis import formatting
from analysis.psychometric.plots import draw_diagnostics
from analysis.report.parts import ReportFigure, ReportList, ReportSection, ReportTable
from analysis.thresholds import (
    Discriminations,
    missing_thresholds,
    psignifit_thresholds,
    summary,
)
from experiment.study.conditions import Condition
from experiment.study.settings import AnalysisSettings
from lab_common.files import versions
from lab_common.plotting import as_png

_FITS_DRAWN = 4


def threshold_sections(
    found: Discriminations, settings: AnalysisSettings, *, simulated: bool
) -> list[ReportSection]:
    confidence = settings.confidence
    parts: list[ReportFigure | ReportTable | ReportList] = []
    if effects := found.effects:
        parts += [
            ReportTable(
                formatting.effect_summary(effects.table, confidence, "#.3g"),
                "Main effects and interactions of log thresholds. An interaction's ratio is a "
                "ratio of ratios.",
            ),
            ReportTable(
                formatting.follow_up_summary(effects.follow_ups, confidence, "#.3g"),
                "Pairs of a factor's levels, averaged over the other factors or at their levels.",
            ),
            ReportTable(
                formatting.mean_summary(effects.means, confidence, "#.3g"),
                "The typical threshold, in λ, of each condition and group.",
            ),
        ]
    parts += [
        ReportTable(
            summary(formatting.contrast_summary, found.contrasts, confidence),
            "Ratios of thresholds. Intervals and p speak for the population or, in a row of one "
            "observer, for that observer.",
        ),
        ReportTable(
            summary(formatting.threshold_summary, found.thresholds, confidence),
            "Each observer's thresholds in λ, and elevations. One beyond the levels is a bound "
            "(< or >). A small p (deviance) means a poor fit.",
        ),
        ReportList(missing_thresholds(found.thresholds)),
        ReportTable(
            _beside_psignifit(found, settings),
            "A check of the observer with the poorest fit: the same trials, summed over blocks "
            f"and fitted by psignifit {versions()['psignifit']}, a Bayesian method with priors "
            "of its own.",
        ),
    ]
    return [
        ReportSection("thresholds", "Thresholds", parts),
        ReportSection("fits", "Goodness of fit", _goodness(found, simulated=simulated)),
    ]


def _goodness(found: Discriminations, *, simulated: bool) -> list[ReportFigure | ReportTable]:
    fits = {
        f"{subject}: {Condition.named(name).title}": fit
        for subject, own in found.fits.items()
        for name, fit in own.items()
    }
    tests = pd.DataFrame(
        [(fit.p_deviance, fit.p_r_pd, fit.p_r_kd) for fit in fits.values()],
        pd.Index(fits, name="fit"),
        ["p (deviance)", "p (shape)", "p (drift)"],
    )
    parts: list[ReportFigure | ReportTable] = [
        ReportTable(
            tests.map(formatting.p_value).reset_index(),
            "Tests of each fit. Those of shape and drift correlate the residuals with the "
            "predictions and the order of testing. One p in twenty is below 0.05 by chance.",
        )
    ]
    for title in nlargest(_FITS_DRAWN, fits, key=lambda title: fits[title].misfit_rank):
        figure = draw_diagnostics(fits[title], title, simulated=simulated)
        caption = f"{title}, one of the fits most in need of a look, with its residuals."
        parts.append(ReportFigure(as_png(figure), caption))
    return parts


def _beside_psignifit(found: Discriminations, settings: AnalysisSettings) -> pd.DataFrame:
    """A table of our thresholds beside psignifit's, for the observer with the poorest fit.

    Only one observer is checked, as psignifit takes half a second for each function.
    """
    fits, trials, thresholds = found.fits, found.trials, found.thresholds
    who = max(fits, key=lambda s: max(fit.misfit_rank for fit in fits[s].values()))
    by_psignifit = psignifit_thresholds(trials[trials.subject == who], settings)
    tables = thresholds[thresholds.subject == who], by_psignifit
    ours, theirs = (
        summary(formatting.threshold_summary, table, settings.confidence).set_index(
            ["subject", "condition", "criterion"]
        )
        for table in tables
    )
    columns: dict[str, pd.Series] = {}
    for column in ours.filter(regex="^(threshold|elevation)"):
        measure = column.split()[0]
        columns |= {measure: ours[column], f"psignifit's {measure}": theirs[column]}
    return pd.DataFrame(columns).reset_index()
