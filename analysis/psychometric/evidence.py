"""The parts of a fitted psychometric function that pooling over observers needs."""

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
# The statuses that can be pooled. With any other, the model does not describe the trials, so its
# likelihood would mislead.
_USABLE = ("ok", "step", "unbounded", *OUT_OF_RANGE)


@dataclass(frozen=True)
class Evidence:
    """What pooling needs to know about one fitted function, at one criterion."""

    status: Status
    replicates: Replicates | None
    """The threshold's bootstrap replicates or posterior draws. None unless the status is `ok`."""
    grid: Callable[[bool], LikelihoodGrids]
    """Returns the likelihood on a grid. Pass True if the observer is known to lapse often."""
    is_careless: bool
    """Whether these trials raised the usual bound on lapses."""
    dispersions: tuple[Dispersion, ...]
    """The variance relative to binomial noise: between rows of counts, and between blocks."""
    side: int
    """For a threshold out of range, 1 if every level is too hard and -1 if too easy. Else 0."""

    @classmethod
    def of(cls, fit: Fit) -> dict[float, Evidence]:
        """The fit's evidence at each of its criteria."""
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
        """The threshold's lower and upper limit, on the fitted axis.

        A valid threshold has its confidence interval. A threshold out of range has one infinite
        limit. With any other status, both limits are NaN.
        """
        if self.replicates:
            return self.replicates.interval(confidence)[1:]
        if self.status not in OUT_OF_RANGE:
            return np.nan, np.nan
        z = ndtri(0.5 + confidence / 2)
        return self.grid(self.is_careless).bound(z * stretch([self], z))


def is_beyond_throughout(functions: Sequence[Evidence]) -> bool:
    """Whether an observer's several functions all lie far beyond the same end of the levels.

    A guesser says nothing of any ratio, and to pool their bounds would pull it towards 1.
    """
    return len(functions) > 1 and {one.side for one in functions} in ({1}, {-1})


def stretch(functions: Sequence[Evidence], z: float) -> float:
    """The factor, at least 1, by which to widen an interval for noise beyond the binomial.

    It goes by the functions' mean dispersion between rows or between blocks, whichever widens more.
    `z` is the normal deviate of the interval's limit.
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
    if is_careless:  # their lapse rate may lie anywhere up to the raised bound
        options = replace(options, max_lapse=options.lapse_bounds[1])
    return likelihood_grid(counts, criterion, options)


def _side(fit: Fit) -> int:
    """1 if performance is in the lower half of its range at every level, -1 if the upper, or 0."""
    overall = fit.data.n_correct.sum() / fit.data.n_trials.sum()
    psi = overall if fit.curve is None else fit.predict(fit.data.level)
    middle = (1 + fit.options.chance) / 2
    return int(np.all(psi < middle)) - int(np.all(psi > middle))
