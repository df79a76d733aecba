"""Build, save and draw a stimulus set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError
from lab_common.files import replacing, versions, write_json
from lab_common.notices import track, warn, working
from lab_common.tables import write_table
from stimuli.faces.face_set import FaceSet
from stimuli.hyperbf.features import geometric_features
from stimuli.learners.hyperplane import Hyperplane, decision_images, train
from stimuli.learners.pca import FaceSpace
from stimuli.learners.registry import LEARNERS, ON_LANDMARKS
from stimuli.learners.synthesis import Attribute
from stimuli.learners.validation import (
    Key,
    Problem,
    Result,
    cosine,
    cross_validate,
    deal,
    smaller_class,
    split_half_cosines,
)
from stimuli.names import figure_name
from stimuli.provenance import LeftOut, Origin, Provenance
from stimuli.settings import StimulusSettings
from stimuli.stimulus_set import FACES_FILE, IMAGES_FILE, PROVENANCE_FILE, StimulusSet
from stimuli.training_data import (
    SubjectAnswers,
    usable_attribute,
    usable_classifiers,
    usable_subjects,
)

SPLITS = 5
COINCIDING = 0.95
"""An observer whose template is one of two such axes has thresholds only 5% apart on them."""


@dataclass(frozen=True)
class Build:
    faces: FaceSet
    settings: StimulusSettings
    order: Ints
    """The rows of `faces` by ID, which is the order of every array below."""
    problem: Problem
    results: Mapping[Key, Result]
    decision_images: Mapping[str, Mapping[str, Floats]]
    """Dataset ("true", and "subject" if there were answers) -> classifier -> W/‖W‖."""
    subjects: tuple[str, ...]
    simulated: bool
    attribute: Attribute | None

    @property
    def stimulus_set(self) -> StimulusSet:
        images = self.decision_images[self.settings.dataset]
        return StimulusSet(self.problem.space.mean_face, images)

    @property
    def labels(self) -> Ints:
        return self.faces.labels[self.order]

    def hyperplanes(self, dataset: str) -> dict[str, Hyperplane]:
        return _hyperplanes(self.results, dataset)


def build_stimuli(
    faces: FaceSet, settings: StimulusSettings, answers: SubjectAnswers | None = None
) -> Build:
    """Train and cross-validate the classifiers on the true labels, and on the subjects' if any."""
    names = usable_classifiers(faces, settings)
    order = np.argsort(faces.ids, kind="stable")
    ids, labels = [faces.ids[row] for row in order], faces.labels[order].astype(int)
    subjects = usable_subjects(answers, ids, labels) if answers else {}
    if settings.dataset == "subject" and not subjects:
        raise InputError(
            "The subject dataset needs a subject's answers. Collect them with "
            '`decision-images run --task classification`, or set dataset = "true".'
        )
    datasets = {"true": labels[None]}
    if subjects:
        datasets["subject"] = np.array(list(subjects.values()))
    attribute = usable_attribute(faces, order, settings, answers) if "rbf" in names else None

    features = None
    if faces.landmarks is not None and ON_LANDMARKS.intersection(names):
        features = geometric_features(faces.landmarks[order])

    # Threads would make the pixels' last bits, and so the fingerprints, depend on the cores.
    with threadpool_limits(1):
        with working("Comparing the faces"):
            space = FaceSpace(faces.images, order)
        problem = Problem(space, features, {n: LEARNERS[n](settings) for n in names}, datasets)
        folds = track(deal(labels, settings.folds), "Training the classifiers")
        results = cross_validate(problem, folds)
        with working("Making the decision images"):
            images = {d: decision_images(_hyperplanes(results, d), space) for d in datasets}
    _check_hyperplanes(results, settings, list(subjects))
    _warn_of_chance(results, labels)
    simulated = bool(subjects and answers and answers.simulated)
    return Build(
        faces, settings, order, problem, results, images, tuple(subjects), simulated, attribute
    )


