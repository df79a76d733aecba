"""A model is any function from images to scores."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from lab_common.arrays import Floats
from lab_common.errors import InputError

Model = Callable[[Floats], ArrayLike]
"""From (n, 256, 256) relative luminances to n numbers, which are higher for the second class."""
BATCH = 16  # images in one call


@runtime_checkable
class Differentiable(Protocol):
    def gradients(self, images: Floats) -> Floats:
        """(n, 256, 256) of each image's score."""


def scores(model: Model, name: str, images: Floats) -> Floats:
    """(n,) checked. The model gets a copy of the images, which it may change."""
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
    """A lambda has no name of its own, and a callable object has its class's."""
    return getattr(model, "__name__", type(model).__name__).strip("<>")
