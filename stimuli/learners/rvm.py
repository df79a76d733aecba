"""Tipping's relevance vector machine (RVM), a classifier made from a few of the training faces.

Each face offers one "basis function", its inner product with the face to be classified. Each
function's weight has a Gaussian prior with a variance of its own, and a variance of 0 drops it.
Following Tipping & Faul (2003), each step adds, re-weights or drops the one function that makes the
labels most probable. That probability is the marginal likelihood, in its Laplace approximation.
"""

from typing import Self

import numpy as np
from scipy.special import expit

from lab_common.arrays import Floats, Ints
from stimuli.learners.linear import LinearClassifier

_MAX_STEPS = 5000
_MAX_NEWTON_STEPS = 50
# With up to this many candidate faces, each step of the fit considers them all. With more, it
# considers those in use and a shortlist of the most promising others.
_ALL_AT_ONCE = 500
_SHORTLIST = 30
# The fit ends when its best step would change a weight's prior variance by at most this share.
_TOLERANCE = 1e-3
# The classifier's constant term gets so wide a prior that it is free to take any value.
_BIAS_VARIANCE = 1e12


class RelevanceVectorMachine(LinearClassifier):
    """A linear classifier whose axis is a weighted sum of a few faces, its "relevance vectors"."""

    def fit(self, codes: Floats, labels: Ints) -> Self:
        basis = np.vstack([codes @ codes.T, np.ones(len(codes))])
        lengths = np.maximum(np.linalg.norm(basis, axis=1), np.finfo(float).tiny)
        basis /= lengths[:, None]
        weights = sparse_bayes(basis, labels) / lengths
        self.expansion_, self.intercept_ = weights[:-1], weights[-1]
        self.coef_ = self.expansion_ @ codes
        return self


def sparse_bayes(basis: Floats, labels: Ints) -> Floats:
    """Fit the RVM, and return a weight for each training face and a last one for the constant.

    Most of the weights are 0. `basis` is (faces + 1, faces), with rows scaled to length 1. Each row
    holds one face's inner products with all the faces, except the last row, which is constant.
    """
    weights, variances = np.zeros((2, len(basis)))
    variances[-1] = _BIAS_VARIANCE
    squared = basis**2
    if len(basis) <= _ALL_AT_ONCE:
        _optimise(basis, squared, labels, variances, weights)
        return weights
    # Considering every face at every step would take nearly all the time, and most are never used.
    # So fit with the faces in use and a shortlist of others, and renew the list until nothing
    # changes.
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
    """Fit the RVM: add, drop or re-weight one face at a time until the fit stops improving.

    `weights` holds each face's weight, and `variances` its prior variance, which is 0 for a face
    that is not in use. Both are changed in place. Returns the number of steps taken.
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
    # The fit never settled, so its steps are taken to be going round in a cycle. Reporting no steps
    # makes the caller stop.
    return 0


def log_evidence(variances: Floats, s: Floats, q: Floats) -> Floats:
    """How much using each face improves the RVM's fit, if its weight has this prior variance.

    The gain is in log marginal likelihood. `s` and `q` come from `sparsity_and_quality`.
    """
    return (q**2 * variances / (1 + s * variances) - np.log1p(s * variances)) / 2


def sparsity_and_quality(
    basis: Floats, squared: Floats, labels: Ints, variances: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Two numbers for each face, from which the RVM decides whether that face is worth using.

    They are Tipping and Faul's sparsity s, which is low if the faces in use can stand in for this
    one, and quality q, which says how well it would correct their errors. A face is worth using if
    q² > s. One that is in use already is scored as if it had been left out.
    """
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
    """Find the most probable weights of the faces in use, given the labels and the prior.

    This is a logistic regression with a penalty on large weights. It is solved by Newton's method,
    starting from `weights`.
    """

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
    """How wrong the current weights are, and how sharply the fit changes around them.

    With p as a face's predicted probability of the second class, this returns each face's error
    (its label as 0 or 1, less p), each face's p(1 - p), and the Hessian, or matrix of second
    derivatives, of the weights' negative log posterior.
    """
    chance = expit(weights @ basis)
    curvature = chance * (1 - chance)
    return (labels > 0) - chance, curvature, (basis * curvature) @ basis.T + np.diag(1 / variances)
