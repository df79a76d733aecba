"""The HyperBF network: f(x) = b + Σ c·exp(-‖W(x - t)‖²), with W diagonal and c, t, W all learnt."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

from lab_common.arrays import Floats, Ints

CENTRES_PER_CLASS = 2
# Priors, in standardised units: Gaussian on each coefficient and on each centre's move from its
# start, and exponential on each squared weight, which takes useless features to zero.
_COEFFICIENT_SD = 5.0
_MOVE_SD = 0.5
_WEIGHT_RATE = 10.0


class HyperBF(ClassifierMixin, BaseEstimator):
    """A classifier of (faces, features) arrays with labels -1 and +1.

    `feature_weights_` is W's diagonal, per standard deviation of each feature.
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
    """exp(-‖W(x - t)‖²), from x - t as (faces, centres, features) and the diagonal of W²."""
    return np.exp(-(offsets**2) @ metric)


def cost(packed: Floats, inputs: Floats, labels: Ints, start: Floats) -> tuple[float, Floats]:
    """The negative log posterior under a logistic likelihood, and its gradient."""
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
    """One class's cluster means. Sorting makes them independent of the order of the rows."""
    distinct = np.unique(inputs, axis=0)
    clusters = KMeans(min(CENTRES_PER_CLASS, len(distinct)), n_init=3, random_state=seed)
    return clusters.fit(distinct).cluster_centers_
