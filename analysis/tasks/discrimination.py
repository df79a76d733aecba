"""The analysis of the 2AFC task: thresholds, their elevations, and Figure 3."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from pathlib import Path
from typing import Self

import pandas as pd
from matplotlib.figure import Figure

from analysis import formatting
from analysis.figures.figure3 import figure3
from analysis.psychometric.plots import draw_diagnostics
from analysis.report.parts import ReportFigure, ReportList, ReportSection, ReportTable
from analysis.report.threshold_methods import threshold_methods
from analysis.tasks.base import Findings
from analysis.thresholds import (
    Discriminations,
    fit_discriminations,
    missing_thresholds,
    psignifit_thresholds,
    summary,
)
from experiment.records.subject import Subject
from experiment.study.conditions import Condition
from experiment.study.folder import StudyFolder
from experiment.study.settings import AnalysisSettings
from experiment.tasks.discrimination.task import Discrimination
from lab_common.errors import InputError, suggest
from lab_common.files import versions
from lab_common.plotting import as_png, mark_simulated, save_figure
from lab_common.tables import write_table

_THRESHOLDS, _POOLED, _CONTRASTS = "Thresholds", "Pooled elevations", "Contrasts"
_FITS_DRAWN = 4


@dataclass(frozen=True)
class Thresholds(Findings):
    files = ("thresholds.csv", "pooled.csv", "contrasts.csv", "figure3.png", "figure3.pdf")

    subjects: Sequence[Subject]
    settings: AnalysisSettings
    fitted: Discriminations

    @classmethod
    def of(cls, study: StudyFolder, subjects: Sequence[Subject]) -> Self:
        trials = pd.concat(subject.counted(Discrimination.name) for subject in subjects)
        settings = study.settings.analysis
        return cls(subjects, settings, fit_discriminations(trials, settings))

    def write(self, folder: Path) -> None:
        for name in "thresholds", "pooled", "contrasts":
            table = getattr(self.fitted, name).assign(simulated=int(self.subjects[0].simulated))
            write_table(table, folder / f"{name}.csv")
        save_figure(self.figure3(), folder / "figure3")

    def figure3(self, example_subject: str = "") -> Figure:
        fits, chosen = self.fitted.fits, example_subject or self.settings.example_subject
        if chosen and chosen not in fits:
            raise InputError(f"example_subject '{chosen}' has no fits. {suggest(chosen, fits)}")
        best = max(fits, key=lambda s: sum(fit.status == "ok" for fit in fits[s].values()))
        figure = figure3(self.fitted, chosen or best, self.settings.confidence)
        if self.subjects[0].simulated:
            mark_simulated(figure)
        return figure

    def summaries(self, *, brief: bool = False) -> dict[str, pd.DataFrame]:
        tables = {
            _THRESHOLDS: (formatting.threshold_summary, self.fitted.thresholds),
            _POOLED: (formatting.pooled_summary, self.fitted.pooled),
            _CONTRASTS: (formatting.contrast_summary, self.fitted.contrasts),
        }
        if brief and len(self.fitted.contrasts):
            del tables[_THRESHOLDS]
        return {
            title: summary(formatter, table, self.settings.confidence)
            for title, (formatter, table) in tables.items()
            if len(table)
        }

    def methods(self) -> list[str]:
        return threshold_methods(self.subjects, self.fitted, self.settings)

    def sections(self, folder: Path) -> list[ReportSection]:
        summaries = self.summaries()
        parts: list[ReportFigure | ReportTable | ReportList] = [
            ReportFigure(
                folder / "figure3.png",
                "Figure 3. One observer's data and fitted functions; then threshold elevations, "
                "for each observer and pooled. "
                f"Lines are {self.settings.confidence:.0%} intervals.",
            ),
            ReportTable(
                summaries.get(_POOLED),
                "Pooled elevations. The first interval and p speak for these observers, the "
                "second for the population.",
            ),
            ReportTable(
                summaries.get(_CONTRASTS),
                "The ratio of thresholds for every pair of conditions, with Holm's correction.",
            ),
            ReportTable(
                summaries[_THRESHOLDS],
                "Thresholds in λ, and elevations. One beyond the levels is a bound (< or >). "
                "A small p (deviance) means a poor fit.",
            ),
            ReportList(missing_thresholds(self.fitted.thresholds)),
            ReportTable(
                self._beside_psignifit(),
                "A check of the observer with the poorest fit: the same trials, summed over blocks "
                f"and fitted by psignifit {versions()['psignifit']}, a Bayesian method with priors "
                "of its own.",
            ),
        ]
        return [
            ReportSection("thresholds", "Thresholds", parts),
            ReportSection("fits", "Goodness of fit", self._goodness()),
        ]

    def _goodness(self) -> list[ReportFigure | ReportTable]:
        fits = {
            f"{subject}: {Condition.named(name).title}": fit
            for subject, own in self.fitted.fits.items()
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
        for title in nlargest(_FITS_DRAWN, fits, key=lambda title: fits[title].need_of_a_look):
            figure = draw_diagnostics(fits[title], title, simulated=self.subjects[0].simulated)
            caption = f"{title}, one of the fits most in need of a look, with its residuals."
            parts.append(ReportFigure(as_png(figure), caption))
        return parts

    def _beside_psignifit(self) -> pd.DataFrame:
        """Of one observer, as psignifit takes half a second for each function."""
        fits, trials, thresholds = self.fitted.fits, self.fitted.trials, self.fitted.thresholds
        who = max(fits, key=lambda s: max(fit.need_of_a_look for fit in fits[s].values()))
        by_psignifit = psignifit_thresholds(trials[trials.subject == who], self.settings)
        tables = thresholds[thresholds.subject == who], by_psignifit
        ours, theirs = (
            summary(formatting.threshold_summary, table, self.settings.confidence).set_index(
                ["subject", "condition", "criterion"]
            )
            for table in tables
        )
        columns: dict[str, pd.Series] = {}
        for column in ours.filter(regex="^(threshold|elevation)"):
            measure = column.split()[0]
            columns |= {measure: ours[column], f"psignifit's {measure}": theirs[column]}
        return pd.DataFrame(columns).reset_index()


FINDINGS = Thresholds
