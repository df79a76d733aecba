"""Levels proposed from pilot data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.psychometric.adaptive import posterior_draws
from experiment.conditions import PAPER_LEVELS
from experiment.records.subjects import Subject
from lab_common.errors import InputError
from stimuli.stimulus_set import StimulusSet

MIN_TRIALS = 32
_NEAR_CHANCE, _NEAR_CEILING = 0.55, 0.94
_DOUBT = 0.1  # the share of the posterior that each end may fail to cover


@dataclass(frozen=True)
class Proposal:
    levels: list[float]
    top_accuracy: float
    """The proportion correct expected at the highest level."""


def pilot_trials(subjects: Sequence[Subject], phase: str, stimuli: StimulusSet) -> pd.DataFrame:
    """The trials of this phase that showed today's stimuli."""
    now = {name: stimuli.fingerprint(stimuli.axis(name)) for name in stimuli.decision_images}
    kept = []
    for subject in subjects:
        trials = subject.trials("discrimination", phase)
        for (session, name), part in trials.groupby(["session", "classifier"]):
            record = subject.records.get(session)
            if name in now and (
                not record or record.setup.model_dump()["stimuli"].get(name) == now[name]
            ):
                kept.append(part)
    if not kept:
        raise InputError(
            f"There are no {phase} trials with the present stimuli. Run "
            "`decision-images run --pilot` first, or pick other trials with --phase."
        )
    return pd.concat(kept)


def propose_levels(trials: pd.DataFrame, max_level: float) -> Proposal | None:
    """Log-spaced levels from chance to ceiling for all of one classifier's pilot subjects."""
    rng = np.random.default_rng(0)
    posteriors = []
    for _, own in trials.groupby("subject"):
        if len(own) >= MIN_TRIALS:
            counts = own.groupby("level").correct.agg(["sum", "size"]).reset_index()
            level, n_correct, n_trials = counts.to_numpy().T
            posteriors.append(posterior_draws(level, n_correct, n_trials, 2000, rng))
    if not posteriors:
        return None
    low = np.quantile([p.threshold(_NEAR_CHANCE) for p in posteriors], _DOUBT)
    high = np.quantile([p.threshold(_NEAR_CEILING) for p in posteriors], 1 - _DOUBT)
    high = np.minimum(high, 0.99 * max_level)  # the 1% leaves room for rounding
    spaced = np.geomspace(min(low, high / 4), high, len(PAPER_LEVELS))
    levels = [float(f"{level:.3g}") for level in spaced]
    return Proposal(levels, float(np.mean([p.proportion_correct(levels[-1]) for p in posteriors])))
