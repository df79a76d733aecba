"""Where in the face the judgements follow the pixels more than chance would give."""

import numpy as np
from scipy.ndimage import gaussian_filter

from lab_common.arrays import Floats, Ints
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


def significance_map(judged: Judged, coarse_faces: Floats, values: Floats) -> Ints:
    """Test the ridge regression's image of `values`, one for each judged face, by permutation.

    The map is (cells, cells): +1 or -1 where the image is significantly above or below 0, else 0.
    The limit is the largest |t| anywhere in the face under shuffling (Nichols & Holmes, 2002).
    """
    ridges, values = judged.ridges, centred(values)
    cells = coarse_faces[judged.faces].reshape(len(values), -1).astype(float)
    inside = cells.std(axis=0) > _INSIDE * cells.std(axis=0).max()
    gains = 1 / (ridges.squares + ridges.best_penalties(values[None])[0])
    filters = (gains[:, None] * (ridges.vectors.T @ cells[:, inside])).astype(np.float32)
    filters /= np.maximum(np.linalg.norm(filters, axis=0), 1e-20)

    along = np.vstack([values, values[judged.shuffles()]]) @ ridges.vectors
    # As in a t statistic, what the faces explain does not count as noise.
    noise = values @ values - along**2 @ (ridges.squares * gains)
    t = (along / np.sqrt(np.maximum(noise, 1e-20))[:, None]).astype(np.float32) @ filters
    largest = np.sort(abs(t).max(axis=1, initial=0))
    limit = largest[-1 - int(ALPHA * len(largest))]
    signs = np.zeros(len(inside), dtype=int)
    signs[inside] = np.sign(t[0]) * (abs(t[0]) > limit)
    return signs.reshape(coarse_faces.shape[1:])
