"""Finding the best-fitting curve by Newton's method, for thousands of small data sets at a time.

Newton's method treats the log likelihood near the current curve as a parabola-shaped hill, moves to
the top of that hill, and repeats.

A curve is given as (a, b, lapse): its intercept, slope and lapse rate. Its S-shaped function is
applied to z = a + b u, where u is the level, rescaled so that the tested levels run from -0.5 to
0.5. When performance rises steeply, many curves fit almost equally well. In terms of a and b they
lie along a straight line, which is easy for the search to follow.
"""

from typing import NamedTuple

import numpy as np

from analysis.psychometric.compiling import compiled, ln
from lab_common.arrays import Floats, Ints

Triple = tuple[float, float, float]
# How sharply the log likelihood bends: its second derivatives, with their signs flipped. They are
# by pairs of intercept (a), slope (b) and lapse rate (l), in the order aa, ab, bb, al, bl, ll.
Hessian = tuple[float, float, float, float, float, float]


# Do not rename this class. Numba's cache on disk refers to it by name, so every fit would fail for
# anyone who has an older cache.
class Problem(NamedTuple):
    """What all the data sets fitted in one call share: the levels, the curve's shape and limits."""

    u: Floats
    """The distinct stimulus levels, rescaled so that the tested ones run from -0.5 to 0.5."""
    level_of: Ints
    """For each row of counts, the index of its level in `u`. Rows at one level are added up."""
    table: Floats
    """A look-up table of the S-shaped function and its first two derivatives, (steps, 3)."""
    chance: float
    floor_per_lapse: float
    greatest_b: float
    least_lapse: float
    greatest_lapse: float
    tolerance: float


LEAST_B = 0.05
TABLE_Z = 24.0
TABLE_STEP = 1 / 128
# This stands for "no score", as it is below the log likelihood of any starting curve.
_LOWEST_SCORE = -1e30


@compiled
def _expand(
    problem: Problem, hits: Floats, misses: Floats, at: Triple, exact: bool
) -> tuple[float, Triple, Hessian]:
    """How well the curve `at` fits, and how that would change if its parameters were moved.

    Returns the log likelihood, its first derivatives (the gradient) and its second derivatives
    (the Hessian). Far from the best fit, the true second derivatives may describe a surface with no
    top to move to. With `exact` false, they are altered so that it has one.
    """
    u, table, lift = problem.u, problem.table, problem.floor_per_lapse
    a, b, lapse = at
    floor = problem.chance + lift * lapse
    span = 1 - floor - lapse
    value = ga = gb = gl = aa = ab = bb = al = bl = ll = 0.0
    for i in range(u.size):
        place = (min(max(a + b * u[i], -TABLE_Z), TABLE_Z) + TABLE_Z) / TABLE_STEP
        node = np.uint32(place + 0.5)
        dz = (place - node) * TABLE_STEP
        f2 = table[node, 2]
        f1 = table[node, 1] + f2 * dz
        f = table[node, 0] + (table[node, 1] + f1) * dz / 2
        psi = min(max(floor + span * f, 1e-12), 1 - 1e-12)
        value += hits[i] * ln(psi) + misses[i] * ln(1 - psi)
        per_hit, per_miss = 1 / psi, 1 / (1 - psi)
        score = hits[i] * per_hit - misses[i] * per_miss
        weight = hits[i] * per_hit**2 + misses[i] * per_miss**2
        rise, bend, per_lapse = span * f1, -score * span * f2, lift * (1 - f) - f
        zz = weight * rise**2 + (bend if exact else abs(bend))
        zl = weight * rise * per_lapse + (score * (1 + lift) * f1 if exact else 0.0)
        ga, gb, gl = ga + score * rise, gb + score * rise * u[i], gl + score * per_lapse
        aa, ab, bb = aa + zz, ab + zz * u[i], bb + zz * u[i] ** 2
        al, bl, ll = al + zl, bl + zl * u[i], ll + weight * per_lapse**2
    return value, (ga, gb, gl), (aa + 1e-9, ab, bb + 1e-9, al, bl, ll + 1e-9)


@compiled
def _step(at: Triple, gradient: Triple, hessian: Hessian, bounds: Triple) -> tuple[Triple, float]:
    """The next change to the curve's parameters, and the rise in log likelihood expected from it.

    The change leads to the top of the hill that the derivatives describe, as far as the limits on
    slope and lapse rate allow. If they describe a surface with no top, the rise is given as -1.
    """
    _, b, lapse = at
    greatest_b, least_lapse, greatest_lapse = bounds
    ga, gb, gl = gradient
    aa, ab, bb, al, bl, ll = hessian
    # The intercept a has no limits, so its best value follows from the other two parameters. It is
    # substituted out here, which leaves only the slope b and the lapse rate to keep within limits.
    gb, gl = gb - ga * ab / aa, gl - ga * al / aa
    bb, bl, ll = bb - ab * ab / aa, bl - ab * al / aa, ll - al * al / aa
    if (lapse <= least_lapse and gl <= 0) or (lapse >= greatest_lapse and gl >= 0):
        ll = 1e30
    if aa <= 0 or bb <= 0 or bb * ll <= bl * bl:
        return (0.0, 0.0, 0.0), -1.0
    dl = (gl * bb - gb * bl) / (bb * ll - bl * bl)
    db = 0.0
    for _ in range(2):
        dl = min(max(dl, least_lapse - lapse), greatest_lapse - lapse)
        db = min(max((gb - bl * dl) / bb, max(LEAST_B, b / 2) - b), min(greatest_b, 2 * b) - b)
        dl = min(max((gl - bl * db) / ll, least_lapse - lapse), greatest_lapse - lapse)
    gain = ga * ga / aa / 2 + db * (gb - bb * db / 2 - bl * dl) + dl * (gl - ll * dl / 2)
    return ((ga - ab * db - al * dl) / aa, db, dl), gain


