"""Training every classifier on every dataset, and measuring its accuracy and its stability."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator

from lab_common.arrays import Bools, Floats, Ints
from stimuli.learners.hyperplane import (
    Hyperplane,
    decision_values,
    learn_hyperplane,
    mean_hyperplane,
    train,
)
from stimuli.learners.pca import FaceSpace, Pca
from stimuli.learners.registry import ON_COUNTS, ON_LANDMARKS, ON_MEANS
from stimuli.learners.regression import INNER_FOLDS

Key = tuple[str, str]  # dataset, classifier


@dataclass(frozen=True)
class Dataset:
    """One source of training targets: the true labels, or people's judgements."""

    labels: Ints
    """(labellers, faces) the class that each labeller gave each face: -1, +1, or 0 if none.

    A labeller is one subject, the pooled raters or the labels table. Each gets its own classifier.
    """
    means: Floats
    """(faces,) the mean judgement, less the value that divides the classes. NaN if not judged."""
    counts: Floats
    """(faces, 2) how often each class was named."""

    @classmethod
    def of_labels(cls, labels: Ints) -> Dataset:
        counts = np.column_stack([labels < 0, labels > 0]).astype(float)
        return cls(labels[None], np.where(labels, labels, np.nan), counts)

    @property
    def judged(self) -> Bools:
        return np.isfinite(self.means)

    def training_targets(self, learner: str) -> list[tuple[Floats | Ints, Bools]]:
        """What this learner is trained to predict, and a mask of the faces for which that is known.

        Most learners are trained once on each subject's labels, and so get a list of several such
        pairs. Those that learn from mean judgements or from counts of answers get one.
        """
        if learner in ON_MEANS:
            return [(self.means, self.judged)]
        if learner in ON_COUNTS:
            return [(self.counts, self.judged)]
        return [(row, row != 0) for row in self.labels]


@dataclass(frozen=True)
class TrainedLearner:
    """A learner after training. It holds several models if it was trained once for each subject."""

    hyperplane: Hyperplane | None
    """The boundary between the classes, averaged over the models. None if they give no boundary."""
    distances: Floats
    """(models, faces) each face's signed distance from each model's boundary between the classes.

    A row is all 0 if its model learnt nothing.
    """


@dataclass(frozen=True)
class Result:
    fit: TrainedLearner
    """The learner as trained on all the faces."""
    cv_distances: Floats
    """(faces,) each face's signed distance from the class boundary, while it was held out.

    If a model was trained for each subject, this is the mean over those models.
    """
    training_accuracy: float
    cv_accuracy: float


@dataclass(frozen=True)
class LearningProblem:
    space: FaceSpace
    features: Floats | None
    """(faces, features) lengths such as nose width, for learners that use those and not pixels."""
    estimators: Mapping[str, BaseEstimator]
    datasets: Mapping[str, Dataset]
    labels: Ints
    """(faces,) each face's class, used to give every fold its share of both classes."""
    persons: Ints
    """(faces,) who is shown. A person's pictures are always held out together."""

    def folds(self, count: int, seed: int = 0) -> Bools:
        return assign_folds(self.labels, count, seed, self.persons)

    def fit(self, training: Bools) -> dict[Key, TrainedLearner]:
        """Train every learner on every dataset, using only the faces marked in `training`.

        The principal components are learnt from those faces alone too, so the rest are truly held
        out.
        """
        pca = self.space.pca(training)
        fits = {}
        for title, dataset in self.datasets.items():
            for name in self.estimators:
                learnt = [
                    self._learn(name, pca, targets, judged & training)
                    for targets, judged in dataset.training_targets(name)
                ]
                planes, distances = zip(*learnt, strict=True)
                mean = mean_hyperplane(planes, _weights(dataset, name), self.space)
                fits[title, name] = TrainedLearner(mean, np.array(distances))
        return fits

    def _learn(
        self, name: str, pca: Pca, targets: Floats | Ints, used: Bools
    ) -> tuple[Hyperplane | None, Floats]:
        examples = used.sum() if name in ON_MEANS | ON_COUNTS else smaller_class(targets[used])
        if examples < INNER_FOLDS or pca.radius == 0:
            return None, np.zeros(len(used))
        if name in ON_LANDMARKS and self.features is not None:
            model = train(self.estimators[name], self.features[used], targets[used])
            return None, decision_values(model, self.features)
        return learn_hyperplane(self.estimators[name], pca, targets, used)


def smaller_class(labels: Floats | Ints) -> int:
    return int(min(np.sum(labels < 0), np.sum(labels > 0)))


def assign_folds(labels: Ints, folds: int, seed: int = 0, persons: Ints | None = None) -> Bools:
    """(folds, faces) True where a fold holds a face out.

    The assignment is random, but spreads each class evenly over the folds. With `persons`, all
    pictures of a person are in one fold.
    """
    if persons is not None:
        person = np.unique(persons, return_inverse=True)[1]
        person_labels = np.sign(np.bincount(person, labels)).astype(int)
        return assign_folds(person_labels, folds, seed)[:, person]
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    turn = np.argsort(shuffled[np.argsort(labels[shuffled], kind="stable")])
    return turn % folds == np.arange(min(folds, len(labels)))[:, None]


def cross_validate(problem: LearningProblem, folds: Iterable[Bools]) -> dict[Key, Result]:
    unseen: dict[Key, Floats] = {}
    for held_out in folds:
        for key, fit in problem.fit(~held_out).items():
            unseen.setdefault(key, np.zeros_like(fit.distances))
            unseen[key][:, held_out] = fit.distances[:, held_out]
    results = {}
    for key, fit in problem.fit(np.ones(len(problem.space.gram), dtype=bool)).items():
        dataset = problem.datasets[key[0]]
        distances = np.average(unseen[key], axis=0, weights=_weights(dataset, key[1]))
        scores = accuracy(fit.distances, dataset.labels), accuracy(unseen[key], dataset.labels)
        results[key] = Result(fit, distances, *scores)
    return results


def accuracy(distances: Floats, labels: Ints) -> float:
    """The share of labelled faces that lie on the correct side of the class boundary.

    A face at a distance of 0 counts as a guess, and so as half right.
    """
    return float(np.mean(np.sign(distances * labels)[labels != 0] + 1) / 2)


def split_half_cosines(problem: LearningProblem, seeds: Iterable[int]) -> dict[Key, list[float]]:
    """For each random split of the faces, the cosine between the axes that its halves give."""
    on_pixels = {name: e for name, e in problem.estimators.items() if name not in ON_LANDMARKS}
    problem = replace(problem, estimators=on_pixels)
    cosines: dict[Key, list[float]] = {}
    for seed in seeds:
        first, second = map(problem.fit, problem.folds(2, seed))
        for key in first:
            pair = cosine(first[key].hyperplane, second[key].hyperplane, problem.space)
            cosines.setdefault(key, []).append(pair)
    return cosines


def cosine(first: Hyperplane | None, second: Hyperplane | None, space: FaceSpace) -> float:
    """The cosine between two hyperplanes' decision images, or 0 if either is missing."""
    return float(first.normal @ space.gram @ second.normal) if first and second else 0.0


def _weights(dataset: Dataset, learner: str) -> Ints:
    """How much each subject's classifier counts in the group's mean: the number of faces judged.

    A subject who judged few faces therefore counts less.
    """
    return np.array([judged.sum() for _, judged in dataset.training_targets(learner)])
