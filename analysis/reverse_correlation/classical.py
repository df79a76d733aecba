"""The classical classification image, as rcicr makes it: the mean of the chosen noise.

Its infoVal (Brinkman et al., 2020) says whether it is more than noise. That is a z score: how many
SDs stronger (in norm) the image is than those that random responses give.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation

from analysis.reverse_correlation.held_out import folds_of
from analysis.reverse_correlation.model import Cohort
from analysis.reverse_correlation.noise import Noise
from lab_common.arrays import Floats, Ints
from lab_common.notices import track

_DRAWS, _DRAWS_AT_ONCE = 10_000, 1000


class Classical(NamedTuple):
    weights: Floats
    """(people, stimuli) the weight of each stimulus's noise in each person's image."""
    predicted: Floats
    """(people, stimuli) how well each stimulus's noise matches the person's image (inner product).

    The image is made without the fold that the stimulus is in, so this is a held-out prediction.
    """
    infoval: Floats


def classical_images(trials: pd.DataFrame, cohorts: list[Cohort], noise: Noise) -> Classical:
    """Each person's classical image, its cross-validated predictions and its infoVal.

    As in rcicr, a stimulus that was shown more than once counts once, with its mean response.
    """
    means = trials.groupby(["person", "stimulus"]).response.mean().reset_index()
    weights, predicted = np.zeros((2, trials.person.max() + 1, len(noise)))
    stimuli_seen = means.groupby("person").response.transform("size")
    weights[means.person, means.stimulus - 1] = means.response / stimuli_seen
    folds, infoval = folds_of(len(noise)), np.zeros(len(weights))
    for cohort in track(cohorts, "Computing infoVal"):
        cells, gram = np.ix_(cohort.people, cohort.stimuli), noise.gram(cohort.stimuli)
        own_folds = folds[cohort.stimuli]
        predicted[cells] = weights[cells] @ (gram * (own_folds[:, None] != own_folds))
        by_chance = _norms_by_chance(gram, cohort.repeats)
        excess = _norms(weights[cells], gram) - np.median(by_chance)
        spread = median_abs_deviation(by_chance, scale="normal")
        # With only one stimulus, every random response gives an equally strong image, so the spread
        # is 0 and infoVal is undefined.
        infoval[cohort.people] = excess / spread if spread else np.nan
    return Classical(weights, predicted, infoval)


def _norms_by_chance(gram: Floats, repeats: Ints) -> Floats:
    """How strong (in norm) the classification images of many simulated guessers are."""
    rng, norms = np.random.default_rng(0), []
    starts = np.cumsum(repeats) - repeats
    gram32 = gram.astype(np.float32)
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        signs = 2 * rng.integers(2, size=(_DRAWS_AT_ONCE, repeats.sum()), dtype=np.int8) - 1
        sums = signs if repeats.max() == 1 else np.add.reduceat(signs, starts, axis=1, dtype=int)
        norms.append(_norms((sums / repeats / len(repeats)).astype(np.float32), gram32))
    return np.concatenate(norms)


def _norms(weights: Floats, gram: Floats) -> Floats:
    return np.sqrt(np.maximum(np.sum(weights @ gram * weights, axis=1), 0))
