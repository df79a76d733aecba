"""The power of a study to detect a threshold elevation or another effect, by simulation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from analysis.psychometric import Fit, Options, fit
from analysis.psychometric.fitting import fit_adaptive
from analysis.psychometric.likelihood_grid import shared_grids
from analysis.psychometric.means import Means, plain_means
from analysis.psychometric.pooling import DIFFERENCE
from analysis.psychometric.population import fit_population
from experiment.study.conditions import Row, block_size
from experiment.study.settings import Placement
from experiment.tasks.discrimination.placement import Placer
from lab_common.arrays import Bools, Floats, Ints
from lab_common.notices import warn
from lab_common.psychometric.curve import Weibull
from lab_common.psychometric.options import DEFAULTS

STUDIES = 2000
OBSERVER_LOG_SD = 0.3  # the SD of log thresholds between observers
# Simulated studies are tested in batches of about this many numbers, to limit the memory used.
_MOST_NUMBERS = 5_000_000

Test = Callable[[Ints], Means]
"""A function that estimates the effect in many simulated studies at once.

Its argument, of shape (studies, observers), has the indices of the simulated observers who take
part in each study. The same indices are used in every group.
"""


@dataclass(frozen=True)
class Scenario:
    """The design and the true effect that a power simulation assumes."""

    conditions: Sequence[Sequence[Row]]
    placement: Placement
    threshold: float
    """The typical observer's 75% threshold, where it is not elevated."""
    elevation: float
    spread: float
    """How much the effect differs between observers, as the SD of their log elevations.

    If the effect is only between groups, this is the SD of their log thresholds instead.
    """
    weights: Floats = field(default_factory=lambda: DIFFERENCE[None, None])
    """(groups, sums, conditions) the comparisons to test, as weights of the log thresholds.

    By default there is one comparison: the first condition minus the second.
    """
    is_elevated: Bools = field(default_factory=lambda: np.array([[True, False]]))
    """(groups, conditions) whether the true threshold is multiplied by `elevation`."""

    @property
    def effect(self) -> Floats:
        """(sums,) the true size of each comparison that is tested, in log thresholds."""
        return np.einsum("gsc,gc->s", self.weights, self.is_elevated * np.log(self.elevation))


class Blocks(NamedTuple):
    """Simulated observers' answers in one condition."""

    placement: Placement
    level: Floats
    n_correct: Ints
    """(observers, blocks, levels) the number of correct answers."""
    n_trials: Ints

    def first(self, blocks: int) -> Blocks:
        return self._replace(
            n_correct=self.n_correct[:, :blocks], n_trials=self.n_trials[:, :blocks]
        )

    def fits(self, options: Options) -> Iterator[Fit]:
        """Fit each observer's psychometric function, as `analyse` would."""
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
        runs = [
            placer.simulate_trials(observers.proportion_correct, trials, rng) for _ in range(blocks)
        ]
        return Blocks(placement, placer.levels, *np.stack(runs, axis=2))
    n_trials = np.tile([row.repetitions for row in rows], (number, blocks, 1))
    p = observers.proportion_correct(level[:, None]).T
    return Blocks(placement, level, rng.binomial(n_trials, p[:, None]), n_trials)


def simulated_groups(
    scenario: Scenario,
    number: int,
    blocks: int,
    rng: np.random.Generator,
    options: Options = DEFAULTS,
) -> list[list[Blocks]]:
    """Simulate `number` observers in each group, and return their answers as [group][condition].

    The observers' log elevations are not drawn at random, but spread evenly over a normal
    distribution (as its quantiles), and then shuffled.
    """
    varies, groups = scenario.is_elevated.any(axis=0), []
    for is_elevated in scenario.is_elevated:
        shape = Weibull(1.0, rng.uniform(1.5, 3, number), rng.uniform(0, 0.04, number))
        own_factor = rng.lognormal(0, 0 if varies.all() else OBSERVER_LOG_SD, number)
        deviates = rng.permutation(ndtri((np.arange(number) + 0.5) / number))
        logs = np.log(scenario.elevation) * is_elevated + scenario.spread * np.outer(
            deviates, varies
        )
        scales = scenario.threshold * own_factor / shape.threshold(0.75) * np.exp(logs.T)
        groups.append(
            [
                simulated_blocks(
                    replace(shape, scale=own), rows, scenario.placement, blocks, rng, options
                )
                for own, rows in zip(scales, scenario.conditions, strict=True)
            ]
        )
    return groups


