"""The fitting methods, which differ in how they find the uncertainty of a fitted curve.

A bootstrap simulates many repeats of the experiment, and fits each. A posterior gives every
possible curve a probability, from how well it explains the answers and how plausible it was
beforehand.
"""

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
"""How near a sudden step's deviance (misfit) must be to the best curve's to count as a tie.

In a tie, any steeper curve fits about as well, so the best curve's slope is arbitrary. The method
`robust` then reports averages over all plausible curves instead.
"""


@dataclass(frozen=True)
class MaximumLikelihood:
    """The curve that makes the answers most probable, which every fitting method starts from.

    It comes with its simulated repeats of the experiment, and with the tests of how well it fits.
    """

    bootstrap: Bootstrap
    goodness: Goodness
    options: Options
    """The options as the user gave them.

    They may differ from `bootstrap.fitter.options`, in which `max_lapse` is the upper limit on the
    lapse rate that was chosen for these data.
    """

    @cached_property
    def gain_over_step(self) -> float:
        """How much better the curve fits than a sudden jump from guessing to best performance.

        The result is a drop in deviance, the measure of misfit. Near 0, the data cannot show how
        steep the curve is. The jump may fall on a tested level, and then gives that level any
        proportion correct in between.
        """
        return deviance_of_step(self.bootstrap.fitter, through_level=True) - self.goodness.deviance


Estimator = Callable[[MaximumLikelihood, Generator], Bootstrap | Posterior | None]
"""A fitting method: it takes the best-fitting curve, and returns the source of its intervals.

It may return None if performance jumps from guessing to its best between two levels, as the data
then set no upper limit on the slope.
"""


def paper(best: MaximumLikelihood, rng: Generator) -> Bootstrap | None:
    """Take intervals from simulated repeats of the experiment, as Wichmann and Hill do.

    Returns None if a sudden jump between two levels fits about as well as the best curve.
    """
    step = deviance_of_step(best.bootstrap.fitter, through_level=False)
    return None if step - best.goodness.deviance < AS_GOOD else best.bootstrap


def robust(best: MaximumLikelihood, rng: Generator) -> Bootstrap | Posterior:
    """Take intervals from simulated repeats, unless the data say little about the curve's slope.

    All repeats are simulated from the one best-fitting slope, so they would hide the doubt about
    it. A posterior, which weighs every plausible slope, is used instead in three cases: a sudden
    jump fits almost as well as the curve; the trials are spread thinly over the levels, as by a
    staircase procedure; or the curve fits significantly badly.
    """
    fitter = best.bootstrap.fitter
    gain = best.gain_over_step
    if gain >= AS_GOOD and not is_staircase(fitter) and best.goodness.p_deviance > 0.05:
        return best.bootstrap
    prior = vague_prior(fitter.lowest, fitter.highest)
    draws = prior.posterior_draws(fitter.levels, *fitter.totals, fitter.options, rng)
    return Posterior(fitter, draws, rng, None if gain < _NO_MAXIMUM else best.bootstrap.curve)


def bayes(best: MaximumLikelihood, rng: Generator) -> Posterior:
    """Take estimates and intervals from the posterior that the psignifit package computes."""
    return from_draws(psignifit_draws(best.bootstrap.fitter, rng), best, rng)


def adaptive(best: MaximumLikelihood, rng: Generator) -> Posterior:
    """Take intervals from a posterior, for trials whose levels were chosen from earlier answers.

    A bootstrap would simulate repeats at the same levels, though a real repeat would have had other
    levels. A posterior uses only the probability of the answers at the levels shown, which is the
    same however those were chosen. Its prior is the one that was used to choose the levels.
    """
    fitter = best.bootstrap.fitter
    prior = placement_prior(fitter.lowest, fitter.highest)
    draws = prior.posterior_draws(fitter.levels, *fitter.totals, best.options, rng)
    return from_draws(draws, best, rng)


def from_draws(draws: Curve, best: MaximumLikelihood, rng: Generator) -> Posterior:
    return Posterior(best.bootstrap.fitter, draws, rng)


METHODS: dict[Method, Estimator] = {"paper": paper, "robust": robust, "bayes": bayes}
