"""A linear read-out of a network's features, and whether it predicts better than the pixels do."""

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
    """A network as a model: it scores images by a ridge regression on their features."""

    network: Network
    weights: Floats

    def __call__(self, images: Floats) -> Floats:
        return self.network.features(images) @ self.weights

    def gradients(self, images: Floats) -> Floats:
        return self.network.gradients(images, self.weights)


def fit_readout(network: Network, build: Build) -> Readout:
    """Fit a ridge regression from the network's features to the default dataset's targets.

    The targets are the faces' labels, or their mean judgements.
    """
    space, scales, judged = _regression(network, network.features(build.faces.images), build)
    expansion = np.zeros(len(judged.faces))
    expansion[judged.faces] = judged.ridges.vectors @ judged.ridges.solve(judged.means[None])[0]
    return Readout(network, space.combine(expansion) / judged.radius**2 / scales)


def network_scores(network: Network, build: Build) -> list[NetworkScore]:
    """The held-out R² of a read-out of the network, from prepared faces and any photographs."""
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
    """Set up a ridge regression on the features: their space, their scales and the targets.

    Layers are scaled to equal variance, or the one with the largest numbers would dominate.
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
