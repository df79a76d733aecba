"""Everything that the product may claim, each with simulated data in which it is false.

A simulation takes a random generator, and says which of its claims were made at a nominal 5%.
The tests run each a few times, and benchmarks/null_rates.py many times.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from analysis.psychometric import Options, fit, p_elevation
from analysis.psychometric.evidence import Evidence
from analysis.psychometric.fitting import fit_adaptive
from analysis.psychometric.pooling import compare
from analysis.tasks.classification import rank_correlations
from experiment.tasks.discrimination.placement import Placer
from experiment.tasks.search.model import Choices
from experiment.tasks.search.probes import ProbeChooser
from experiment.tasks.search.space import search_space
from experiment.tasks.search.task import search_block
from lab_common.psychometric.curve import Weibull
from stimuli.evidence.maps import coarse, significance_map, unexplained
from stimuli.evidence.observers import faults
from stimuli.evidence.prediction import predict_by_ridge
from stimuli.evidence.statistics import MeanJudgements
from stimuli.faces.groups import _joined, near_copies
from stimuli.faces.synthetic import synthetic_faces
from stimuli.learners.pca import FaceSpace
from stimuli.templates.guessing import ALPHA
from tests.reverse_correlation.studies import equal_groups, guessers_among_others, only_guessers
from tests.search.faces import small_set

FORCED = Options(bootstrap=399)
YES_NO = Options(bootstrap=399, yes_no=True, sigmoid="normal")
LEVELS = np.geomspace(0.05, 2.5, 8)


# Designs. Each gives level, n_correct and n_trials for an observer whose function is `psi`.
def fixed(rng, psi, trials=48, eta=0.0):
    p = psi(LEVELS)
    if eta:
        p = rng.beta(p * (1 / eta**2 - 1), (1 - p) * (1 / eta**2 - 1))
    return LEVELS, rng.binomial(trials, p), np.full(8, trials)


def continuous(rng, psi, trials=100):
    level = rng.uniform(0.05, 2.5, trials)
    return level, rng.random(trials) < psi(level), np.ones(trials)


def staircase(rng, psi, down=3, trials=60):
    place, run, rows = 0, 0, []
    for _ in range(trials):
        rows.append((place, correct := rng.random() < psi(1.26**place)))
        run = (run + 1) * correct
        place += 1 if not correct else -int(run % down == 0)
    places, of_trial = np.unique([place for place, _ in rows], return_inverse=True)
    return 1.26**places, np.bincount(of_trial, [hit for _, hit in rows]), np.bincount(of_trial)


def adaptive(rng, psi, trials=192):
    placer = Placer(LEVELS.tolist(), FORCED)
    (n_correct,), (n_trials,) = placer.simulate_trials(psi, trials, rng)
    return placer.levels, n_correct, n_trials


def fitted(rng, design, psi, options=FORCED):
    return (fit_adaptive if design is adaptive else fit)(*design(rng, psi), options)


def threshold(rng, design, rate, options=FORCED):
    """The observer answers at one rate, whatever the level."""
    if options.yes_no and getattr(design, "func", None) is staircase:
        options = replace(options, scale="log")
    found = fitted(rng, design, lambda level: np.full(np.shape(level), rate), options)
    return {"An `ok` threshold": "ok" in found.statuses.values()}


def observer(rng, scale=0.4, lapse=0.02):
    return Weibull(scale * rng.lognormal(0, 0.3), rng.uniform(1.5, 3), lapse)


def elevation(rng, design, **traits):
    """One observer has the same function in two conditions."""
    psi = observer(rng, **traits).proportion_correct
    pair = [fitted(rng, design, psi) for _ in range(2)]
    return {f"p of an elevation at {c:.0%}": p_elevation(*pair, c) <= 0.05 for c in (0.75, 0.9)}


def goodness(rng):
    found = fitted(rng, fixed, observer(rng).proportion_correct)
    tests = {"deviance": found.p_deviance, "shape": found.p_r_pd, "drift": found.p_r_kd}
    return {f"p of {name}": p <= 0.05 for name, p in tests.items()}


def pooled(rng, design, observers, spread=0.0, **traits):
    """With a `spread`, observers have elevations of their own, whose population mean is 1."""
    pairs, claims = [], {}
    for _ in range(observers):
        first = observer(rng, **traits)
        both = first, replace(first, scale=first.scale * rng.lognormal(0, spread))
        pairs.append([Evidence.of(fitted(rng, design, one.proportion_correct)) for one in both])
    for c in 0.75, 0.9:
        found = compare([(first[c], second[c]) for first, second in pairs], c, FORCED)
        claims[f"Population's p at {c:.0%}"] = found.p_population <= 0.05
        if not spread:
            claims[f"These observers' p at {c:.0%}"] = found.p_own <= 0.05
    return claims


@cache
def face_set(kind):
    """The faces' space, their coarse images, who is shown as the product finds it, and labels."""
    faces = synthetic_faces(40)
    images, labels = faces.images, faces.labels
    noise = np.random.default_rng(0).normal(0, 0.03, (40, 32, 32)).repeat(8, 1).repeat(8, 2)
    if kind == "poses":
        images, labels = (
            np.concatenate([images + noise, np.roll(images, 2, 1) + noise]),
            np.tile(labels, 2),
        )
    if kind == "twins":
        images, labels = np.concatenate([images[0] + noise, images[0] - noise]), np.zeros(80, int)
    persons = _joined(near_copies(images), len(images))
    return FaceSpace(images, np.arange(len(images))), coarse(images), persons, labels


