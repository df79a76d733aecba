import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from analysis.tasks.classification import face_measures, rank_correlations


def judgements(distance, rng):
    """Three subjects who differ in speed, and find distant faces easier."""
    ease = np.tile(abs(distance), 3) + rng.normal(0, 0.8, 3 * len(distance))
    return pd.DataFrame(
        {
            "subject": np.repeat(["a", "b", "c"], len(distance)),
            "face": np.tile(range(len(distance)), 3),
            "correct": ease > 0,
            "rt": np.exp(-0.3 * ease) * np.repeat([1, 2, 3], len(distance)),
            "confidence": np.digitize(ease, [0.5, 1.2]) + 1,
        }
    )


def correlate(judged, distance):
    table = pd.DataFrame({"dataset": "true", "classifier": "svm", "distance": distance})
    return rank_correlations(face_measures(judged), table.reset_index(names="face"), 0.68)


def test_the_correlations_are_scipys():
    rng = np.random.default_rng(0)
    judged = judgements(distance := rng.normal(size=100), rng)
    means = judged.assign(rt=np.log(judged.rt)).groupby("face").mean(numeric_only=True)
    expected = [
        spearmanr(abs(distance), m)[0] for m in (-means.correct, means.rt, means.confidence)
    ]
    assert list(correlate(judged, distance).rho) == pytest.approx(expected)


def test_a_face_is_no_harder_for_having_been_reached_by_a_slow_subject():
    faces = {"subject": [*"aaaabb"], "face": [0, 1, 2, 3, 0, 1], "rt": [1, 1, 1, 1, 3, 3]}
    assert face_measures(pd.DataFrame(faces).assign(correct=True, confidence=2)).rt.eq(0).all()


def test_the_intervals_cover_as_they_claim():
    rng = np.random.default_rng(1)
    samples = (rng.normal(size=100) for _ in range(300))
    runs = pd.concat(correlate(judgements(distance, rng), distance) for distance in samples)
    truth = runs.groupby("measure").rho.transform("mean")
    covered = truth.between(runs.ci_low, runs.ci_high).groupby(runs.measure).mean()
    assert covered.between(0.61, 0.8).all(), covered


def test_faces_that_nobody_gets_wrong_give_no_error_correlation():
    rng = np.random.default_rng(2)
    judged = judgements(distance := rng.normal(size=30), rng).assign(correct=True)
    assert list(correlate(judged, distance).rho.isna()) == [True, False, False]
