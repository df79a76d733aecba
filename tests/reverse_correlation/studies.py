"""Simulated studies of reverse correlation, with rcicr's noise at 32 pixels."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from analysis.reverse_correlation.alignment import OUR_LANDMARKS
from analysis.reverse_correlation.analysis import reverse_correlate
from analysis.reverse_correlation.noise import Noise
from analysis.reverse_correlation.rcicr import sinusoids
from experiment.study.settings import AnalysisSettings
from tests.search.faces import far_template, small_set, unit

SIDE = 32
HABITS = ("tosses a coin", "favours a side", "repeats keys", "alternates keys")


def shrunk(image):
    return image.reshape(SIDE, 256 // SIDE, SIDE, 256 // SIDE).mean(axis=(1, 3))


@cache
def template(name):
    """A classifier's axis or, for a number, a face-like image at right angles to all of them."""
    return unit(shrunk(small_set()[2][name] if isinstance(name, str) else far_template(name)))


def noise_of(rng, stimuli=200):
    patches, numbers = sinusoids(SIDE)
    contrasts = rng.uniform(-1, 1, (stimuli, numbers.max() + 1))
    pixels = np.array([np.mean(row[numbers] * patches, axis=2).ravel() for row in contrasts])
    return Noise(shrunk(small_set()[1]), pixels, csr_array(eye_array(SIDE**2)))


def judging(rng, noise, image, error=1.0):
    """The responses of a linear observer, whose error has this many times the signal's SD."""
    evidence = noise.contrasts @ image.ravel()
    return np.sign(evidence + rng.normal(0, error * evidence.std(), len(evidence))).astype(int)


def guessing(rng, sides, habit):
    """Everyone has the same order and sides, so that those with a habit answer alike."""
    rate = {"tosses a coin": 0.5, "favours a side": 0.85, "repeats keys": 0.97}.get(habit, 0.03)
    draws = np.where(rng.random(len(sides)) < rate, 1, -1)
    return sides * (np.cumprod(draws) if habit.endswith("keys") else draws)


def table_of(responses, groups=None, sides=0):
    """As `read_choices` gives it. `responses` has a row for each person, with 0 for no answer."""
    person, stimulus = np.nonzero(responses)
    return pd.DataFrame(
        {
            "subject": [f"sim{number}" for number in person],
            "group": "all" if groups is None else np.array(groups)[person],
            "stimulus": stimulus + 1,
            "response": np.array(responses)[person, stimulus],
            "side": np.broadcast_to(sides, np.shape(responses))[person, stimulus],
            "rt_s": np.nan,
            "simulated": True,
        }
    )


def analysed(noise, *table, **columns):
    faces, _, axes = small_set()
    landmarks, settings = OUR_LANDMARKS * SIDE / 256, AnalysisSettings(confidence=0.95)
    trials = table_of(*table, **columns)
    return reverse_correlate(trials, noise, landmarks, faces.images, axes, settings)


def guessers_among_others(rng, sides_known):
    """Twelve people share a strong signal, and there are six guessers of each habit."""
    noise, sides = noise_of(rng), rng.choice([-1, 1], 200)
    responses = [guessing(rng, sides, habit) for habit in HABITS for _ in range(6)]
    responses += [judging(rng, noise, template("svm")) for _ in range(12)]
    passing = analysed(noise, responses, sides=sides * sides_known).of_people.passing
    rates = np.isin(np.arange(24), passing).reshape(4, 6).mean(axis=1)
    return {f"One who {habit} passes": rate for habit, rate in zip(HABITS, rates, strict=True)}


def only_guessers(rng, people):
    noise, sides = noise_of(rng), rng.choice([-1, 1], 200)
    found = analysed(noise, [guessing(rng, sides, rng.choice(HABITS)) for _ in range(people)])
    return {
        "The group passes": bool(found.of_groups.passing),
        "A signal": found.has_signal,
        "A map": found.maps.of_image(found.of_groups.responses[0]).any(),
        "An axis predicts": not found.axes.ci_low[0] < 0.5 < found.axes.ci_high[0],
    }


def equal_groups(rng, same_noise):
    """Groups of 6 and 10 are drawn from one population, in which people differ."""
    noise, groups = noise_of(rng, 200 if same_noise else 400), ["a"] * 6 + ["b"] * 10
    own = (template("svm") + 0.7 * template(int(rng.integers(200))) for _ in groups)
    responses = np.array([judging(rng, noise, image) for image in own])
    if not same_noise:
        responses[:6, :200] = responses[6:, 200:] = 0
    return {"A difference": analysed(noise, responses, groups).differences["b", "a"].any()}
