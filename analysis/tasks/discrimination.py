"""The analysis of the 2AFC task: thresholds, their elevations, and Figure 3."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.figure3 import caption, factorial_effects, figure3
from analysis.figures.interaction import draw_interaction
from analysis.figures.panels import Panels
from analysis.report.parts import Methods, ReportFigure, ReportSection
from analysis.report.threshold_methods import threshold_methods
from analysis.report.threshold_sections import threshold_sections
from analysis.sentences import effect_sentences
from analysis.study_design import default_factors, groups_of
from analysis.tasks.base import Findings, with_simulation_columns
from analysis.thresholds import (
    Discriminations,
    fit_discriminations,
    missing_thresholds,
    opposite_taste_sentences,
    wrong_way_sentences,
)
from experiment.records.subject import Subject
from experiment.study.folder import StudyFolder
from experiment.study.settings import AnalysisSettings
from experiment.tasks.discrimination.task import Discrimination
from experiment.tasks.discrimination.taste import in_own_direction
from lab_common.errors import InputError, suggest
from lab_common.notices import warn
from lab_common.plotting import as_panel, mark_simulated, save_figure
from lab_common.tables import write_table

TABLES = ("thresholds", "pooled", "contrasts", "effects", "means", "follow_ups")


@dataclass(frozen=True)
class Thresholds(Findings):
    files = (
        *(f"{name}.csv" for name in TABLES),
        *("figure3.png", "figure3.pdf", "interaction.png", "interaction.pdf"),
    )

    subjects: Sequence[Subject]
    settings: AnalysisSettings
    fitted: Discriminations

    @classmethod
    def of(cls, study: StudyFolder, subjects: Sequence[Subject]) -> Self:
        groups = groups_of(study, [subject.id for subject in subjects])
        scored = (in_own_direction(subject, study.settings) for subject in subjects)
        trials = pd.concat(subject.counted(Discrimination.name) for subject in scored)
        fitted = fit_discriminations(
            trials,
            study.settings.analysis,
            groups,
            default_factors(subjects[0], Discrimination.name),
        )
        for line in missing_thresholds(fitted.thresholds):
            warn(line, kind="No threshold")
        return cls(subjects, study.settings.analysis, fitted)

    def table(self, name: str) -> pd.DataFrame:
        """The table of results with this name, which must be one of `TABLES`."""
        if name in ("thresholds", "pooled", "contrasts"):
            return getattr(self.fitted, name)
        if not (effects := self.fitted.effects):
            return pd.DataFrame()
        return effects.table if name == "effects" else getattr(effects, name)

    def write(self, folder: Path) -> None:
        for name in TABLES:
            write_table(
                with_simulation_columns(self.table(name), self.subjects[0]), folder / f"{name}.csv"
            )
        save_figure(self.figure3(), folder / "figure3")
        if factorial_effects(self.fitted):
            save_figure(self.plot_interaction(None, None), folder / "interaction", dpi=300)

    def sentences(self) -> list[str]:
        thresholds = self.fitted.thresholds
        wrong = wrong_way_sentences(thresholds) if self.subjects[0].model else []
        return [*self._effect_sentences, *wrong, *opposite_taste_sentences(thresholds)]

    @cached_property
    def _effect_sentences(self) -> list[str]:
        return effect_sentences(self.fitted.effects) if self.fitted.effects else []

    @property
    def _simulated(self) -> bool:
        return self.subjects[0].simulated

    @property
    def _marks(self) -> dict[str, Any]:
        return {"simulated": self._simulated, "model": self.subjects[0].model}

    def figure3(self, example_subject: str = "") -> Figure:
        figure = figure3(self.fitted, self._example(example_subject), self.settings.confidence)
        if self._simulated:
            mark_simulated(figure, self.subjects[0].model)
        return figure

    def plot_functions(self, subject: str, axes: Axes | None) -> Figure:
        panels = Panels(self.fitted, self.settings.confidence)
        draw = partial(panels.functions, subject=self._example(subject))
        return as_panel(draw, axes, **self._marks)

    def plot_elevations(self, subject: str, criterion: float | None, axes: Axes | None) -> Figure:
        if self.fitted.pooled.empty:
            raise InputError("No condition has an elevation here. Try `plot_interaction`.")
        panels = Panels(self.fitted, self.settings.confidence, criterion)
        if not subject:
            return as_panel(panels.pooled, axes, **self._marks)
        draw = partial(panels.elevations, subject=self._example(subject))
        return as_panel(draw, axes, **self._marks)

    def plot_interaction(self, criterion: float | None, axes: Axes | None) -> Figure:
        if not (effects := self.fitted.effects) or not effects.factors:
            raise InputError("This study has no factors to plot. Try `plot_functions`.")
        draw = partial(
            draw_interaction, effects=effects, criterion=criterion, quantity="threshold λ"
        )
        return as_panel(draw, axes, **self._marks)

    def _example(self, subject: str) -> str:
        """The subject to plot: the one given, or else the one in the settings.

        If neither names one, it is the subject with the most successful fits.
        """
        fits, chosen = self.fitted.fits, subject or self.settings.example_subject
        if chosen and chosen not in fits:
            what = "The subject" if subject else "example_subject"
            raise InputError(f"{what} '{chosen}' has no fits. {suggest(chosen, fits)}")
        return chosen or max(fits, key=lambda s: sum(f.status == "ok" for f in fits[s].values()))

    def main_figure(self, folder: Path) -> ReportFigure:
        return ReportFigure(folder / "figure3.png", caption(self.fitted, self.settings.confidence))

    def methods(self) -> Methods:
        return threshold_methods(self.subjects, self.fitted, self.settings)

    def sections(self, folder: Path) -> list[ReportSection]:
        return threshold_sections(self.fitted, self.settings, simulated=self._simulated)


FINDINGS = Thresholds
