"""Ridge and logistic regression, which learn from ratings and from counts of answers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from lab_common.arrays import Floats, Ints
from stimuli.learners.linear import LinearClassifier
from stimuli.learners.pca import Pca, principal_axes

PENALTIES = np.geomspace(1e-3, 1e3, 61)
"""The ridge penalties to try. A larger penalty shrinks a regression's weights more towards 0.

They suit faces scaled to an RMS distance of 1 from their mean. The smallest gives nearly least
squares, and the largest nearly the prototype classifier's axis.

Coarser steps would make the penalty jump between folds, which adds noise to held-out predictions.
"""
INNER_FOLDS = 3


class Ridge(LinearClassifier):
    """Ridge regression: least squares, with a penalty that keeps the weights small.

    For faces X and values y, the weights are w = (XᵀX + penalty)⁻¹Xᵀy. The penalty is the one under
    which the values are most probable, which maximises the marginal likelihood.
    """

    def fit(self, codes: Floats, values: Floats) -> Self:
        centred = codes - codes.mean(axis=0)
        squares, directions = principal_axes(centred)
        ridges = Ridges(centred @ directions / np.sqrt(squares), squares)
        self.coef_ = directions @ (np.sqrt(squares) * ridges.solve(values[None])[0])
        self.intercept_ = float(values.mean() - codes.mean(axis=0) @ self.coef_)
        return self


class Logistic(LinearClassifier):
    """Penalised logistic regression. `counts` is (faces, 2): how often each answer was given."""

    def fit(self, codes: Floats, counts: Floats) -> Self:
        # Scale to one answer per face on average, so that the same penalties suit any number of
        # raters.
        counts = counts / counts.sum(axis=1).mean()
        costs, losses = np.geomspace(0.1, 1000, 7), np.zeros(7)
        for used, tested in KFold(INNER_FOLDS, shuffle=True, random_state=0).split(codes):
            for i, cost in enumerate(costs):
                log_odds = _logistic(codes[used], counts[used], cost).decision_function(
                    codes[tested]
                )
                losses[i] += np.sum(counts[tested] * np.logaddexp(0, np.outer(log_odds, [1, -1])))
        model = _logistic(codes, counts, costs[losses.argmin()])
        self.coef_, self.intercept_ = model.coef_[0], model.intercept_[0]
        return self


def _logistic(codes: Floats, counts: Floats, cost: float) -> LogisticRegression:
    """Fit a logistic regression to how often each face got each of the two answers.

    Each face is listed twice, once with each answer, and weighted by that answer's count.
    """
    answers = np.tile([-1, 1], len(codes))
    # No weight is quite 0, as all the faces in a fold may have got the same answer.
    weights = np.maximum(counts.ravel(), 1e-9)
    model = LogisticRegression(alpha=1 / cost, max_iter=500)
    return model.fit(codes.repeat(2, axis=0), answers, weights)


@dataclass(frozen=True)
class Ridges:
    """Fits many ridge regressions to the same faces quickly, by sharing one PCA among them.

    Each regression predicts one row of values, such as one person's rating of every face.
    """

    vectors: Floats
    """(faces, components) the faces' principal coordinates, with each column scaled to length 1."""
    squares: Floats
    """(components,) each column's sum of squares before it was scaled."""

    @classmethod
    def of(cls, pca: Pca) -> Self:
        codes = pca.codes[pca.trained] / pca.radius
        squares = np.sum(codes**2, axis=0)
        return cls(codes / np.sqrt(squares), squares)

    def best_penalties(self, values: Floats) -> Floats:
        """For each row of (rows, faces) values, choose how strongly to shrink its regression.

        Returns (rows,) the one of PENALTIES under which that row's values are most probable.
        """
        centred = values - values.mean(axis=1, keepdims=True)
        fitted = self.squares / (self.squares + PENALTIES[:, None])
        misfit = (
            np.sum(centred**2, axis=1, keepdims=True) - (centred @ self.vectors) ** 2 @ fitted.T
        )
        evidence = _log_evidence(misfit, -np.log1p(-fitted).sum(axis=1), len(self.vectors))
        return PENALTIES[evidence.argmax(axis=1)]

    def solve(self, values: Floats) -> Floats:
        """Fit a ridge regression that predicts each row of (rows, faces) values from the faces.

        Returns (rows, components) coefficients. `vectors` @ a row's coefficients gives one weight
        per face, and the faces summed with those weights are that regression's image.
        """
        along = (values - values.mean(axis=1, keepdims=True)) @ self.vectors
        return along / (self.squares + self.best_penalties(values)[:, None])

    def held_out(self, values: Floats, groups: Ints, penalties: Floats = PENALTIES) -> Floats:
        """(rows, faces) each value as predicted by a regression that never saw its face.

        Faces with the same number in `groups`, such as one person's pictures, are left out
        together. A formula gives the result without refitting. The penalty, too, is chosen without
        those faces.
        """
        centred = values - values.mean(axis=1, keepdims=True)
        faces = len(groups)
        along = centred @ self.vectors
        all_blocks = blocks(groups)
        best, errors = np.full(values.T.shape, -np.inf), np.zeros(values.T.shape)
        for penalty in penalties:
            fitted = self.squares / (self.squares + penalty)
            residuals = self.vectors @ (-along * fitted).T + centred.T
            misfit = np.sum(residuals * centred.T, axis=0)
            for block in all_blocks:
                size, vectors = block.shape[1], self.vectors[block]
                unfitted = np.eye(size) - 1 / faces - (vectors * fitted) @ vectors.mT
                missed = np.linalg.inv(unfitted) @ residuals[block]
                evidence = _log_evidence(
                    misfit - np.sum(missed * residuals[block], axis=1, keepdims=True),
                    np.linalg.slogdet(unfitted)[1][:, None, None] - np.log1p(-fitted).sum(),
                    faces - size,
                )
                errors[block] = np.where(evidence > best[block], missed, errors[block])
                best[block] = np.maximum(evidence, best[block])
        return values - errors.T

    def held_out_from_pixels(self, values: Floats, groups: Ints, penalty: float) -> Floats:
        """The part of each held-out prediction that comes from the pixels, at one ridge penalty.

        A prediction is that part plus the mean of the training values. Leaving out a high value
        lowers that mean, which would bias a correlation with the values downwards. So it is
        subtracted.
        """
        predicted = self.held_out(values, groups, np.array([penalty]))
        for block in blocks(groups):
            others = values.sum(axis=1)[:, None] - values[:, block].sum(axis=2)
            predicted[:, block] -= others[..., None] / (len(groups) - block.shape[1])
        return predicted


def _log_evidence(misfit: Floats, log_determinant: Floats, faces: int) -> Floats:
    """How well a ridge penalty suits the values: their log marginal likelihood, up to a constant.

    Neither the values' mean nor the variance of their noise is taken as known.
    """
    return -((faces - 1) * np.log(np.maximum(misfit, 1e-300)) + log_determinant) / 2


def blocks(groups: Ints) -> list[Ints]:
    """Arrange the faces' indices with a row for each group, such as one person's pictures.

    Groups of equal size share one (groups, size) array, so that they can be computed together.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(group, kind="stable")
    return [order[sizes[group[order]] == size].reshape(-1, size) for size in np.unique(sizes)]
