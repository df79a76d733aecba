"""Where in the face an image, or the difference between two, is more than chance would give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter

from lab_common.arrays import Bools, Floats, Ints
from stimuli.evidence.statistics import ALPHA, Judged, centred

_CELLS = 64  # across a map
_SMOOTHING_SD = 1 / 32  # of the image's width: 8 pixels
_INSIDE = 0.1  # of the largest SD across faces. Less is background


def coarse(images: Floats) -> Floats:
    """(..., side, side) -> (..., cells, cells), smoothed."""
    *leading, side, _ = images.shape
    step = max(1, side // _CELLS)
    cells = images.reshape(*leading, side // step, step, side // step, step).mean(axis=(-3, -1))
    return gaussian_filter(cells, _SMOOTHING_SD * cells.shape[-1], axes=(-2, -1))


def unexplained(means: Floats, labels: Ints) -> Floats:
    """Each judgement less the mean of its true class."""
    class_of = np.unique(labels, return_inverse=True)[1]
    return (means - (np.bincount(class_of, means) / np.bincount(class_of))[class_of]).round(12)


@dataclass(frozen=True)
class Mapper:
    """Permutation tests of images that are linear in the judgements, as a ridge image is.

    A map is (cells, cells): +1 or -1 where the image is significantly above or below 0, else 0.
    """

    judged: Judged
    values: Floats
    """(judged faces,) what is shuffled, centred."""
    inside: Bools
    """(cells²,) all but the background."""
    components: Floats
    """(components, cells inside)"""

    @classmethod
    def of(cls, judged: Judged, coarse_faces: Floats, values: Floats | None = None) -> "Mapper":
        """`values` replace the mean judgements."""
        values = centred(judged.means if values is None else values)
        cells = coarse_faces[judged.faces].reshape(len(judged.means), -1).astype(float)
        inside = cells.std(axis=0) > _INSIDE * cells.std(axis=0).max()
        components = judged.ridges.vectors.T @ cells[:, inside]
        return cls(judged, values, inside, components.astype(np.float32))

    @cached_property
    def _along(self) -> Floats:
        """(1 + permutations, components) the values as they are, and then shuffled."""
        rows = np.vstack([self.values, self.values[self.judged.shuffles()]])
        return rows @ self.judged.ridges.vectors

    def _gains(self, penalty: float) -> Floats:
        """(components,) the filter that takes the judgements to their unit-length ridge image."""
        ridges = self.judged.ridges
        along = self.judged.means @ ridges.vectors / (ridges.squares + penalty)
        return 1 / (ridges.squares + penalty) / np.sqrt(along**2 @ ridges.squares)

    def significant(self, image: Floats, penalty: float, less: float | None = None) -> Ints:
        """Test the ridge image of `penalty`, or its difference from that of `less`.

        The limit is the largest |t| anywhere in the face under shuffling (Nichols & Holmes, 2002).
        A cell is marked only if `image`, which the ridge stands in for, has the same sign there.
        """
        ridges, along, gains = self.judged.ridges, self._along, self._gains(penalty)
        if less is not None:
            gains, penalty = gains - self._gains(less), min(penalty, less)
        filters = self.components * gains[:, None].astype(np.float32)
        filters /= np.maximum(np.linalg.norm(filters, axis=0), 1e-20)
        # As in a t statistic, what the faces explain does not count as noise.
        noise = self.values @ self.values - along**2 @ (ridges.squares / (ridges.squares + penalty))
        t = (along / np.sqrt(np.maximum(noise, 1e-20))[:, None]).astype(np.float32) @ filters
        largest = np.sort(abs(t).max(axis=1, initial=0))
        limit = largest[-1 - int(ALPHA * len(largest))]
        signs, observed = np.sign(coarse(image)).astype(int), np.zeros(len(self.inside))
        observed[self.inside] = t[0]
        return signs * (signs * observed.reshape(signs.shape) > limit)
