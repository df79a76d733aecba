"""Aligns the study's faces with the base face, to which the noise was added, by eyes and mouth."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter1d, map_coordinates
from scipy.sparse import csr_array

from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import warn
from stimuli.faces.face_set import SIZE_PX, Unusable
from stimuli.faces.prepare import EYE_LINE_PX, PUPIL_DISTANCE_PX

OUR_LANDMARKS = np.array(
    [
        ((SIZE_PX - PUPIL_DISTANCE_PX) / 2, EYE_LINE_PX),
        ((SIZE_PX + PUPIL_DISTANCE_PX) / 2, EYE_LINE_PX),
        # The mouth is put at its mean place in the London Set and the synthetic faces.
        (SIZE_PX / 2, 178),
    ]
)
# How far below the eyes to look for the mouth, in multiples of the distance between the pupils.
_MOUTH_BELOW_EYES = np.linspace(0.9, 1.35, 46)


def given_landmarks(given: str | Sequence[float] | Floats, side_px: int) -> Floats:
    """Check the user's landmarks, and return (3, 2) x and y of both pupils and then the mouth."""
    numbers = given.split(",") if isinstance(given, str) else given
    try:
        points = np.array(numbers, dtype=float).reshape(3, 2)
    except ValueError:
        points = np.full((3, 2), np.nan)
    # The pupils are sorted by x, as "left" may mean the viewer's left or the face's.
    pupils = points[:2][np.argsort(points[:2, 0])]
    across, down = pupils[1] - pupils[0], points[2] - pupils.mean(axis=0)
    is_face = across[0] > abs(across[1]) and down[1] > abs(down[0])
    if not (is_face and np.all((points >= 0) & (points <= side_px))):
        raise InputError(
            "Write --landmarks as X,Y,X,Y,X,Y: the two pupils, and then the mouth below them, in "
            f"pixels from the top left of the base face, which is {side_px} pixels wide."
        )
    return np.vstack([pupils, points[2]])


def found_landmarks(base: Floats) -> Floats:
    """Find the pupils and the mouth in the base face, as (3, 2) x and y.

    The eye detector finds the pupils. The mouth is the darkest line at a plausible distance below.
    """
    from stimuli.faces.eyes import detect_pupils  # imported late, as it loads OpenCV

    try:
        pupils = detect_pupils(Image.fromarray(np.float32(255 * base)))
    except Unusable:
        warn(
            "No eyes were found in the base face, so it is taken to be framed as our faces are. "
            "For better images, give its pupils and mouth with --landmarks."
        )
        return OUR_LANDMARKS * len(base) / SIZE_PX
    across = pupils[1] - pupils[0]
    midline = pupils.mean(axis=0) + np.outer(_MOUTH_BELOW_EYES, (-across[1], across[0]))
    lines = midline[:, None] + np.outer(np.linspace(-0.25, 0.25, 21), across)
    darkness = -map_coordinates(base, lines.T[::-1] - 0.5, order=1, mode="nearest").mean(axis=0)
    return np.vstack([pupils, midline[np.argmax(darkness - gaussian_filter1d(darkness, 5))]])


def resampling(source: Floats, source_px: int, target: Floats, target_px: int) -> csr_array:
    """A (target pixels, source pixels) matrix that warps a flattened image.

    The warp is the affine map that takes the three `source` landmarks to the `target` ones, with
    bilinear interpolation.
    """
    affine = np.linalg.solve(np.column_stack([target, np.ones(3)]), source)
    rows, columns = np.indices((target_px, target_px)).reshape(2, -1) + 0.5
    x, y = (np.column_stack([columns, rows, np.ones(len(rows))]) @ affine - 0.5).T
    weights, targets, sources = [], [], []
    for column in np.floor(x), np.floor(x) + 1:
        for row in np.floor(y), np.floor(y) + 1:
            inside = (np.minimum(row, column) >= 0) & (np.maximum(row, column) < source_px)
            weights.append(((1 - abs(x - column)) * (1 - abs(y - row)))[inside])
            targets.append(np.flatnonzero(inside))
            sources.append((row * source_px + column)[inside].astype(int))
    places = np.concatenate(targets), np.concatenate(sources)
    return csr_array((np.concatenate(weights), places), (target_px**2, source_px**2))
