"""Every built-in learner, each a candidate model of the observer. To add one, extend LEARNERS."""

from collections.abc import Callable, Sequence

from sklearn.base import BaseEstimator, is_classifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.neural_network import MLPClassifier

from lab_common.errors import InputError, suggest
from stimuli.learners.linear import FisherDiscriminant, Prototype, SupportVectorMachine
from stimuli.learners.regression import INNER_FOLDS, Logistic, Ridge
from stimuli.learners.rvm import RelevanceVectorMachine
from stimuli.lecture.hyperbf import HyperBF
from stimuli.settings import StimulusSettings

# Each learner sees a face as its coordinates on the principal components, scaled so that the faces'
# RMS distance from their mean is 1. Class labels are -1 and +1.
LEARNERS: dict[str, Callable[[StimulusSettings], BaseEstimator]] = {
    "svm": lambda settings: SupportVectorMachine(settings.svm_c),
    "rvm": lambda _: RelevanceVectorMachine(),
    "prot": lambda _: Prototype(),
    "fld": lambda settings: FisherDiscriminant(settings.fld_shrinkage),
    "ridge": lambda _: Ridge(),
    "logistic": lambda _: Logistic(),
    "lsq": lambda _: LinearRegression(),
    "poly": lambda _: tuned(KernelRidge(kernel="poly", gamma=1), degree=[2, 3], alpha=[0.1, 3]),
    "rbf": lambda _: rbf_network(),
    "mlp": lambda _: tuned(
        MLPClassifier((8,), "logistic", solver="lbfgs", random_state=0), alpha=[0.02, 0.3]
    ),
    "hyperbf": lambda _: HyperBF(),
}
ON_MEANS = {"ridge"}
"""The learners that are trained on each face's mean judgement in place of a label."""
ON_COUNTS = {"logistic"}
"""The learners that are trained on how often each face got each answer."""
ON_LANDMARKS = {"hyperbf"}
"""The learners that see distances between landmarks, not pixels, and so have no decision image."""


def tuned(estimator: BaseEstimator, **grid: Sequence[float]) -> GridSearchCV:
    """Wrap an estimator so that it picks its hyperparameters from `grid` by cross-validation.

    Only the faces that it is trained on take part in that choice.
    """
    splitter = StratifiedKFold if is_classifier(estimator) else KFold
    folds = splitter(INNER_FOLDS, shuffle=True, random_state=0)
    # Compare the candidate values by squared error. On so few faces, that is far less noisy than
    # counting wrong answers.
    scoring = "neg_brier_score" if hasattr(estimator, "predict_proba") else "neg_mean_squared_error"
    return GridSearchCV(estimator, grid, scoring=scoring, cv=folds, error_score="raise")


def rbf_network() -> GridSearchCV:
    """A radial basis function (RBF) network, which predicts from the nearby training examples.

    Its output is a weighted sum of Gaussian bumps, one on each example xᵢ: f(x) = Σ cᵢ·exp(-γ‖x -
    xᵢ‖²).
    """
    return tuned(KernelRidge(kernel="rbf"), gamma=[0.1, 0.7], alpha=[0.02, 0.3, 3])


def choose_learners(names: Sequence[str]) -> list[str]:
    """Check the learners' names, and return each once. "all" stands for every learner."""
    asked = [name.strip().casefold() for name in names]
    for name in asked:
        if name not in (*LEARNERS, "all"):
            raise InputError(
                f"There is no classifier '{name}'. {suggest(name, [*LEARNERS, 'all'])}"
            )
    if set(asked) <= ON_LANDMARKS:
        raise InputError(
            f"Name a classifier that has a decision image, such as {next(iter(LEARNERS))}."
        )
    return list(LEARNERS if "all" in asked else dict.fromkeys(asked))
