"""Estimating a number such as age from a face (analysis), and drawing a face for it (synthesis).

Both use a radial basis function (RBF) network, which interpolates between the training examples.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lab_common.arrays import Bools, Floats
from stimuli.learners.pca import FaceSpace
from stimuli.learners.registry import rbf_network

MIN_FACES = 12


@dataclass(frozen=True)
class Attribute:
    name: str
    values: Floats
    """(faces,) NaN where unknown."""
    simulated: bool = False

    @property
    def known(self) -> Bools:
        return np.isfinite(self.values)

    @property
    def is_learnable(self) -> bool:
        return bool(self.known.sum() >= MIN_FACES and np.ptp(self.values[self.known]) > 0)


def analyse(space: FaceSpace, attribute: Attribute, folds: Iterable[Bools]) -> Floats:
    """(faces,) each face's attribute, such as age, estimated by a network that never saw it."""
    estimates = np.full(len(attribute.values), np.nan)
    for held_out in folds:
        pca = space.pca(~held_out)
        used = attribute.known & ~held_out
        codes = pca.codes / pca.radius
        values = attribute.values[used]
        network = rbf_network().fit(codes[used], values - values.mean())
        estimates[held_out] = network.predict(codes[held_out]) + values.mean()
    return estimates


def synthesise(space: FaceSpace, attribute: Attribute, wanted: Floats) -> Floats:
    """Make a typical face for each wanted value of the attribute, such as each of several ages.

    The result is (wanted, faces) weights, which `FaceSpace.combine` turns into pixels.
    """
    pca = space.pca(attribute.known)
    values = attribute.values[attribute.known]
    inputs, asked = (((v - values.mean()) / values.std())[:, None] for v in (values, wanted))
    codes = rbf_network().fit(inputs, pca.codes[attribute.known]).predict(asked)
    return codes @ pca.basis + attribute.known / len(values)
