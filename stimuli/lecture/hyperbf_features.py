"""Sixteen measurements of a face, such as nose width, relative to the gap between its pupils."""

import numpy as np

from lab_common.arrays import Floats

# Each pair of numbers is a line between two points on the face, numbered as in the program
# WebMorph. A measurement is the mean length of its lines.
FEATURE_LINES = {
    "eyebrow thickness": ((73, 83), (74, 84), (79, 85), (80, 86)),
    "eyebrow height": ((84, 0), (85, 1)),
    "eyebrow separation": ((76, 77),),
    "eye width": ((18, 22), (23, 27)),
    "eye opening": ((20, 29), (25, 32)),
    "pupil to nose": ((0, 55), (1, 55)),
    "nose width": ((62, 67),),
    "nose to lip": ((55, 90),),
    "mouth width": ((87, 93),),
    "upper lip": ((90, 96),),
    "lower lip": ((101, 106),),
    "chin height": ((106, 129),),
    "chin width": ((126, 132),),
    "jaw width": ((125, 133),),
    "face width at nose": ((111, 114),),
    "face width at eyes": ((109, 112),),
}
FEATURE_NAMES = tuple(FEATURE_LINES)


def geometric_features(landmarks: Floats) -> Floats:
    """Measure the 16 lengths on each face's landmarks: (faces, 189, 2) -> (faces, 16).

    The lengths are in pupil distances, so a face's position, size and tilt do not change them.
    """

    def length(start: int, end: int) -> Floats:
        return np.linalg.norm(landmarks[:, start] - landmarks[:, end], axis=-1)

    means = [np.mean([length(*line) for line in lines], axis=0) for lines in FEATURE_LINES.values()]
    return np.column_stack(means) / length(0, 1)[:, None]
