"""Proposes stimulus levels (values of λ) for each condition, from pilot data."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.formatting import Summarised
from experiment.records.subject import Subject
from experiment.records.subjects import earlier_subjects, poolable_subjects, read_subjects
from experiment.study.conditions import (
    PAPER_LEVELS,
    Condition,
    crossed,
    in_paper_order,
    read_conditions,
    write_conditions,
)
from experiment.study.folder import StudyFolder
from experiment.tasks.discrimination.axes import ShownAxes
from experiment.tasks.discrimination.task import Discrimination
from experiment.tasks.discrimination.taste import in_own_direction
from lab_common.errors import InputError, suggest
from lab_common.notices import SIMULATED, track, warn
from lab_common.psychometric.options import CAREFUL_LAPSE, Options
from lab_common.psychometric.prior import placement_prior

_PHASES = ("pilot", "training", "test")
_MIN_TRIALS = 32
_NEAR_CHANCE, _NEAR_CEILING = 0.55, 0.94
# The fits here allow only a low lapse rate. A curve levels off at 1 minus its lapse rate, so with
# more lapses it would never reach the 94% correct that sets the highest level.
_CAREFUL = Options(max_lapse=CAREFUL_LAPSE)
# The accepted risk, at each end, that a subject needs a level beyond those that are proposed.
_TAIL_PROBABILITY = 0.1


@dataclass(frozen=True)
class Proposal:
    levels: list[float]
    top_accuracy: float
    """The proportion correct expected at the highest level."""


@dataclass(frozen=True, repr=False)
class ProposedLevels(Summarised):
    file: Path
    """The new conditions file."""
    table: pd.DataFrame
    """A row for each condition: its title, and its levels."""
    simulated: bool

    def summary(self) -> list[str | pd.DataFrame]:
        use = "To use it, rename it to conditions.csv before anyone starts training."
        mark = [SIMULATED] if self.simulated else []
        return [*mark, self.table, f"Wrote {self.file}. {use}"]


def propose_conditions(study: StudyFolder, phase: str, out: Path | None) -> ProposedLevels:
    """Writes a new conditions file, with levels learnt from the trials of this phase."""
    if phase not in _PHASES:
        raise InputError(f"There is no phase '{phase}'. {suggest(phase, _PHASES)}")
    if out and out.exists():
        raise InputError(f"{out} exists, and may be in use. Give --out a new name.")
    everyone = (in_own_direction(subject, study.settings) for subject in read_subjects(study))
    if not (subjects := [subject for subject in everyone if len(_trials(subject, phase))]):
        raise InputError(
            f"There are no {phase} trials. Run `decision-images run --pilot` first, or pick other "
            "trials with --phase."
        )
    # People are preferred to simulated observers, but only if they have done enough trials.
    enough = [
        s for s in subjects if _trials(s, phase).condition.value_counts().max() >= _MIN_TRIALS
    ]
    if enough and (few := [s.id for s in subjects if s not in enough]):
        warn(
            f"{', '.join(few)}, with under {_MIN_TRIALS} trials of any condition.", kind="Left out"
        )
    subjects = poolable_subjects(enough or subjects)
    conditions = in_paper_order(row.condition for row in read_conditions(study.conditions_file))
    earlier = earlier_subjects(study, Discrimination.name, subjects[0].simulated, subjects[0].model)
    shown = [(subject, ShownAxes(study.store, subject, earlier)) for subject in subjects]
    levels = {
        condition: _levels_of(condition, shown, phase)
        for condition in track(conditions, "Fitting the pilot data")
    }
    out = out or _unused_name(study.folder)
    write_conditions(crossed(levels), out)
    table = pd.DataFrame(levels.values()).rename(columns=lambda place: f"λ{place + 1}")
    table.insert(0, "condition", [condition.title for condition in levels])
    return ProposedLevels(out, table, subjects[0].simulated)


def propose_levels(pilots: Sequence[pd.DataFrame], max_level: float) -> Proposal:
    """Propose levels, in equal ratios, that take every subject from near guessing to near perfect.

    `pilots` has a table of trials for each subject. No level exceeds `max_level`.
    """
    rng = np.random.default_rng(0)
    posteriors = []
    for own in pilots:
        counts = own.groupby("level").correct.agg(["sum", "size"]).reset_index()
        level, n_correct, n_trials = counts.to_numpy().T
        prior = placement_prior(*np.log(level[[0, -1]]))
        posteriors.append(prior.posterior_draws(np.log(level), n_correct, n_trials, _CAREFUL, rng))
    low = np.exp(np.quantile([p.threshold(_NEAR_CHANCE) for p in posteriors], _TAIL_PROBABILITY))
    high = np.exp(
        np.quantile([p.threshold(_NEAR_CEILING) for p in posteriors], 1 - _TAIL_PROBABILITY)
    )
    high = np.minimum(high, 0.99 * max_level)  # the 1% leaves room for rounding
    spaced = np.geomspace(min(low, high / 4), high, len(PAPER_LEVELS))
    levels = [float(f"{level:.3g}") for level in spaced]
    return Proposal(levels, float(np.mean([p.psi(np.log(levels[-1])) for p in posteriors])))


def _trials(subject: Subject, phase: str) -> pd.DataFrame:
    log = subject.logs[Discrimination.name]
    return log[
        (log.phase == phase) & ~subject.excluded(Discrimination.name) & (not subject.is_left_out)
    ]


def _levels_of(
    condition: Condition, shown: Sequence[tuple[Subject, ShownAxes]], phase: str
) -> list[float]:
    """Propose one condition's levels, ignoring trials from before its images last changed."""
    pilots, unused = [], []
    limits: dict[str, float] = {}  # one for each axis, as most subjects share theirs
    for subject, axes in shown:
        trials = _trials(subject, phase)
        trials = trials[trials.condition == condition.name]
        if trials.empty:
            continue
        images = axes.images(condition)
        now = images.fingerprint
        changed = [
            session
            for session, record in subject.records_of(Discrimination.name).items()
            if record.setup.model_dump().get("stimuli", {}).get(condition.name, now) != now
        ]
        trials = trials[~trials.session.isin(changed)]
        if len(trials) < _MIN_TRIALS:
            unused.append(subject.id)
            continue
        pilots.append(trials)
        if now not in limits:
            limits[now] = images.max_level_on_screen()
    enough = f"{_MIN_TRIALS} {phase} trials of {condition.name} with the present stimuli"
    if not pilots:
        raise InputError(
            f"No subject has {enough}. Finish a block first: `decision-images run --pilot`."
        )
    if unused:
        warn(f"{', '.join(unused)}, with under {enough}.", kind="Left out")
    proposal = propose_levels(pilots, min(limits.values()))
    if proposal.top_accuracy <= 0.9:
        warn(
            f"{condition.title} may reach only {proposal.top_accuracy:.0%} correct before its "
            "pixels clip, so expect no 90% threshold. More practice may help."
        )
    return proposal.levels


def _unused_name(folder: Path) -> Path:
    path = folder / "conditions_proposed.csv"
    numbers = count(2)
    while path.exists():
        path = folder / f"conditions_proposed_{next(numbers)}.csv"
    return path
