"""How near the fits come to the optimum, and to psignifit 2.5.6. About 3 minutes.

python benchmarks/fitting_accuracy.py
"""

import sys

import numpy as np
import pandas as pd
from fitting_common import PEER, REAL, print_table, real_sets, run_peer, simulated_sets
from scipy.optimize import minimize
from scipy.special import xlogy

from analysis.psychometric import Options, fit
from analysis.psychometric.likelihood import Counts, Fitter


def deviance(parameters, x, k, n):
    """Of the Weibull with ln α, ln β and lapse, summed over the last axis."""
    location, log_slope, lapse = parameters
    z = np.minimum(np.exp(log_slope) * (x - location), 5)
    miss = np.maximum(lapse + (0.5 - lapse) * np.exp(-np.exp(z)), 1e-14)
    return 2 * (xlogy(k, k / n / (1 - miss)) + xlogy(n - k, (1 - k / n) / miss)).sum(axis=-1)


def slow_optimum(x, k, n):
    """SciPy's L-BFGS-B from the best point of a fine grid at each of eight slopes."""
    found = []
    for slope in np.array([1.5, 3, 5, 8, 13, 25, 60, 200]) / np.ptp(x):
        near_levels = np.unique(x)[:, None] + np.linspace(-1.5, 3, 10) / slope
        locations = np.r_[np.linspace(x.min() - 0.5, x.max() + 0.5, 60), near_levels.ravel()]
        grid = np.reshape(np.meshgrid(locations, np.log(slope), np.linspace(0, 0.05, 6)), (3, -1))
        start = grid[:, deviance(grid[..., None], x, k, n).argmin()]
        bounds = [(None, None), (-5, 9), (0, 0.05)]
        found.append(minimize(deviance, start, (x, k, n), "L-BFGS-B", bounds=bounds).fun)
    return min(found)


def refits(name, sets, runs):
    """Both fitters, on resamples that the peer draws."""
    deviances = []
    for level, k, n, _ in sets:
        order = np.lexsort((k, n, level))  # the order that Counts keeps
        level, k, n = level[order], k[order], n[order]
        if (peer := run_peer(level, k, n, "r_sim", "st_sim", runs=runs)) is None:
            continue
        resamples, x = np.array(peer["r_sim"], int), np.log(level)
        fitter = Fitter(Counts.checked(level, k, n, None, Options()), Options(max_lapse=0.05))
        curves = fitter.refit(resamples.T.copy(), n[:, None])
        parameters = np.array([curves.location, np.log(curves.slope), curves.lapse])
        ours = deviance(parameters[..., None], x, resamples, n)
        slow = [slow_optimum(x, resample, n) for resample in resamples]
        deviances += zip(ours, np.array(peer["st_sim"])[:, 0], slow, strict=True)
    deviances = np.array(deviances)
    near = deviances - deviances.min(axis=1, keepdims=True) <= 0.1
    return name, len(near), *(f"{100 * share:.2f}" for share in near.mean(axis=0))


def reference_fits():
    excess = []
    for row in pd.read_csv(REAL / "expected_psignifit256.csv").itertuples():
        data = pd.read_csv(REAL / f"{row.dataset}.csv")
        if "observer" in data:
            data = data[(data.observer == row.observer) & (data.condition == row.condition)]
        found = fit(
            data.level,
            data.n_correct,
            data.n_trials,
            Options(sigmoid=row.shape.lower(), max_lapse=0.05),
        )
        excess.append(found.deviance - np.nanmin([row.deviance, row.deviance_scipy_multistart]))
    print_table(
        ["Reference fits", "Our deviance above the best, at most"],
        [(len(excess), f"{np.max(excess):.6f}")],
    )


if __name__ == "__main__":
    if not PEER:
        sys.exit("This benchmark needs psignifit 2.5.6: apt-get install psignifit")
    rows = [refits("Simulated", simulated_sets(150, seed=1), 16)]
    if real := real_sets():
        reference_fits()
        rows.append(refits("Real", real, 30))
    print("Refits (%) within 0.1 deviance of the best of the three\n")
    print_table(["Data", "Refits", "Ours", "psignifit 2.5.6", "Slow multi-start"], rows)
