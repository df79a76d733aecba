"""The posterior over Weibull functions, under the prior that adaptive placement uses.

A bootstrap holds the levels fixed, which they are not when each follows from earlier answers.
A posterior depends on the likelihood alone, and that is the same however levels were chosen.
"""

from dataclasses import replace

import numpy as np

from analysis.psychometric.fitting import fit_from_posterior
from analysis.psychometric.likelihood import Counts
from analysis.psychometric.posterior import grid_draws
from analysis.psychometric.result import Fit
from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError
from lab_common.psychometric.curve import Curve, Weibull
from lab_common.psychometric.options import DEFAULTS, Options
from lab_common.psychometric.prior import prior


def posterior_draws(
    level: Floats,
    n_correct: Ints,
    n_trials: Ints,
    draws: int,
    rng: np.random.Generator,
    options: Options = DEFAULTS,
) -> Weibull:
    """Equally weighted draws, each field (draws,), given counts per level, each (levels,)."""

    def curves(*points: Floats) -> tuple[Curve, Floats]:
        grid = np.broadcast_arrays(*points[:2], 0)  # with the lapse rate apart, F is taken once
        observers, log_prior = prior(np.array(grid), level.min(), level.max())
        lapse = np.interp(points[2], [0, 1], options.lapse_bounds)
        return replace(observers.curve, lapse=lapse), log_prior

    found = grid_draws(curves, np.log(level), n_correct, n_trials, draws, rng)
    return Weibull(np.exp(found.location), found.slope, found.lapse)


def fit_adaptive(
    level: Floats,
    n_correct: Ints,
    n_trials: Ints,
    options: Options,
    *,
    block: Ints | None = None,
    key: str = "",
) -> Fit:
    """`fit` for adaptively placed trials: the posterior's mean and central intervals."""
    if (options.sigmoid, options.scale, options.chance, options.sign) != ("weibull", "log", 0.5, 1):
        raise InputError(
            "Adaptive trials are fitted with the function that placed them, a rising 2AFC Weibull "
            'of log level. Set sigmoid = "weibull", and leave the rest of its shape alone.'
        )
    counts = Counts.checked(level, n_correct, n_trials, block, options)
    rng = counts.generator(options.seed, f"posterior {key}")
    draws = posterior_draws(*counts.by_level(), options.bootstrap, rng, options)
    curves = {"log_location": np.log(draws.scale), "slope": draws.slope, "lapse": draws.lapse}
    return fit_from_posterior(level, n_correct, n_trials, options, **curves, block=block, key=key)
