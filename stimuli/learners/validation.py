"""Training every learner on every labelling of the faces: cross-validation and split halves.

A dataset's labels are (labellers, faces): -1, +1, or 0 for a face that was not judged. The true
dataset has one labeller, and the subject dataset has one per subject.
"""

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
from stimuli.learners.registry import INNER_FOLDS, ON_LANDMARKS

MIN_PER_CLASS = 2 * INNER_FOLDS  # so that half of the faces still fill the inner folds

Key = tuple[str, str]  # dataset, classifier


@dataclass(frozen=True)
class Fit:
    hyperplane: Hyperplane | None
    """The mean over labellers."""
    distances: Floats
    """(labellers, faces) δ(x). All 0 for a labeller from whom nothing was learnt."""


@dataclass(frozen=True)
class Result:
    fit: Fit
    """On all faces."""
    cv_distances: Floats
    """(faces,) δ(x) while x was held out: the mean over labellers."""
    training_accuracy: float
    cv_accuracy: float


@dataclass(frozen=True)
class Problem:
    space: FaceSpace
    features: Floats | None
    """(faces, features) for the learners that work on landmarks."""
    estimators: Mapping[str, BaseEstimator]
    datasets: Mapping[str, Ints]

    def fit(self, training: Bools) -> dict[Key, Fit]:
        """Learn the PCA and everything after it from the faces marked in `training` alone."""
        pca = self.space.pca(training)
        fits = {}
        for dataset, labels in self.datasets.items():
            for name in self.estimators:
                learnt = [self._learn(name, pca, row) for row in labels * training]
                planes, distances = zip(*learnt, strict=True)
                mean = mean_hyperplane(planes, _judged(labels), self.space)
                fits[dataset, name] = Fit(mean, np.array(distances))
        return fits

    def _learn(self, name: str, pca: Pca, labels: Ints) -> tuple[Hyperplane | None, Floats]:
        if smaller_class(labels) < INNER_FOLDS or pca.radius == 0:
            return None, np.zeros(len(labels))
        if name in ON_LANDMARKS and self.features is not None:
            model = train(self.estimators[name], self.features[labels != 0], labels[labels != 0])
            return None, decision_values(model, self.features)
        return learn_hyperplane(self.estimators[name], pca, labels)


def smaller_class(labels: Ints) -> int:
    return int(min(np.sum(labels < 0), np.sum(labels > 0)))


def deal(labels: Ints, folds: int, seed: int = 0) -> Bools:
    """(folds, faces) marks of each fold's held-out faces: shuffled, then dealt class by class."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    turn = np.argsort(shuffled[np.argsort(labels[shuffled], kind="stable")])
    return turn % folds == np.arange(min(folds, len(labels)))[:, None]


def cross_validate(problem: Problem, folds: Iterable[Bools]) -> dict[Key, Result]:
    whole = problem.fit(np.ones(len(problem.space.gram), dtype=bool))
    unseen = {key: np.zeros_like(fit.distances) for key, fit in whole.items()}
    for held_out in folds:
        for key, fit in problem.fit(~held_out).items():
            unseen[key][:, held_out] = fit.distances[:, held_out]
    results = {}
    for key, fit in whole.items():
        labels = problem.datasets[key[0]]
        distances = np.average(unseen[key], axis=0, weights=_judged(labels))
        scores = accuracy(fit.distances, labels), accuracy(unseen[key], labels)
        results[key] = Result(fit, distances, *scores)
    return results


def accuracy(distances: Floats, labels: Ints) -> float:
    """The share of labels that the distances' signs match. A distance of 0 is a guess."""
    return float(np.mean(np.sign(distances * labels)[labels != 0] + 1) / 2)


def split_half_cosines(problem: Problem, seeds: Iterable[int]) -> dict[Key, list[float]]:
    """For each random split of the faces, the cosine between the axes that its halves give."""
    on_pixels = {name: e for name, e in problem.estimators.items() if name not in ON_LANDMARKS}
    problem = replace(problem, estimators=on_pixels)
    cosines: dict[Key, list[float]] = {}
    for seed in seeds:
        first, second = map(problem.fit, deal(problem.datasets["true"][0], 2, seed))
        for key in first:
            pair = cosine(first[key].hyperplane, second[key].hyperplane, problem.space)
            cosines.setdefault(key, []).append(pair)
    return cosines


def cosine(first: Hyperplane | None, second: Hyperplane | None, space: FaceSpace) -> float:
    """Between two decision images. A missing one shares nothing with any other."""
    return float(first.normal @ space.gram @ second.normal) if first and second else 0.0


def _judged(labels: Ints) -> Ints:
    """Each labeller's weight in a mean, so that a session cut short counts for less."""
    return np.count_nonzero(labels, axis=1)
