"""Psychometric functions for forced-choice data, after Wichmann and Hill (2001).

These words recur throughout the package:

- A *level* is a stimulus strength. A *blank* is a trial with no stimulus: level 0 on the log scale.
- A *row* of counts is a level, with its number of trials and of correct answers.
- The *fitted axis* is ln(level) on the log scale, and the level itself on the linear scale.
- A *criterion* is the proportion correct, such as 0.75, at which a threshold is read.
- The *deviance* says how badly a curve fits the counts. It is 0 for a perfect fit.
- A *resample* is a simulated repeat of the experiment, with answers drawn from the fitted curve.
- A threshold is *valid* if its status is `ok`.
- A *bound* is a result known only to lie above or below some limit, as when a threshold lies beyond
  the tested levels.
"""

from analysis.psychometric.fitting import fit, fit_from_posterior, sensitivity
from analysis.psychometric.groups import Group, Tables, fit_groups, tabulate
from analysis.psychometric.intervals import Estimate
from analysis.psychometric.result import Fit, p_elevation, threshold_elevation
from analysis.psychometric.status import MEANINGS, Status
from lab_common.psychometric.options import Options

__all__ = [
    "MEANINGS",
    "Estimate",
    "Fit",
    "Group",
    "Options",
    "Status",
    "Tables",
    "fit",
    "fit_from_posterior",
    "fit_groups",
    "p_elevation",
    "sensitivity",
    "tabulate",
    "threshold_elevation",
]
