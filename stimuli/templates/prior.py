"""The prior: what is assumed about a person's template before any of their answers are seen.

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

# Only this many of the faces' principal components are used, as a person's few hundred answers are
# too few to estimate weights for more.
MAX_COMPONENTS = 200
SMOOTH_SHARE = 0.5
_BLOBS = ((5, 8), (10, 16))  # each size of Gaussian blob's SD and spacing, in pixels


@dataclass(frozen=True)
class TemplatePrior:
    """The images from which a person's template is assumed to be made.

    The template is their weighted sum. Before any answers are seen, each weight is taken to be
    normally distributed, with mean 0 and SD 1.
    """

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
        """Work out from these (faces, 256, 256) images what a template is expected to look like.

        People are assumed to attend most to the ways in which faces differ most. So the template
        is expected to hold more of the faces' larger principal components. To be exact, the
        variance of each component's weight is proportional to the faces' SD along it.
        """
        # This is imported here because it is slow to load, and reading saved trials does not need
        # it.
        from stimuli.learners.pca import FaceSpace

        space = FaceSpace(faces, np.arange(len(faces)))
        with threadpool_limits(1):  # more threads only slow small matrices down
            pca = space.whole
        sds = pca.codes.std(axis=0)[:MAX_COMPONENTS]
        components = space.combine(pca.basis[: len(sds)] * np.sqrt(sds / sds.sum())[:, None])
        images = np.vstack([components.reshape(len(sds), -1), smooth_images()], dtype=np.float32)
        return cls(images, np.arange(len(images)) >= len(sds), sds, pca.radius)

    def weights(self, smooth_share: float) -> Floats:
        """(images,) a factor for each image, to balance the smooth ones against the face-like ones.

        Once scaled, the smooth images make up `smooth_share` of a template's expected variance.
        """
        return np.sqrt(np.where(self.is_smooth, smooth_share, 1 - smooth_share))


@cache
def smooth_images() -> Floats:
    """(images, pixels) images from which any smooth, left-right symmetric template can be made.

    Each is a pair of Gaussian blobs, mirrored about the face's midline and confined to its oval.
    """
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
