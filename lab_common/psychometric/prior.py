"""Priors: how plausible each psychometric function is taken to be before any answers are seen.

All locations within a range are equally plausible, and the log of the slope is normally
distributed.
"""

from typing import Any, NamedTuple

import numpy as np

from lab_common.arrays import Floats, Ints
from lab_common.psychometric.curve import Curve
from lab_common.psychometric.grid import Grid, Limits
from lab_common.psychometric.options import Options

USUAL_RISE = 5.5
"""A typical curve's slope, multiplied by the width of the range of levels that is tested.

Dividing it by a study's range gives a first guess at the slope. It is about 4 if levels are chosen
by a staircase procedure, and 9 in the paper's design.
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
        """How plausible the grid's curves are before any data, as (slopes, lapse rates).

        The values are log probabilities, up to a constant. All positions are equally plausible.
        """
        z = (grid.axes[1] - np.log(self.median_slope)) / self.log_slope_sd
        return grid.log_lapse_prior() - z[:, None] ** 2 / 2

    def posterior_draws(
        self, x: Floats, n_correct: Ints, n_trials: Ints, options: Options, rng: np.random.Generator
    ) -> Curve:
        """Draw random curves, each as often as it is probable given this prior and the answers.

        `x` holds the levels of the counts, as ln(level) if the scale is logarithmic.
        """
        grid, log_posterior = self.grid(options).zoomed(x, n_correct, n_trials, self.log_density)
        return grid.draws(log_posterior, options.bootstrap, rng)


def placement_prior(lowest: float, highest: float) -> Prior:
    """The prior that is used to choose levels from earlier answers, and to fit those trials.

    `lowest` and `highest` are the logs of the lowest and highest level. The curve may lie up to a
    factor of 3 beyond them, so that a threshold outside that range is not forced into it. The
    slopes range widely, as the slope of face discrimination may be as shallow as 1.
    """
    return Prior((lowest - np.log(3), highest + np.log(3)), 2.2, 0.6)


def vague_prior(lowest: float, highest: float) -> Prior:
    """A prior that assumes little: the curve lies near the tested levels, and rises over them.

    `lowest` and `highest` are the ends of the tested range, as ln(level) if the scale is log.
    """
    width = highest - lowest
    return Prior((lowest - width / 2, highest + width / 2), USUAL_RISE / width, 1.0)
