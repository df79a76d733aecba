"""Tipping's relevance vector machine, by the sequential algorithm of Tipping & Faul (2003).

Each weight has a Gaussian prior of its own variance. Each step adds, re-estimates or deletes the
one basis function that most raises the marginal likelihood, in its Laplace approximation.
"""

from typing import Self

import numpy as np
from scipy.special import expit

from lab_common.arrays import Floats, Ints
from stimuli.learners.linear import LinearClassifier

_MAX_STEPS = 5000
_MAX_NEWTON_STEPS = 50
_ALL_AT_ONCE = 500  # up to this many basis functions, every step scores them all
_SHORTLIST = 30
_TOLERANCE = 1e-3  # optimising ends at this relative change of a prior variance
_BIAS_VARIANCE = 1e12  # so wide a prior that the bias is in effect unconstrained


class RelevanceVectorMachine(LinearClassifier):
    """An RVM with a linear kernel and a bias. Only its relevance vectors have weights α ≠ 0."""

    def fit(self, codes: Floats, labels: Ints) -> Self:
        basis = np.vstack([codes @ codes.T, np.ones(len(codes))])
        lengths = np.maximum(np.linalg.norm(basis, axis=1), np.finfo(float).tiny)
        basis /= lengths[:, None]
        weights = sparse_bayes(basis, labels) / lengths
        self.expansion_, self.intercept_ = weights[:-1], weights[-1]
        self.coef_ = self.expansion_ @ codes
        return self


def sparse_bayes(basis: Floats, labels: Ints) -> Floats:
    """The most probable weight of each basis function, most of which are 0.

    `basis` is (functions, faces), with rows of length 1. Its last row is the bias.
    """
    weights, variances = np.zeros((2, len(basis)))
    variances[-1] = _BIAS_VARIANCE
    squared = basis**2
    if len(basis) <= _ALL_AT_ONCE:
        _optimise(basis, squared, labels, variances, weights)
        return weights
    # Scoring every function at every step takes nearly all the time, and most are never wanted.
    for _ in range(_MAX_STEPS):
        s, q = sparsity_and_quality(basis, squared, labels, variances, weights)
        promise = np.where(variances > 0, np.inf, q**2 / s)
        listed = np.sort(np.argsort(-promise)[: np.count_nonzero(variances) + _SHORTLIST])
        new_variances, new_weights = variances[listed], weights[listed]
        steps = _optimise(basis[listed], squared[listed], labels, new_variances, new_weights)
        variances[listed], weights[listed] = new_variances, new_weights
        if not steps:
            break
    return weights


def _optimise(
    basis: Floats, squared: Floats, labels: Ints, variances: Floats, weights: Floats
) -> int:
    """Adjust `variances` and `weights` in place, until no step makes the labels more probable.

    Returns the number of steps.
    """
    for step in range(_MAX_STEPS):
        used = np.flatnonzero(variances)
        weights[variances == 0] = 0
        weights[used] = posterior_mode(basis[used], labels, variances[used], weights[used])
        s, q = sparsity_and_quality(basis, squared, labels, variances, weights)
        best = np.maximum(q**2 - s, 0) / s**2
        best[-1] = _BIAS_VARIANCE
        gain = log_evidence(best, s, q) - log_evidence(variances, s, q)
        deletable = (variances > 0) & (best == 0)
        chosen = np.argmax(np.where(deletable, gain, -np.inf) if deletable.any() else gain)
        if abs(best[chosen] - variances[chosen]) <= _TOLERANCE * variances[chosen]:
            return step
        variances[chosen] = best[chosen]
    return 0  # the steps go round in a cycle, so tell the caller to stop


def log_evidence(variances: Floats, s: Floats, q: Floats) -> Floats:
    """What each basis function adds to the log marginal likelihood, at this prior variance."""
    return (q**2 * variances / (1 + s * variances) - np.log1p(s * variances)) / 2


def sparsity_and_quality(
    basis: Floats, squared: Floats, labels: Ints, variances: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Tipping and Faul's s and q of each basis function, with its own part in the model removed."""
    used = np.flatnonzero(variances)
    errors, curvature, hessian = _laplace(basis[used], labels, variances[used], weights[used])
    whitener = np.linalg.inv(np.linalg.cholesky(hessian))
    products = np.vstack([whitener @ (basis[used] * curvature), errors]) @ basis.T
    s, q = squared @ curvature - np.sum(products[:-1] ** 2, axis=0), products[-1]
    posterior_variances = np.sum(whitener**2, axis=0)
    s[used] = 1 / posterior_variances - 1 / variances[used]
    q[used] = weights[used] / posterior_variances
    return np.maximum(s, 1e-12), q


def posterior_mode(basis: Floats, labels: Ints, variances: Floats, weights: Floats) -> Floats:
    """Newton's method on the penalised logistic likelihood, starting from `weights`."""

    def cost(trial: Floats) -> float:
        return np.logaddexp(0, -labels * (trial @ basis)).sum() + trial**2 @ (0.5 / variances)

    for _ in range(_MAX_NEWTON_STEPS):
        errors, _, hessian = _laplace(basis, labels, variances, weights)
        gradient = basis @ errors - weights / variances
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-8:
            return weights + step
        before = cost(weights)
        while cost(weights + step) > before:
            step /= 2
        weights = weights + step
    return weights


def _laplace(
    basis: Floats, labels: Ints, variances: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each pattern's error and curvature, and the Hessian of the negative log posterior."""
    chance = expit(weights @ basis)
    curvature = chance * (1 - chance)
    return (labels > 0) - chance, curvature, (basis * curvature) @ basis.T + np.diag(1 / variances)
