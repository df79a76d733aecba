"""How well each learner predicts the mean judgement of faces that it never saw."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from lab_common.arrays import Bools, Floats, Ints
from stimuli.evidence.statistics import MeanJudgements, correlations, p_value
from stimuli.faces.face_set import MIN_PER_CLASS
from stimuli.learners.validation import Result

TESTED = "ridge"
"""Ridge regression is the one learner whose predictions are tested against shuffled judgements."""
# The test against chance tries these strengths of ridge penalty and keeps the best. To be fair, it
# does the same for each shuffle of the judgements.
_TESTED_PENALTIES = (0.1, 1, 10)
_HALVINGS = 20


@dataclass(frozen=True)
class Score:
    r: float
    r2: float
    p: float = np.nan
    """The p-value against chance. Only ridge has one, as others are too slow to refit 999 times."""


@dataclass(frozen=True)
class Prediction:
    values: Floats
    """(judged faces,) each face's predicted mean judgement, from a fit that held it out."""
    score: Score
    within: Mapping[int, Score]
    """The predictions' scores among the faces of one true class, such as female, by its label."""


def predict(result: Result, judged: MeanJudgements, classes: Ints) -> Prediction:
    """Predict each face's mean judgement from a classifier, and score those predictions.

    The prediction is a straight-line function of the face's distance from the boundary between the
    classes, measured while the face was held out. `classes` is (faces,) -1, +1, or 0 for a face in
    neither class.
    """
    means, held_out = judged.means, result.cv_distances[judged.faces]

    def score(among: Bools) -> Score:
        r = float(correlations(held_out[among], means[among]))
        return Score(r, max(r, 0) ** 2)

    within = {label: score(among) for label, among in _scorable(judged, classes).items()}
    values = means.mean() + gain(held_out, means) * (held_out - held_out.mean())
    return Prediction(values, score(np.ones(len(means), dtype=bool)), within)


def predict_by_ridge(judged: MeanJudgements, classes: Ints) -> Prediction:
    """Predict the mean judgements by ridge regression, with a permutation test against chance.

    Each pictured person is held out in turn. For ridge that has a closed form, so it is fast, and
    the result does not depend on a lucky choice of folds.
    """
    means, ridges = judged.means, judged.ridges
    held_out = ridges.held_out(means[None], judged.persons)[0]

    def scores(strata: Ints | None, subsets: Iterable[Bools]) -> Iterator[Score]:
        rows = np.vstack([means, means[judged.shuffles(strata)]])
        relearnt = [ridges.held_out_from_pixels(rows, judged.persons, p) for p in _TESTED_PENALTIES]
        for among in subsets:
            tried = np.array([correlations(each[:, among], rows[:, among]) for each in relearnt])
            best = tried.max(axis=0)
            r2 = 1 - np.mean((held_out - means)[among] ** 2) / means[among].var()
            r = correlations(held_out[among], means[among])
            yield Score(float(r), float(r2), p_value(best[0], best[1:]))

    (overall,) = scores(None, [np.ones(len(means), dtype=bool)])
    within = {}
    if subsets := _scorable(judged, classes):
        within = dict(zip(subsets, scores(classes[judged.faces], subsets.values()), strict=True))
    return Prediction(held_out, overall, within)


def gain(distances: Floats, means: Floats) -> float:
    """How much the mean judgement rises per unit of a face's distance along an axis.

    This slope is kept positive, so that multiplying an axis by it never reverses the axis.
    """
    r = max(float(correlations(distances, means)), 0.01)
    return r * float(means.std()) / max(float(distances.std()), 1e-12)


def ceiling(responses: Floats) -> float:
    """The noise ceiling: the highest R² that a model of the mean responses can expect.

    People disagree, so their mean is itself noisy, and no model can predict that noise. `responses`
    is (people, faces). The ceiling is the correlation between the means of random halves of the
    people, corrected to the whole group's size by the Spearman-Brown formula.
    """
    rng = np.random.default_rng(0)
    known = np.isfinite(responses)
    values = np.nan_to_num(responses)
    first = np.array([rng.permutation(len(responses)) % 2 for _ in range(_HALVINGS)], dtype=float)
    counts = np.array([first @ known, (1 - first) @ known])
    if np.sum(counts.all(axis=0), axis=1).min() < 2 * MIN_PER_CLASS:
        return np.nan
    halves = np.array([first @ values, (1 - first) @ values]) / np.where(counts, counts, np.nan)
    r = max(float(correlations(*halves).mean()), 0)
    return 2 * r / (1 + r)


def _scorable(judged: MeanJudgements, classes: Ints) -> dict[int, Bools]:
    """For each class that can be scored alone, a mask of its faces among the judged ones.

    A class needs enough faces for that, and judgements that vary.
    """
    members = {label: classes[judged.faces] == label for label in (-1, 1)}
    return {
        label: among
        for label, among in members.items()
        if among.sum() >= MIN_PER_CLASS and np.ptp(judged.means[among]) > 0
    }
