"""From a trained classifier to its hyperplane, the flat boundary between the two classes.

The hyperplane gives the decision image, and the face that stands for each class, which the paper
calls a generalised portrait.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning

from lab_common.arrays import Bools, Floats, Ints, unit_image
from stimuli.learners.pca import FaceSpace, Pca

# The small step over which a slope is measured, where a typical face is 1 from the mean face.
_STEP = 1e-5
_FLAT = 1e-7


@dataclass(frozen=True)
class Hyperplane:
    """The flat boundary that a classifier draws between the two classes.

    It is where w·x + b = 0, for a face x, the classifier's weights w and its bias b. A non-linear
    classifier is first approximated by the linear one that matches it at the mean face.
    """

    normal: Floats
    """(faces,) the direction at right angles to the boundary, with length 1: the decision image.

    It is held as one weight per face, which `FaceSpace.combine` turns into pixels.
    """
    offset: float
    """The mean face's distance from the boundary, b/‖w‖, positive on the second class's side."""
    portraits: Floats
    """(2, faces) the face that stands for each class, as weights for averaging the real faces."""
    is_tangent: bool


def train(estimator: BaseEstimator, inputs: Floats, targets: Floats | Ints) -> BaseEstimator:
    with warnings.catch_warnings():
        # A neural network may stop at its iteration limit. Cross-validation shows if that hurt.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return clone(estimator).fit(inputs, targets)


def decision_values(model: BaseEstimator, inputs: Floats) -> Floats:
    """The model's score for each face, which is positive if it picks the second class.

    The score comes from whichever kind of output the scikit-learn model has.
    """
    if hasattr(model, "decision_function"):
        return model.decision_function(inputs)
    if hasattr(model, "predict_proba"):
        return logit(np.clip(model.predict_proba(inputs)[:, 1], 1e-15, 1 - 1e-15))
    return model.predict(inputs)


def gradient_at_mean(model: BaseEstimator, components: int) -> Floats:
    """How fast the model's score changes as the mean face moves along each principal component.

    This gradient is measured by a small step each way. It is zero if the score is flat there, or
    jumps.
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
    """Train on the faces marked in `used`, and return the class boundary and each face's distance.

    A face's signed distance from the boundary is its score divided by the length of the model's
    weights: δ(x) = y(x)/‖w‖. If the weights are all zero, there is no boundary and every distance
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
    """(2, faces) weights that average the real faces into one face that stands for each class.

    A classifier's axis is a weighted sum of the faces, w = Σ αᵢxᵢ, and `alphas` holds the α. The
    first portrait, w₋, averages the faces with α < 0, each weighted by |α|. The second, w₊,
    averages those with α > 0. An RVM may have no face on one side, and that portrait is then the
    mean face.
    """
    sides = np.maximum([-alphas, alphas], 0)
    return sides / np.maximum(sides.sum(axis=1, keepdims=True), np.finfo(float).tiny)


def mean_hyperplane(
    planes: Sequence[Hyperplane | None], weights: Ints, space: FaceSpace
) -> Hyperplane | None:
    """Average several subjects' classifiers into one: their axes, offsets and portraits.

    Subjects whose classifier learnt nothing are skipped. Each axis has been scaled to length 1.
    Otherwise the least consistent subject, whose trained weights are largest, would count the most.
    """
    found = [plane for plane in planes if plane]
    if not found:
        return None
    mean = partial(np.average, axis=0, weights=weights[[plane is not None for plane in planes]])
    normal = mean([plane.normal for plane in found])
    length = float(np.sqrt(abs(normal @ space.gram @ normal)))
    # If the subjects' axes point in opposite directions and cancel, there is no mean axis.
    if length < 1e-4:
        return None
    offset = float(mean([plane.offset for plane in found]))
    portraits = np.asarray(mean([plane.portraits for plane in found]))
    return Hyperplane(normal / length, offset / length, portraits, found[0].is_tangent)


def decision_images(planes: Mapping[str, Hyperplane], space: FaceSpace) -> dict[str, Floats]:
    """Each classifier's weights as a (height, width) picture of length 1: the paper's W = Bᵀw."""
    # Each image is computed separately, so its rounding does not depend on the other images.
    normals = np.reshape([plane.normal for plane in planes.values()], (-1, 1, len(space.gram)))
    return dict(zip(planes, map(unit_image, space.combine(normals)[:, 0]), strict=True))
