"""The paper's SVM, prototype classifier and FLD. Labels are -1 and +1."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC

from lab_common.arrays import Floats, Ints
from stimuli.learners.pca import principal_axes


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that scores a face x by a weighted sum plus a constant: y(x) = ⟨w|x⟩ + b.

    The weights w are in `coef_`, and the constant b in `intercept_`. A subclass that finds w as a
    weighted sum of the training faces, Σ αᵢxᵢ, keeps the weights α in `expansion_`.
    """

    coef_: Floats
    intercept_: float

    def decision_function(self, codes: Floats) -> Floats:
        return codes @ self.coef_ + self.intercept_

    def predict(self, codes: Floats) -> Ints:
        return np.where(self.decision_function(codes) > 0, 1, -1)


class SupportVectorMachine(LinearClassifier):
    """The SVM, which leaves the widest gap between the classes, fitted by scikit-learn's SVC.

    SVC is handed the faces' inner products, as NumPy computes them far faster than SVC does.
    """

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
    """The prototype classifier, which picks the class whose mean face is nearer.

    Its weights are the second class's mean minus the first's: w = μ₊ - μ₋.
    """

    def fit(self, codes: Floats, labels: Ints) -> Self:
        first, second = class_means(codes, labels)
        self.expansion_ = labels / np.where(labels > 0, np.sum(labels > 0), np.sum(labels < 0))
        self.coef_ = second - first
        self.intercept_ = float(-self.coef_ @ (first + second) / 2)
        return self


class FisherDiscriminant(LinearClassifier):
    """Fisher's linear discriminant (FLD), whose weights are w = S⁺(μ₊ - μ₋).

    That is the difference between the class means, discounted where faces vary much within a class.
    The scatter matrix S measures that variation, and S⁺ is its pseudo-inverse. `shrinkage`, from 0
    to 1, blends S with equal variation in all directions.
    """

    def __init__(self, shrinkage: float) -> None:
        self.shrinkage = shrinkage

    def fit(self, codes: Floats, labels: Ints) -> Self:
        first, second = class_means(codes, labels)
        # The variation within the classes (S) is the total variation less that between the class
        # means. Along the faces' principal axes the total is a diagonal matrix, so inverting it is
        # a plain division.
        total, directions = principal_axes(codes - codes.mean(axis=0))
        difference = (second - first) @ directions
        between = np.sum(labels < 0) * np.sum(labels > 0) / len(labels)
        sphere = (total.sum() - between * difference @ difference) / codes.shape[1]
        diagonal = (1 - self.shrinkage) * total + self.shrinkage * sphere
        # Divide by the total variation, and not by that within the classes. By the Sherman-Morrison
        # formula, this changes only the length of the weights, and not their direction.
        w = difference / diagonal
        if 1 - (1 - self.shrinkage) * between * difference @ w < 1e-9:
            # Along this direction, faces do not vary at all within a class. The pseudo-inverse
            # ignores such a direction, so it is removed from the weights.
            flat = w / np.linalg.norm(w)
            w = (difference - flat * (flat @ difference)) / diagonal
            w -= flat * (flat @ w)
        self.coef_ = directions @ w / max(np.linalg.norm(w), 1e-9)
        self.intercept_ = float(-self.coef_ @ (first + second) / 2)
        return self


def class_means(codes: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """μ₋ and μ₊: the mean of the faces labelled -1, and that of the faces labelled +1."""
    return codes[labels < 0].mean(axis=0), codes[labels > 0].mean(axis=0)
