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
"""The ridge penalties to try, for PCA codes of RMS length 1.

The smallest gives nearly least squares, and the largest nearly the prototype classifier's axis.

Coarser steps would make the penalty jump between folds, which adds noise to held-out predictions.
"""
INNER_FOLDS = 3


class Ridge(LinearClassifier):
    """Ridge regression, w = (XᵀX + penalty)⁻¹Xᵀy. The penalty maximises the marginal likelihood."""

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
        counts = counts / counts.sum(axis=1).mean()  # so that one range of penalties serves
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
    """Each face enters once with each answer, weighted by its count."""
    answers = np.tile([-1, 1], len(codes))
    weights = np.maximum(counts.ravel(), 1e-9)  # a fold may hold one answer only
    model = LogisticRegression(alpha=1 / cost, max_iter=500)
    return model.fit(codes.repeat(2, axis=0), answers, weights)


@dataclass(frozen=True)
class Ridges:
    """Ridge regressions of any number of rows of values on the same faces, from one PCA."""

    vectors: Floats
    """(faces, components) the faces' PCA codes, with each column scaled to length 1."""
    squares: Floats
    """(components,) each column's sum of squares before it was scaled."""

    @classmethod
    def of(cls, pca: Pca) -> Self:
        codes = pca.codes[pca.trained] / pca.radius
        squares = np.sum(codes**2, axis=0)
        return cls(codes / np.sqrt(squares), squares)

    def best_penalties(self, values: Floats) -> Floats:
        """(rows, faces) -> (rows,) the penalty under which each row is most probable."""
        centred = values - values.mean(axis=1, keepdims=True)
        fitted = self.squares / (self.squares + PENALTIES[:, None])
        misfit = (
            np.sum(centred**2, axis=1, keepdims=True) - (centred @ self.vectors) ** 2 @ fitted.T
        )
        evidence = _log_evidence(misfit, -np.log1p(-fitted).sum(axis=1), len(self.vectors))
        return PENALTIES[evidence.argmax(axis=1)]

    def solve(self, values: Floats) -> Floats:
        """Fit each row of (rows, faces) values, and return (rows, components) coefficients c.

        A row's regression weights are w = Σ αᵢxᵢ, where x are the faces and α = `vectors` @ c.
        """
        along = (values - values.mean(axis=1, keepdims=True)) @ self.vectors
        return along / (self.squares + self.best_penalties(values)[:, None])

    def held_out(self, values: Floats, groups: Ints, penalties: Floats = PENALTIES) -> Floats:
        """(rows, faces) each value as predicted by a fit that left out its face's whole group.

        This is computed in closed form. The penalty, too, is chosen without that group.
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

    def held_out_evidence(self, values: Floats, groups: Ints, penalty: float) -> Floats:
        """The predictions of `held_out` at one penalty, less the mean of the training values.

        Leaving out a high value lowers that mean, which would bias a correlation with the values
        downwards.
        """
        predicted = self.held_out(values, groups, np.array([penalty]))
        for block in blocks(groups):
            others = values.sum(axis=1)[:, None] - values[:, block].sum(axis=2)
            predicted[:, block] -= others[..., None] / (len(groups) - block.shape[1])
        return predicted


def _log_evidence(misfit: Floats, log_determinant: Floats, faces: int) -> Floats:
    """The log marginal likelihood, with the mean and the noise's variance left free."""
    return -((faces - 1) * np.log(np.maximum(misfit, 1e-300)) + log_determinant) / 2


def blocks(groups: Ints) -> list[Ints]:
    """Sort the faces' indices by group: one (groups, size) array for each size of group."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(group, kind="stable")
    return [order[sizes[group[order]] == size].reshape(-1, size) for size in np.unique(sizes)]
