"""The prior over a person's template, the image that they compare faces with to choose one.

A template is taken to be part face-like and part smooth. The faces' principal components hold what
tells real faces apart, such as sex. Smooth, symmetric images hold what those faces may lack, such
as a smile.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from lab_common.arrays import Floats
from stimuli.faces.face_set import SIZE_PX
from stimuli.faces.prepare import OVAL

MAX_COMPONENTS = 200  # a few hundred answers are too few to estimate more
SMOOTH_SHARE = 0.5
_BLOBS = ((5, 8), (10, 16))  # each size of Gaussian blob's SD and spacing, in pixels


@dataclass(frozen=True)
class TemplatePrior:
    """A template is a sum of these images, each times a standard normal number."""

    images: Floats
    """(images, pixels) float32: the faces' principal components, and then the smooth images.

    Each of the two sets is scaled to a total variance of 1.
    """
    is_smooth: np.ndarray
    """(images,) True for a smooth image, and False for a component of the faces."""
    face_sds: Floats
    """The faces' SD along each of their principal components."""
    radius: float
    """The faces' RMS distance from their mean."""

    @classmethod
    def of(cls, faces: Floats) -> Self:
        """The prior for these (faces, 256, 256) images.

        Each component's prior variance is proportional to the faces' SD along it.
        """
        from stimuli.learners.pca import FaceSpace  # slow to import, and reading a log needs none

        space = FaceSpace(faces, np.arange(len(faces)))
        with threadpool_limits(1):  # more threads only slow small matrices down
            pca = space.whole
        sds = pca.codes.std(axis=0)[:MAX_COMPONENTS]
        components = space.combine(pca.basis[: len(sds)] * np.sqrt(sds / sds.sum())[:, None])
        images = np.vstack([components.reshape(len(sds), -1), smooth_images()], dtype=np.float32)
        return cls(images, np.arange(len(images)) >= len(sds), sds, pca.radius)

    def weights(self, smooth_share: float) -> Floats:
        """(images,) factors that give the smooth images this share of the variance."""
        return np.sqrt(np.where(self.is_smooth, smooth_share, 1 - smooth_share))


@cache
def smooth_images() -> Floats:
    """(images, pixels) pairs of Gaussian blobs, mirrored about the midline, within the oval."""
    y, x = np.indices((SIZE_PX, SIZE_PX)) + 0.5
    middle = SIZE_PX // 2
    blobs_by_size = []
    for sd, spacing in _BLOBS:
        blobs = []
        for row in range(spacing // 2, SIZE_PX, spacing):
            for offset in range(spacing // 2, middle, spacing):
                if OVAL[row, middle + offset] > 0:
                    across = sum(_bell(x[0] - middle - side * offset, sd) for side in (1, -1))
                    blob = OVAL * np.outer(_bell(y[:, 0] - row, sd), across)
                    blobs.append((blob - OVAL * blob.sum() / OVAL.sum(dtype=float)).ravel())
        blobs_by_size.append(np.array(blobs) / np.linalg.norm(blobs) / np.sqrt(len(_BLOBS)))
    return np.vstack(blobs_by_size, dtype=np.float32)


def _bell(distance: Floats, sd: float) -> Floats:
    return np.exp(-((distance / sd) ** 2) / 2)
