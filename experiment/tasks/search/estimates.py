"""Estimating an observer's template and the group's, and their cosines with other axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

import numpy as np
from scipy.special import stdtrit

from experiment.tasks.search.model import Choices
from experiment.tasks.search.posterior import template_draws
from experiment.tasks.search.space import SearchSpace
from lab_common.arrays import Floats, unit_image

Interval = tuple[float, float, float]
"""An estimate, and its lower and upper limits."""
NOT_CONVERGED = "their answers fit several templates, between which the sampler cannot decide"
# All observers' estimates start from the same assumptions (the prior), so part of their error is
# shared, and does not average out. This is its size, as a share of the mean half-width of their
# intervals. It was found by simulation.
_SHARED_ERROR = 0.4


@dataclass(frozen=True)
class TemplateEstimate:
    space: SearchSpace
    draws: Floats
    """(draws, dimensions) random templates that fit the answers (posterior draws), of length 1."""

    @property
    def axis(self) -> Floats:
        """(256, 256) the best estimate of the template: the average of the plausible ones.

        Like every axis, it is scaled so that its pixels add up to 0, and their squares to 1.
        """
        return unit_image(self.space.image(self.draws.mean(axis=0)))

    @property
    def precision(self) -> float:
        """How good the estimate `axis` is: its expected cosine with the true template."""
        return float(np.linalg.norm(self.draws.mean(axis=0)))

    def cosine(self, axis: Floats, confidence: float) -> Interval:
        """The cosine between the observer's template and an axis, with its credible interval.

        The cosine is computed for each plausible template (posterior draw), and the median is
        taken. The cosine of their mean image would mislead, as that image is pulled towards the
        classifiers' axes.
        """
        shares = 0.5, (1 - confidence) / 2, (1 + confidence) / 2
        middle, low, high = np.quantile(self.draws @ self.space.project(axis), shares)
        return float(middle), float(low), float(high)

    @property
    def unshrunk(self) -> Floats:
        """(256, 256) an estimate of the template that is suited to averaging over observers.

        The usual estimate, `axis`, is pulled towards the classifiers' axes: the prior shrinks the
        rest of the template, by about the share of its variance that the answers leave unexplained.
        That bias is alike in all observers, so averaging would not remove it. Here the rest is
        scaled up again, which makes the image noisier but right on average.
        """
        mean, off_axes = self.draws.mean(axis=0), slice(len(self.space.axis_shares), None)
        if explained := np.sum(mean[off_axes] ** 2):
            mean[off_axes] *= np.sum(self.draws[:, off_axes] ** 2) / len(self.draws) / explained
        return self.space.image(mean)


def estimate(space: SearchSpace, choices: Choices) -> TemplateEstimate | None:
    """Estimate an observer's template from their answers.

    Returns None if independent runs of the sampler (its chains) do not agree on the template.
    """
    draws = template_draws(space, choices)
    return None if draws is None else TemplateEstimate(space, draws)


def group_axis(unshrunk: Sequence[Floats]) -> Floats:
    return unit_image(np.mean(unshrunk, axis=0))


def group_cosine(observers: Sequence[Interval], confidence: float) -> Interval:
    """The population's mean cosine with one axis, from the intervals of two or more observers.

    The usual interval for a mean (Student's t) is widened. All observers' estimates start from the
    same assumptions (the prior), so part of their error is shared, and does not average out.
    """
    cosines, lows, highs = np.transpose(observers)
    count, mean = len(cosines), float(cosines.mean())
    sampling = stdtrit(count - 1, (1 + confidence) / 2) * cosines.std(ddof=1) / np.sqrt(count)
    half = hypot(sampling, _SHARED_ERROR * np.mean(highs - lows) / 2)
    return mean, max(mean - half, -1), min(mean + half, 1)
