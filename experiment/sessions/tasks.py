"""The two tasks: what each shows, what it logs, and what may not change under a subject."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from experiment.conditions import Condition, block_size, check_conditions, levels_by_classifier
from experiment.sessions import schedule
from experiment.sessions.adaptive import Placer
from experiment.sessions.setup import classification_setup, discrimination_setup
from experiment.settings import Settings
from experiment.trials import Answer, FaceTrial, Observer, PairTrial, Phase, Task
from stimuli.stimulus_set import StimulusSet, StoredFaces

Logged = tuple[Answer, dict[str, Any]]  # an answer, and the task's own columns with `correct`


class Discrimination:
    """Which of I(-λ) and I(λ) looks more male?"""

    name: Task = "discrimination"
    face_ids: tuple[str, ...] = ()

    def __init__(
        self, settings: Settings, stimuli: StimulusSet, conditions: Sequence[Condition]
    ) -> None:
        check_conditions(conditions, stimuli)
        self.block_size = block_size(conditions)
        self.setup = discrimination_setup(settings, stimuli, conditions)
        self.instructions = settings.text.discrimination.replace("{question}", settings.question)
        self._settings, self._conditions = settings, conditions
        self._placers: dict[str, Placer] = {}
        self.strongest = [
            PairTrial(name, max(levels), "left", settings.question)
            for name, levels in levels_by_classifier(conditions).items()
        ]

    def resume(self, log: pd.DataFrame) -> None:
        """Bring adaptive placement to where this subject's log left it."""
        if self._settings.experiment.placement == "adaptive":
            levels = levels_by_classifier(self._conditions)
            self._placers = {name: Placer(levels[name]) for name in levels}
            for trial in log[log.placement == "adaptive"].itertuples():
                self._placers[trial.classifier].update(trial.level, trial.correct)

    def block(self, seed: int, phase: Phase, block: int) -> list[PairTrial]:
        return schedule.pair_block(self._conditions, self._settings.question, seed, phase, block)

    def ask(self, observer: Observer, trial: Any, phase: Phase) -> Logged:
        # Training keeps the fixed levels, as the stability rule compares blocks' accuracy.
        placer = self._placers.get(trial.classifier) if phase == "test" else None
        if placer:
            trial = replace(trial, level=placer.choose().item())
        answer = observer.discriminate(trial)
        asked_for_male = trial.question == self._settings.stimuli.classes[1]
        correct = (answer.side == trial.male_side) == asked_for_male
        if placer:
            placer.update(trial.level, correct)
        placement = "adaptive" if placer else "fixed"
        return answer, {**vars(trial), "placement": placement, "correct": int(correct)}


class Classification:
    """Is this face female or male, and how sure are you?"""

    name: Task = "classification"

    def __init__(self, settings: Settings, faces: StoredFaces) -> None:
        self.face_ids, self.block_size = faces.ids, len(faces.ids)
        self.setup = classification_setup(settings, faces)
        self.instructions = settings.text.classification
        self.faces, self._classes = faces, settings.stimuli.classes
        self._is_male = dict(zip(faces.ids, (faces.labels > 0).tolist(), strict=True))
        self.strongest = self.block(0, "pilot", 1)

    def resume(self, log: pd.DataFrame) -> None:
        """No trial depends on the answers before it."""

    def block(self, seed: int, phase: Phase, block: int) -> list[FaceTrial]:
        return schedule.face_block(self.faces, seed, phase, block)

    def ask(self, observer: Observer, trial: Any, phase: Phase) -> Logged:
        answer = observer.classify(trial)
        said_male = answer.side == trial.male_side
        return answer, {
            "face": trial.face,
            "male_side": trial.male_side,
            "response": self._classes[said_male],
            "confidence": answer.confidence,
            "correct": int(said_male == self._is_male[trial.face]),
        }


AnyTask = Discrimination | Classification
