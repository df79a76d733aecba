"""The power of a study to detect a threshold elevation, by simulation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import geometric_mean

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from analysis.psychometric import Fit, Options, fit, threshold_elevation
from analysis.psychometric.adaptive import fit_adaptive
from experiment.adaptive import Placer
from experiment.conditions import Row, block_size, in_paper_order
from experiment.settings import Placement, Settings
from experiment.weibull import CRITERIA, Weibull
from lab_common.arrays import Floats
from lab_common.errors import InputError, suggest
from lab_common.notices import track

_STUDIES = 4000
_THRESHOLD_LOG_SD = 0.3  # between observers
_RESPONSE_S, _BREAK_S = 0.5, 60


@dataclass(frozen=True)
class Scenario:
    reference: Sequence[Row]
    compared: Sequence[Row]
    placement: Placement
    threshold: float
    """The typical observer's 75% threshold for the reference."""
    elevation: float
    spread: float
    """The SD of the log elevation between observers."""
    block_trials: int


def scenario_of(
    settings: Settings,
    conditions: Sequence[Row],
    classifier: str | None,
    threshold: float | None,
    elevation: float,
    spread: float,
) -> Scenario:
    names = [c.name for c in in_paper_order(row.condition for row in conditions)]
    reference = settings.analysis.reference
    classifier = classifier or next((name for name in names if name != reference), reference)
    for name in (reference, classifier):
        if name not in names:
            raise InputError(f"conditions.csv has no classifier '{name}'. {suggest(name, names)}")
    if elevation == 1:
        raise InputError(
            "An elevation of 1 is no difference. Give the ratio to detect, such as 1.3."
        )
    first, second = (
        [c for c in conditions if c.condition.name == n] for n in (reference, classifier)
    )
    threshold = threshold or geometric_mean(c.level for c in first)
    placement = settings.experiment.placement
    return Scenario(first, second, placement, threshold, elevation, spread, block_size(conditions))


def power_table(
    scenario: Scenario,
    settings: Settings,
    *,
    most_blocks: int,
    observers: int,
    simulations: int,
    alpha: float,
    seed: int,
) -> pd.DataFrame:
    """The rows of plan.csv."""
    rows, options = [], settings.analysis.options
    for blocks in range(1, most_blocks + 1):
        measured = measurement_errors(scenario, blocks, simulations, options, seed)
        errors = np.array(list(track(measured, f"{blocks} of {most_blocks} blocks", simulations)))
        each = hours_each(settings, scenario.block_trials, blocks)
        for (i, criterion), n in product(enumerate(CRITERIA), range(1, observers + 1)):
            powers = power(scenario, errors[:, i], n, alpha, seed)
            rows.append((criterion, blocks, n, *powers, each, n * each))
    names = ["criterion", "blocks", "observers", "power_pooled", "power_population"]
    return pd.DataFrame(rows, columns=[*names, "hours_each", "hours"])


def simulated_fits(
    observers: Weibull,
    conditions: Sequence[Row],
    placement: Placement,
    blocks: int,
    options: Options,
    rng: np.random.Generator,
) -> Iterator[Fit]:
    """Test each observer on one classifier's conditions, and fit them as `analyse` would."""
    levels, number = np.array([c.level for c in conditions]), np.size(observers.scale)
    if placement == "adaptive":
        placer = Placer(levels.tolist(), number)
        levels, trials = placer.levels, block_size(conditions)
        runs = [placer.rehearse(observers.proportion_correct, trials, rng) for _ in range(blocks)]
        n_correct, n_trials = np.concatenate(runs, axis=-1)
    else:
        n_trials = np.tile([c.repetitions for c in conditions], (number, blocks))
        p = observers.proportion_correct(levels[:, None]).T
        n_correct = rng.binomial(n_trials, np.tile(p, blocks))
    level, block = np.tile(levels, blocks), np.repeat(range(blocks), len(levels))
    fitter = fit_adaptive if placement == "adaptive" else fit
    for k, n in zip(n_correct, n_trials, strict=True):
        yield fitter(level[n > 0], k[n > 0], n[n > 0], options, block=block[n > 0])


