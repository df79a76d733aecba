"""From posterior draws to an observer's axis, the group's, and their cosines with other axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

import numpy as np
from scipy.special import stdtrit

from experiment.tasks.search.model import Choices
from experiment.tasks.search.posterior import template_draws
from experiment.tasks.search.space import SearchSpace
from lab_common.arrays import Floats

Interval = tuple[float, float, float]
"""An estimate, and its lower and upper limits."""
NOT_CONVERGED = "their answers fit several templates, between which the sampler cannot decide"
# The error that all observers share through the prior, as a share of the mean half-width of their
# intervals. It was found by simulation.
_SHARED_ERROR = 0.4


@dataclass(frozen=True)
class TemplateEstimate:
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
        """The cosine between the observer's template and an axis, with its credible interval.

        It is computed from the posterior draws, as the mean image is pulled towards the prior.
        """
        shares = 0.5, (1 - confidence) / 2, (1 + confidence) / 2
        middle, low, high = np.quantile(self.draws @ self.space.project(axis), shares)
        return float(middle), float(low), float(high)

    @property
    def unshrunk(self) -> Floats:
        """(256, 256) the template with the prior's shrinkage undone, for averaging over observers.

        The prior shrinks the part that lies off the classifiers' axes, by about the share of its
        variance that the answers leave unexplained. That bias is alike in all observers, so
        averaging would not remove it. This image is noisier than `axis`, but right on average.
        """
        mean, off_axes = self.draws.mean(axis=0), slice(len(self.space.axis_shares), None)
        if explained := np.sum(mean[off_axes] ** 2):
            mean[off_axes] *= np.sum(self.draws[:, off_axes] ** 2) / len(self.draws) / explained
        return self.space.image(mean)


def estimate(space: SearchSpace, choices: Choices) -> TemplateEstimate | None:
    """Estimate an observer's template from their answers. None if the sampler does not converge."""
    draws = template_draws(space, choices)
    return None if draws is None else TemplateEstimate(space, draws)


def group_axis(unshrunk: Sequence[Floats]) -> Floats:
    return _unit(np.mean(unshrunk, axis=0))


def group_cosine(observers: Sequence[Interval], confidence: float) -> Interval:
    """The population's mean cosine with one axis, from the intervals of two or more observers.

    Student's t interval is widened, as part of each observer's error comes from the prior, which
    they all share.
    """
    cosines, lows, highs = np.transpose(observers)
    count, mean = len(cosines), float(cosines.mean())
    sampling = stdtrit(count - 1, (1 + confidence) / 2) * cosines.std(ddof=1) / np.sqrt(count)
    half = hypot(sampling, _SHARED_ERROR * np.mean(highs - lows) / 2)
    return mean, max(mean - half, -1), min(mean + half, 1)


def _unit(image: Floats) -> Floats:
    centred = image - image.mean()
    return centred / np.linalg.norm(centred)
