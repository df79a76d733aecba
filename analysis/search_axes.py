"""Results of the search task, which estimates each subject's own decision image.

The subjects' images and the group's are compared with the classifiers' axes by their cosines.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from experiment.records.subject import Subject
from experiment.study.conditions import SEARCH
from experiment.study.folder import StudyFolder
from experiment.tasks.search.estimates import NOT_CONVERGED, estimate, group_axis, group_cosine
from experiment.tasks.search.model import Choices, Prior
from experiment.tasks.search.space import STEPS
from experiment.tasks.search.stored import searched
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import track, warn
from stimuli.stimulus_set import shared_axes
from stimuli.store.store import are_same_images
from stimuli.templates.guessing import ALPHA

SPACE_COLUMNS = {
    "dimension": "The place of a coordinate in the column d of the search trials, from 1.",
    "unit": "The length of a coordinate of 1, in the unit of λ. The dimensions are orthonormal.",
    "prior_sd": "The prior SD of a template of length 1.",
    "face_sd": "The faces' SD, in the dimensions that they have at right angles to all the axes.",
}
"""`space_table` also has a column for each classifier: the coordinates of its unit axis."""
_INTERVAL = ["cosine", "ci_low", "ci_high"]
# An image whose mean cosine with the classifiers' axes is below this points the wrong way.
_REVERSED_COSINE = -0.2


@dataclass(frozen=True)
class SearchAxes:
    observers: pd.DataFrame
    """A row for everyone who did the search, with checks of guessing, attention and consistency."""
    images: Mapping[str, Floats]
    """Each subject's (256, 256) image of length 1, unless their answers may have been guesses."""
    cosines: pd.DataFrame
    group: Floats | None
    """The group's decision image, or None if fewer than two subjects have an image."""
    group_cosines: pd.DataFrame
    classifiers: Mapping[str, Floats]
    mean_face: Floats
    classes: tuple[str, str]
    confidence: float
    simulated: bool
    model: str


def find_search_axes(study: StudyFolder, searchers: Sequence[Subject]) -> SearchAxes:
    """Estimate the decision image of each of the `searchers`, and of their group.

    Every one of them must have search trials that are not excluded.
    """
    store, confidence = study.store, study.settings.analysis.confidence
    setup = searchers[0].setup(SEARCH)
    build = store.latest_with(setup.stored_names if setup else ()) or store.current
    axes, mean_face = shared_axes(store, build), store.mean_face(build.mean_face)
    simulated, model = searchers[0].simulated, searchers[0].model
    observers, images, unshrunk, cosines = [], {}, [], []
    for subject in track(searchers, "Estimating own axes"):
        space, choices = searched(subject)
        if not are_same_images([space.mean_face], [mean_face]):
            raise InputError(
                f"{subject.id} did the search with other pictures than those in "
                f"{store.folder}. Restore that set, or exclude them in study.toml."
            )
        row = {"subject": subject.id, **_checks(choices)}
        observers.append(row)
        if row["p_guessing"] >= ALPHA:
            warn(
                f"{subject.id} gets no image: {row['predicted']} of {row['probes']} answers in the "
                f"search were as predicted, which may be chance (p = {row['p_guessing']:.2g})."
            )
            continue
        if not (found := estimate(space, choices)):
            warn(f"{subject.id} gets no image: {NOT_CONVERGED}.")
            continue
        images[subject.id], row["precision"] = found.axis, found.precision
        unshrunk.append(found.unshrunk)
        own = [(subject.id, name, *found.cosine(axes[name], confidence)) for name in axes]
        cosines += own
        if np.mean([cosine for _, _, cosine, _, _ in own]) < _REVERSED_COSINE:
            warn(f"The axis of {subject.id} points backwards. They may have the question reversed.")

    group_rows = []
    for name in axes if len(images) > 1 else ():
        intervals = [(middle, low, high) for _, axis, middle, low, high in cosines if axis == name]
        group_rows.append((name, *group_cosine(intervals, confidence)))
    mark = {"simulated": int(simulated)} | ({"model": model} if model else {})
    return SearchAxes(
        observers=pd.DataFrame(observers).assign(**mark),
        images=images,
        cosines=pd.DataFrame(cosines, columns=["subject", "classifier", *_INTERVAL]).assign(**mark),
        group=group_axis(unshrunk) if group_rows else None,
        group_cosines=pd.DataFrame(group_rows, columns=["classifier", *_INTERVAL]).assign(**mark),
        classifiers=axes,
        mean_face=mean_face,
        classes=build.provenance.classes,
        confidence=confidence,
        simulated=simulated,
        model=model,
    )


def space_table(subject: Subject, classifiers: Mapping[str, Floats]) -> pd.DataFrame:
    """A row for each dimension of the image space in which a subject's search took place.

    The table is enough to analyse their trials again, yet holds no pixel of any face.
    """
    space, _ = searched(subject)
    axes = len(space.axis_shares)
    smooth = len(space.basis) - axes - len(space.face_sds)
    return pd.DataFrame(
        {
            "dimension": np.arange(1, len(space.basis) + 1),
            "unit": space.length / STEPS,
            "prior_sd": np.sqrt(Prior.of(space).covariance.diagonal()),
            "face_sd": np.pad(space.face_sds, (axes, smooth), constant_values=np.nan),
            **{name: space.project(axis) for name, axis in classifiers.items()},
        }
    )


def _checks(choices: Choices) -> dict:
    """One subject's checks of data quality: guessing, attention and consistency."""
    predicted, probes = choices.expected("probe")
    caught, catches = choices.expected("catch")
    same, repeats = choices.consistent()
    return {
        "trials": len(choices.kinds),
        "probes": probes,
        "predicted": predicted,
        "p_guessing": choices.p_guessing,
        "catches": catches,
        "attention": caught / catches if catches else np.nan,
        "repeats": repeats,
        "consistency": same / repeats if repeats else np.nan,
        "precision": np.nan,
    }
