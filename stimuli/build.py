"""From faces and judgements to decision images. Nothing here is stored or drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from lab_common.arrays import Floats, Ints, unit_image
from lab_common.errors import InputError
from lab_common.notices import track, warn, working
from stimuli.evidence.observers import OwnImages, own_images
from stimuli.evidence.prediction import TESTED, Prediction, gain, predict, predict_by_ridge
from stimuli.evidence.statistics import ALPHA, MeanJudgements
from stimuli.faces.face_set import FaceSet
from stimuli.learners.hyperplane import Hyperplane, decision_images
from stimuli.learners.pca import FaceSpace
from stimuli.learners.registry import LEARNERS, ON_LANDMARKS
from stimuli.learners.training_data import (
    Judges,
    SubjectAnswers,
    attentive_subjects,
    check_classes,
    rater_judges,
    true_labels,
    usable_attribute,
    usable_classifiers,
)
from stimuli.learners.validation import Dataset, Key, LearningProblem, Result, cross_validate
from stimuli.lecture.hyperbf_features import geometric_features
from stimuli.lecture.synthesis import Attribute
from stimuli.names import figure_name
from stimuli.settings import StimulusSettings
from stimuli.stimulus_set import StimulusSet
from stimuli.store.contents import Axis
from stimuli.store.provenance import AxisOrigin, Origin


@dataclass(frozen=True)
class Training:
    """All that a stimulus set is learnt from."""

    faces: FaceSet
    answers: SubjectAnswers | None = None
    """The answers of this study's subjects, from which each gets a decision image of their own."""


@dataclass(frozen=True)
class Build:
    """One build of the stimulus set: the trained classifiers, their scores and their axes."""

    training: Training
    settings: StimulusSettings
    order: Ints
    """The indices that sort the faces by ID. Every array below lists the faces in that order."""
    problem: LearningProblem
    results: Mapping[Key, Result]
    judged: Mapping[str, MeanJudgements]
    predictions: Mapping[Key, Prediction]
    group: Judges | None
    """The people whose answers make the "subject" dataset: any raters, or else the subjects."""
    subjects: Judges | None
    left_out: Mapping[str, str]
    """The subjects whose answers are not used, and why."""
    attribute: Attribute | None
    mean_face: Floats
    axes: Mapping[Axis, Floats] = field(default_factory=dict)
    added: Mapping[Axis, AxisOrigin] = field(default_factory=dict)
    """Where each axis that the user added came from."""

    @property
    def dataset(self) -> str:
        return self.settings.default_dataset

    @property
    def ids(self) -> list[str]:
        return [self.training.faces.ids[row] for row in self.order]

    @property
    def faces(self) -> FaceSet:
        """The faces, labelled with the classes that the axes point to.

        With judgements, those classes may differ from the ones in the labels table.
        """
        faces = self.training.faces
        labels = self.problem.labels[np.argsort(self.order)]
        classes = faces.judgements.classes if faces.judgements else faces.classes
        return replace(faces, labels=labels, classes=classes)

    @property
    def stimulus_set(self) -> StimulusSet:
        return StimulusSet.of(self.mean_face, self.axes, self.dataset)

    def images(self, dataset: str) -> dict[str, Floats]:
        return {a.classifier: image for a, image in self.axes.items() if a.dataset == dataset}

    def hyperplanes(self, dataset: str) -> dict[str, Hyperplane]:
        planes = {name: r.fit.hyperplane for (of, name), r in self.results.items() if of == dataset}
        return {name: plane for name, plane in planes.items() if plane}

    def classes_within(self, dataset: str) -> Ints:
        """(faces,) each face's true class, so that predictions can be scored within each class.

        Only predictions of people's judgements, the "subject" dataset, are scored in that way. For
        any other dataset every entry is 0, which means no class.
        """
        return self.training.faces.labels[self.order] * (dataset == "subject")

    def is_simulated(self, dataset: str) -> bool:
        sources = {"true": [], "subject": [self.group], "own": [self.group, self.subjects]}[dataset]
        return any(judges.origin.simulated for judges in sources if judges)

    def is_chance(self, dataset: str, classifier: str) -> bool:
        """Whether this classifier's axis may be mere noise.

        It may be if ridge regression predicts the dataset's held-out faces no better than chance,
        or if this classifier's own predictions of them have a correlation of 0 or less.
        """
        tested, own = (self.predictions[dataset, name].score for name in (TESTED, classifier))
        return tested.p > ALPHA or own.r <= 0

    def own_images(self, judges: Judges, classifier: str) -> OwnImages:
        predicted = self.predictions["subject", classifier].values
        return own_images(judges.responses, self.judged["subject"], predicted)

    def gain(self, classifier: str) -> float:
        """How much the group's mean judgement rises per unit of λ along the classifier's axis."""
        judged = self.judged["subject"]
        return gain(self.results["subject", classifier].cv_distances[judged.faces], judged.means)


