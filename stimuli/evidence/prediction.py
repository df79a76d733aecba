"""How well each learner predicts the mean judgement of faces that it never saw."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from lab_common.arrays import Bools, Floats, Ints
from stimuli.evidence.statistics import Judged, correlations, p_value
from stimuli.faces.face_set import MIN_PER_CLASS
from stimuli.learners.validation import Result

TESTED = "ridge"
"""The one learner that is tested against chance."""
_TESTED_PENALTIES = (0.1, 1, 10)  # the test takes the best of these, also for each shuffle
_HALVINGS = 20


@dataclass(frozen=True)
class Score:
    r: float
    r2: float
    p: float = np.nan
    """Only ridge regression has one. To train another learner 999 times over would take hours."""


@dataclass(frozen=True)
class Prediction:
    values: Floats
    """(judged faces,) in the units of the judgements."""
    score: Score
    within: Mapping[int, Score]
    """The same predictions, scored within each class of the labels table."""


def predict(result: Result, judged: Judged, classes: Ints) -> Prediction:
    """By a classifier, in its folds. `classes` is (faces,) -1, +1, or 0 for a face in neither."""
    means, held_out = judged.means, result.cv_distances[judged.faces]

    def score(among: Bools) -> Score:
        r = float(correlations(held_out[among], means[among]))
        return Score(r, max(r, 0) ** 2)

    within = {label: score(among) for label, among in _scorable(judged, classes).items()}
    values = means.mean() + gain(held_out, means) * (held_out - held_out.mean())
    return Prediction(values, score(np.ones(len(means), dtype=bool)), within)


def predict_by_ridge(judged: Judged, classes: Ints) -> Prediction:
    """With a permutation test of whether the faces predict the judgements at all.

    Leaving out one person at a time costs ridge nothing, and cannot be lucky in its folds.
    """
    means, ridges = judged.means, judged.ridges
    held_out = ridges.held_out(means[None], judged.persons)[0]

    def scores(strata: Ints | None, subsets: Iterable[Bools]) -> Iterator[Score]:
        rows = np.vstack([means, means[judged.shuffles(strata)]])
        relearnt = [ridges.held_out_evidence(rows, judged.persons, p) for p in _TESTED_PENALTIES]
        for among in subsets:
            tried = np.array([correlations(each[:, among], rows[:, among]) for each in relearnt])
            best = tried.max(axis=0)
            r2 = 1 - np.mean((held_out - means)[among] ** 2) / means[among].var()
            r = correlations(held_out[among], means[among])
            yield Score(float(r), float(r2), p_value(best[0], best[1:]))

    (overall,), within = scores(None, [np.ones(len(means), dtype=bool)]), {}
    if subsets := _scorable(judged, classes):
        within = dict(zip(subsets, scores(classes[judged.faces], subsets.values()), strict=True))
    return Prediction(held_out, overall, within)


def gain(distances: Floats, means: Floats) -> float:
    """The judgement's rise with distance. It stays positive, so that no axis is turned round."""
    r = max(float(correlations(distances, means)), 0.01)
    return r * float(means.std()) / max(float(distances.std()), 1e-12)


def ceiling(responses: Floats) -> float:
    """The reliability of the mean of (people, faces) responses: the most R² that any model has.

    It is the correlation between random halves of the people, stepped up by Spearman and Brown.
    """
    rng, known, values = np.random.default_rng(0), np.isfinite(responses), np.nan_to_num(responses)
    first = np.array([rng.permutation(len(responses)) % 2 for _ in range(_HALVINGS)], dtype=float)
    counts = np.array([first @ known, (1 - first) @ known])
    if np.sum(counts.all(axis=0), axis=1).min() < 2 * MIN_PER_CLASS:
        return np.nan
    halves = np.array([first @ values, (1 - first) @ values]) / np.where(counts, counts, np.nan)
    r = max(float(correlations(*halves).mean()), 0)
    return 2 * r / (1 + r)


def _scorable(judged: Judged, classes: Ints) -> dict[int, Bools]:
    """The judged faces of each class that has enough of them, with judgements that vary."""
    members = {label: classes[judged.faces] == label for label in (-1, 1)}
    return {
        label: among
        for label, among in members.items()
        if among.sum() >= MIN_PER_CLASS and np.ptp(judged.means[among]) > 0
    }
