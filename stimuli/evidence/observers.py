"""One person at a time: whether they guessed, and their own decision image."""

from dataclasses import dataclass

import numpy as np

from lab_common.arrays import Floats, Ints
from stimuli.evidence.statistics import MeanJudgements, centred, correlations
from stimuli.learners.pca import FaceSpace

NEVER_VARIES = "gave every picture the same answer"
GUESSES = "answered no better than by guessing"
REVERSED = "mostly contradicted the true labels, as if the keys were swapped"
MAY_HAVE_GUESSED = "may have guessed"
"""A person who may have guessed counts towards the group's image, but gets none of their own."""

_CRITICAL_Z = 2.33  # the z-score for a one-sided test at 1%
# Giving every face the same answer counts against a person only if they judged this many faces.
_ENOUGH_TO_VARY = 10
# How well a competent observer's answers correlate with the right ones, as Fisher's z = arctanh(r).
# This value is r = 0.6, or about 80% correct.
_COMPETENT = 0.7
# People who beat chance set the standard for the others only if they are at least this share of
# everyone. About 4% of guessers seem to beat chance by luck.
_BEYOND_CHANCE = 0.2
_LEAST_SLOPE = 0.05


def faults(
    responses: Floats,
    truth: Ints | None,
    space: FaceSpace,
    persons: Ints,
    *,
    is_taste: bool = False,
) -> list[str]:
    """For each person, what is wrong with their answers, or "" if they beat chance.

    `responses` is (people, faces).

    A person is taken to guess only if two things hold. Their answers follow neither the labels, the
    other people nor the faces' pixels, and they do clearly worse than people whose answers do. So
    nobody is left out merely for having judged few faces.

    With `is_taste`, there is no right answer: `truth` is only the raters' verdict, and to
    contradict it consistently is no fault.
    """
    known = np.isfinite(responses)
    deviations = centred(responses)
    error = 1 / np.sqrt(np.maximum(known.sum(axis=1) - 3, 1e-9))
    constant = ~(abs(deviations) > 1e-9).any(axis=1) & (known.sum(axis=1) >= _ENOUGH_TO_VARY)

    others = known.sum(axis=0) - known
    consensus = (deviations.sum(axis=0) - deviations) / np.where(others, others, np.nan)
    ridges = MeanJudgements.of(np.zeros(len(persons)), space, persons).ridges
    from_faces = ridges.held_out_from_pixels(deviations, persons, penalty=1)
    # Score how well each person's answers follow the other people's, and how well they can be
    # predicted from the pixels. Held-out predictions share their training faces, which doubles the
    # variance of the second score. Dividing by √2 undoes that.
    scores = [_fisher_z(responses, consensus), _fisher_z(responses, from_faces) / np.sqrt(2)]
    with_truth: Floats = np.zeros(len(responses))
    if truth is not None:
        with_truth = _fisher_z(responses, np.where(truth, truth, np.nan))
        with_truth = abs(with_truth) if is_taste else with_truth
    score = np.max([*scores, with_truth], axis=0)

    sure = score > _CRITICAL_Z * error
    usual = 0.0 if truth is None else _COMPETENT
    # If enough people beat chance, their median score sets the standard. If only a few do, they may
    # be lucky guessers, whose scores would make noise look like skill.
    if sure.mean() >= _BEYOND_CHANCE:
        usual = min(float(np.median(score[sure])), _COMPETENT)
    guessed = ~sure & (usual - score > _CRITICAL_Z * error) & (usual > 0)
    swapped = with_truth < -_CRITICAL_Z * error
    found = {NEVER_VARIES: constant, REVERSED: swapped, GUESSES: guessed, MAY_HAVE_GUESSED: ~sure}
    return np.select(list(found.values()), list(found), "").tolist()


def _fisher_z(first: Floats, second: Floats) -> Floats:
    return np.arctanh(np.clip(correlations(first, second), -0.999, 0.999))


@dataclass(frozen=True)
class OwnImages:
    """Each person's own decision image, as a multiple of the group's image plus a departure.

    The departure is an image of how the person's answers differ from the group's. It is fitted by
    ridge regression, which shrinks it towards 0.
    """

    slopes: Floats
    """(people,) the slope of each person's responses against the group's mean responses."""
    departures: Floats
    """(people, faces) what each person's image adds to the group's, as a weighted sum of the faces.

    Each row holds those weights, scaled to give the change in response per unit of the level λ.
    """
    r_group: Floats
    """(people,) how each person's responses correlate with the group's held-out predictions."""
    r_own: Floats
    """(people,) how a person's responses correlate with their own image's held-out predictions."""


def own_images(responses: Floats, group: MeanJudgements, predicted: Floats) -> OwnImages:
    """Fit a decision image to each row of (people, faces) responses.

    `predicted` is the group's mean judgement of each judged face, as predicted while that face was
    held out.
    """
    responses = responses[:, group.faces]
    # Adding 0 × responses copies their NaNs, so that for each person the group's means are centred
    # over only the faces which that person judged.
    means = centred(group.means + 0 * responses)
    slopes = np.sum(centred(responses) * means, axis=1) / np.maximum(np.sum(means**2, axis=1), 1e-9)
    slopes = np.maximum(slopes, _LEAST_SLOPE * centred(responses).std(axis=1) / group.means.std())
    residuals = centred(responses) - slopes[:, None] * means  # 0 where a face was not judged

    departures = np.zeros((len(responses), len(group.faces)))
    departures[:, group.faces] = group.ridges.solve(residuals) @ group.ridges.vectors.T
    own = slopes[:, None] * predicted + group.ridges.held_out(residuals, group.persons)
    return OwnImages(
        slopes,
        departures / group.radius**2,
        correlations(responses, predicted),
        correlations(responses, own),
    )