def measurement_errors(
    scenario: Scenario, blocks: int, number: int, options: Options, seed: int
) -> Iterator[Floats]:
    """For each observer, (criteria, 2): their log elevation's error and standard error."""
    rng, options = np.random.default_rng(seed), replace(options, bootstrap=199, confidence=0.6827)
    shape = Weibull(1.0, rng.uniform(1.5, 3, number), rng.uniform(0, 0.04, number))
    thresholds = scenario.threshold * rng.lognormal(0, _THRESHOLD_LOG_SD, number)
    scale = thresholds / shape.threshold(0.75)
    elevations = scenario.elevation * rng.lognormal(0, scenario.spread, number)
    reference, compared = (
        simulated_fits(
            replace(shape, scale=own), conditions, scenario.placement, blocks, options, rng
        )
        for own, conditions in (
            (scale, scenario.reference),
            (scale * elevations, scenario.compared),
        )
    )
    for one, other, truth in zip(compared, reference, elevations, strict=True):
        value, low, high = np.log([threshold_elevation(one, other, c) for c in CRITERIA]).T
        yield np.column_stack([value - np.log(truth), (high - low) / 2])


def power(
    scenario: Scenario, errors: Floats, observers: int, alpha: float, seed: int
) -> tuple[float, float]:
    """The share of studies that find the elevation, for these observers and for the population.

    A study draws its observers' errors from `errors`, (simulated, 2). One with no sound fit is
    NaN there, and is lost to the study as they would be in the analysis.
    """
    rng = np.random.default_rng(seed)
    drawn = np.ma.masked_invalid(errors[rng.integers(len(errors), size=(observers, _STUDIES))])
    effect = np.log(scenario.elevation)
    measured = effect + rng.normal(0, scenario.spread, drawn.shape[:2]) + drawn[..., 0]
    count, mean = measured.count(axis=0), np.sign(effect) * measured.mean(axis=0)
    z = mean * count / np.ma.sqrt((drawn[..., 1] ** 2).sum(axis=0))
    t = mean / np.ma.sqrt(
        ((measured - measured.mean(axis=0)) ** 2).sum(axis=0) / (count * (count - 1))
    )
    p_values = 2 * ndtr(-z.filled(0)), 2 * stdtr(np.maximum(count - 1, 1), -t.filled(0))
    return float(np.mean(p_values[0] < alpha)), float(np.mean(p_values[1] < alpha))


def hours_each(settings: Settings, block_trials: int, test_blocks: int) -> float:
    """One observer's time, with the shortest training and a minute for each break."""
    display = settings.display
    trial_s = display.fixation_s + 2 * display.rise_s + display.plateau_s + _RESPONSE_S
    breaks = np.ceil(block_trials / settings.experiment.break_every)
    block_s = block_trials * trial_s + breaks * _BREAK_S
    return float((settings.training.min_blocks + test_blocks) * block_s / 3600)


def cheapest(table: pd.DataFrame, goal: float) -> pd.DataFrame:
    """For each criterion and number of blocks, the fewest observers that reach the goal."""
    rows = []
    for (criterion, blocks), own in table.groupby(["criterion", "blocks"]):
        enough = own[own.power_population >= goal]
        row = enough.iloc[0] if len(enough) else own.iloc[-1]
        rows.append(
            {
                "criterion": f"{criterion:.0%}",
                "test blocks": blocks,
                "observers": f"{'' if len(enough) else 'over '}{row.observers:.0f}",
                "power": f"{row.power_population:.2f}",
                "hours each": f"{row.hours_each:.1f}",
                "hours in all": f"{row.hours:.0f}" if len(enough) else "-",
            }
        )
    return pd.DataFrame(rows)