# Use one thread. With more, the pixels' rounding errors would depend on the number of cores, and so
# would the fingerprints (hashes) that identify the images.
@threadpool_limits.wrap(limits=1)
def build_stimuli(training: Training, settings: StimulusSettings) -> Build:
    """Train and cross-validate the learners on the true labels, and on people's judgements."""
    faces = training.faces
    names = usable_classifiers(faces, settings)
    order = np.argsort(faces.ids, kind="stable")
    ids = [faces.ids[row] for row in order]
    persons = _persons(faces, order)
    with working("Comparing the pictures"):
        space = FaceSpace(faces.images, order)
        if not space.whole.radius:
            raise InputError("The pictures are all the same. Check their folder.")

    datasets = {}
    group = subjects = None
    left_out: dict[str, str] = {}
    labels = np.zeros(len(ids), dtype=int)
    truth = true_labels(faces)
    if truth is not None:
        labels = truth = truth[order]
        check_classes(truth, faces.classes, persons)
        datasets["true"] = Dataset.of_labels(truth)
    if faces.judgements:
        group = rater_judges(faces.judgements.of_faces(order), truth, space, persons)
        check_classes(group.dataset.labels[0], faces.judgements.classes, persons)
        labels = np.where(labels, labels, np.where(group.dataset.labels[0] > 0, 1, -1))
    if training.answers:
        judged_classes = faces.judgements.classes if faces.judgements else settings.classes
        is_taste = truth is None and judged_classes != settings.classes
        subjects, left_out = attentive_subjects(
            training.answers, ids, labels, space, persons, is_taste=is_taste
        )
    if group := group or subjects:
        datasets["subject"] = group.dataset
    _check_dataset(settings, datasets)
    attribute = usable_attribute(faces, order, settings, group) if "rbf" in names else None

    features = None
    if faces.landmarks is not None and ON_LANDMARKS.intersection(names):
        features = geometric_features(faces.landmarks[order])
    estimators = {name: LEARNERS[name](settings) for name in names}
    problem = LearningProblem(space, features, estimators, datasets, labels, persons)
    folds = problem.folds(settings.folds)
    with working("Training the classifiers"):
        results = cross_validate(problem, track(folds, "Folds"))
    _check_hyperplanes(results, settings, group)

    judged = {
        title: MeanJudgements.of(data.means, space, persons) for title, data in datasets.items()
    }
    build = Build(
        training=training,
        settings=settings,
        order=order,
        problem=problem,
        results=results,
        judged=judged,
        predictions={},
        group=group,
        subjects=subjects,
        left_out=left_out,
        attribute=attribute,
        mean_face=space.mean_face,
    )
    build = replace(build, predictions=_predictions(build))
    _warn_of_chance(build)
    with working("Making the decision images"):
        return replace(build, axes=_axes(build))


def _persons(faces: FaceSet, order: Ints) -> Ints:
    """(faces,) who is shown in each picture, as the index of that person's first picture.

    Results then do not depend on how `faces.groups` happens to number the persons.
    """
    groups = order if faces.groups is None else faces.groups[order]
    _, first, person = np.unique(groups, return_index=True, return_inverse=True)
    return first[person]


