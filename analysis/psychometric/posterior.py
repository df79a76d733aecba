"""Posterior draws: those of the psignifit package, and what any of them say of a threshold."""

import numpy as np

from analysis.psychometric.intervals import Replicates
from analysis.psychometric.likelihood import Fitter
from experiment.curve import SIGMOIDS, Curve
from lab_common.arrays import Floats

_PSIGNIFIT_NAMES = {"weibull": "gumbel", "logistic": "logistic", "normal": "norm"}


def psignifit_draws(fitter: Fitter, rng: np.random.Generator) -> Curve:
    """Functions drawn from psignifit's beta-binomial posterior, under its default priors.

    Its own intervals are of no use here: they are for F = 0.5 whatever the lapse rate.
    """
    from psignifit import psignifit  # slow to import

    counts, options = fitter.counts, fitter.options
    rows = np.column_stack([options.sign * fitter.x, counts.n_correct, counts.n_trials])
    with np.errstate(all="ignore"):  # its search for the mode, which we do not use, strays
        result = psignifit(
            rows[np.isfinite(fitter.x)],
            experiment_type=f"{options.alternatives}AFC",
            sigmoid=_PSIGNIFIT_NAMES[options.sigmoid],
            bounds={"lambda": options.lapse_bounds},
            verbose=False,
            debug=True,
        )
    mass = result.debug["posteriors"]
    cells = np.unravel_index(rng.choice(mass.size, options.bootstrap, p=mass.ravel()), mass.shape)
    draws = {}
    for (name, grid), cell in zip(sorted(result.parameter_values.items()), cells, strict=True):
        within_cell = cell + rng.uniform(-0.5, 0.5, cell.size)
        draws[name] = np.interp(within_cell, np.arange(len(grid)), grid)
    # Its threshold is where F = 0.5, and its width runs from F = 0.05 to 0.95.
    low, middle, high = SIGMOIDS[options.sigmoid].quantile(np.array([0.05, 0.5, 0.95]))
    slope = (high - low) / draws["width"]
    location = draws["threshold"] - middle / slope
    return Curve(options.sign * location, options.sign * slope, draws["lambda"], options)


def mean_curve(draws: Curve) -> Curve:
    """Thresholds are linear in 1 / slope, so this function runs through their means."""
    slope = 1 / np.mean(1 / draws.slope)
    return Curve(draws.location.mean(), slope, draws.lapse.mean(), draws.options)


def as_replicates(draws: Floats) -> Replicates:
    mean = float(draws.mean())
    return Replicates(mean, draws, mean, np.zeros_like(draws), draws.var())
