"""What is kept of each fitted psychometric function, so that observers can be combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.special import ndtri

from analysis.psychometric.goodness import block_dispersion
from analysis.psychometric.intervals import BINOMIAL, Dispersion, Replicates
from analysis.psychometric.likelihood import Counts, Fitter
from analysis.psychometric.likelihood_grid import LikelihoodGrids, likelihood_grid
from analysis.psychometric.result import Fit
from analysis.psychometric.status import Status
from lab_common.psychometric.options import Options

OUT_OF_RANGE = ("above_range", "below_range", "at_chance", "all_correct", "flat")
# A fit with one of these statuses can be combined with other observers' fits. With any other
# status, the curve does not describe the answers, so its likelihood would mislead.
_USABLE = ("ok", "step", "unbounded", *OUT_OF_RANGE)


@dataclass(frozen=True)
class Evidence:
    """What one fit says about one threshold, in the form needed to combine it with others."""

    status: Status
    replicates: Replicates | None
    """Many plausible values of the threshold, whose spread shows how uncertain it is.

    They are bootstrap replicates or posterior draws. This is None unless the status is `ok`.
    """
    grid: Callable[[bool], LikelihoodGrids]
    """A function that returns how well each threshold and slope on a grid explains the answers.

    Pass True if the observer is known to slip often on easy trials, to allow higher lapse rates.
    """
    is_careless: bool
    """Whether the observer slipped on easy trials more often than the usual limit on lapses."""
    dispersions: tuple[Dispersion, ...]
    """How much more the answers vary than chance alone (binomial noise) would make them.

    The first ratio of variances is for the data points about the curve, and the second is for the
    changes from block to block.
    """
    side: int
    """1 if every tested level was far too hard, -1 if every one was far too easy, and else 0."""

    @classmethod
    def of(cls, fit: Fit) -> dict[float, Evidence]:
        """What the fit says about its threshold at each criterion, such as 75% correct."""
        dispersions = (BINOMIAL, BINOMIAL)
        if fit.curve is not None:
            drift = block_dispersion(Fitter(fit.data, fit.options), fit.curve)
            dispersions = (fit.dispersion, drift)
        return {
            criterion: cls(
                status,
                fit.replicates.get(criterion),
                cache(partial(_likelihood, fit.data, criterion, fit.options)),
                fit.lapse > fit.options.lapse_limits[1],
                dispersions,
                _side(fit) if status in OUT_OF_RANGE else 0,
            )
            for criterion, status in fit.statuses.items()
        }

    def is_usable(self, options: Options) -> bool:
        """Whether this function can be pooled with those of other observers."""
        return self.status == "ok" if options.method == "paper" else self.status in _USABLE

    def limits(self, confidence: float) -> tuple[float, float]:
        """The threshold's lower and upper limit, as ln(level) if the scale is logarithmic.

        If the status is `ok`, these are the ends of its confidence interval. If the threshold lies
        beyond the tested levels, one limit is infinite. With any other status, both are NaN.
        """
        if self.replicates:
            return self.replicates.interval(confidence)[1:]
        if self.status not in OUT_OF_RANGE:
            return np.nan, np.nan
        z = ndtri(0.5 + confidence / 2)
        return self.grid(self.is_careless).bound(z * stretch([self], z))


def is_beyond_throughout(functions: Sequence[Evidence]) -> bool:
    """Whether an observer found all these conditions far too hard, or all far too easy.

    Such an observer's answers do not show which threshold is higher. They look alike in every
    condition, so including them would pull the group's ratio of thresholds towards 1.
    """
    return len(functions) > 1 and {one.side for one in functions} in ({1}, {-1})


def stretch(functions: Sequence[Evidence], z: float) -> float:
    """The factor, at least 1, by which to widen an interval if answers vary more than by chance.

    The extra variation is measured in two ways, each averaged over the functions: among the data
    points about the curve, and from block to block. The one that widens more is used. `z` is the
    interval's half-width in standard errors, such as 1.96 for 95%.
    """
    stretches = [1.0]
    for kind in zip(*(one.dispersions for one in functions), strict=True):
        if measured := [dispersion for dispersion in kind if dispersion != BINOMIAL]:
            ratio, dof = np.transpose(measured)
            pooled = Dispersion(np.average(ratio, weights=dof), dof.sum())
            stretches.append(float(pooled.stretch(np.array(z))))
    return max(stretches)


def _likelihood(
    counts: Counts, criterion: float, options: Options, is_careless: bool
) -> LikelihoodGrids:
    # An observer who slips often may have any lapse rate up to the highest that is allowed.
    if is_careless:
        options = replace(options, max_lapse=options.lapse_bounds[1])
    return likelihood_grid(counts, criterion, options)


def _side(fit: Fit) -> int:
    """1 if every level was too hard, -1 if every level was too easy, and otherwise 0.

    The dividing line is halfway from chance to perfect, which is 75% correct with two alternatives.
    """
    overall = fit.data.n_correct.sum() / fit.data.n_trials.sum()
    psi = overall if fit.curve is None else fit.predict(fit.data.level)
    middle = (1 + fit.options.chance) / 2
    return int(np.all(psi < middle)) - int(np.all(psi > middle))
