"""Psychometric functions for forced-choice data, after Wichmann and Hill (2001)."""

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
