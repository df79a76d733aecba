"""The paper's SVM, prototype classifier and FLD. Labels are -1 and +1."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC

from lab_common.arrays import Floats, Ints
from stimuli.learners.pca import principal_axes


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """y(x) = ⟨w|x⟩ + b, with w in `coef_` and b in `intercept_`.

    A subclass that finds w as a weighted sum of the training faces, Σ αᵢxᵢ, keeps the weights α in
    `expansion_`.
    """

    coef_: Floats
    intercept_: float

    def decision_function(self, codes: Floats) -> Floats:
        return codes @ self.coef_ + self.intercept_

    def predict(self, codes: Floats) -> Ints:
        return np.where(self.decision_function(codes) > 0, 1, -1)


class SupportVectorMachine(LinearClassifier):
    """scikit-learn's SVC, given the inner products, which BLAS finds far faster than libsvm."""

    def __init__(self, c: float) -> None:
        self.c = c

    def fit(self, codes: Floats, labels: Ints) -> Self:
        machine = SVC(C=self.c, kernel="precomputed", tol=1e-6).fit(codes @ codes.T, labels)
        self.expansion_ = np.zeros(len(codes))
        self.expansion_[machine.support_] = machine.dual_coef_[0]
        self.coef_ = self.expansion_ @ codes
        self.intercept_ = machine.intercept_[0]
        return self


class Prototype(LinearClassifier):
    """The prototype classifier, which picks the class with the nearer mean: w = μ₊ - μ₋."""

    def fit(self, codes: Floats, labels: Ints) -> Self:
        first, second = class_means(codes, labels)
        self.expansion_ = labels / np.where(labels > 0, np.sum(labels > 0), np.sum(labels < 0))
        self.coef_ = second - first
        self.intercept_ = float(-self.coef_ @ (first + second) / 2)
        return self


class FisherDiscriminant(LinearClassifier):
    """Fisher's linear discriminant (FLD): w = S⁺(μ₊ - μ₋).

    S is the within-class scatter matrix, shrunk towards a multiple of the identity by `shrinkage`,
    and S⁺ is its pseudo-inverse.
    """

    def __init__(self, shrinkage: float) -> None:
        self.shrinkage = shrinkage

    def fit(self, codes: Floats, labels: Ints) -> Self:
        first, second = class_means(codes, labels)
        # S is the total scatter, which is diagonal on its principal axes, less one outer product.
        total, directions = principal_axes(codes - codes.mean(axis=0))
        difference = (second - first) @ directions
        between = np.sum(labels < 0) * np.sum(labels > 0) / len(labels)
        sphere = (total.sum() - between * difference @ difference) / codes.shape[1]
        diagonal = (1 - self.shrinkage) * total + self.shrinkage * sphere
        # By the Sherman-Morrison formula, that outer product changes only the length of w.
        w = difference / diagonal
        if 1 - (1 - self.shrinkage) * between * difference @ w < 1e-9:
            flat = w / np.linalg.norm(w)  # S has no scatter this way, and S⁺ leaves it out
            w = (difference - flat * (flat @ difference)) / diagonal
            w -= flat * (flat @ w)
        self.coef_ = directions @ w / max(np.linalg.norm(w), 1e-9)
        self.intercept_ = float(-self.coef_ @ (first + second) / 2)
        return self


def class_means(codes: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """μ₋ and μ₊: the mean of the faces labelled -1, and that of the faces labelled +1."""
    return codes[labels < 0].mean(axis=0), codes[labels > 0].mean(axis=0)