def judgements(rng, kind, binary=False):
    """They belong to a person and not to their pixels. Of two twins, one is chosen at random."""
    space, cells, persons, labels = face_set(kind)
    values = np.sign(rng.normal(size=40)) if binary else rng.normal(size=40)
    means = {"single": values, "poses": np.tile(values, 2), "twins": np.append(values, -values)}[
        kind
    ]
    judged = MeanJudgements.of(means, space, persons)
    return {
        "A prediction": predict_by_ridge(judged, 0 * labels).score.p <= 0.05,
        "A map": significance_map(judged, cells, means).any(),
    }


def judgements_of_class(rng):
    """They follow the true class, and nothing else in the face."""
    space, cells, persons, labels = face_set("single")
    judged = MeanJudgements.of(means := labels + rng.normal(0, 0.5, 40), space, persons)
    return {
        "A prediction within a class": predict_by_ridge(judged, labels).within[1].p <= 0.05,
        "A map beyond the class": significance_map(judged, cells, unexplained(means, labels)).any(),
    }


def classifying_guesser(rng, faces):
    """Beside three who are 90% correct."""
    space, _, persons, labels = face_set("single")
    answers = np.where(rng.random((4, 40)) < [[0.5], [0.9], [0.9], [0.9]], 1.0, -1.0) * labels
    answers[:, rng.permutation(40)[faces:]] = np.nan
    return {"An own axis": not faults(answers, labels, space, persons)[0]}


def unrelated_measures(rng):
    measures = pd.DataFrame(rng.normal(size=(40, 3)), columns=["error_rate", "rt", "confidence"])
    measures["error_rate"] = rng.binomial(4, 0.1, 40) / 4
    columns = {"dataset": "true", "classifier": "svm", "face": range(40)}
    distances = pd.DataFrame(columns).assign(distance=rng.normal(size=40))
    row = rank_correlations(measures, distances, 0.95).iloc[0]
    return {"A correlation with errors": row.ci_low > 0 or row.ci_high < 0}


@cache
def small_space():
    faces, mean_face, axes = small_set()
    return search_space(faces.images, mean_face, axes.values())


def searching_guesser(rng, picks_right):
    chooser, rows = ProbeChooser(small_space()), []
    for trial in search_block(int(rng.integers(2**31)), "test", 1):
        d, on_right = chooser.choose(trial.kind, rng), trial.male_side == "right"
        chooser.update(trial.kind, d, chose_plus := (rng.random() < picks_right) == on_right)
        rows.append((trial.kind, d, on_right, chose_plus))
    choices = Choices(*map(np.array, zip(*rows, strict=True)))
    return {"An own axis": choices.p_guessing < ALPHA}