def _predictions(build: Build) -> dict[Key, Prediction]:
    predictions = {}
    for title, judged in track(build.judged.items(), "Testing against chance"):
        classes = build.classes_within(title)
        predictions[title, TESTED] = predict_by_ridge(judged, classes)
        for name in (name for name in build.problem.estimators if name != TESTED):
            predictions[title, name] = predict(build.results[title, name], judged, classes)
    return predictions


def _axes(build: Build) -> dict[Axis, Floats]:
    shared = {
        Axis(name, dataset): image
        for dataset in build.problem.datasets
        for name, image in decision_images(build.hyperplanes(dataset), build.problem.space).items()
    }
    return shared | own_axes(replace(build, axes=shared), list(build.hyperplanes("subject")))


def own_axes(build: Build, classifiers: Sequence[str]) -> dict[Axis, Floats]:
    """Each subject's own axis for each classifier.

    It is the group's axis, plus an image of how this subject's answers differ from the group's.
    Subjects who may have been guessing get none.
    """
    if not (build.subjects and classifiers):
        return {}
    own = build.own_images(build.subjects, classifiers[0])
    departures = build.problem.space.combine(own.departures)
    axes = {}
    for name in classifiers:
        shared = build.gain(name) * build.axes[Axis(name, "subject")]
        for row, subject in enumerate(build.subjects.people):
            if subject not in build.subjects.possible_guessers:
                axes[Axis(name, "own", subject)] = unit_image(
                    own.slopes[row] * shared + departures[row]
                )
    return axes


def dataset_origins(build: Build) -> dict[str, Origin]:
    """Where each dataset's labels came from: the labels table, outside raters or the subjects."""
    datasets = {"true": Origin(kind="labels")} if "true" in build.problem.datasets else {}
    if build.group:
        datasets["subject"] = build.group.origin
    if build.subjects:
        simulated = build.is_simulated("own")
        datasets["own"] = build.subjects.origin.model_copy(update={"simulated": simulated})
    return datasets


def _check_dataset(settings: StimulusSettings, datasets: Mapping[str, Dataset]) -> None:
    if settings.default_dataset in datasets:
        return
    if settings.default_dataset == "true":
        raise InputError(
            "There is no true dataset, as no labels name the same classes as the judgements. "
            'Take dataset = "true" out of study.toml.'
        )
    raise InputError(
        "The subject dataset needs a subject's answers. Collect them with "
        '`decision-images run --task classification`, or set dataset = "true".'
    )


def _check_hyperplanes(
    results: Mapping[Key, Result], settings: StimulusSettings, group: Judges | None
) -> None:
    """Warn of each classifier that gave no decision image, and why.

    Raises InputError if none of them gave one for the default dataset.
    """
    for (dataset, name), result in results.items():
        if name in ON_LANDMARKS:
            continue
        why = (
            "it keeps no relevance vector"
            if name == "rvm"
            else "it has no slope at the mean picture"
        )
        lacks = f"{figure_name(name)} has no decision image for"
        silent = np.flatnonzero(~result.fit.distances.any(axis=1))
        if not result.fit.hyperplane:
            warn(f"{lacks} the {dataset} dataset: {why if silent.size else 'the subjects cancel'}.")
        elif silent.size and group:
            who = ", ".join(group.people[row] for row in silent.tolist())
            warn(f"{lacks} {who}: {why}. Its image is the mean over the other subjects.")
    if not any(
        r.fit.hyperplane for key, r in results.items() if key[0] == settings.default_dataset
    ):
        raise InputError(
            f"There is no decision image for the {settings.default_dataset} dataset. "
            "Check the labels, or name other classifiers."
        )


def _warn_of_chance(build: Build) -> None:
    """Warn of axes that do not predict held-out faces, as even random labels give an image."""
    for dataset in build.problem.datasets:
        names = build.hyperplanes(dataset)
        if weak := [name for name in names if build.is_chance(dataset, name)]:
            warn(
                f"On the {dataset} dataset, these predict held-out pictures no better than chance, "
                f"so their decision images may be noise: {', '.join(map(figure_name, weak))}."
            )
