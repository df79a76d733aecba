"""Where a subject stands, worked out from the trial log alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

import pandas as pd

from experiment.records.subjects import Subject
from experiment.settings import Settings, TrainingSettings
from experiment.trials import Phase, Task


def is_stable(accuracies: Sequence[float], rule: TrainingSettings) -> bool:
    """The stability rule. It sees each whole block's accuracy, never a classifier's own."""
    if not (window := min(rule.window_blocks, len(accuracies) // 2)):
        return False
    latest, before = fmean(accuracies[-window:]), fmean(accuracies[-2 * window : -window])
    return latest >= rule.min_accuracy and latest - before <= rule.max_gain


def is_trained(accuracies: Sequence[float], rule: TrainingSettings) -> bool:
    blocks = len(accuracies)
    return blocks >= rule.max_blocks or (blocks >= rule.min_blocks and is_stable(accuracies, rule))


@dataclass(frozen=True)
class Step:
    """A block to run, and those of its trials that have no answer yet, counted from 1."""

    phase: Phase
    block: int
    trials: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.phase} block {self.block}, trial {self.trials[0]}"


class Progress:
    """One subject's answers in one task."""

    def __init__(self, log: pd.DataFrame, task: Task, block_size: int, settings: Settings) -> None:
        self._block_size, self._rule = block_size, settings.training
        self._has_training = task == "discrimination"
        design = settings.experiment
        self.test_blocks = (
            design.test_blocks if self._has_training else design.classification_blocks
        )
        self._answers: dict[Phase, dict[int, dict[int, bool]]] = {p: {} for p in get_args(Phase)}
        self._latest: Phase | None = None
        for row in zip(
            *(log[c].tolist() for c in ("phase", "block", "trial", "correct")), strict=True
        ):
            self.add(*row)

    def add(self, phase: Phase, block: int, trial: int, correct: bool) -> None:
        self._answers[phase].setdefault(block, {})[trial] = correct
        if phase != "pilot":
            self._latest = phase

    def accuracies(self, phase: Phase) -> list[float]:
        """Proportion correct in each finished block."""
        blocks = (self._answers[phase][block] for block in sorted(self._answers[phase]))
        return [fmean(block.values()) for block in blocks if len(block) >= self._block_size]

    def step(self, phase: Phase, *, resume: bool = True) -> Step:
        """The rest of this phase's last block, or else a new block."""
        every = tuple(range(1, self._block_size + 1))
        last = max(self._answers[phase], default=0)
        left = tuple(t for t in every if t not in self._answers[phase].get(last, every))
        return Step(phase, last, left) if left and resume else Step(phase, last + 1, every)

    def due(self) -> Step | None:
        """What comes next by the study's rules. None once the subject has finished."""
        if self._latest and (step := self.step(self._latest)).block in self._answers[self._latest]:
            return step
        in_training = self._has_training and not self._answers["test"]
        if in_training and not is_trained(self.accuracies("training"), self._rule):
            return self.step("training")
        step = self.step("test")
        return step if step.block <= self.test_blocks else None

    @property
    def what_next(self) -> str:
        return str(self.due() or "finished")


def progress_of(subject: Subject, task: Task, settings: Settings) -> Progress:
    return Progress(subject.logs[task], task, subject.block_size(task), settings)
