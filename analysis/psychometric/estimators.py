"""Where a function's estimate and intervals come from. There is one function for each method."""

from collections.abc import Callable
from dataclasses import dataclass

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
"""With a step this near in deviance, the likelihood has no peak to choose a slope by."""


@dataclass(frozen=True)
class MaximumLikelihood:
    """The fit that every method starts from."""

    bootstrap: Bootstrap
    goodness: Goodness
    options: Options
    """As the user gave them. The fitter's have the bound on lapses that the data chose."""

    def over_step(self, *, through_level: bool) -> float:
        """How much better it fits than a step does, in deviance."""
        step = deviance_of_step(self.bootstrap.fitter, through_level=through_level)
        return step - self.goodness.deviance


Estimator = Callable[[MaximumLikelihood, Generator], Bootstrap | Posterior | None]
"""It gives None if it cannot bound the slope of a step."""


def paper(best: MaximumLikelihood, rng: Generator) -> Bootstrap | None:
    """Wichmann and Hill's bootstrap."""
    is_step = best.over_step(through_level=False) < AS_GOOD
    return None if is_step else best.bootstrap


def robust(best: MaximumLikelihood, rng: Generator) -> Bootstrap | Posterior:
    """The same, except where the best slope says little, and its resamples would hide that.

    That is so for a near step, a staircase, and an observer who fails the test of deviance.
    """
    fitter, over_step = best.bootstrap.fitter, best.over_step(through_level=True)
    if over_step >= AS_GOOD and not is_staircase(fitter) and best.goodness.p_deviance > 0.05:
        return best.bootstrap
    prior = vague_prior(fitter.lowest, fitter.highest)
    draws = prior.posterior_draws(fitter.levels, *fitter.totals, fitter.options, rng)
    return Posterior(fitter, draws, rng, None if over_step < _NO_MAXIMUM else best.bootstrap.curve)


def bayes(best: MaximumLikelihood, rng: Generator) -> Posterior:
    return from_draws(psignifit_draws(best.bootstrap.fitter, rng), best, rng)


def adaptive(best: MaximumLikelihood, rng: Generator) -> Posterior:
    """The posterior that placed the trials.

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
