"""Moving a face so that its pupils are in fixed places, and hiding all of it outside an oval.

Each face is treated alone, so nothing is learnt from any other. Points are (x, y) in pixels from
the picture's top left corner, with y downwards.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from lab_common.arrays import Floats
from stimuli.faces.face_set import SIZE_PX

PUPIL_DISTANCE_PX = 64
EYE_LINE_PX = 108

_BETWEEN_EYES = complex(SIZE_PX / 2, EYE_LINE_PX)
_CENTRES = np.arange(SIZE_PX, dtype=np.float32) + 0.5


def soft_edge(inside: Floats) -> Floats:
    """A raised cosine from 0 where `inside` <= 0 to 1 where it is >= 1."""
    return 0.5 - 0.5 * np.cos(np.pi * np.clip(inside, 0, 1))


# The oval through which each face is seen: 1 inside, fading to 0 at its edge. It lies just inside
# an average face's outline. Every picture is given the same contrast, so any backdrop that showed
# would use up some of it, and leave less for the face.
OVAL = soft_edge((1 - np.hypot((_CENTRES - 128) / 68, (_CENTRES[:, None] - 130) / 92)) / 0.2)


def align_points(points: Floats, pupils: Floats) -> Floats:
    """Shift, turn and scale (n, 2) points so that the (2, 2) pupils land in their fixed places."""
    left, right = pupils @ (1, 1j)
    moved = (points @ (1, 1j) - (left + right) / 2) * PUPIL_DISTANCE_PX / (right - left)
    moved += _BETWEEN_EYES
    return np.column_stack([moved.real, moved.imag])


def align(plane: Image.Image, pupils: Floats) -> Floats:
    """Shift, turn and scale a grey image so that the pupils land in their fixed places.

    Returns (256, 256) pixels, which are 0 beyond the picture's edges.
    """
    coarser = max(1, int(np.linalg.norm(pupils[1] - pupils[0]) / PUPIL_DISTANCE_PX / 2))
    # Shrink a large picture first, so that turning it takes less time.
    plane = plane.reduce(coarser)
    left, right = pupils @ (1, 1j) / coarser
    step = (right - left) / PUPIL_DISTANCE_PX
    corner = (left + right) / 2 - step * _BETWEEN_EYES
    # Pillow's `transform` does not average pixels as it shrinks, so fine detail would turn into
    # false patterns (aliasing). So the picture is turned at full resolution, and shrunk afterwards.
    fine = int(np.ceil(abs(step) - 1e-9))
    step /= fine
    matrix = (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag)
    turned = plane.transform(
        (SIZE_PX * fine,) * 2, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC
    )
    return np.asarray(turned.resize((SIZE_PX, SIZE_PX), Image.Resampling.LANCZOS))


def fit_frame(plane: Image.Image) -> Floats:
    """Scale a one-channel float image to fit (256, 256), centred and padded with 0."""
    width, height = (max(1, round(side * SIZE_PX / max(plane.size))) for side in plane.size)
    frame = Image.new("F", (SIZE_PX, SIZE_PX))
    scaled = plane.resize((width, height), Image.Resampling.LANCZOS)
    frame.paste(scaled, ((SIZE_PX - width) // 2, (SIZE_PX - height) // 2))
    return np.asarray(frame)


def correlations_with_mean(images: Sequence[Floats]) -> Floats:
    """How each aligned face correlates with the mean of the others, from eyebrows to mouth.

    The finest and the coarsest detail are filtered out first. That keeps the places of the eyes,
    nose and mouth, and takes out skin tone and lighting.
    """
    from scipy.ndimage import gaussian_filter  # slow to import, and synthetic faces never need it

    small = np.array([image.reshape(64, 4, 64, 4).mean(axis=(1, 3)) for image in images])
    band = gaussian_filter(small, (0, 1, 1)) - gaussian_filter(small, (0, 3, 3))
    inner = band[:, 20:50, 20:44].reshape(len(small), -1)
    inner = unit_rows(inner - inner.mean(axis=1, keepdims=True))
    return (inner * unit_rows(inner.sum(axis=0) - inner)).sum(axis=1)


def unit_rows(images: Floats) -> Floats:
    """Each image as a row of length 1."""
    rows = images.reshape(len(images), -1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
