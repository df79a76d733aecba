"""How well the images predict choices that they were not made from.

A stimulus is held out for everyone at once. A person's image draws on their group's answers, and
people who saw the same noise share its chance patterns.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from analysis.reverse_correlation.model import Sizes, TemplateModel
from lab_common.arrays import Bools, Floats, Ints
from lab_common.notices import track
from stimuli.templates.guessing import p_guessing

FOLDS = 5
_PARTS, _UNTESTED_PARTS = 10, 2


class Tests(NamedTuple):
    """The p value of each person and each group, for the null hypothesis that they guessed."""

    people: Floats
    groups: Floats


def folds_of(stimuli: int, count: int = FOLDS) -> Ints:
    """Assign each stimulus at random to one of `count` folds, the same way on every call."""
    return np.random.default_rng(0).permutation(stimuli) % count


def cross_validated(model: TemplateModel, sizes: Sizes) -> Floats:
    """(people, stimuli) how strongly each person is predicted to choose each original picture.

    A stimulus is predicted from an image that was made without the answers to its fold.
    """
    folds = folds_of(len(model.products))
    predicted = np.zeros((len(model.group_of), len(folds)))
    for fold in track(range(FOLDS), "Cross-validating"):
        people = model.templates(folds != fold, sizes).people
        predicted[:, folds == fold] = people @ model.products[folds == fold].T
    return predicted


def held_out_tests(model: TemplateModel) -> Tests:
    """Test whether each person's and group's image predicts their choices better than chance.

    Cross-validation would not give a valid test: each fold's answers help to predict the other
    folds', so the folds' results are not independent. Instead the stimuli are split into ten sets
    in a fixed order, and each set is predicted only from the sets before it.
    """
    people = np.zeros((len(model.group_of), len(model.products)))
    groups = np.zeros((model.group_of.max() + 1, len(model.products)))
    parts = folds_of(len(model.products), _PARTS)
    sizes = model.best_sizes(parts < _UNTESTED_PARTS)
    for part in track(range(_UNTESTED_PARTS, _PARTS), "Testing against guessing"):
        found, tested = model.templates(parts < part, sizes), parts == part
        people[:, tested] = found.people @ model.products[tested].T
        groups[:, tested] = found.groups @ model.products[tested].T
    answers = summed_responses(model)
    answers_of_groups = np.eye(len(groups))[model.group_of].T @ answers
    return Tests(
        people=np.array([p_guessing(margins) for margins in people * answers]),
        groups=np.array([p_guessing(margins) for margins in groups * answers_of_groups]),
    )


def summed_responses(model: TemplateModel) -> Floats:
    """(people, stimuli) the sum of a person's responses to a stimulus, after removing their bias.

    A response is +1 for the original picture and -1 for its inverse. The bias is any general
    preference for the original or for one side. The sum is 0 for a stimulus that they did not see.
    """
    table = np.zeros((len(model.group_of), len(model.products)))
    for cohort in model.cohorts:
        table[np.ix_(cohort.people, cohort.stimuli)] = cohort.responses * cohort.repeats
    return table


def auc(predicted: Floats, chose_original: Bools) -> float:
    """Score how well a person's choices between noisy pictures were predicted, from 0 to 1.

    Take one trial on which they chose the picture with the noise added, and one on which they
    chose the picture with it subtracted. The score (AUC) is the chance that the first trial has
    the higher prediction. It is NaN if they always gave the same answer.
    """
    if chose_original.all() or not chose_original.any():
        return np.nan
    return float(placements(predicted, chose_original)[chose_original].mean())


def placements(predicted: Floats, chose_original: Bools) -> Floats:
    """How well each trial was predicted, from 0 to 1. This is known as its placement value.

    A trial is paired with every trial that had the other answer. Its value is the proportion of
    those pairs that the predictions put in the right order. The mean over the trials with either
    answer is the AUC.
    """
    ranks, shares = rankdata(predicted, axis=0), np.zeros(predicted.shape)
    for own in chose_original, ~chose_original:
        shares[own] = (ranks[own] - rankdata(predicted[own], axis=0)) / np.sum(~own)
    shares[~chose_original] = 1 - shares[~chose_original]
    return shares
