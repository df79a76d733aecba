"""From a study's trial logs to its results. Nothing here is written to disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from analysis import formatting
from analysis.exclusions import exclusion_table
from analysis.figures.figure3 import figure3
from analysis.psychometric import Fit
from analysis.tasks.classification import correlations
from analysis.tasks.search import OwnAxes, find_own_axes
from analysis.thresholds import Discriminations, fit_discriminations, summary
from experiment.records.comparing import refuse_unlike
from experiment.records.subject import Subject
from experiment.records.subjects import of_one_kind, read_subjects
from experiment.sessions.progress import warn_of_incomplete
from experiment.study.folder import StudyFolder
from experiment.study.settings import AnalysisSettings
from experiment.tasks import MAIN_TASK
from lab_common.errors import InputError, suggest
from lab_common.notices import SIMULATED
from lab_common.plotting import mark_simulated

THRESHOLDS, POOLED, CONTRASTS = "Thresholds", "Pooled elevations", "Contrasts"


class NoTestTrials(InputError):
    """There is nothing to analyse yet."""


@dataclass(frozen=True, repr=False)
class Results(formatting.Summarised):
    """`thresholds`, `pooled` and `contrasts` are empty if nobody has done the 2AFC task."""

    subjects: Sequence[Subject]
    """Those with trials that count: all people, or all simulated."""
    settings: AnalysisSettings
    exclusions: pd.DataFrame
    discriminations: Discriminations | None
    correlations: pd.DataFrame | None
    """People against machines, if anyone has classified the faces."""
    own_axes: OwnAxes | None
    """If anyone has done the search."""

    @property
    def simulated(self) -> bool:
        return self.subjects[0].simulated

    @property
    def thresholds(self) -> pd.DataFrame:
        return self.discriminations.thresholds if self.discriminations else pd.DataFrame()

    @property
    def pooled(self) -> pd.DataFrame:
        return self.discriminations.pooled if self.discriminations else pd.DataFrame()

    @property
    def contrasts(self) -> pd.DataFrame:
        return self.discriminations.contrasts if self.discriminations else pd.DataFrame()

    def figure3(self, example_subject: str = "") -> Figure:
        """A new Figure 3. Panel a shows this subject, or else the one in the settings."""
        if not (found := self.discriminations):
            raise InputError("Figure 3 needs test trials of the 2AFC task, and there are none.")
        example = _example(found.fits, example_subject or self.settings.example_subject)
        figure = figure3(found, example, self.settings.confidence)
        if self.simulated:
            mark_simulated(figure)
        return figure

    def summaries(self) -> dict[str, pd.DataFrame]:
        """The tables that have rows, as text for people to read, by their titles."""
        tables = {
            THRESHOLDS: (formatting.threshold_summary, self.thresholds),
            POOLED: (formatting.pooled_summary, self.pooled),
            CONTRASTS: (formatting.contrast_summary, self.contrasts),
        }
        texts = {
            title: summary(formatter, table, self.settings.confidence)
            for title, (formatter, table) in tables.items()
            if len(table)
        }
        return texts | (self.own_axes.summaries() if self.own_axes else {})

    def summary(self) -> list[str | pd.DataFrame]:
        """The thresholds are many, so they are shown only if there is nothing to compare."""
        parts: list[str | pd.DataFrame] = [SIMULATED] if self.simulated else []
        parts.append(f"Results of {', '.join(subject.id for subject in self.subjects)}.")
        for title, table in self.summaries().items():
            if title != THRESHOLDS or self.contrasts.empty:
                parts += [f"{title}:", table]
        return parts


def analyse_study(study: StudyFolder) -> Results:
    settings, everyone = study.settings.analysis, read_subjects(study)
    exclusions = exclusion_table(everyone, settings)
    subjects = of_one_kind([s for s in everyone if any(len(s.counted(t)) for t in s.logs)])
    if not subjects:
        raise NoTestTrials(
            f"{study.subjects_folder} has no test trials to analyse; pilot and training trials "
            "never count. See `decision-images status`, or try `decision-images simulate`."
        )
    refuse_unlike(subjects)
    warn_of_incomplete(everyone, study.settings)
    trials = pd.concat(s.counted(MAIN_TASK) for s in subjects)
    return Results(
        subjects,
        settings,
        exclusions,
        fit_discriminations(trials, settings) if len(trials) else None,
        correlations(study, subjects),
        find_own_axes(study, subjects),
    )


def _example(fits: Mapping[str, Mapping[str, Fit]], chosen: str) -> str:
    if chosen and chosen not in fits:
        raise InputError(f"example_subject '{chosen}' has no fits. {suggest(chosen, fits)}")
    return chosen or max(fits, key=lambda s: sum(fit.status == "ok" for fit in fits[s].values()))
