"""Finding a model's axis: the change to a face that most raises the model's score, on average.

Only changes of the kinds by which real faces differ are considered. The gradient at the mean face
alone will not do. In a deep network it looks like noise, and even its face-like part changes from
one face to the next. So the model is probed, or tried out, on many random faces, in two independent
runs that go on until they agree.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lab_common.arrays import Floats, unit_image
from lab_common.errors import InputError
from lab_common.notices import track, warn
from stimuli.added.models import BATCH, Differentiable, Model, scores
from stimuli.learners.pca import FaceSpace

AGREEMENT = 0.9
"""Probing ends when the axes from its two independent runs have at least this cosine."""
MAX_COMPONENTS = 250
_MOST_ROUNDS = 16


class Probed(NamedTuple):
    image: Floats
    agreement: float


@dataclass(frozen=True)
class _Components:
    """The main ways in which the faces differ from their mean: their first principal components."""

    mean_face: Floats
    images: Floats
    """(components, pixels) each component as a flattened image. The rows are orthonormal."""
    sds: Floats

    @classmethod
    def of(cls, space: FaceSpace) -> Self:
        pca = space.whole
        images = space.combine(pca.basis[:MAX_COMPONENTS]).astype(np.float32)
        sds = pca.codes[:, :MAX_COMPONENTS].std(axis=0)
        return cls(space.mean_face, images.reshape(len(images), -1), sds)

    def sum(self, codes: Floats) -> Floats:
        """Make an image by adding up the principal components, each times its weight in `codes`.

        The shapes are (..., components) -> (..., height, width).
        """
        pixels = codes.astype(np.float32) @ self.images
        return pixels.reshape(*codes.shape[:-1], *self.mean_face.shape).astype(float)

    def faces(self, codes: Floats) -> Floats:
        return np.clip(self.mean_face + self.sum(codes), 0, 1)

    def codes(self, images: Floats) -> Floats:
        return images.reshape(len(images), -1).astype(np.float32) @ self.images.T


def probe(model: Model, name: str, space: FaceSpace) -> Probed:
    """Estimate the change to a face that most raises the model's score, which is its axis.

    The estimate is made twice, from different random faces. Returns the mean of the two as an
    image, and the cosine between them, which shows how far it can be trusted.
    """
    components = _Components.of(space)
    first, second = (
        _by_gradients(model, components, rng)
        if isinstance(model, Differentiable)
        else _by_scores(model, name, components, rng)
        for rng in np.random.default_rng(0).spawn(2)
    )
    for _ in track(range(_MOST_ROUNDS), f"Probing {name}, until two runs agree"):
        runs = np.array([next(first), next(second)])
        lengths = np.linalg.norm(runs, axis=1)
        if not lengths.all():
            raise InputError(
                f"The model '{name}' gives every picture the same score, so it has no axis."
            )
        agreement = float(runs[0] @ runs[1] / lengths.prod())
        if agreement >= AGREEMENT:
            break
    else:
        warn(
            f"Two runs of probing {name} agree at a cosine of only {agreement:.2f}, so its axis "
            "may be largely noise. Its score may be random, or have no steady direction among "
            "these pictures."
        )
    return Probed(unit_image(components.sum(runs.mean(axis=0))), agreement)


def _by_gradients(
    model: Differentiable, components: _Components, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield the running sum of the model's gradients, at random faces that vary as real ones do."""
    total = np.zeros(len(components.sds))
    while True:
        codes = rng.normal(0, components.sds, (BATCH, len(total)))
        total = total + components.codes(model.gradients(components.faces(codes))).sum(axis=0)
        yield total


def _by_scores(
    model: Model, name: str, components: _Components, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield ever better estimates of how the score rises along each principal component.

    This is for a model that gives only scores, and no gradients. It scores pairs of opposite faces:
    the mean face plus and minus a random change. The difference in score is regressed on the
    difference between the faces. By Stein's lemma, the slopes are the mean gradient. Both faces of
    a pair are equally unusual, so any response to unusualness cancels. Components along which real
    faces vary little are exaggerated, as their slopes would otherwise be lost in the noise.
    """
    sds = np.sqrt(components.sds)
    sds *= np.linalg.norm(components.sds) / np.linalg.norm(sds)
    steps, differences = [], []
    while True:
        for _ in track(range(-(-4 * len(sds) // BATCH)), "Scoring pictures"):
            codes = rng.normal(0, sds, (BATCH // 2, len(sds)))
            faces = components.faces(np.vstack([codes, -codes]))
            plus, minus = np.split(scores(model, name, faces), 2)
            # Measure the difference between the two faces from their pixels. It may not be the
            # intended one, as pixels were clipped to the range 0 to 1.
            steps.append(components.codes(np.subtract(*np.split(faces, 2))))
            differences.append(plus - minus)
        yield np.linalg.lstsq(np.vstack(steps).astype(float), np.concatenate(differences))[0]
