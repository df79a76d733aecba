"""A small stimulus set of drawn faces, with axes that need no training."""

from functools import cache

import numpy as np
from scipy.ndimage import map_coordinates

from stimuli.faces.synthetic import synthetic_faces


def unit(image):
    centred = image - image.mean()
    return centred / np.linalg.norm(centred)


@cache
def small_set():
    """The faces, their mean, and four axes: the classes' difference, each with its own error."""
    faces = synthetic_faces(24)
    mean_face = faces.images.mean(axis=0, dtype=float)
    weights = faces.labels + np.random.default_rng(0).normal(0, 1.5, (4, 24))
    axes = map(unit, np.tensordot(weights, faces.images - mean_face, 1))
    return faces, mean_face, dict(zip(("svm", "rvm", "prot", "fld"), axes, strict=True))


def far_template(seed=0):
    """In the faces' span, and at right angles to all four axes."""
    faces, mean_face, axes = small_set()
    weights = np.random.default_rng(seed + 1).standard_normal(24)
    image = np.tensordot(weights, faces.images - mean_face, 1).ravel()
    spanned = np.linalg.qr(np.array([axis.ravel() for axis in axes.values()]).T)[0]
    return unit((image - spanned @ (image @ spanned)).reshape(256, 256))


def smile_of(face):
    """What changes when the corners of the face's mouth are lifted by 4 pixels."""
    y, x = np.indices(face.shape, dtype=float)
    lift = 4 * np.exp(-((abs(x - 127.5) - 26) ** 2 + (y - 178) ** 2) / (2 * 16**2))
    return unit(map_coordinates(face, [y + lift, x], mode="nearest") - face)


def give_faces(study):
    """Put the small set in the place of the gratings of the `study` fixture."""
    faces, mean_face, axes = small_set()
    folder = study / "stimulus_set"
    np.savez(folder / "decision_images.npz", mean_face=mean_face, **axes)
    np.savez(folder / "faces.npz", ids=faces.ids, images=faces.images, labels=faces.labels)
    return study
