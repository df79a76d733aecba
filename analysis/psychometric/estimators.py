"""The fitting methods. Each chooses the bootstrap or a posterior as the source of intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from numpy.random import Generator

from analysis.psychometric.bootstrap import Bootstrap
from analysis.psychometric.cross_check import psignifit_draws
from analysis.psychometric.goodness import Goodness
from analysis.psychometric.posterior import Posterior
from analysis.psychometric.status import AS_GOOD, deviance_of_step, is_staircase
from lab_common.psychometric.curve import Curve
from lab_common.psychometric.options import Method, Options
from lab_common.psychometric.prior import placement_prior, vague_prior

_NO_MAXIMUM = 0.1
"""If a step function comes this close to the best deviance, the best-fitting slope is arbitrary."""


@dataclass(frozen=True)
class MaximumLikelihood:
    """The fit that every method starts from."""

    bootstrap: Bootstrap
    goodness: Goodness
    options: Options
    """The options as the user gave them. The fitter's copy has the lapse bound that was chosen."""

    @cached_property
    def gain_over_step(self) -> float:
        """How much better this fit is than a step from chance to ceiling, as a drop in deviance.

        The step may pass through one level, where it takes any value in between.
        """
        return deviance_of_step(self.bootstrap.fitter, through_level=True) - self.goodness.deviance


Estimator = Callable[[MaximumLikelihood, Generator], Bootstrap | Posterior | None]
"""A fitting method. It returns None if the data look like a step, whose slope it cannot bound."""


def paper(best: MaximumLikelihood, rng: Generator) -> Bootstrap | None:
    """Wichmann and Hill's bootstrap."""
    step = deviance_of_step(best.bootstrap.fitter, through_level=False)
    return None if step - best.goodness.deviance < AS_GOOD else best.bootstrap


def robust(best: MaximumLikelihood, rng: Generator) -> Bootstrap | Posterior:
    """The bootstrap, or a posterior where the data say little about the slope.

    Resamples from the best-fitting slope would hide that uncertainty. The posterior is used if a
    step function fits almost as well, if the trials look like a staircase's, or if the fit fails
    the test of deviance.
    """
    fitter = best.bootstrap.fitter
    gain = best.gain_over_step
    if gain >= AS_GOOD and not is_staircase(fitter) and best.goodness.p_deviance > 0.05:
        return best.bootstrap
    prior = vague_prior(fitter.lowest, fitter.highest)
    draws = prior.posterior_draws(fitter.levels, *fitter.totals, fitter.options, rng)
    return Posterior(fitter, draws, rng, None if gain < _NO_MAXIMUM else best.bootstrap.curve)


def bayes(best: MaximumLikelihood, rng: Generator) -> Posterior:
    return from_draws(psignifit_draws(best.bootstrap.fitter, rng), best, rng)


def adaptive(best: MaximumLikelihood, rng: Generator) -> Posterior:
    """The posterior under the same prior that adaptive placement used to choose the levels.

    A bootstrap holds the levels fixed, which they are not when each follows from earlier answers.
    A posterior depends on the likelihood alone, and that is the same however levels were chosen.
    """
    fitter = best.bootstrap.fitter
    prior = placement_prior(fitter.lowest, fitter.highest)
    draws = prior.posterior_draws(fitter.levels, *fitter.totals, best.options, rng)
    return from_draws(draws, best, rng)


def from_draws(draws: Curve, best: MaximumLikelihood, rng: Generator) -> Posterior:
    return Posterior(best.bootstrap.fitter, draws, rng)


METHODS: dict[Method, Estimator] = {"paper": paper, "robust": robust, "bayes": bayes}