def _threshold(design, rate, options=FORCED, **how):
    return partial(
        threshold, design=partial(design, **how) if how else design, rate=rate, options=options
    )


SIMULATIONS = {
    "Guessing, 48 trials a level": _threshold(fixed, 0.5),
    "Guessing, 3 trials a level": _threshold(fixed, 0.5, trials=3),
    "Guessing, continuous levels": _threshold(continuous, 0.5),
    "Guessing, 2-down staircase": _threshold(staircase, 0.5, down=2),
    "Guessing, 3-down staircase": _threshold(staircase, 0.5),
    "Guessing, adaptive placement": _threshold(adaptive, 0.5),
    "75% correct throughout, fixed levels": _threshold(fixed, 0.75),
    "The same, beta-binomial": _threshold(fixed, 0.75, eta=0.2),
    "75% correct throughout, continuous levels": _threshold(continuous, 0.75),
    "60% yes throughout, fixed levels": _threshold(fixed, 0.6, YES_NO, trials=10),
    "60% yes throughout, continuous levels": _threshold(continuous, 0.6, YES_NO),
    "50% yes throughout, 1-down staircase": _threshold(staircase, 0.5, YES_NO, down=1),
    "Equal functions, fixed levels": partial(elevation, design=fixed),
    "Equal functions, beta-binomial": partial(elevation, design=partial(fixed, eta=0.2)),
    "Equal functions, lapse rate 0.15": partial(elevation, design=fixed, lapse=0.15),
    "Equal functions, staircases": partial(elevation, design=staircase),
    "Equal functions, adaptive placement": partial(elevation, design=adaptive),
    "A steady observer": goodness,
    "4 observers, no elevation": partial(pooled, design=fixed, observers=4),
    "4 observers, no elevation, adaptive": partial(pooled, design=adaptive, observers=4),
    "4 observers, no elevation, lapse rate 0.15": partial(
        pooled, design=fixed, observers=4, lapse=0.15
    ),
    "8 observers, no mean elevation, many out of range": partial(
        pooled, design=fixed, observers=8, spread=0.3, scale=1.8
    ),
    "Random ratings": partial(judgements, kind="single"),
    "Random answers": partial(judgements, kind="single", binary=True),
    "Random answers, two poses of each person": partial(judgements, kind="poses", binary=True),
    "Coin flips between a noise and its inverse": partial(judgements, kind="twins", binary=True),
    "Ratings that follow the class alone": judgements_of_class,
    "Errors unrelated to distances": unrelated_measures,
    "A guesser who classifies 20 faces": partial(classifying_guesser, faces=20),
    "A guesser who classifies 40 faces": partial(classifying_guesser, faces=40),
    "A guesser in the search": partial(searching_guesser, picks_right=0.5),
    "A guesser in the search, who favours one side": partial(searching_guesser, picks_right=0.8),
    "Choices: guessers among others": partial(guessers_among_others, sides_known=False),
    "Choices: the same, with sides known": partial(guessers_among_others, sides_known=True),
    "Choices: one guesser": partial(only_guessers, people=1),
    "Choices: 12 guessers": partial(only_guessers, people=12),
    "Choices: equal groups": partial(equal_groups, same_noise=True),
    "Choices: equal groups, who saw other noise": partial(equal_groups, same_noise=False),
}

KNOWN_EXCESS = {
    "80% correct throughout, 3-down staircase": _threshold(staircase, 0.8),
    "80% correct throughout, adaptive placement": _threshold(adaptive, 0.8),
}
"""Such trials look like a careless observer's. A test that refuses them refuses half of those."""


def rates(simulation, runs, seed=0):
    """The share of the runs in which each claim was made."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(simulation(rng) for _ in range(runs)).mean()
