"""Analysis and synthesis with one kind of RBF network: from a face to a number, and back."""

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
    """(faces,) each face's attribute, as a network that never saw the face estimates it."""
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
    """The face that an RBF network gives for each wanted value of the attribute.

    The result is (wanted, faces) weights, which `FaceSpace.combine` turns into pixels.
    """
    pca = space.pca(attribute.known)
    values = attribute.values[attribute.known]
    inputs, asked = (((v - values.mean()) / values.std())[:, None] for v in (values, wanted))
    codes = rbf_network().fit(inputs, pca.codes[attribute.known]).predict(asked)
    return codes @ pca.basis + attribute.known / len(values)
