"""How well each learner predicts the mean judgement of faces that it never saw."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from lab_common.arrays import Bools, Floats, Ints
from stimuli.evidence.statistics import ALPHA, Judged, correlations, p_value
from stimuli.faces.face_set import MIN_PER_CLASS
from stimuli.learners.pca import FaceSpace
from stimuli.learners.registry import ON_MEANS
from stimuli.learners.validation import Result

_HALVINGS = 20


@dataclass(frozen=True)
class Score:
    r: float
    r2: float
    p: float

    @property
    def is_chance(self) -> bool:
        return self.p > ALPHA


@dataclass(frozen=True)
class Prediction:
    values: Floats
    """(judged faces,) in the units of the judgements."""
    score: Score
    within: Mapping[int, Score]
    """The same predictions, scored within each class of the labels table."""


def predict(
    learner: str, result: Result, judged: Judged, space: FaceSpace, folds: Bools, classes: Ints
) -> Prediction:
    """`classes` is (faces,) -1, +1, or 0 for a face that is in neither."""
    means, classes = judged.means, classes[judged.faces]
    held_out, groups = result.cv_distances[judged.faces], folds.argmax(axis=0)[judged.faces]
    if learner in ON_MEANS:
        # Leaving out one person at a time costs ridge nothing, and cannot be lucky in its folds.
        held_out, groups = judged.ridges.held_out(means[None], judged.persons)[0], judged.persons
    retrained = partial(
        judged.ridges.held_out_evidence, groups=groups, penalty=stand_in(result, judged, space)
    )

    def score(among: Bools, shuffled: Floats, null: Floats) -> Score:
        r = float(correlations(held_out[among], means[among]))
        r2 = max(r, 0) ** 2
        if learner in ON_MEANS:
            r2 = float(1 - np.mean((held_out - means)[among] ** 2) / means[among].var())
        return Score(r, r2, p_value(r, correlations(null[:, among], shuffled[:, among])))

    shuffled = means[judged.shuffles()]
    overall = score(np.ones(len(means), dtype=bool), shuffled, retrained(shuffled))
    within = {}
    if labels := [label for label in (-1, 1) if _varies(means[classes == label])]:
        shuffled = means[judged.shuffles(classes)]
        null = retrained(shuffled)
        within = {label: score(classes == label, shuffled, null) for label in labels}
    if learner not in ON_MEANS:
        held_out = means.mean() + gain(held_out, means) * (held_out - held_out.mean())
    return Prediction(held_out, overall, within)


def stand_in(result: Result, judged: Judged, space: FaceSpace) -> float:
    """The penalty of the ridge regression that takes a learner's place under permutation.

    Training an RVM or a network a thousand times over would take hours.
    """
    if not (plane := result.fit.hyperplane):
        return 1.0
    return judged.ridges.nearest_penalty(judged.means, (space.gram @ plane.normal)[judged.faces])


def gain(distances: Floats, means: Floats) -> float:
    """The judgement's rise with distance. It stays positive, so that no axis is turned round."""
    r = max(float(correlations(distances, means)), 0.01)
    return r * float(means.std() / max(distances.std(), 1e-12))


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


def _varies(means: Floats) -> bool:
    return len(means) >= MIN_PER_CLASS and bool(np.ptp(means) > 0)
