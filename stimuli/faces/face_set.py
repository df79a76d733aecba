"""The prepared faces, with their labels and whatever else is known of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lab_common.arrays import Floats, Ints
from stimuli.judgements.responses import Judgements

SIZE_PX = 256
BACKGROUND = 0.5
LANDMARKS = 189
MIN_PER_CLASS = 6
"""The fewest faces that a class may have.

To measure stability, a classifier is trained on half of the faces. Some classifiers split that half
into 3 folds to tune themselves, and each fold needs a face of each class.
"""


class Unusable(Exception):
    """One face cannot be used. The message says why."""


@dataclass(frozen=True)
class FaceSet:
    ids: tuple[str, ...]
    images: Floats
    """(faces, 256, 256) float32 relative luminance, row 0 on top, each with mean BACKGROUND."""
    labels: Ints
    """(faces,) -1 for the first class (female), +1 for the second (male).

    With judgements, a face may have no label, which is 0.
    """
    source: str
    """What the faces are, for records and captions. Never a full path."""
    credit: str = ""
    landmarks: Floats | None = None
    """(faces, 189, 2) the x and y of marked points, such as the pupils, in each aligned image.

    The points are numbered as in the program WebMorph. None unless every face has them.
    """
    attributes: Mapping[str, Floats] = field(default_factory=dict)
    """The labels table's numeric columns, such as age: (faces,), NaN where empty."""
    left_out: tuple[tuple[str, str], ...] = ()
    """The name of each face that could not be used, and why."""
    classes: tuple[str, str] = ("female", "male")
    """What the labels -1 and +1 are called."""
    groups: Ints | None = None
    """(faces,) a group number, shared by a person's pictures and by near-copies of a picture.

    None if no two faces belong together.
    """
    judgements: Judgements | None = None
    """People's answers or ratings, with the faces in the order of `ids`."""
    files: tuple[Path, ...] = ()
    """Each face's photograph. Synthetic and stored faces have none."""
