"""Permutations, correlations and p-values, which this package's statistical tests share."""

from dataclasses import dataclass

import numpy as np

from lab_common.arrays import Bools, Floats, Ints
from stimuli.learners.pca import FaceSpace
from stimuli.learners.regression import Ridges, blocks

PERMUTATIONS = 999
ALPHA = 0.05


@dataclass(frozen=True)
class MeanJudgements:
    """A dataset's mean judgements, for the faces that have one."""

    faces: Bools
    """(all faces,) True for each face that has a judgement."""
    means: Floats
    persons: Ints
    ridges: Ridges
    radius: float
    """The judged faces' root-mean-square distance from their mean.

    The ridge regressions in `ridges` measure the faces in units of this distance.
    """

    @classmethod
    def of(cls, means: Floats, space: FaceSpace, persons: Ints) -> MeanJudgements:
        faces = np.isfinite(means)
        pca = space.pca(faces)
        return cls(faces, means[faces], persons[faces], Ridges.of(pca), pca.radius)

    def shuffles(self, strata: Ints | None = None) -> Ints:
        """(PERMUTATIONS, faces) random orders of the faces, to show what chance alone would give.

        A person's pictures move together, and swap only with those of a person who has equally
        many. `strata` may give each face a class. People then swap only within a class, which is
        that of their first picture.
        """
        rng = np.random.default_rng(0)
        strata = np.zeros_like(self.persons) if strata is None else strata
        orders = np.empty((PERMUTATIONS, len(self.persons)), dtype=int)
        for block in blocks(self.persons):
            for stratum in np.unique(strata[block[:, 0]]):
                alike = block[strata[block[:, 0]] == stratum]
                orders[:, alike] = alike[rng.random((PERMUTATIONS, len(alike))).argsort(axis=1)]
        return orders


def p_value(observed: float, null: Floats) -> float:
    return float((1 + np.sum(null >= observed - 1e-12)) / (1 + len(null)))


def centred(rows: Floats) -> Floats:
    """Each row less its mean, with 0 for NaN."""
    known = np.isfinite(rows)
    values = np.where(known, rows, 0)
    counts = np.maximum(known.sum(axis=-1, keepdims=True), 1)
    return known * (values - values.sum(axis=-1, keepdims=True) / counts)


def correlations(first: Floats, second: Floats) -> Floats:
    """Pearson's r along the last axis, where both are known. 0 if either never varies."""
    x, y = centred(first + 0 * second), centred(second + 0 * first)
    spread = np.sqrt(np.sum(x**2, axis=-1) * np.sum(y**2, axis=-1))
    return np.sum(x * y, axis=-1) / np.maximum(spread, 1e-12)
