"""The HyperBF network, which classifies a face by its nearness to a few typical faces, or centres.

Its score for the features x is f(x) = b + Σ c·exp(-‖W(x - t)‖²), summed over the centres t. Each
centre has a coefficient c, and the diagonal matrix W says how much each feature matters. All of
these are learnt.
"""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

from lab_common.arrays import Floats, Ints

CENTRES_PER_CLASS = 2
# These priors keep the fit from following noise. They are for features scaled to an SD of 1. Each
# centre's coefficient, and its move from where it started, has a Gaussian prior. Each feature's
# squared weight has an exponential prior, which takes useless features to zero.
_COEFFICIENT_SD = 5.0
_MOVE_SD = 0.5
_WEIGHT_RATE = 10.0


class HyperBF(ClassifierMixin, BaseEstimator):
    """A classifier of (faces, features) arrays with labels -1 and +1.

    After fitting, `feature_weights_` says how much each feature matters, per standard deviation.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, features: Floats, labels: Ints) -> Self:
        self.classes_ = np.array([-1, 1])
        self.scaler_ = StandardScaler().fit(features)
        inputs, labels = self.scaler_.transform(features), np.asarray(labels)
        starts = [_centres(inputs[labels == label], self.seed) for label in self.classes_]
        signs = np.repeat(self.classes_, [len(start) for start in starts])
        start, width = np.vstack(starts), inputs.shape[1]
        guess = np.concatenate([np.full(width, 0.5 / width), start.ravel(), signs, [0]])
        bounds = [(0, None)] * width + [(None, None)] * (len(guess) - width)
        best = minimize(cost, guess, (inputs, labels, start), "L-BFGS-B", jac=True, bounds=bounds)
        metric, self.centres_, self.coefficients_, self.offset_ = _unpack(best.x, start.shape)
        self.feature_weights_ = np.sqrt(metric)
        return self

    def decision_function(self, features: Floats) -> Floats:
        offsets = self.scaler_.transform(features)[:, None] - self.centres_
        return gaussian_units(offsets, self.feature_weights_**2) @ self.coefficients_ + self.offset_

    def predict(self, features: Floats) -> Ints:
        return np.where(self.decision_function(features) > 0, 1, -1)


def gaussian_units(offsets: Floats, metric: Floats) -> Floats:
    """(faces, centres) how near each face is to each centre: 1 at the centre, and 0 far from it.

    This is exp(-‖W(x - t)‖²). `offsets` is (faces, centres, features) each face x minus each centre
    t, and `metric` is each feature's squared weight, the diagonal of W².
    """
    return np.exp(-(offsets**2) @ metric)


def cost(packed: Floats, inputs: Floats, labels: Ints, start: Floats) -> tuple[float, Floats]:
    """How badly the network fits the labels and the priors, and the gradient of that cost.

    Training minimises it. It is the negative log posterior, with a logistic likelihood. `packed`
    holds all the network's parameters in one vector.
    """
    metric, centres, coefficients, offset = _unpack(packed, start.shape)
    offsets = inputs[:, None] - centres
    units = gaussian_units(offsets, metric)
    margins = labels * (units @ coefficients + offset)
    moves = (centres - start) / _MOVE_SD
    value = np.logaddexp(0, -margins).sum() + _WEIGHT_RATE * metric.sum()
    value += ((coefficients / _COEFFICIENT_SD) ** 2).sum() / 2 + (moves**2).sum() / 2

    by_output = -labels * expit(-margins)
    by_exponent = by_output[:, None] * units * coefficients
    gradient = (
        _WEIGHT_RATE - np.einsum("nc,ncf->f", by_exponent, offsets**2),
        (2 * metric * np.einsum("nc,ncf->cf", by_exponent, offsets) + moves / _MOVE_SD).ravel(),
        by_output @ units + coefficients / _COEFFICIENT_SD**2,
        [by_output.sum()],
    )
    return value, np.concatenate(gradient)


def _unpack(packed: Floats, shape: tuple[int, ...]) -> tuple[Floats, Floats, Floats, float]:
    count, width = shape
    metric, centres, coefficients = np.split(packed[:-1], [width, width + count * width])
    return metric, centres.reshape(shape), coefficients, packed[-1]


def _centres(inputs: Floats, seed: int) -> Floats:
    """Starting places for the network's centres: the means of clusters among one class's faces.

    `np.unique` sorts the faces, so that their order does not affect the result.
    """
    distinct = np.unique(inputs, axis=0)
    clusters = KMeans(min(CENTRES_PER_CLASS, len(distinct)), n_init=3, random_state=seed)
    return clusters.fit(distinct).cluster_centers_
