"""Reverse correlation: estimates and tests what people looked for, from their choices.

Nothing here is written to disk.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, compress

import numpy as np
import pandas as pd
from scipy.stats import binom

from analysis.reverse_correlation.alignment import OUR_LANDMARKS, resampling
from analysis.reverse_correlation.axis_scores import axis_scores
from analysis.reverse_correlation.classical import classical_images
from analysis.reverse_correlation.held_out import (
    Tests,
    auc,
    cross_validated,
    held_out_tests,
    summed_responses,
)
from analysis.reverse_correlation.maps import Maps, can_differ
from analysis.reverse_correlation.model import TemplateModel, cohorts_of
from analysis.reverse_correlation.noise import Noise
from analysis.reverse_correlation.results import ClassificationImages, Images
from experiment.study.settings import AnalysisSettings
from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError
from lab_common.notices import track, warn, working
from lab_common.phrases import listed
from stimuli.evidence.statistics import ALPHA as MAP_ALPHA
from stimuli.faces.face_set import SIZE_PX
from stimuli.templates.guessing import ALPHA, FAST_S, MANY_FAST
from stimuli.templates.prior import TemplatePrior

MAX_PEOPLE, MAX_GROUPS = 5000, 12
# infoVal says by how many SDs a person's mean chosen noise is stronger than a guesser's. Guessers
# hardly ever have a mean above this.
_SURE_INFOVAL = 3
_SAME_IMAGE = 0.999  # two images whose cosine exceeds this count as the same


def reverse_correlate(
    trials: pd.DataFrame,
    noise: Noise,
    landmarks: Floats,
    faces: Floats,
    axes: Mapping[str, Floats],
    settings: AnalysisSettings,
) -> ClassificationImages:
    """Estimate and test the classification image of each person and each group.

    `trials` comes from `read_choices`. The study's `faces` say which templates are plausible (the
    prior), and its `axes` are scored by how well they predict the choices.
    """
    trials = trials.assign(person=pd.factorize(trials.subject)[0])
    people = trials.drop_duplicates("person")
    group_of, group_names = pd.factorize(people.group)
    _check_size(trials, len(people), len(group_names), noise)

    with working("Laying the prior over the base face"):
        prior = TemplatePrior.of(faces)
        onto_base = resampling(OUR_LANDMARKS, SIZE_PX, landmarks, len(noise.base))
        flat_axes = [axis.ravel() for axis in axes.values()]
        images = np.vstack([prior.images, *flat_axes], dtype=np.float32)
        products, along_axes = np.hsplit(noise.products(onto_base, images.T), [len(prior.images)])
    cohorts = cohorts_of(trials)
    model = TemplateModel(prior, products, cohorts, group_of)
    with working("Weighing the parts of the prior"):
        everything = np.ones(len(noise), dtype=bool)
        sizes = model.best_sizes(everything)
        templates = model.templates(everything, sizes)
    tests = held_out_tests(model)
    classical = classical_images(trials, cohorts, noise)
    predictions = {"auc": cross_validated(model, sizes), "auc_classical": classical.predicted}

    observers = _observers(trials, predictions, tests.people, classical.infoval)
    groups = observers.groupby("group", sort=False).agg(
        observers=("subject", "size"), auc=("auc", "mean"), auc_classical=("auc_classical", "mean")
    )
    groups = groups.assign(p_guessing=tests.groups).reset_index()
    has_signal = _has_signal(tests)
    if not has_signal:
        _warn_of_no_signal(model, observers.infoval.mean())
    if len(hasty := observers.subject[observers.fast > MANY_FAST]):
        warn(
            f"Over {MANY_FAST:.0%} of the answers came in under {FAST_S} s for {listed(hasty, 8)}. "
            "Such answers are near chance. See `fast` in observers.csv.",
            kind="Very fast",
        )

    is_scored = _are_independent(axes, templates.groups @ prior.images)
    names, along_axes = list(compress(axes, is_scored)), along_axes[:, is_scored]

    def scores(some: pd.DataFrame) -> pd.DataFrame:
        return axis_scores(some, along_axes, names, settings.reference, settings.confidence)

    by_group = trials.groupby("group", sort=False) if len(groups) > 1 else ()
    each = [scores(own).assign(group=name) for name, own in track(by_group, "Scoring the axes")]
    maps = Maps(noise)
    members = np.eye(len(groups))[group_of].T
    responses = summed_responses(model)
    mean_weights = members / members.sum(axis=1, keepdims=True) @ classical.weights
    return ClassificationImages(
        observers=observers,
        groups=groups,
        axes=scores(trials),
        axes_by_group=pd.concat(each, ignore_index=True) if each else pd.DataFrame(),
        of_people=Images(
            list(people.subject), templates.people, classical.weights, responses, tests.people
        ),
        of_groups=Images(
            list(group_names), templates.groups, mean_weights, members @ responses, tests.groups
        ),
        differences=_differences(maps, responses, group_of, list(group_names)),
        has_signal=has_signal,
        smooth_share=sizes.smooth_share,
        confidence=settings.confidence,
        simulated=bool(trials.simulated.any()),
        noise=noise,
        landmarks=landmarks,
        prior=prior,
        onto_base=onto_base,
        maps=maps,
    )


def _check_size(trials: pd.DataFrame, people: int, groups: int, noise: Noise) -> None:
    if trials.stimulus.max() > len(noise):
        raise InputError(
            f"The choices are of stimuli up to {trials.stimulus.max()}, but only {len(noise)} were "
            "made. Check that the table and the stimuli are of one study."
        )
    if people > MAX_PEOPLE or groups > MAX_GROUPS:
        raise InputError(
            f"There are {people:,} people in {groups:,} groups, and the limits are {MAX_PEOPLE:,} "
            f"and {MAX_GROUPS}. Check --between, or choose some with --where."
        )


def _observers(
    trials: pd.DataFrame, predictions: Mapping[str, Floats], p: Floats, infoval: Floats
) -> pd.DataFrame:
    rows = []
    for person, own in trials.groupby("person"):
        row = {"subject": own.subject.iloc[0], "trials": len(own)}
        for name, predicted in predictions.items():
            row[name] = auc(predicted[person, own.stimulus - 1], (own.response > 0).to_numpy())
        row |= {"p_guessing": p[person], "infoval": infoval[person]}
        rows.append(row | {"fast": (own.rt_s.dropna() < FAST_S).mean(), "group": own.group.iloc[0]})
    return pd.DataFrame(rows)


def _are_independent(axes: Mapping[str, Floats], group_images: Floats) -> list[bool]:
    """For each axis, whether it differs from every group's classification image.

    An axis that is a group's image must not be scored, as it was made from these very choices.
    """
    lengths = np.linalg.norm(group_images, axis=1)
    are_own = [
        any(abs(group_images @ axis.ravel()) > _SAME_IMAGE * lengths) for axis in axes.values()
    ]
    if any(are_own):
        warn(f"{listed(compress(axes, are_own))} came from these choices, and so gets no score.")
    return [not is_own for is_own in are_own]


def _has_signal(tests: Tests) -> bool:
    """Whether the held-out tests show that the choices were not all guesses.

    A person or group passes if their image predicts held-out choices better than chance. It is
    enough that a group passes, that more people pass than would by chance, or that one person still
    passes when their p is multiplied by the number of people (Bonferroni's correction).
    """
    people = len(tests.people)
    as_many_by_chance = binom.sf(np.sum(tests.people < ALPHA) - 1, people, ALPHA)
    least_p = min(float(tests.groups.min()), people * float(tests.people.min()))
    return bool(least_p < ALPHA or as_many_by_chance < ALPHA)


def _warn_of_no_signal(model: TemplateModel, infoval: float) -> None:
    if infoval > _SURE_INFOVAL:
        warn(
            "No new image passes its test, although infoVal is high. There may be too few trials "
            "for the test. Or the landmarks are wrong, or the choices follow something that is "
            "not like a face."
        )
        return
    warn(
        "Nobody shows a signal beyond what guessing would give. A wrong seed, another kind of "
        "noise or shifted stimulus numbers look just like guessing, so check those first."
    )
    for shift in 1, -1:
        shifted = replace(model, products=np.roll(model.products, -shift, axis=0))
        # Each group is tested with the stimulus numbers shifted both up and down, so multiply the
        # smallest p by that many tests (Bonferroni's correction).
        p = held_out_tests(shifted).groups.min() * 2 * (model.group_of.max() + 1)
        if p < ALPHA:
            warn(
                f"With {shift:+d} added to every stimulus number, there is a signal (p = {p:.1g})."
            )


def _differences(
    maps: Maps, responses: Floats, group_of: Ints, names: list[str]
) -> dict[tuple[str, str], Ints]:
    """A map of where the images differ, for each pair of groups.

    The significance level is divided by the number of pairs (Bonferroni's correction).
    """
    pairs, found = list(combinations(range(len(names)), 2)), {}
    for second, first in track(pairs, "Comparing the groups"):
        members, alpha = np.isin(group_of, [first, second]), MAP_ALPHA / len(pairs)
        is_first, pair = group_of[members] == first, (names[first], names[second])
        if can_differ(is_first, alpha):
            found[pair] = maps.of_difference(responses[members], is_first, alpha)
        else:
            warn(f"{pair[0]} and {pair[1]} have too few people for a map of their difference.")
    return found
