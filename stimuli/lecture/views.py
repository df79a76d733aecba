"""Poggio and Edelman's (1990) network, which recognises an object from a few stored views of it.

The objects are bent wires that turn about the vertical. A view is the picture's list of vertex
positions: x₁, y₁, x₂, y₂ and so on.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import polar
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from lab_common.arrays import Floats

VERTICES = 9
DISTRACTORS = 60
ANGLES_DEG = np.arange(-180.0, 181, 2)
STORED_DEG = np.array([-60.0, 0, 60])
CRITERION = 0.5
"""A view is recognised if the response is above this. Stored views give 1."""
# The widths (σ) of the networks' Gaussians, which set how unlike a stored view a view can be and
# still get a response. For scale, a view moves by 1 for each radian that the object turns.
TUNED, NARROW, BROAD = 0.42, 0.04, 2.0


@dataclass(frozen=True)
class Rotation:
    table: pd.DataFrame
    """What the networks answer at each angle."""
    views: Floats
    drawn: Floats
    """How a trained network predicts that the wire object will look, turned to each angle.

    Each row lists the x and y of the wire's corners. `views` holds the true positions.
    """
    distractors: Floats
    """(distractors, angles, 2 × vertices) the views of other objects, which were never stored."""


def wire_object(rng: np.random.Generator) -> Floats:
    """(vertices, 3) a random bent wire, spread equally in all directions so that size is no cue."""
    vertices = np.cumsum(rng.standard_normal((VERTICES, 3)), axis=0)
    return polar(vertices - vertices.mean(axis=0))[0]


def project(wire: Floats, angles_deg: Floats) -> Floats:
    """(angles, 2 × vertices) each corner's x and y with the wire turned, without perspective."""
    x, y, z = wire.T
    angles = np.radians(angles_deg)[:, None]
    across = x * np.cos(angles) + z * np.sin(angles)
    return np.stack(np.broadcast_arrays(across, y), axis=-1).reshape(len(angles), -1)


def gaussian_network(examples: Floats, outputs: Floats, sigma: float) -> KernelRidge:
    """A network that gives exactly the wanted output at each example, and interpolates between.

    It sums a Gaussian bump on each example xᵢ: f(x) = Σ cᵢ·exp(-‖x - xᵢ‖²/2σ²). It is the `rbf`
    learner without regularisation.
    """
    return KernelRidge(alpha=0, kernel="rbf", gamma=0.5 / sigma**2).fit(examples, outputs)


def measure_rotation(rng: np.random.Generator) -> Rotation:
    """Teach networks the stored views of one object, and try them on every view."""
    target, *others = (wire_object(rng) for _ in range(1 + DISTRACTORS))
    stored, views = project(target, STORED_DEG), project(target, ANGLES_DEG)
    distractors = np.array([project(other, ANGLES_DEG) for other in others])

    tuned, narrow = (gaussian_network(stored, np.ones(len(stored)), s) for s in (TUNED, NARROW))
    units = rbf_kernel(views, stored, gamma=tuned.gamma) * tuned.dual_coef_
    false_alarms = np.array([tuned.predict(other) for other in distractors])
    analysis = gaussian_network(stored, STORED_DEG, BROAD)
    synthesis = gaussian_network(np.radians(STORED_DEG)[:, None], stored, BROAD)
    drawn = synthesis.predict(np.radians(ANGLES_DEG)[:, None])

    from_stored_deg = abs(ANGLES_DEG[:, None] - STORED_DEG).min(axis=1)
    outside = abs(ANGLES_DEG) > STORED_DEG.max()
    columns = {
        "angle_deg": ANGLES_DEG,
        "view": np.select([from_stored_deg == 0, outside], ["stored", "beyond"], "between"),
        "from_stored_deg": from_stored_deg,
        **{f"unit_{i}": unit for i, unit in enumerate(units.T, start=1)},
        "response": tuned.predict(views),
        "best_distractor": false_alarms.max(axis=0),
        "narrow_response": narrow.predict(views),
        "estimated_angle_deg": analysis.predict(views),
        "drawing_error": np.linalg.norm(drawn - views, axis=1) / np.linalg.norm(views, axis=1),
    }
    return Rotation(pd.DataFrame(columns), views, drawn, distractors)


def sigmoid_unit(inputs: Floats, weights: Floats, threshold: float) -> Floats:
    """A model neuron's response, which rises from 0 to 1 along an S-shaped curve.

    It is 0.5 where the weighted sum of the inputs equals the neuron's firing threshold.
    """
    return expit(inputs @ weights - threshold)


def radial_unit(distances: Floats, weights: Floats, threshold: float) -> Floats:
    """The response of `sigmoid_unit`, from only the distance between the input and the weights.

    The two functions agree for inputs of length 1.
    """
    return expit((1 + weights @ weights - distances**2) / 2 - threshold)
