"""What pooling keeps of a fitted function."""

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
# With any other status the function does not describe the trials, so nor does its likelihood.
_DESCRIBED = ("ok", "step", "unbounded", *OUT_OF_RANGE)


@dataclass(frozen=True)
class Evidence:
    """What pooling keeps of one function at one criterion."""

    status: Status
    replicates: Replicates | None
    """Of a valid threshold."""
    grid: Callable[[bool], LikelihoodGrids]
    """Its likelihood, given whether the observer is known to be careless."""
    is_careless: bool
    """Whether these trials raised the usual bound on lapses."""
    dispersions: tuple[Dispersion, ...]
    """Between rows and between blocks."""
    side: int
    """Of a threshold out of range: 1 or -1 if the levels are all too hard or all too easy."""

    @classmethod
    def of(cls, fit: Fit) -> dict[float, Evidence]:
        """By criterion."""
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

    def counts(self, options: Options) -> bool:
        """Whether it can be pooled."""
        return self.status == "ok" if options.method == "paper" else self.status in _DESCRIBED

    def limits(self, confidence: float) -> tuple[float, float]:
        """On the fitted axis: a valid threshold's interval, a bound if out of range, else NaN."""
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
    """How far unsteadiness widens a binomial limit, going by the functions' mean dispersions."""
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
    """1 or -1 if performance stays below or above the middle of its range at every level."""
    overall = fit.data.n_correct.sum() / fit.data.n_trials.sum()
    psi = overall if fit.curve is None else fit.predict(fit.data.level)
    middle = (1 + fit.options.chance) / 2
    return int(np.all(psi < middle)) - int(np.all(psi > middle))
