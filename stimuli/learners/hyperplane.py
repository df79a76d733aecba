"""From a trained estimator to its hyperplane, decision image and generalised portraits."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning

from lab_common.arrays import Bools, Floats, Ints
from stimuli.learners.pca import FaceSpace, Pca

_STEP = 1e-5  # the step of central differences, for PCA codes with an RMS length of 1
_FLAT = 1e-7


@dataclass(frozen=True)
class Hyperplane:
    """A learner's decision boundary, w·x + b = 0.

    For a non-linear learner, it comes from the tangent to its function at the mean face.
    """

    normal: Floats
    """(faces,) the unit normal w/‖w‖, as one weight per face (see `FaceSpace.combine`)."""
    offset: float
    """b/‖w‖: the mean face's signed distance from the hyperplane."""
    portraits: Floats
    """(2, faces) the generalised portraits w₋ and w₊, each as one weight per face."""
    is_tangent: bool


def train(estimator: BaseEstimator, inputs: Floats, targets: Floats | Ints) -> BaseEstimator:
    with warnings.catch_warnings():
        # A neural network may stop at its iteration limit. Cross-validation shows if that hurt.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return clone(estimator).fit(inputs, targets)


def decision_values(model: BaseEstimator, inputs: Floats) -> Floats:
    """y(x), positive for the second class, from whichever output the model has."""
    if hasattr(model, "decision_function"):
        return model.decision_function(inputs)
    if hasattr(model, "predict_proba"):
        return logit(np.clip(model.predict_proba(inputs)[:, 1], 1e-15, 1 - 1e-15))
    return model.predict(inputs)


def gradient_at_mean(model: BaseEstimator, components: int) -> Floats:
    """The gradient of the model's output at the mean face, by central differences.

    It is zero if the output is flat there, or has no gradient.
    """
    steps = _STEP * np.eye(components)
    gradient = (decision_values(model, steps) - decision_values(model, -steps)) / (2 * _STEP)
    length = np.linalg.norm(gradient)
    if length < _FLAT:
        return np.zeros(components)
    # A jump, such as a decision tree's, looks like a steep slope. A true slope stays the same at a
    # larger step.
    ahead, behind = decision_values(model, np.outer([1, -1], gradient) * 4 * _STEP / length)
    return gradient * np.isclose((ahead - behind) / (8 * _STEP), length, rtol=0.05, atol=0)


def learn_hyperplane(
    estimator: BaseEstimator, pca: Pca, targets: Floats | Ints, used: Bools
) -> tuple[Hyperplane | None, Floats]:
    """Train on the faces marked in `used`, and return the hyperplane and every face's distance.

    The signed distance is δ(x) = y(x)/‖w‖. A model whose w is zero has no hyperplane, and every δ
    is 0.
    """
    codes = pca.codes / pca.radius
    model = train(estimator, codes[used], targets[used])
    is_linear = hasattr(model, "coef_")
    w = np.ravel(model.coef_) if is_linear else gradient_at_mean(model, codes.shape[1])
    length = float(np.linalg.norm(w))
    if length < _FLAT:
        return None, np.zeros(len(used))
    normal = w / length @ pca.basis
    alphas = normal
    if hasattr(model, "expansion_"):
        alphas = np.zeros(len(used))
        alphas[used] = model.expansion_
    with_mean = np.vstack([codes, np.zeros_like(w)])
    distances = decision_values(model, with_mean) * pca.radius / length
    plane = Hyperplane(normal, float(distances[-1]), generalised_portraits(alphas), not is_linear)
    return plane, distances[:-1]


def generalised_portraits(alphas: Floats) -> Floats:
    """w₋ and w₊ of w = Σ αᵢxᵢ: the means of the faces with α < 0 and α > 0, weighted by |α|.

    An RVM may have no face on one side. That side's portrait is the mean face.
    """
    sides = np.maximum([-alphas, alphas], 0)
    return sides / np.maximum(sides.sum(axis=1, keepdims=True), np.finfo(float).tiny)


def mean_hyperplane(
    planes: Sequence[Hyperplane | None], weights: Ints, space: FaceSpace
) -> Hyperplane | None:
    """The weighted mean of w, b and w± over the subjects who have a hyperplane.

    Each subject's w is first scaled to length 1. Otherwise the least consistent subject, whose
    trained w is longest, would count the most.
    """
    found = [plane for plane in planes if plane]
    if not found:
        return None
    mean = partial(np.average, axis=0, weights=weights[[plane is not None for plane in planes]])
    normal = mean([plane.normal for plane in found])
    length = float(np.sqrt(abs(normal @ space.gram @ normal)))
    if length < 1e-4:  # the subjects cancel each other
        return None
    offset = float(mean([plane.offset for plane in found]))
    portraits = np.asarray(mean([plane.portraits for plane in found]))
    return Hyperplane(normal / length, offset / length, portraits, found[0].is_tangent)


def decision_images(planes: Mapping[str, Hyperplane], space: FaceSpace) -> dict[str, Floats]:
    """W = Bᵀw for each hyperplane: (height, width), of unit length."""
    # Each image is computed separately, so its rounding does not depend on the other images.
    normals = np.reshape([plane.normal for plane in planes.values()], (-1, 1, len(space.gram)))
    return dict(zip(planes, map(unit_image, space.combine(normals)[:, 0]), strict=True))


def unit_image(image: Floats) -> Floats:
    """The image with mean 0 and length 1.

    The means of the float32 faces differ by about 1e-8, and that rounding must not enter a
    stimulus.
    """
    image = image - image.mean()
    return image / np.linalg.norm(image)
