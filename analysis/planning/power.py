"""The power of a study to detect a threshold elevation, by simulation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from analysis.psychometric import Fit, Options, fit, threshold_elevation
from analysis.psychometric.fitting import fit_adaptive
from analysis.psychometric.likelihood_grid import shared_grids
from analysis.psychometric.means import Means, plain_means
from analysis.psychometric.pooling import DIFFERENCE
from analysis.psychometric.population import fit_population
from experiment.study.conditions import Row, block_size
from experiment.study.settings import Placement
from experiment.tasks.discrimination.placement import Placer
from lab_common.arrays import Floats, Ints
from lab_common.notices import warn
from lab_common.psychometric.curve import Weibull
from lab_common.psychometric.options import DEFAULTS

STUDIES = 2000
_THRESHOLD_LOG_SD = 0.3  # between observers

Test = Callable[[Ints], Means]
"""The log elevation in each study of some of the simulated observers, (studies, observers)."""


@dataclass(frozen=True)
class Scenario:
    compared: Sequence[Row]
    reference: Sequence[Row]
    placement: Placement
    threshold: float
    """The typical observer's 75% threshold for the reference."""
    elevation: float
    spread: float
    """The SD of the log elevation between observers."""


class Blocks(NamedTuple):
    """Simulated observers' answers in one condition."""

    placement: Placement
    level: Floats
    n_correct: Ints
    """(observers, blocks, levels)."""
    n_trials: Ints

    def first(self, blocks: int) -> "Blocks":
        return self._replace(
            n_correct=self.n_correct[:, :blocks], n_trials=self.n_trials[:, :blocks]
        )

    def fits(self, options: Options) -> Iterator[Fit]:
        """Each observer's, as `analyse` would make it."""
        fitter = fit_adaptive if self.placement == "adaptive" else fit
        for k, n in zip(self.n_correct, self.n_trials, strict=True):
            block, at = n.nonzero()
            yield fitter(self.level[at], k[block, at], n[block, at], options, block=block)


def simulated_blocks(
    observers: Weibull,
    rows: Sequence[Row],
    placement: Placement,
    blocks: int,
    rng: np.random.Generator,
    options: Options = DEFAULTS,
) -> Blocks:
    level, number = np.array([row.level for row in rows]), np.size(observers.scale)
    if placement == "adaptive":
        placer, trials = Placer(level.tolist(), options, number), block_size(rows)
        runs = [placer.rehearse(observers.proportion_correct, trials, rng) for _ in range(blocks)]
        return Blocks(placement, placer.levels, *np.stack(runs, axis=2))
    n_trials = np.tile([row.repetitions for row in rows], (number, blocks, 1))
    p = observers.proportion_correct(level[:, None]).T
    return Blocks(placement, level, rng.binomial(n_trials, p[:, None]), n_trials)


def simulated_pair(
    scenario: Scenario,
    number: int,
    blocks: int,
    rng: np.random.Generator,
    options: Options = DEFAULTS,
) -> tuple[Blocks, Blocks]:
    """The compared condition, then the reference. The elevations are evenly spaced quantiles."""
    shape = Weibull(1.0, rng.uniform(1.5, 3, number), rng.uniform(0, 0.04, number))
    scale = scenario.threshold * rng.lognormal(0, _THRESHOLD_LOG_SD, number) / shape.threshold(0.75)
    deviates = rng.permutation(ndtri((np.arange(number) + 0.5) / number))
    elevated = scale * scenario.elevation * np.exp(scenario.spread * deviates)
    compared, reference = (
        simulated_blocks(replace(shape, scale=own), rows, scenario.placement, blocks, rng, options)
        for own, rows in ((elevated, scenario.compared), (scale, scenario.reference))
    )
    return compared, reference


def planned_tests(pair: Sequence[Blocks], elevation: float, options: Options) -> dict[float, Test]:
    """By criterion, the test that `analyse` makes with these options."""
    if options.method != "paper":
        return {c: _by_likelihoods(pair, elevation, c, options) for c in options.criteria}
    quick = replace(options, bootstrap=199, confidence=0.6827)
    fits = list(zip(*(blocks.fits(quick) for blocks in pair), strict=True))
    return {criterion: _by_thresholds(fits, criterion) for criterion in options.criteria}


def power(test: Test, studies: Ints, elevation: float, alpha: float) -> tuple[float, float]:
    """The share of the studies that find the elevation: in their observers, and in general."""
    mean = test(studies)
    right_way = mean.value[:, 0] * np.log(elevation) > 0
    in_general = np.mean(right_way & (mean.p_population < alpha)) if studies.shape[1] > 1 else 0
    return float(np.mean(right_way & (mean.p_own < alpha))), float(in_general)


def _by_likelihoods(
    pair: Sequence[Blocks], elevation: float, criterion: float, options: Options
) -> Test:
    """The variances are fitted once, to all the observers. Each study then fits its own means."""
    first, second = (
        shared_grids(level, n_correct.sum(axis=1), n_trials.sum(axis=1), criterion, options)
        for _, level, n_correct, n_trials in pair
    )
    population = fit_population([first, second])
    if not population.converged:
        warn("The fit of the simulated population did not settle. Try another --seed.")
    # These observers' luck would be shared by every study drawn from them.
    luck = population.means(DIFFERENCE[None]).value - np.log(elevation)
    return lambda studies: population.studies(studies).means(DIFFERENCE[None]).shifted(-luck)


def _by_thresholds(fits: Sequence[Sequence[Fit]], criterion: float) -> Test:
    """An observer with no valid elevation is lost to a study, as in the paper's analysis."""
    value, low, high = np.log([threshold_elevation(one, other, criterion) for one, other in fits]).T
    return lambda studies: plain_means(
        value[studies, None], (high - low)[studies, None] / 2, np.eye(1)
    )
