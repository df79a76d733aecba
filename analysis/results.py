"""From a study's trial logs to its results. Nothing here is written to disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd
from matplotlib.figure import Figure

from analysis import formatting
from analysis.discriminations import Discriminations, fit_discriminations, summary
from analysis.exclusions import exclusion_table
from analysis.figures.figure3 import figure3
from analysis.own_axes import OwnAxes, find_own_axes
from analysis.people_and_machines import face_measures, rank_correlations
from analysis.psychometric import Fit
from experiment.records.comparing import refuse_unlike
from experiment.records.subjects import of_one_kind, read_subjects
from experiment.sessions.progress import warn_of_incomplete
from experiment.settings import AnalysisSettings
from experiment.study_folder import StudyFolder
from experiment.subject import Subject
from lab_common.errors import InputError, suggest
from lab_common.notices import SIMULATED, warn
from lab_common.plotting import mark_simulated
from lab_common.tables import read_table
from stimuli.stimulus_set import load_provenance

THRESHOLDS, POOLED, CONTRASTS = "Thresholds", "Pooled elevations", "Contrasts"


class NoTestTrials(InputError):
    """There is nothing to analyse yet."""


@dataclass(frozen=True, repr=False)
class Results:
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
        figure = figure3(
            found.thresholds,
            found.pooled,
            found.contrasts,
            example=example,
            fits=found.fits[example],
            confidence=self.settings.confidence,
        )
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

    def __repr__(self) -> str:
        tables = (f"{title}\n{text.to_string(index=False)}" for title, text in self._shown())
        return "\n\n".join([self._heading(), *tables])

    def _repr_html_(self) -> str:
        tables = (f"<h4>{title}</h4>{text.to_html(index=False)}" for title, text in self._shown())
        return "".join([f"<p>{escape(self._heading())}</p>", *tables])

    def _heading(self) -> str:
        heading = f"Results of {', '.join(subject.id for subject in self.subjects)}."
        return f"{heading} {SIMULATED}." if self.simulated else heading

    def _shown(self) -> list[tuple[str, pd.DataFrame]]:
        """The thresholds are many, so they are shown only if there is nothing to compare."""
        summaries = self.summaries()
        if CONTRASTS in summaries:
            del summaries[THRESHOLDS]
        return list(summaries.items())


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
    trials = pd.concat(s.counted("discrimination") for s in subjects)
    return Results(
        subjects,
        settings,
        exclusions,
        fit_discriminations(trials, settings) if len(trials) else None,
        _correlations(study, subjects),
        find_own_axes(study, subjects),
    )


def _example(fits: Mapping[str, Mapping[str, Fit]], chosen: str) -> str:
    if chosen and chosen not in fits:
        raise InputError(f"example_subject '{chosen}' has no fits. {suggest(chosen, fits)}")
    return chosen or max(fits, key=lambda s: sum(fit.status == "ok" for fit in fits[s].values()))


def _correlations(study: StudyFolder, subjects: Sequence[Subject]) -> pd.DataFrame | None:
    path = study.stimulus_folder / "distances.csv"
    judged = pd.concat((s.counted("classification") for s in subjects), ignore_index=True)
    if judged.empty or not path.exists():
        return None
    table = read_table(path, "dataset", "classifier", "face", "distance")
    if len(unknown := judged[~judged.face.isin(table.text("face"))]):
        raise InputError(
            f"{unknown.subject.iloc[0]} judged a face '{unknown.face.iloc[0]}' that is not in the "
            "stimulus set. Build the set from the faces they saw, or exclude them in study.toml."
        )
    # A log's `correct` is the one column that its seed cannot vouch for.
    is_second = dict(zip(table.text("face"), table.numbers("label") > 0, strict=True))
    judged["correct"] = (judged.response_side == judged.male_side) == judged.face.map(is_second)
    distances = table.cells.assign(distance=table.numbers("distance", optional=True))
    settings, provenance = study.settings.analysis, load_provenance(study.stimulus_folder)
    withdrawn = settings.excluded_subjects.intersection(provenance.subjects)
    if provenance.subjects and (withdrawn or provenance.simulated != subjects[0].simulated):
        warn(
            "The axes of the dataset 'subject' were learnt from observers who are left out here, "
            "so they are not set against people. Run `decision-images stimuli` again."
        )
        distances = distances[distances.dataset == "true"]
    if distances.empty:
        return None
    return rank_correlations(face_measures(judged), distances, settings.confidence)
