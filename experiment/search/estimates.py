"""From posterior draws to an observer's axis, the group's, and their cosines with other axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from experiment.search.model import Choices
from experiment.search.posterior import template_draws
from experiment.search.space import SearchSpace
from lab_common.arrays import Floats

Interval = tuple[float, float, float]
"""An estimate, and its lower and upper limits."""


@dataclass(frozen=True)
class Estimate:
    space: SearchSpace
    draws: Floats
    """(draws, dimensions) unit-length templates."""

    @property
    def axis(self) -> Floats:
        """(256, 256) the posterior mean, with mean 0 and length 1."""
        return _unit(self.space.image(self.draws.mean(axis=0)))

    @property
    def precision(self) -> float:
        """The expected cosine of `axis` with the template."""
        return float(np.linalg.norm(self.draws.mean(axis=0)))

    def cosine(self, axis: Floats, confidence: float) -> Interval:
        """The template's cosine with an axis. The image's own would lean towards the prior."""
        shares = 0.5, (1 - confidence) / 2, (1 + confidence) / 2
        middle, low, high = np.quantile(self.draws @ self.space.project(axis), shares)
        return float(middle), float(low), float(high)

    @property
    def unshrunk(self) -> Floats:
        """(256, 256) noisier than `axis`, but right on average, and so fit for averaging.

        The prior shrinks what lies off the classifiers' axes, by about the share of its variance
        that the answers leave unexplained. That is alike in all observers, so a mean keeps it.
        """
        mean, off_axes = self.draws.mean(axis=0), slice(len(self.space.axis_shares), None)
        if explained := np.sum(mean[off_axes] ** 2):
            mean[off_axes] *= np.sum(self.draws[:, off_axes] ** 2) / len(self.draws) / explained
        return self.space.image(mean)


def estimate(space: SearchSpace, choices: Choices) -> Estimate:
    return Estimate(space, template_draws(space, choices))


def group_axis(unshrunk: Sequence[Floats]) -> Floats:
    return _unit(np.mean(unshrunk, axis=0))


def group_cosines(
    unshrunk: Sequence[Floats], axes: Mapping[str, Floats], confidence: float
) -> dict[str, Interval]:
    """Each axis's cosine with the population's mean template, from two observers or more.

    That template's squared length is the mean product of two different observers' images, which
    their noise does not inflate. The limits are the jackknife's, and need three observers.
    """
    images = np.reshape(unshrunk, (len(unshrunk), -1))
    count, products = len(images), images @ images.T
    along = images @ np.array([axis.ravel() for axis in axes.values()]).T
    np.fill_diagonal(products, 0)

    def cosines(kept: Floats) -> Floats:
        n = kept.sum()
        square = kept @ products @ kept / (n * (n - 1))
        return kept @ along / n / np.sqrt(square if square > 0 else np.nan)

    middle, half = cosines(np.ones(count)), np.full(len(axes), np.nan)
    if count > 2:
        without = np.array([cosines(kept) for kept in 1 - np.eye(count)])
        half = stdtrit(count - 1, (1 + confidence) / 2) * np.sqrt((count - 1) * without.var(axis=0))
    rows = np.clip([middle, middle - half, middle + half], -1, 1).T
    return {name: tuple(row.tolist()) for name, row in zip(axes, rows, strict=True)}


def _unit(image: Floats) -> Floats:
    centred = image - image.mean()
    return centred / np.linalg.norm(centred)
