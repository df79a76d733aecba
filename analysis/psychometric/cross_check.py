"""The method `bayes`, which fits with the psignifit package.

That package shares no code with ours, so its results are an independent check of our fits.
"""

import warnings

import numpy as np

from analysis.psychometric.likelihood import Fitter
from lab_common.psychometric.curve import SIGMOIDS, Curve
from lab_common.psychometric.grid import random_places
from lab_common.psychometric.options import CAREFUL_LAPSE

_NAMES = {"weibull": "gumbel", "logistic": "logistic", "normal": "norm"}
# psignifit searches a coarse grid and then a finer one. These are the numbers of values that each
# grid tries for each parameter: "lambda" is the lapse rate, and "eta" the variation beyond chance.
# Its default grids have a hundred times as many points, which are needed only if there are many
# trials.
_STEPS = (
    {"eta": 4, "lambda": 2, "threshold": 25, "width": 12},
    {"eta": 7, "lambda": 4, "threshold": 22, "width": 16},
)


def psignifit_draws(fitter: Fitter, rng: np.random.Generator) -> Curve:
    """Fit with psignifit, and return many plausible curves, drawn from its posterior.

    Its beta-binomial model lets answers vary more than by chance. The lapse rate gets the same
    limits as in our own fits.
    """
    from psignifit import psignifit  # slow to import

    counts, options = fitter.counts, fitter.options
    rows = np.column_stack([options.sign * fitter.x, counts.n_correct, counts.n_trials])
    finer = int(np.clip(np.sqrt(counts.n_trials.sum() / 200), 1, 3))
    first, second = ({name: finer * n for name, n in steps.items()} for steps in _STEPS)
    least, most = options.lapse_bounds
    second["lambda"] *= max(round(most / CAREFUL_LAPSE), 1)
    bounds = {"lambda": (least, most)}
    has_free_floor = options.floor_per_lapse and least < most
    if not has_free_floor:
        bounds["gamma"] = (options.chance + options.floor_per_lapse * least,) * 2
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        result = psignifit(
            rows[np.isfinite(fitter.x)],
            sigmoid=_NAMES[options.sigmoid],
            experiment_type="equal asymptote" if has_free_floor else "yes/no",
            bounds=bounds,
            steps_moving_bounds=first,
            grid_steps=second,
            max_bound_value=1e-5,
            # psignifit returns its whole posterior only in debug mode.
            debug=True,
        )
    mass = result.debug["posteriors"]
    axes = dict(sorted(result.parameter_values.items()))
    if has_free_floor:
        del axes["gamma"]
    places = random_places(mass, options.bootstrap, rng)
    draws = {
        name: np.interp(place, np.arange(len(values)), values)
        for (name, values), place in zip(axes.items(), places, strict=True)
    }
    # Convert psignifit's threshold and width to our location and slope. Its threshold is where the
    # curve has made half of its rise, and its width is the distance from 5% to 95% of the rise.
    low, middle, high = SIGMOIDS[options.sigmoid].quantile(np.array([0.05, 0.5, 0.95]))
    slope = options.sign * (high - low) / draws["width"]
    location = options.sign * draws["threshold"] - middle / slope
    return Curve(location, slope, draws["lambda"], options)
