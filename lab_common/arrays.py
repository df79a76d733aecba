"""Array types, whose shapes are given in docstrings, and the scale that all axes share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def unit_image(image: Floats) -> Floats:
    """Shift and scale an image to have mean 0 and length 1.

    Adding such an image to a face leaves the face's mean luminance exactly as it was.
    """
    image = image - image.mean()
    return image / np.linalg.norm(image)
