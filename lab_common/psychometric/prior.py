"""Priors over psychometric functions: uniform in location, and log-normal in slope."""

from typing import Any, NamedTuple

import numpy as np

from lab_common.arrays import Floats, Ints
from lab_common.psychometric.curve import Curve
from lab_common.psychometric.grid import Grid, Limits
from lab_common.psychometric.options import Options

USUAL_RISE = 5.5
"""How far the sigmoid's argument z typically rises from the lowest level tested to the highest.

It is about 4 in a staircase, and 9 in the paper's design.
"""
_REACH_SD = 2.5  # the grid covers log slopes within this many SDs of the prior's mean


class Prior(NamedTuple):
    locations: Limits
    median_slope: float
    log_slope_sd: float

    def grid(self, options: Options, **how: Any) -> Grid:
        middle, reach = np.log(self.median_slope), _REACH_SD * self.log_slope_sd
        return Grid.over(self.locations, (middle - reach, middle + reach), options, **how)

    def log_density(self, grid: Grid) -> Floats:
        """(slopes, lapse rates) the log prior of the grid's cells, up to a constant."""
        z = (grid.axes[1] - np.log(self.median_slope)) / self.log_slope_sd
        return grid.log_lapse_prior() - z[:, None] ** 2 / 2

    def posterior_draws(
        self, x: Floats, n_correct: Ints, n_trials: Ints, options: Options, rng: np.random.Generator
    ) -> Curve:
        """Draw random psychometric functions from the posterior, given counts at the levels x."""
        grid, log_posterior = self.grid(options).zoomed(x, n_correct, n_trials, self.log_density)
        return grid.draws(log_posterior, options.bootstrap, rng)


def placement_prior(lowest: float, highest: float) -> Prior:
    """The prior for placing adaptive trials and fitting them, given the extreme log levels.

    It reaches well past those levels, so that a threshold outside them shows as such. Its slopes
    range widely, as the slope of face discrimination may be as shallow as 1.
    """
    return Prior((lowest - np.log(3), highest + np.log(3)), 2.2, 0.6)


def vague_prior(lowest: float, highest: float) -> Prior:
    """A broad prior that depends only on the lowest and highest level, on the fitted axis."""
    width = highest - lowest
    return Prior((lowest - width / 2, highest + width / 2), USUAL_RISE / width, 1.0)
