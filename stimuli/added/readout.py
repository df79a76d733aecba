"""Predicting labels or judgements from a weighted sum of a neural network's features.

That sum is called a read-out. This module also tests whether it predicts better than a weighted sum
of the pixels does.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import ttest_1samp

from lab_common.arrays import Floats
from stimuli.build import Build
from stimuli.evidence.prediction import TESTED, predict_by_ridge
from stimuli.evidence.statistics import MeanJudgements
from stimuli.learners.pca import FaceSpace
from stimuli.store.provenance import NetworkScore

if TYPE_CHECKING:
    from stimuli.added.network import Network


@dataclass(frozen=True)
class Readout:
    """Scores images by a weighted sum of the features that a neural network finds in them."""

    network: Network
    weights: Floats

    def __call__(self, images: Floats) -> Floats:
        return self.network.features(images) @ self.weights

    def gradients(self, images: Floats) -> Floats:
        return self.network.gradients(images, self.weights)


def fit_readout(network: Network, build: Build) -> Readout:
    """Learn how to weight the network's features to predict each face's label or mean judgement.

    The weights are fitted by ridge regression, to the study's default dataset.
    """
    space, scales, judged = _regression(network, network.features(build.faces.images), build)
    expansion = np.zeros(len(judged.faces))
    expansion[judged.faces] = judged.ridges.vectors @ judged.ridges.solve(judged.means[None])[0]
    return Readout(network, space.combine(expansion) / judged.radius**2 / scales)


def network_scores(network: Network, build: Build) -> list[NetworkScore]:
    """How well the network's features predict held-out faces' labels or mean judgements, as R².

    There is one score for the prepared grey faces, and one for the original photographs, if any.
    """
    inputs = {"prepared": network.features(build.faces.images)}
    if build.faces.files:
        inputs["photograph"] = network.photograph_features(build.faces.files)
    linear = build.predictions[build.dataset, TESTED]
    found = []
    for name, features in inputs.items():
        _, _, judged = _regression(network, features, build)
        own = predict_by_ridge(judged, np.zeros_like(build.problem.labels))
        p_gain = p_of_gain(own.values, linear.values, judged)
        found.append(
            NetworkScore(input=name, r2=own.score.r2, r2_linear=linear.score.r2, p_gain=p_gain)
        )
    return found


def p_of_gain(predicted: Floats, rival: Floats, judged: MeanJudgements) -> float:
    """The p-value of a one-sided t-test that `predicted` has smaller squared errors than `rival`.

    Each pictured person counts as one observation.
    """
    gains = (rival - judged.means) ** 2 - (predicted - judged.means) ** 2
    by_person = np.bincount(np.unique(judged.persons, return_inverse=True)[1], gains)
    return (
        float(ttest_1samp(by_person, 0, alternative="greater").pvalue) if by_person.any() else 1.0
    )


def _regression(
    network: Network, features: Floats, build: Build
) -> tuple[FaceSpace, Floats, MeanJudgements]:
    """Prepare to predict the faces' labels or mean judgements from the network's features.

    Each layer's features are scaled to the same total variance, or the layer with the largest
    numbers would dominate. Returns the scaled features, what each was divided by, and the values to
    predict.
    """
    scales = np.ones(features.shape[1])
    for layer in network.layers:
        scales[layer] = np.sqrt(features[:, layer].var(axis=0).sum()) or 1
    space = FaceSpace(features / scales, build.order)
    return (
        space,
        scales,
        MeanJudgements.of(
            build.problem.datasets[build.dataset].means, space, build.problem.persons
        ),
    )