def planned_test(
    groups: Sequence[Sequence[Blocks]], scenario: Scenario, criterion: float, options: Options
) -> Test:
    """Return a function that analyses simulated studies as `analyse` would analyse a real one."""
    of_group = _by_thresholds if options.method == "paper" else _by_likelihoods
    parts = [
        of_group(own, weights, criterion, options)
        for own, weights in zip(groups, scenario.weights, strict=True)
    ]

    def test(studies: Ints) -> Means:
        return Means.total([part(studies) for part in parts])

    # The correction below would also remove the bias of the paper's method. That bias affects the
    # power of a real study, so it must stay in.
    if options.method == "paper":
        return test
    # Every study draws its observers from the same simulated set. By chance, that set's effect is a
    # little larger or smaller than the true one, which would distort the power. So measure that
    # error on the whole set, and subtract it from every study.
    everyone = np.arange(len(groups[0][0].n_correct))
    sampling_error = test(everyone).value - scenario.effect
    return lambda studies: test(studies).shifted(-sampling_error)


def power(test: Test, studies: Ints, scenario: Scenario, alpha: float) -> tuple[float, float]:
    """The proportion of simulated studies that detect the effect, by each of two tests.

    The first test is about the study's own observers, and the second about the population.
    """
    numbers = studies.size * (2 * len(scenario.conditions)) ** 2
    in_these, in_general = [], []
    for some in np.array_split(studies, ceil(numbers / _MOST_NUMBERS)):
        means = test(some)
        right_way, p = means.value @ scenario.effect > 0, means.p_population
        # For a plain pair of conditions, the real analysis (`pooling.compare`) never lets the
        # population's p be smaller than that of the tested observers. Do the same here.
        if scenario.weights.shape == (1, 1, 2):
            p = np.maximum(p, means.p_own)
        in_these += list(right_way & (means.p_own < alpha))
        in_general += list(right_way & (p < alpha))
    return float(np.mean(in_these)), float(np.mean(in_general)) if studies.shape[1] > 1 else 0.0


def _by_likelihoods(
    conditions: Sequence[Blocks], weights: Floats, criterion: float, options: Options
) -> Test:
    """Return a function that estimates one group's effect, by the model of the population.

    How much observers differ is fitted once, to all the simulated observers. Each simulated study
    then fits only its own mean thresholds.
    """
    grids = [
        shared_grids(level, n_correct.sum(axis=1), n_trials.sum(axis=1), criterion, options)
        for _, level, n_correct, n_trials in conditions
    ]
    population = fit_population(grids)
    if not population.converged:
        warn("The fit of the simulated population did not settle. Try another --seed.")
    return lambda studies: population.studies(studies).means(weights)


def _by_thresholds(
    conditions: Sequence[Blocks], weights: Floats, criterion: float, options: Options
) -> Test:
    """Return a function that estimates one group's effect by plain averages, as the paper does.

    An observer is dropped from the study if any of their thresholds could not be estimated.
    """
    quick = replace(options, bootstrap=199, confidence=0.6827, criteria=(criterion,))
    found = [[fit.thresholds[criterion] for fit in blocks.fits(quick)] for blocks in conditions]
    value, low, high = np.log(found).T
    return lambda studies: plain_means(value[studies], (high - low)[studies] / 2, weights)
