"""Preparing a computer model to take part in a study in place of a person.

It gets a name, and an amount of random noise in its decisions, so that it sometimes errs.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

import numpy as np

from experiment.records.subject import Subject
from experiment.simulation.model_observer import ModelTraits, Scorer, load_model_traits
from experiment.study.conditions import (
    PAPER_LEVELS,
    Condition,
    conditions_or_papers,
    in_paper_order,
    levels_by_condition,
)
from experiment.study.folder import StudyFolder
from experiment.tasks.discrimination.axes import ShownAxes
from experiment.tasks.discrimination.images import ConditionImages
from lab_common.errors import InputError
from lab_common.hashing import fingerprint
from lab_common.notices import warn, working
from stimuli.added.models import Model, function_name
from stimuli.names import network_name
from stimuli.stimulus_set import shared_axes


def network_scorer(study: StudyFolder, source: str) -> Scorer:
    """Load a pretrained network, and make it give each image a score for the study's two classes.

    The score is a weighted sum of the network's features. The weights are fitted to the faces'
    labels, or to people's judgements of them.
    """
    with working("Loading the classifiers"):
        from decision_images.building.additions import load_network
        from decision_images.building.repeating import quick_build
        from stimuli.added.readout import fit_readout

    network = load_network(study, source)
    with working("Reading the pictures and their labels"):
        build = quick_build(study)
    return Scorer(fit_readout(network, build), network_name(source))


def function_scorer(model: Model) -> Scorer:
    return Scorer(model, re.sub(r"[^\w-]+", "-", function_name(model)))


def traits_of(scorer: Scorer, study: StudyFolder, subjects: Sequence[Subject]) -> ModelTraits:
    """The model's name as a participant in this study, and how much noise its decisions get.

    A model is recognised by its scores for a few stimuli. One that has run here before keeps its
    name and noise, and a new one gets an unused name.
    """
    shown = _shared_conditions(study)
    with working(f"Showing {scorer.name} the first stimuli"):
        # Low levels are included, since at the highest level any two models that give
        # probabilities would both score 0 or 1, and could not be told apart.
        stimuli = [
            images.at(sign * level)
            for images, levels in shown
            for level in (levels[0], levels[len(levels) // 2], levels[-1])
            for sign in (1, -1)
        ]
        scores = dict(zip(map(fingerprint, stimuli), scorer(stimuli).tolist(), strict=True))
    for subject in subjects:
        if (known := load_model_traits(subject.folder)) and known.is_of(scores):
            if not known.name.startswith(scorer.name):
                warn(f"'{scorer.name}' gives the same scores as '{known.name}', so it joins it.")
            return known
    names = (f"{scorer.name}-{n}" if n > 1 else scorer.name for n in count(1))
    name = next(name for name in names if name not in {subject.model for subject in subjects})

    # Random noise is added to the model's decisions, so that it errs on hard trials. The amount is
    # set so that it is 75% correct at the middle level of the reference condition.
    images, levels = shown[0]
    middle = levels[(len(levels) - 1) // 2 : len(levels) // 2 + 1]
    threshold = float(np.prod(abs(scorer.differences(images.at, middle))) ** (1 / len(middle)))
    if not threshold > 1e-9 * max(map(abs, scores.values())):
        raise InputError(
            f"The model '{scorer.name}' gives both pictures of {images.condition.title} the same "
            "score, so no noise can be set for it. Check the model, or choose another `reference`."
        )
    return ModelTraits(name=name, threshold=threshold, scores=scores)


def _shared_conditions(study: StudyFolder) -> list[tuple[ConditionImages, list[float]]]:
    """The images and levels of each condition whose axis is the same for every subject.

    The reference classifier's conditions come first. If there is no such condition, the stimulus
    set's first axis stands in, at the paper's levels.
    """
    store = study.store
    reference = study.settings.analysis.reference
    axes = ShownAxes(store, None, ())
    levels = levels_by_condition(conditions_or_papers(study.conditions_file))
    shown = []
    for condition in sorted(in_paper_order(levels), key=lambda own: own.classifier != reference):
        if not condition.is_personal:
            # Skip a condition whose axis is not in the stimulus set. Only the 2AFC task needs that
            # axis, and that task reports the error itself.
            with suppress(InputError):
                shown.append((axes.images(condition), sorted(levels[condition])))
    any_axis = Condition(next(iter(shared_axes(store, store.current))))
    return shown or [(axes.images(any_axis), list(PAPER_LEVELS))]