def _hyperplanes(results: Mapping[Key, Result], dataset: str) -> dict[str, Hyperplane]:
    planes = {name: r.fit.hyperplane for (of, name), r in results.items() if of == dataset}
    return {name: plane for name, plane in planes.items() if plane}


def _check_hyperplanes(
    results: Mapping[Key, Result], settings: StimulusSettings, subjects: Sequence[str]
) -> None:
    """Stop if a wanted decision image is missing, and name any other that is."""
    for (dataset, name), result in results.items():
        if name in ON_LANDMARKS:
            continue
        why = (
            "it keeps no relevance vector" if name == "rvm" else "it has no slope at the mean face"
        )
        lacks = f"{figure_name(name)} has no decision image for"
        silent = np.flatnonzero(~result.fit.distances.any(axis=1))
        if not result.fit.hyperplane:
            cause = (
                f"{lacks} the {dataset} dataset: {why if silent.size else 'the subjects cancel'}."
            )
            if dataset == settings.dataset:
                raise InputError(
                    f"{cause} Check the labels, or take {name} out of the classifiers."
                )
            warn(cause)
        elif silent.size:
            who = ", ".join(subjects[row] for row in silent.tolist())
            warn(f"{lacks} {who}: {why}. Its image is the mean over the other subjects.")


def _warn_of_chance(results: Mapping[Key, Result], labels: Ints) -> None:
    """Any labelling of faces can be learnt by heart, so wrong labels would still give images."""
    best = max(result.cv_accuracy for key, result in results.items() if key[0] == "true")
    chance = 1 - smaller_class(labels) / len(labels)
    if best < chance + 2 * np.sqrt(chance * (1 - chance) / len(labels)):
        warn(
            f"No classifier is clearly better than always naming the larger class ({best:.2f} "
            f"against {chance:.2f}), so the decision images may be noise. "
            "Check the labels, or add faces."
        )


def save_stimuli(build: Build, folder: Path) -> None:
    """Write the stimulus set."""
    faces, stimuli = build.faces, build.stimulus_set
    with working("Saving the stimulus set"):
        with replacing(folder / FACES_FILE) as file:
            np.savez(file, ids=np.array(faces.ids), images=faces.images, labels=faces.labels)
        accuracies = _accuracies(build)
        write_table(accuracies, folder / "classifiers.csv")
        write_table(_distances(build), folder / "distances.csv")
        write_json(folder / PROVENANCE_FILE, _provenance(build).model_dump(mode="json"))
        with replacing(folder / IMAGES_FILE) as file:
            np.savez(
                file, allow_pickle=False, mean_face=stimuli.mean_face, **stimuli.decision_images
            )


def _accuracies(build: Build) -> pd.DataFrame:
    rows: dict[str, dict[str, object]] = {}
    for (dataset, name), result in build.results.items():
        prefix, plane = "" if dataset == "true" else f"{dataset}_", result.fit.hyperplane
        row = rows.setdefault(name, {"classifier": name})
        row[f"{prefix}training_accuracy"] = result.training_accuracy
        row[f"{prefix}cv_accuracy"] = result.cv_accuracy
        row[f"{prefix}offset"] = plane.offset if plane else np.nan
        if prefix:
            row[f"{prefix}simulated"] = int(build.simulated)
    return pd.DataFrame(rows.values())


def _distances(build: Build) -> pd.DataFrame:
    ids = np.array(build.faces.ids)[build.order]
    return pd.concat(
        pd.DataFrame(
            {"dataset": dataset, "classifier": name, "face": ids, "label": build.labels}
        ).assign(distance=result.cv_distances, simulated=int(build.simulated and dataset != "true"))
        for (dataset, name), result in build.results.items()
    )


def _cross_validation(build: Build) -> str:
    folds = build.settings.folds
    kind = "leave-one-out" if folds >= len(build.order) else f"stratified {folds}-fold"
    return f"{kind}, with PCA and hyperparameters learnt within each fold"


