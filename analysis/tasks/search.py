"""What the search found: each subject's own decision image, the group's, and their cosines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile

import numpy as np
import pandas as pd

from analysis.formatting import with_interval
from experiment.records.subject import Subject
from experiment.study.conditions import SEARCH
from experiment.study.folder import StudyFolder
from experiment.tasks.search.estimates import estimate, group_axis, group_cosine
from experiment.tasks.search.model import ALPHA, Choices, p_guessing, prior_sds
from experiment.tasks.search.space import STEPS
from experiment.tasks.search.stored import searched
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.files import replacing
from lab_common.notices import track, warn
from lab_common.tables import write_table
from stimuli.names import figure_name
from stimuli.stimulus_set import StimulusSet, load_provenance, load_stimulus_set

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAPTION = (
    "The classifiers' decision images, then those that the search found for the group and for "
    "each subject. Below, the cosine of each subject's template with each classifier's axis."
)
SPACE_COLUMNS = {
    "dimension": "The place of a coordinate in the column d of the search trials, from 1.",
    "unit": "The length of a coordinate of 1, in the unit of λ. The dimensions are orthonormal.",
    "prior_sd": "The prior SD of a template of length 1.",
    "face_sd": "The faces' SD, in the dimensions that are at right angles to all the axes.",
}
"""`space_table` also has a column for each classifier: the coordinates of its unit axis."""
_INTERVAL = ["cosine", "ci_low", "ci_high"]
FILES = (
    *(f"own_axes.{suffix}" for suffix in ("npz", "csv", "png", "pdf")),
    *("search.csv", "group_axis.npy", "group_axis.csv"),
)
_REVERSED = -0.2  # a mean cosine with the classifiers' axes


@dataclass(frozen=True)
class OwnAxes:
    observers: pd.DataFrame
    """A row for everyone who searched: the held-out test, attention and consistency."""
    images: Mapping[str, Floats]
    """(256, 256) and of length 1, by subject, for those who passed the held-out test."""
    cosines: pd.DataFrame
    group: Floats | None
    """None with fewer than two images."""
    group_cosines: pd.DataFrame
    classifiers: Mapping[str, Floats]
    classes: tuple[str, str]
    confidence: float
    simulated: bool

    def figure(self) -> "Figure":
        from analysis.figures.search_axes import own_axes_figure

        return own_axes_figure(self)

    def summaries(self) -> dict[str, pd.DataFrame]:
        """The tables that have rows, as text for people to read, by their titles."""
        checks = self.observers
        tables = {
            "The search": pd.DataFrame(
                {
                    "subject": checks.subject,
                    "trials": checks.trials.astype(str),
                    "as predicted": _percent(checks.predicted / checks.probes),
                    "attention": _percent(checks.attention),
                    "consistency": _percent(checks.consistency),
                    "image": np.where(checks.subject.isin(list(self.images)), "yes", "no"),
                }
            )
        }
        if self.images:
            each = list(self.cosines.groupby("subject", sort=False))
            if self.group is not None:
                each.append(("The group", self.group_cosines))
            rows = [(name, *with_interval(own, "cosine", "ci", ".2f")) for name, own in each]
            title = f"Cosines of own axes, with {self.confidence:.0%} intervals"
            columns = ["subject", *map(figure_name, self.classifiers)]
            tables[title] = pd.DataFrame(rows, columns=columns)
        return tables

    @property
    def methods(self) -> str:
        fewest, most = self.observers.trials.min(), self.observers.trials.max()
        trials = str(most) if fewest == most else f"{fewest} to {most}"
        return (
            f"In the search, {len(self.observers)} observers each judged {trials} pairs, the mean "
            "face ± d, with d chosen from their earlier answers. Each one's template was estimated "
            "by a Bayesian linear model with a Weibull link, lapses and side bias. It was accepted "
            f"if answers had been predicted above chance (binomial test, p < {ALPHA:g}), which "
            f"held for {len(self.images)}. A group's cosines are the means of its observers'."
        )


def find_own_axes(study: StudyFolder, subjects: Sequence[Subject]) -> OwnAxes | None:
    """None if none of these subjects has search trials that count."""
    if not (searchers := [subject for subject in subjects if len(subject.counted(SEARCH))]):
        return None
    stimuli = load_stimulus_set(study.stimulus_folder)
    confidence = study.settings.analysis.confidence
    axes, simulated = stimuli.decision_images, searchers[0].simulated
    observers, images, unshrunk, cosines = [], {}, [], []
    for subject in track(searchers, "Estimating own axes"):
        space, choices = searched(subject)
        if not np.allclose(space.mean_face, stimuli.mean_face, rtol=0, atol=1e-4):
            raise InputError(
                f"{subject.id} did the search with other faces than those in "
                f"{study.stimulus_folder}. Restore that set, or exclude them in study.toml."
            )
        observers.append(row := {"subject": subject.id, **_checks(choices)})
        if row["p_guessing"] >= ALPHA:
            warn(
                f"{subject.id} gets no image: {row['predicted']} of {row['probes']} answers in the "
                f"search were as predicted, which may be chance (p = {row['p_guessing']:.2g})."
            )
            continue
        found = estimate(space, choices)
        images[subject.id], row["precision"] = found.axis, found.precision
        unshrunk.append(found.unshrunk)
        own = [(subject.id, name, *found.cosine(axes[name], confidence)) for name in axes]
        cosines += own
        if np.mean([cosine for _, _, cosine, _, _ in own]) < _REVERSED:
            warn(f"The axis of {subject.id} points backwards. They may have the question reversed.")

    group_rows = []
    for name in axes if len(images) > 1 else ():
        intervals = [(middle, low, high) for _, axis, middle, low, high in cosines if axis == name]
        group_rows.append((name, *group_cosine(intervals, confidence)))
    mark = {"simulated": int(simulated)}
    return OwnAxes(
        observers=pd.DataFrame(observers).assign(**mark),
        images=images,
        cosines=pd.DataFrame(cosines, columns=["subject", "classifier", *_INTERVAL]).assign(**mark),
        group=group_axis(unshrunk) if group_rows else None,
        group_cosines=pd.DataFrame(group_rows, columns=["classifier", *_INTERVAL]).assign(**mark),
        classifiers=axes,
        classes=load_provenance(study.stimulus_folder).classes,
        confidence=confidence,
        simulated=simulated,
    )


def write_own_axes(found: OwnAxes, folder: Path) -> None:
    """Those of FILES for which there is something to write."""
    from lab_common.plotting import save_figure

    write_table(found.observers, folder / "search.csv")
    write_table(found.cosines, folder / "own_axes.csv")
    # np.savez would take the ID "file" for its own argument.
    with replacing(folder / "own_axes.npz") as file, ZipFile(file, "w") as archive:
        for subject, image in found.images.items():
            with archive.open(f"{subject}.npy", "w") as member:
                np.save(member, image)
    if found.group is not None:
        write_table(found.group_cosines, folder / "group_axis.csv")
        with replacing(folder / "group_axis.npy") as file:
            np.save(file, found.group)
    if found.images:
        save_figure(found.figure(), folder / "own_axes")


def space_table(subject: Subject, stimuli: StimulusSet) -> pd.DataFrame:
    """Enough of a subject's space to repeat their analysis, with no pixel of any face."""
    space, _ = searched(subject)
    return pd.DataFrame(
        {
            "dimension": np.arange(1, len(space.basis) + 1),
            "unit": space.length / STEPS,
            "prior_sd": prior_sds(space),
            "face_sd": np.concatenate([np.full(len(space.axis_shares), np.nan), space.face_sds]),
            **{name: space.project(axis) for name, axis in stimuli.decision_images.items()},
        }
    )


def _checks(choices: Choices) -> dict:
    predicted, probes = choices.expected("probe")
    caught, catches = choices.expected("catch")
    same, repeats = choices.consistent()
    return {
        "trials": len(choices.kinds),
        "probes": probes,
        "predicted": predicted,
        "p_guessing": p_guessing(predicted, probes),
        "catches": catches,
        "attention": caught / catches if catches else np.nan,
        "repeats": repeats,
        "consistency": same / repeats if repeats else np.nan,
        "precision": np.nan,
    }


def _percent(shares: pd.Series) -> pd.Series:
    return shares.map(lambda share: "" if np.isnan(share) else f"{share:.0%}")
