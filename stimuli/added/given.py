"""An axis that the user supplies as an array, a .npy file or a picture."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lab_common.arrays import Floats
from lab_common.errors import InputError
from stimuli.faces.face_set import SIZE_PX, Unusable

Given = ArrayLike | Path


def read_axis(given: Given, what: str) -> Floats:
    """The user's image as a (256, 256) axis, with mean 0 and length 1.

    `what` names the axis in error messages, as in "The axis 'mine'".
    """
    if isinstance(given, str | Path):
        with_file_name = f"{what} ({given})"
        given = _read_file(Path(given).expanduser(), what)
        what = with_file_name
    try:
        image = np.asarray(given)
    except ValueError:
        image = np.array(None)
    if image.dtype.kind not in "buif":
        raise InputError(f"{what} is not an array of real numbers. Give one, or a file.")
    if image.shape != (SIZE_PX, SIZE_PX):
        raise InputError(
            f"{what} has the shape {image.shape}, and its size must be ({SIZE_PX}, {SIZE_PX}). "
            "Resize it so that it lines up with the pictures in results/faces.png."
        )
    image = image.astype(float)
    if not np.isfinite(image).all():
        raise InputError(f"{what} holds NaN or infinite values. Set those pixels to its mean.")
    if not np.ptp(image) > 1e-9 * abs(image).max():
        raise InputError(f"{what} is constant, and so has no direction. Check the image.")
    # Scaling first keeps the squares of very large or small numbers from overflowing or vanishing.
    image /= abs(image).max()
    image -= image.mean()
    return image / np.linalg.norm(image)


def _read_file(path: Path, what: str) -> Floats:
    """The array in a .npy file, or a picture's grey values less their mean, 0 where transparent."""
    from stimuli.faces.photographs import read_picture

    if not path.is_file():
        raise InputError(f"{what} cannot be read, as there is no file {path}. Check its name.")
    try:
        if path.suffix.casefold() == ".npy":
            return np.load(path, mmap_mode="r")
        picture = read_picture(path)
    except Unusable, ValueError, EOFError:
        raise InputError(
            f"{what} cannot be read from {path}. Give a picture such as a PNG, or one array that "
            "numpy.save wrote."
        ) from None
    grey, opacity = np.asarray(picture.grey, dtype=float), np.asarray(picture.alpha, dtype=float)
    return opacity * (grey - np.sum(grey * opacity) / max(opacity.sum(), 1e-9))
