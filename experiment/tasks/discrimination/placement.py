"""Adaptive placement: choosing each trial's level so as to learn most about the thresholds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lab_common.arrays import Floats, Ints
from lab_common.psychometric.options import CAREFUL_LAPSE, CRITERIA, Options
from lab_common.psychometric.prior import placement_prior

CANDIDATE_LEVELS = 29  # the paper's eight levels, and three more in each gap
EASY_EVERY = 16  # one trial in this many is at the highest level, as only there do lapses show
_GRID_SHAPE = (61, 9, 2)


class Placer:
    """Chooses one condition's stimulus levels, between the lowest and highest of its fixed ones.

    Its choices follow from the trials so far and nothing else, so a later session can carry on
    exactly by feeding it the logged answers. For simulations it can serve several `observers` at
    once, with a level and a response for each.
    """

    def __init__(self, levels: Sequence[float], options: Options, observers: int = 1) -> None:
        """`options` are those of the analysis. Only the limits that they put on lapses are used."""
        lowest, highest = min(levels), max(levels)
        spaced = np.geomspace(lowest, highest, CANDIDATE_LEVELS)
        self.levels = np.unique(np.clip([float(f"{x:.4g}") for x in spaced], lowest, highest))
        prior = placement_prior(*np.log([lowest, highest]))
        weibull = Options(max_lapse=options.max_lapse, method=options.method)
        self.grid = grid = prior.grid(weibull, shape=_GRID_SHAPE)
        curves, cells = grid.curves, np.ones(grid.shape)
        p = curves.psi(np.log(self.levels)[:, None, None, None]).reshape(len(self.levels), -1)
        self._likelihood = np.stack([1 - p, p])
        # Levels are chosen to measure the thresholds at 75% and 90% correct. An observer who often
        # lapses never gets to 90%. For them, aim at the level where they would if they lapsed less,
        # which still measures how steep their curve is.
        careful = replace(curves, lapse=np.minimum(curves.lapse, CAREFUL_LAPSE))
        thresholds = curves.threshold(CRITERIA[0]), careful.threshold(CRITERIA[1])
        self._log_thresholds = np.reshape(thresholds, (len(CRITERIA), -1))
        self._moments = np.concatenate([p, *(p * t for t in self._log_thresholds)]).T
        weight = (np.exp(prior.log_density(grid)) * cells).ravel()
        self._posterior = np.tile(weight / weight.sum(), (observers, 1))
        self._trials = 0

    def choose(self) -> Floats:
        """The level at which the next answer should tell most about the 75% and 90% thresholds.

        It leaves the least expected posterior variance, summed over the two log thresholds. That is
        also the level whose answer moves their estimates most, which is how it is found: it
        maximises Cov(threshold, correct)² / Var(correct).
        """
        if self._trials % EASY_EVERY == 0:
            return np.full(len(self._posterior), self.levels[-1])
        moments = (self._posterior @ self._moments).reshape(-1, 1 + len(CRITERIA), len(self.levels))
        p = moments[:, :1]
        means = self._posterior @ self._log_thresholds.T
        gain = (moments[:, 1:] - means[..., None] * p) ** 2 / (p * (1 - p))
        return self.levels[gain.sum(axis=1).argmax(axis=1)]

    def update(self, level: ArrayLike, correct: ArrayLike) -> None:
        self._posterior *= self._likelihood[np.asarray(correct, dtype=int), self._index(level)]
        self._posterior /= self._posterior.sum(axis=1, keepdims=True)
        # Keep probabilities from getting extremely close to 0. Processors multiply such (subnormal)
        # numbers a hundred times more slowly.
        self._posterior += 1e-200
        self._trials += 1

    def simulate_trials(
        self, proportion_correct: Callable[[Floats], Floats], trials: int, rng: np.random.Generator
    ) -> tuple[Ints, Ints]:
        """Run simulated trials. Returns n_correct and n_trials, each (observers, levels)."""
        rows = np.arange(len(self._posterior))
        n_correct, n_trials = np.zeros((2, len(rows), len(self.levels)), dtype=int)
        for _ in range(trials):
            level = self.choose()
            correct = rng.random(len(rows)) < proportion_correct(level)
            self.update(level, correct)
            n_correct[rows, self._index(level)] += correct
            n_trials[rows, self._index(level)] += 1
        return n_correct, n_trials

    def _index(self, level: ArrayLike) -> Ints:
        return abs(np.log(np.asarray(level)[..., None] / self.levels)).argmin(axis=-1)
