"""Generating many random templates that could explain an observer's answers in the search.

Their mean is the estimate of the template, and their spread shows how uncertain it is. They are
draws from the posterior, made by a standard sampler called Hamiltonian Monte Carlo.

The main unknown is called w. It is the template divided by the observer's threshold, so its weights
are larger for a more sensitive observer. The observer's slope, lapse rate and side bias are
estimated along with it. The answers also adjust the prior: if they point to a smooth template, for
example, then smooth templates count as more plausible.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from experiment.tasks.search.model import (
    TYPICAL_LAPSE,
    TYPICAL_SLOPE,
    Choices,
    Prior,
    p_choice,
    relative_sds,
)
from experiment.tasks.search.probes import ProbeChooser
from experiment.tasks.search.space import STEPS, SearchSpace
from lab_common.arrays import Floats

CHAINS, WARM_UP, DRAWS, LEAPFROG_STEPS = 12, 40, 60, 12
MAX_R_HAT = 1.1
# The sampler's independent runs (chains) agree if their cosines differ little, compared with the SD
# within a run. An SD below this counts as this, as runs whose cosines differ by half of it give the
# same image.
_NEGLIGIBLE_SD = 0.03
# How long to sample, in multiples of DRAWS. Each is tried in turn until the runs agree.
_RUN_LENGTHS = (1, 2, 4, 8)
# How far six unknowns are expected to stray from their typical values (their prior SDs). The first
# three describe the observer: the log slope, the logit of twice the lapse rate, and the logit of
# the chance that a guess is "right" and not "left". The last three describe the template: the log
# size of what lies off the classifiers' axes, how strongly that favours the components in which
# faces vary most (an exponent of their SD), and the log size of its smooth blobs.
_SDS = np.array([0.4, 1.0, 1.0, 1.0, 0.4, 1.0])


class _Model:
    """Scores how well a possible observer fits the answers and the prior (the log posterior).

    A "point" is one possible observer. It holds the multiplier of each image in their template, and
    then the six unknowns listed at `_SDS`. Each number is divided by its prior SD, so that every
    prior is a standard normal.
    """

    def __init__(self, space: SearchSpace, choices: Choices, norm: float) -> None:
        signs = np.where(choices.chose_plus, 1, -1)
        prior = Prior.of(space)
        chosen = choices.coordinates * signs[:, None] / STEPS
        self._chosen = (chosen @ prior.parts.T).astype(np.float32)
        self._side = np.where(choices.plus_on_right, signs, -signs).astype(np.float32)
        self.parts, self.sds = prior.parts, norm * prior.sds
        first_face = len(space.axis_shares)
        first_smooth = first_face + len(space.face_sds)
        self._features = np.zeros((3, len(self.sds)))
        self._features[0, first_face:] = 1
        self._features[1, first_face:first_smooth] = np.log(relative_sds(space))
        self._features[2, first_smooth:] = 1

    def weights(self, points: Floats) -> tuple[Floats, Floats]:
        """Turn the sampler's points into the multipliers of the images that make up a template.

        Returns those multipliers and their prior SDs. Each is (chains, parts), with a row for each
        run of the sampler and a column for each image.
        """
        sds = self.sds * np.exp(points[:, -3:] * _SDS[-3:] @ self._features)
        return points[:, : -len(_SDS)] * sds, sds

    def log_density(self, points: Floats) -> tuple[Floats, Floats]:
        """Score how plausible some guesses at the observer are, and how each could be improved.

        A guess is a list of numbers, and each run (chain) of the sampler has one. Returns each
        guess's log posterior, (chains,), and how that changes with each number, (chains, numbers).
        """
        w, sds = self.weights(points)
        p, by_evidence, by_traits = self._scores(points, w)
        by_w = by_evidence @ self._chosen
        by_rest = np.column_stack([*by_traits.sum(axis=2), by_w * w @ self._features.T])
        gradient = np.hstack([by_w * sds, by_rest * _SDS]) - points
        return np.log(p).sum(axis=1, dtype=float) - (points**2).sum(axis=1) / 2, gradient

    def information(self, points: Floats) -> Floats:
        """Estimate how tightly the answers pin down each unknown, to size the sampler's steps.

        The result approximates the posterior's precision (inverse covariance) matrix. It is the
        prior's precision, plus the outer product of each trial's log-likelihood gradient.
        """
        w, sds = self.weights(points)
        _, by_evidence, by_traits = self._scores(points, w)
        total = np.eye(points.shape[1])
        for chain in range(len(points)):
            by_w = by_evidence[chain, :, None] * self._chosen
            by_rest = np.column_stack([*by_traits[:, chain], by_w * w[chain] @ self._features.T])
            scores = np.hstack([by_w * sds[chain], by_rest * _SDS])
            total += scores.T @ scores / len(points)
        return total

    def _scores(self, points: Floats, w: Floats) -> tuple[Floats, Floats, Floats]:
        """Each answer's probability, (chains, trials), and the derivatives of its logarithm.

        The derivatives say how a small change in the observer would make each answer more or less
        likely. The first is with respect to `evidence`: how strongly the template favours the face
        that was chosen. The others are with respect to the slope, the lapse rate and the side bias,
        each on the log or logit scale of its prior.
        """
        traits = (points[:, -6:-3] * _SDS[:3]).T[..., None].astype(np.float32)
        slope = TYPICAL_SLOPE * np.exp(traits[0])
        lapse = expit(float(logit(2 * TYPICAL_LAPSE)) + traits[1]) / 2
        right = expit(traits[2])
        guess = 0.5 + self._side * (right - 0.5)
        evidence = w.astype(np.float32) @ self._chosen.T
        size = abs(evidence) + 1e-6
        log_power = np.minimum(slope * np.log(size), 4)
        power = np.exp(log_power)
        p = p_choice(evidence, power, lapse, guess)
        missed = np.exp(-power)
        by_seen = ((evidence > 0) - guess) / p
        by_log_power = by_seen * (1 - 2 * lapse) * missed * power
        by_traits = [
            by_log_power * log_power,
            by_seen * (missed - 1) * (2 * lapse * (1 - 2 * lapse)),
            (2 * lapse + (1 - 2 * lapse) * missed) / p * self._side * (right * (1 - right)),
        ]
        return p, by_log_power * slope / np.copysign(size, evidence), np.array(by_traits)


def template_draws(space: SearchSpace, choices: Choices) -> Floats | None:
    """Draw random templates that fit the observer's answers, from the posterior.

    Returns (draws, dimensions) templates of length 1, or None if the sampler's independent runs
    (chains) never agree.
    """
    rng = np.random.default_rng(0)
    chooser = ProbeChooser(space)
    chooser.replay(choices)
    mean, covariance, norm = chooser.belief
    model = _Model(space, choices, norm)
    starts = rng.multivariate_normal(mean, covariance, CHAINS, method="cholesky")
    points = starts @ np.linalg.pinv(model.sds[:, None] * model.parts)
    points = np.hstack([points, np.zeros((CHAINS, len(_SDS)))])
    leap = 0.15
    for length in _RUN_LENGTHS:
        draws = []
        for turn in range(WARM_UP + length * DRAWS):
            if turn <= WARM_UP and turn % 10 == 0:
                whitening = np.linalg.inv(np.linalg.cholesky(model.information(points)))
            points, accepted = _move(model.log_density, points, leap * whitening, rng)
            if turn < WARM_UP:
                leap *= np.exp(0.5 * (accepted - 0.75))
            else:
                draws.append(model.weights(points)[0] @ model.parts)
        w = np.array(draws) / np.linalg.norm(draws, axis=2, keepdims=True)
        # Stop once the sampler's independent runs agree on the numbers that are reported: the
        # template's cosines with the classifiers' axes, and with the mean of all the draws.
        cosines = np.dstack([w[..., : len(space.axis_shares)], w @ w.mean(axis=(0, 1))])
        if split_r_hat(cosines, _NEGLIGIBLE_SD).max() < MAX_R_HAT:
            return np.concatenate(w)
    return None


def split_r_hat(draws: Floats, least_sd: float = 0) -> Floats:
    """Measure whether a sampler's independent runs (chains) agree. Values near 1 say they do.

    This is Gelman and Rubin's statistic. It cuts each run in half, and compares the variance
    between the halves with that within them. `draws` is (draws, chains, ...).
    """
    halves = np.concatenate(np.split(draws, 2), axis=1)
    within = halves.var(axis=0, ddof=1).mean(axis=0)
    between = halves.mean(axis=0).var(axis=0, ddof=1)
    return np.sqrt(1 - 1 / len(halves) + between / np.maximum(within, least_sd**2))


def _move(
    log_density: Callable[[Floats], tuple[Floats, Floats]],
    points: Floats,
    leap: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """Move each run (chain) of the sampler on by one step of Hamiltonian Monte Carlo.

    Each point gets a random push, slides over the log density, and then either keeps its new place
    or goes back. Returns the points, and the share of moves that were kept.
    """
    # Vary the step size at random. Otherwise a run could get stuck where the plausible values lie
    # in a band too narrow for the usual step.
    sizes = rng.uniform(0.3, 1.3, (len(points), 1))
    momenta = rng.standard_normal(points.shape)
    log_p, gradient = log_density(points)
    before = log_p - (momenta**2).sum(axis=1) / 2
    moved = points
    # A move that runs off to infinity ends in NaN and is rejected below, so NumPy need not warn.
    with np.errstate(all="ignore"):
        for _ in range(LEAPFROG_STEPS):
            momenta += sizes / 2 * gradient @ leap.T
            moved = moved + sizes * momenta @ leap
            log_p, gradient = log_density(moved)
            momenta += sizes / 2 * gradient @ leap.T
        gain = log_p - (momenta**2).sum(axis=1) / 2 - before
    accepted = gain > np.log(rng.random(len(points)))
    return np.where(accepted[:, None], moved, points), float(accepted.mean())
