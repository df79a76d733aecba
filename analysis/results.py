"""From a study's trial logs to its results. Nothing here is written to disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis import formatting
from analysis.exclusions import exclusion_table
from analysis.tasks import analyses
from analysis.tasks.base import Findings
from analysis.tasks.discrimination import Thresholds
from experiment.records.comparing import refuse_different_setups
from experiment.records.subject import Subject
from experiment.records.subjects import poolable_subjects, read_subjects
from experiment.sessions.progress import warn_of_incomplete
from experiment.study.folder import StudyFolder
from experiment.study.settings import AnalysisSettings
from lab_common.errors import InputError, suggest
from lab_common.notices import simulation_mark


class NoTestTrials(InputError):
    """There is nothing to analyse yet."""


@dataclass(frozen=True, repr=False)
class Results(formatting.Summarised):
    """The results of analysing a study.

    Each table, such as `thresholds`, is also written to the CSV file of the same name. These tables
    are empty if nobody has done the 2AFC task.
    """

    subjects: Sequence[Subject]
    """The subjects analysed. They are all people, all simulated, or all the same model."""
    settings: AnalysisSettings
    exclusions: pd.DataFrame
    findings: Mapping[str, Findings]
    """What the analysis of each task found, by the task's name."""

    @property
    def simulated(self) -> bool:
        return self.subjects[0].simulated

    @property
    def model(self) -> str:
        """The name of the model that was the participant, if one was."""
        return self.subjects[0].model

    @property
    def sentences(self) -> list[str]:
        """What was found, in words that could go into a paper."""
        return [sentence for found in self.findings.values() for sentence in found.sentences()]

    @property
    def thresholds(self) -> pd.DataFrame:
        return self._table("thresholds")

    @property
    def pooled(self) -> pd.DataFrame:
        return self._table("pooled")

    @property
    def contrasts(self) -> pd.DataFrame:
        return self._table("contrasts")

    @property
    def effects(self) -> pd.DataFrame:
        return self._table("effects")

    @property
    def means(self) -> pd.DataFrame:
        return self._table("means")

    @property
    def follow_ups(self) -> pd.DataFrame:
        return self._table("follow_ups")

    def figure3(self, example_subject: str = "") -> Figure:
        """A new Figure 3. Panel a shows this subject, or else the one in the settings."""
        return self._to_draw.figure3(example_subject)

    def plot_functions(self, subject: str = "", *, ax: Axes | None = None) -> Figure:
        """One observer's data and functions, in a new figure or on your axes."""
        return self._to_draw.plot_functions(subject, ax)

    def plot_elevations(
        self, subject: str = "", *, criterion: float | None = None, ax: Axes | None = None
    ) -> Figure:
        """The pooled elevations, or this subject's, in a new figure or on your axes."""
        return self._to_draw.plot_elevations(subject, criterion, ax)

    def plot_interaction(self, criterion: float | None = None, *, ax: Axes | None = None) -> Figure:
        """The mean threshold of each condition and group, in a new figure or on your axes."""
        return self._to_draw.plot_interaction(criterion, ax)

    def summary(self) -> list[str | pd.DataFrame]:
        return [*([f"{simulation_mark(self.model)}."] if self.simulated else []), *self.sentences]

    @property
    def _thresholds(self) -> Thresholds | None:
        return next((f for f in self.findings.values() if isinstance(f, Thresholds)), None)

    @property
    def _to_draw(self) -> Thresholds:
        """The 2AFC results, which every figure needs. Raises if there are none."""
        if not self._thresholds:
            raise InputError("This figure needs test trials of the 2AFC task, and there are none.")
        return self._thresholds

    def _table(self, name: str) -> pd.DataFrame:
        return self._thresholds.table(name) if self._thresholds else pd.DataFrame()


def analyse_study(study: StudyFolder) -> Results:
    settings = study.settings.analysis
    everyone = read_subjects(study)
    exclusions = exclusion_table(everyone, study)
    tested = [s for s in everyone if any(len(s.counted(task)) for task in s.logs)]
    models = {subject.model for subject in tested}
    if settings.model and settings.model not in models:
        hint = suggest(settings.model, models) if any(models) else "Take `model` out of study.toml."
        raise InputError(f"The model '{settings.model}' has no test trials here. {hint}")
    subjects = poolable_subjects(tested, settings.model)
    if not subjects:
        raise NoTestTrials(
            f"{study.subjects_folder} has no test trials to analyse; pilot and training trials "
            "never count. Check that you are in the study's folder, and see "
            "`decision-images status`. To try it out, run `decision-images simulate`."
        )
    refuse_different_setups(subjects, study.store)
    warn_of_incomplete(everyone, study.settings)
    findings = {}
    for task, analysis in analyses().items():
        with_trials = [subject for subject in subjects if len(subject.counted(task))]
        if with_trials and (found := analysis.of(study, with_trials)):
            findings[task] = found
    return Results(subjects, settings, exclusions, findings)