def _provenance(build: Build) -> Provenance:
    return Provenance(
        source=build.faces.source,
        credit=build.faces.credit,
        faces=len(build.order),
        classes=build.settings.classes,
        dataset=build.settings.dataset,
        cross_validation=_cross_validation(build),
        settings=build.settings,
        left_out=tuple(LeftOut(face=face, reason=why) for face, why in build.faces.left_out),
        subjects=build.subjects,
        datasets={"true": Origin(kind="labels")}
        | (
            {
                "subject": Origin(
                    kind="subjects", people=len(build.subjects), simulated=build.simulated
                )
            }
            if build.subjects
            else {}
        ),
        versions=versions(),
    )


def draw_stimuli(build: Build, levels: Mapping[str, Sequence[float]], folder: Path) -> None:
    """Draw every figure of the stimulus set. `levels` gives each classifier's λ for `pairs`."""
    # A first pilot builds and saves a set, and should not wait for matplotlib.
    from lab_common.plotting import save_figure
    from stimuli.faces.sheet import draw_faces
    from stimuli.figures.axes import axes_figure, axes_table
    from stimuli.figures.paper import figure1, figure2, pairs
    from stimuli.figures.synthesis import synthesis_figure
    from stimuli.hyperbf.figure import draw_hyperbf

    space, stimuli, classes = build.problem.space, build.stimulus_set, build.settings.classes
    planes = {dataset: build.hyperplanes(dataset) for dataset in build.decision_images}
    chosen = planes[build.settings.dataset]
    simulated_axes = build.simulated and build.settings.dataset == "subject"
    for stem, suffix in product(("pairs", "hyperbf", "synthesis"), ("png", "pdf")):
        (folder / f"{stem}.{suffix}").unlink(missing_ok=True)  # this set may have no such figure

    with threadpool_limits(1):  # more threads only slow small matrices down
        halves = split_half_cosines(build.problem, track(range(SPLITS), "Resampling the faces"))
    axes = axes_table(planes, halves, space)
    axes["simulated"] = ((axes["dataset"] == "subject") & build.simulated).astype(int)
    write_table(axes, folder / "axes.csv")
    with working("Drawing the figures"):
        for stem, figure in (
            ("figure1", figure1(build.decision_images, classes)),
            ("figure2", figure2(planes, space, classes)),
            ("axes", axes_figure(axes)),
        ):
            save_figure(figure, folder / stem, simulated=build.simulated)
        if shown := {name: levels[name] for name in chosen if len(levels.get(name, ()))}:
            save_figure(pairs(stimuli, shown, classes), folder / "pairs", simulated=simulated_axes)
        draw_faces(build.faces, folder / "faces")
        if build.problem.features is not None:
            network = train(
                build.problem.estimators["hyperbf"], build.problem.features, build.labels
            )
            draw_hyperbf(build.faces, network, folder / "hyperbf")
        if build.attribute:
            name, plane = next(iter(chosen.items()))
            folds = deal(build.attribute.known.astype(int), build.settings.folds)
            figure = synthesis_figure(
                space, build.attribute, plane.normal, figure_name(name), folds
            )
            simulated = build.attribute.simulated or simulated_axes
            save_figure(figure, folder / "synthesis", simulated=simulated)
    _warn_of_coinciding_axes(chosen, space)


def _warn_of_coinciding_axes(planes: Mapping[str, Hyperplane], space: FaceSpace) -> None:
    close = [
        f"{figure_name(first)} and {figure_name(second)} ({between:.3f})"
        for first, second in combinations(planes, 2)
        if (between := cosine(planes[first], planes[second], space)) > COINCIDING
    ]
    if close:
        warn(
            f"These axes nearly coincide, with a cosine above {COINCIDING}, so expect nearly the "
            f"same thresholds along them: {', '.join(close)}."
        )
