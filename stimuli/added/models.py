"""Calling a user's model, which is any function that gives each image a score."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from lab_common.arrays import Floats
from lab_common.errors import InputError

Model = Callable[[Floats], ArrayLike]
"""A function that gives each of (n, 256, 256) images a score, higher for the second class.

The images' pixels are relative luminances.
"""
# How many images a model is given in one call.
BATCH = 16


@runtime_checkable
class Differentiable(Protocol):
    def gradients(self, images: Floats) -> Floats:
        """(n, 256, 256) the gradient of each image's score with respect to its pixels."""


def scores(model: Model, name: str, images: Floats) -> Floats:
    """(n,) the model's score of each image. Raises InputError unless these are n finite numbers.

    The model gets a copy of the images, which it may change.
    """
    wanted = f"It must turn images of the shape {images.shape} into {len(images)} finite numbers."
    if not callable(model):
        raise InputError(f"The model '{name}' is not a function. {wanted}")
    try:
        found = model(np.array(images, dtype=float))
        found = np.asarray(found.tolist() if hasattr(found, "tolist") else found, dtype=float)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The model '{name}' failed with {error!r}. {wanted}") from error
    if found.size != len(images):
        raise InputError(f"The model '{name}' gave an array of the shape {found.shape}. {wanted}")
    if not np.isfinite(found).all():
        raise InputError(f"The model '{name}' gave NaN or an infinite score. {wanted}")
    return found.ravel()


def function_name(model: Model) -> str:
    """The function's name, or "lambda", or the name of the class of a callable object."""
    return getattr(model, "__name__", type(model).__name__).strip("<>")
