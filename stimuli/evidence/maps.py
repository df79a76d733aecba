"""Maps of where in the face the pixels are significantly related to the judgements."""

import numpy as np
from scipy.ndimage import gaussian_filter

from lab_common.arrays import Floats, Ints
from stimuli.evidence.statistics import ALPHA, MeanJudgements, centred

CELLS = 64  # the width of a map, in cells
_SMOOTHING_SD = 1 / 32  # as a share of the image's width, which makes 8 pixels
# A cell is background if its SD across faces is under this share of the largest cell's SD.
INSIDE = 0.1


def coarse(images: Floats) -> Floats:
    """Shrink and smooth images to a map's resolution: (..., side, side) -> (..., cells, cells)."""
    *leading, side, _ = images.shape
    step = max(1, side // CELLS)
    cells = images.reshape(*leading, side // step, step, side // step, step).mean(axis=(-3, -1))
    return gaussian_filter(cells, _SMOOTHING_SD * cells.shape[-1], axes=(-2, -1))


def unexplained(means: Floats, labels: Ints) -> Floats:
    """Each judgement less the mean of its true class."""
    class_of = np.unique(labels, return_inverse=True)[1]
    return (means - (np.bincount(class_of, means) / np.bincount(class_of))[class_of]).round(12)


def significance_map(judged: MeanJudgements, coarse_faces: Floats, values: Floats) -> Ints:
    """Find the parts of the face that predict `values`, such as each face's mean rating.

    The picture is divided into small squares. A ridge regression gives each a weight, which is
    compared with the weights found when the values are shuffled among the faces. In the map, a
    square is +1 or -1 if its weight is significantly above or below 0, and otherwise 0.
    """
    ridges = judged.ridges
    values = centred(values)
    cells = coarse_faces[judged.faces].reshape(len(values), -1).astype(float)
    inside = cells.std(axis=0) > INSIDE * cells.std(axis=0).max()
    gains = 1 / (ridges.squares + ridges.best_penalties(values[None])[0])
    filters = (gains[:, None] * (ridges.vectors.T @ cells[:, inside])).astype(np.float32)
    filters /= np.maximum(np.linalg.norm(filters, axis=0), 1e-20)

    along = np.vstack([values, values[judged.shuffles()]]) @ ridges.vectors
    # The noise is the variation in the values that the regression leaves unexplained. As in a t
    # statistic, each weight is then divided by the size of that noise.
    noise = values @ values - along**2 @ (ridges.squares * gains)
    t = (along / np.sqrt(np.maximum(noise, 1e-20))[:, None]).astype(np.float32) @ filters
    signs = np.zeros(len(inside), dtype=int)
    signs[inside] = beyond_chance(t)
    return signs.reshape(coarse_faces.shape[1:])


def beyond_chance(statistics: Floats, alpha: float = ALPHA) -> Ints:
    """The sign of each statistic in the first row that is significant, and 0 for the others.

    The first row is from the real data, and the other rows from shuffled data. To correct for
    testing many places, the limit comes from each row's largest statistic anywhere in the face
    (Nichols & Holmes, 2002).
    """
    largest = np.sort(abs(statistics).max(axis=1, initial=0))
    # The limit is raised slightly, so that rounding cannot lift an equal statistic above it.
    limit = largest[-1 - int(alpha * len(largest))] * (1 + 1e-5)
    return np.sign(statistics[0]).astype(int) * (abs(statistics[0]) > limit)
