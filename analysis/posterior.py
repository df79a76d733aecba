"""The posterior over Weibull functions, under the prior that adaptive placement uses.

A bootstrap holds the levels fixed, which they are not when each follows from earlier answers.
A posterior depends on the likelihood alone, and that is the same however levels were chosen.
"""

import numpy as np

from analysis.psychometric import Fit, Options, fit_from_posterior
from experiment.sessions.adaptive import cell_centres, prior
from experiment.weibull import Weibull
from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError

_PASSES = ((41, 9, 3), (25, 15, 5), (45, 25, 8))  # each grid closes in on the mass of the last


def posterior_draws(
    level: Floats, n_correct: Ints, n_trials: Ints, draws: int, rng: np.random.Generator
) -> Weibull:
    """Equally weighted draws, each field (draws,), given counts per level, each (levels,)."""
    span = level.min(), level.max()
    low, high = np.zeros((3, 1)), np.ones((3, 1))
    for shape in _PASSES:
        points, cell = low + (high - low) * cell_centres(*shape), (high - low) / np.c_[[*shape]]
        grid, log_prior = prior(points, *span)
        p = grid.proportion_correct(level[:, None])
        log_posterior = log_prior + n_correct @ np.log(p) + (n_trials - n_correct) @ np.log1p(-p)
        weight = np.exp(log_posterior - log_posterior.max())
        likely = points[:, weight > 1e-5]
        low = np.maximum(likely.min(axis=1, keepdims=True) - 1.5 * cell, 0)
        high = np.minimum(likely.max(axis=1, keepdims=True) + 1.5 * cell, 1)
    chosen = points[:, rng.choice(weight.size, draws, p=weight / weight.sum())]
    return prior(chosen + cell * rng.uniform(-0.5, 0.5, chosen.shape), *span)[0]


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
    if options.sigmoid != "weibull":
        raise InputError(
            "Adaptive trials are fitted with the function that placed them. "
            'In study.toml, set sigmoid = "weibull".'
        )
    levels, of_row = np.unique(level, return_inverse=True)
    k, n = (np.bincount(of_row, counts).astype(int) for counts in (n_correct, n_trials))
    rng = np.random.default_rng([options.seed, *key.encode(), *k])
    draws = posterior_draws(levels, k, n, options.bootstrap, rng)
    return fit_from_posterior(
        level,
        n_correct,
        n_trials,
        options,
        log_location=np.log(draws.scale),
        slope=draws.slope,
        lapse=draws.lapse,
        block=block,
        key=key,
    )