@compiled
def _optimise(problem: Problem, hits: Floats, misses: Floats, at: Triple) -> tuple[float, Triple]:
    """Improve the curve `at` step by step, until it fits no better.

    A step that makes the fit worse is shortened and tried again. Returns the final log likelihood,
    and the curve's (intercept, slope, lapse rate).
    """
    value, shrink, exact = -1e300, 0.0, True
    step = (0.0, 0.0, 0.0)
    bounds = (problem.greatest_b, problem.least_lapse, problem.greatest_lapse)
    for _ in range(200):
        trial = (at[0] + shrink * step[0], at[1] + shrink * step[1], at[2] + shrink * step[2])
        reached, gradient, hessian = _expand(problem, hits, misses, trial, exact)
        if reached < value - 1e-11:
            shrink /= 3
            continue
        at, value = trial, reached
        step, gain = _step(at, gradient, hessian, bounds)
        if gain < 0 and exact:
            exact = False
            continue
        # The fit has all but stopped improving, so this last step is taken without testing it.
        if gain < problem.tolerance:
            return value + max(gain, 0.0), (at[0] + step[0], at[1] + step[1], at[2] + step[2])
        shrink, exact = 1.0, True
    return value, at


@compiled
def maximise(
    problem: Problem,
    k: Ints,
    n: Ints,
    starts: Floats,
    log_psi: Floats,
    bands: Ints,
    margin: float,
) -> Floats:
    """Find each data set's best-fitting curve, as rows of (intercept, slope, lapse rate).

    `k` and `n` are the numbers correct and of trials, (rows, data sets); `n` may have one column.
    `starts`, (starts, 3), holds the curves to start from. `log_psi`, (2, levels, starts), holds the
    log probability of a right and of a wrong answer under each of them.

    A search can get stuck at a curve that is only better than its neighbours, so several may be
    run. The indices `bands` split the starting curves into ranges of slope. A search is run from
    the best curve of each range, unless its log likelihood is more than `margin` below the best fit
    so far.
    """
    hits, misses = _totals(problem, k, n)
    leaders, scores = _best_starts(hits, misses, log_psi, bands)
    found = np.empty((k.shape[1], 3))
    own_hits, own_misses = np.empty(len(hits)), np.empty(len(hits))
    for j in range(len(found)):
        for i in range(len(hits)):
            own_hits[i], own_misses[i] = hits[i, j], misses[i, j]
        best = -1e300
        for _ in range(len(scores)):
            band = 0
            for other in range(len(scores)):
                if scores[other, j] > scores[band, j]:
                    band = other
            if scores[band, j] < best - margin:
                break
            # Mark this range of slopes as done, so that it is not chosen again.
            scores[band, j] = _LOWEST_SCORE
            leader = leaders[band, j]
            start = (starts[leader, 0], starts[leader, 1], starts[leader, 2])
            value, at = _optimise(problem, own_hits, own_misses, start)
            if value > best + problem.tolerance / 20:
                best = value
                found[j, 0], found[j, 1], found[j, 2] = at
    return found


@compiled
def _totals(problem: Problem, k: Ints, n: Ints) -> tuple[Floats, Floats]:
    """The numbers of right and of wrong answers at each level, both (levels, data sets)."""
    shape = (problem.u.size, k.shape[1])
    hits, misses = np.zeros(shape), np.zeros(shape)
    for row, i in enumerate(problem.level_of):
        for j in range(k.shape[1]):
            hits[i, j] += k[row, j]
            misses[i, j] += n[row, min(j, n.shape[1] - 1)] - k[row, j]
    return hits, misses


@compiled
def _best_starts(hits: Floats, misses: Floats, log_psi: Floats, bands: Ints) -> tuple[Ints, Floats]:
    """Find which starting curve in each range of slopes (`bands`) best fits each data set.

    Returns those curves' indices and their log likelihoods, both (bands, data sets). The inner
    loops run over the data sets in 32-bit floats, so that the processor can do several at a time.
    """
    hits, misses = hits.astype(np.float32), misses.astype(np.float32)
    count = hits.shape[1]
    leaders = np.zeros((len(bands) - 1, count), np.int32)
    highest = np.full(leaders.shape, _LOWEST_SCORE, np.float32)
    scores = np.empty(count, np.float32)
    for band in range(len(leaders)):
        for start in range(bands[band], bands[band + 1]):
            for j in range(count):
                scores[j] = 0
            for i in range(len(hits)):
                log_hit, log_miss = log_psi[0, i, start], log_psi[1, i, start]
                for j in range(count):
                    scores[j] += hits[i, j] * log_hit + misses[i, j] * log_miss
            for j in range(count):
                leaders[band, j] = start if scores[j] > highest[band, j] else leaders[band, j]
                highest[band, j] = max(scores[j], highest[band, j])
    return leaders, highest
