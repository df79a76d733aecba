"""Do people find easy the faces that a classifier finds easy? After Graf et al. (2006)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd

from analysis.figures.people_and_machines import people_and_machines
from analysis.formatting import with_interval
from analysis.report.parts import ReportFigure, ReportSection, ReportTable
from analysis.tasks.base import Findings, with_simulation_columns
from experiment.records.subject import Subject
from experiment.study.folder import StudyFolder
from experiment.tasks.classification import Classification
from lab_common.errors import InputError
from lab_common.notices import warn
from lab_common.plotting import save_figure
from lab_common.tables import read_table, write_table
from stimuli.names import figure_name

MEASURES = ("error_rate", "rt", "confidence")
_MIN_FACES = 10


@dataclass(frozen=True)
class PeopleAndMachines(Findings):
    files = tuple(f"people_and_machines.{suffix}" for suffix in ("csv", "png", "pdf"))

    table: pd.DataFrame
    confidence: float
    example: Subject
    """Any one of the subjects, to tell whether they are all people, simulated or a model."""

    @classmethod
    def of(cls, study: StudyFolder, subjects: Sequence[Subject]) -> Self | None:
        if (table := _correlations(study, subjects)) is None:
            return None
        return cls(table, study.settings.analysis.confidence, subjects[0])

    def write(self, folder: Path) -> None:
        stem = folder / "people_and_machines"
        write_table(with_simulation_columns(self.table, self.example), stem.with_suffix(".csv"))
        figure = people_and_machines(self.table, self.confidence)
        save_figure(figure, stem, simulated=self.example.simulated, model=self.example.model)

    def sections(self, folder: Path) -> list[ReportSection]:
        cells = self.table.assign(
            measure=self.table.measure.replace({"error_rate": "error rate", "rt": "response time"}),
            classifier=self.table.classifier.map(figure_name),
            cell=with_interval(self.table, "rho", "ci", ".2f"),
        )
        rows = ["dataset", "measure"]
        wide = cells.pivot_table("cell", rows, "classifier", "first", "-", sort=False).reset_index()
        figure = ReportFigure(
            folder / "people_and_machines.png",
            "A picture's held-out distance from each hyperplane, against the responses to it.",
        )
        caption = (
            f"Spearman's rank correlations over pictures, with {self.confidence:.0%} intervals."
        )
        table = ReportTable(wide, caption)
        return [ReportSection("people", "People against machines", [figure, table])]


FINDINGS = PeopleAndMachines


def _correlations(study: StudyFolder, subjects: Sequence[Subject]) -> pd.DataFrame | None:
    """Correlate people's responses to each face with how clear-cut each classifier finds it.

    That is the face's distance from the classifier's boundary between the classes. Returns None if
    the stimulus set has no distances that can be used.
    """
    judged = pd.concat((s.counted(Classification.name) for s in subjects), ignore_index=True)
    setup, store = subjects[0].setup(Classification.name), study.store
    build = store.latest_with(setup.stored_names if setup else ()) or next(store.builds(), None)
    if not build or "distances.csv" not in build.tables:
        return None
    path, content = store.folder / "distances.csv", build.tables["distances.csv"].encode()
    table = read_table(path, "dataset", "classifier", "face", "distance", content=content)
    if len(unknown := judged[~judged.face.isin(table.text("face"))]):
        raise InputError(
            f"{unknown.subject.iloc[0]} judged a picture '{unknown.face.iloc[0]}' that is not in "
            "the stimulus set. Build the set from the pictures they saw, or exclude them in "
            "study.toml."
        )
    # The log's other columns can be checked by replaying the session from its random seed, but
    # `correct` cannot. So it is worked out again from the faces' labels.
    is_second = dict(zip(table.text("face"), table.numbers("label") > 0, strict=True))
    judged["correct"] = (judged.response_side == judged.male_side) == judged.face.map(is_second)
    distances = table.cells.assign(distance=table.numbers("distance", optional=True))
    staying = {build.id_of(subject.ids, subject.seed) for subject in subjects}
    if not staying.issuperset(build.group):
        warn(
            "The axes of the dataset 'subject' were learnt from observers who are left out here, "
            "so they are not set against people. Run `decision-images stimuli` again."
        )
        distances = distances[distances.dataset == "true"]
    if distances.empty:
        return None
    return rank_correlations(face_measures(judged), distances, study.settings.analysis.confidence)


def face_measures(judged: pd.DataFrame) -> pd.DataFrame:
    """Each face's mean error, log response time and confidence, from classification trials.

    Each subject's own mean is taken out first, so that a face does not look hard merely because
    a slow subject got as far as judging it.
    """
    trials = pd.DataFrame(
        {
            "error_rate": 1.0 - judged.correct,
            "rt": np.log(judged.rt.where(judged.rt > 0)),
            "confidence": judged.confidence,
        }
    )
    relative = trials - trials.groupby(judged.subject).transform("mean")
    # Rounding removes floating-point error, so that faces with equal means get equal ranks.
    return relative.groupby(judged.face).mean().round(12)


def rank_correlations(
    measures: pd.DataFrame, distances: pd.DataFrame, confidence: float
) -> pd.DataFrame:
    """Correlate each face's distance from each classifier's boundary with people's responses.

    The correlation is Spearman's ρ over faces, for error rate, response time and confidence in
    turn.
    """
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    rows = []
    for (dataset, name), own in distances.groupby(["dataset", "classifier"], sort=False):
        both = measures.join(own.set_index("face").distance.abs(), how="inner")
        rhos = both.corr("spearman", min_periods=_MIN_FACES).distance
        for measure in MEASURES:
            rho, faces = rhos[measure], len(both[[measure, "distance"]].dropna())
            low, high = _interval(rho, faces, z) if abs(rho) < 1 else (np.nan, np.nan)
            rows.append((dataset, name, measure, rho, low, high, faces))
    return pd.DataFrame(
        rows, columns=["dataset", "classifier", "measure", "rho", "ci_low", "ci_high", "faces"]
    )


def _interval(rho: float, faces: int, z: float) -> tuple[float, float]:
    """A confidence interval for ρ, by Fisher's transform and Bonett and Wright's standard error."""
    reach = z * np.sqrt((1 + rho**2 / 2) / (faces - 3))
    return np.tanh(np.arctanh(rho) - reach), np.tanh(np.arctanh(rho) + reach)
