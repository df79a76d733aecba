"""How far a subject has got, and which block is next, worked out from the trial log alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

from experiment.records.subject import Subject
from experiment.study.settings import Settings, TrainingSettings
from experiment.tasks import DEFAULT_TASK, task_named
from experiment.tasks.base import Cells, Task
from experiment.tasks.person import Phase
from lab_common.notices import warn


def is_stable(accuracies: Sequence[float], rule: TrainingSettings) -> bool:
    """Whether accuracy in training is high enough and has stopped rising (the stability rule).

    `accuracies` has one value for each block, over all conditions together.
    """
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
    task: type[Task]

    def __str__(self) -> str:
        if self.phase == "practice":
            return f"practice, trial {self.trials[0]}"
        return f"{self.task.phase_name(self.phase)} block {self.block}, trial {self.trials[0]}"


class Progress:
    """One subject's answers in one task, and the block that is due next."""

    def __init__(
        self,
        subject: Subject,
        task: type[Task],
        settings: Settings,
        block_size: int,
        practice_size: int,
        *,
        is_taste: bool,
    ) -> None:
        self._task, self._rule, self._is_taste = task, settings.training, is_taste
        self._block_size, self._practice_size = block_size, practice_size
        self.test_blocks = task.test_blocks(settings)
        self._answers: dict[Phase, dict[int, dict[int, Cells]]] = {p: {} for p in get_args(Phase)}
        self._latest: Phase | None = None
        columns = {name: cells.tolist() for name, cells in subject.logs[task.name].items()}
        for cells in zip(*columns.values(), strict=True):  # three times as quick as to_dict
            self.add(dict(zip(columns, cells, strict=True)))

    def add(self, row: Cells) -> None:
        self._answers[row["phase"]].setdefault(row["block"], {})[row["trial"]] = row
        if row["phase"] in ("training", "test"):
            self._latest = row["phase"]

    def finished(self, phase: Phase) -> list[list[Cells]]:
        """The rows of each finished block.

        For a question of taste, `correct` is scored again by the subject's own preference.
        """
        blocks = (self._answers[phase][block] for block in sorted(self._answers[phase]))
        whole = [list(block.values()) for block in blocks if len(block) >= self._block_size]
        if not self._is_taste:
            return whole
        real = (own for name, own in self._answers.items() if name != "pilot")
        answers = (row for own in real for block in own.values() for row in block.values())
        return self._task.in_own_direction(whole, answers)

    def accuracies(self, phase: Phase) -> list[float]:
        return [fmean(row["correct"] for row in block) for block in self.finished(phase)]

    @property
    def guessing_warning(self) -> str:
        """A message if the latest blocks suggest guessing or a misread question, or else ""."""
        return self._task.guessing_warning(self.finished("training") + self.finished("test"))

    @property
    def reason_not_to_test(self) -> str:
        """Why the subject may not go on from training to test, or "" if they may.

        They must pass the check for guessing after each of the last two blocks, as a guesser passes
        about one check in thirty by luck.
        """
        blocks = self.finished("training")
        return self._task.guessing_warning(blocks) or self._task.guessing_warning(blocks[:-1])

    @property
    def has_failed_training(self) -> bool:
        """Whether the subject has done all the training allowed, and is still barred from test."""
        has_run_out = len(self.finished("training")) >= self._rule.max_blocks
        return has_run_out and not self._answers["test"] and bool(self.reason_not_to_test)

    def step(self, phase: Phase, *, resume: bool = True) -> Step:
        """The rest of this phase's last block, or else a new block."""
        every = tuple(range(1, self._block_size + 1))
        last = max(self._answers[phase], default=0)
        left = tuple(t for t in every if t not in self._answers[phase].get(last, every))
        if left and resume:
            return Step(phase, last, left, self._task)
        return Step(phase, last + 1, every, self._task)

    def practice(self) -> Step | None:
        """What is left of the practice, for someone who has not begun."""
        done = max(self._answers["practice"].get(1, ()), default=0)
        left = tuple(range(done + 1, self._practice_size + 1))
        return Step("practice", 1, left, self._task) if left and not self._latest else None

    def due(self) -> Step | None:
        """The next block by the study's rules. None if the subject finished, or failed training."""
        if self._latest and (step := self.step(self._latest)).block in self._answers[self._latest]:
            return step
        if self.has_failed_training:
            return None
        in_training = self._task.has_training and not self._answers["test"]
        is_ready = (
            is_trained(self.accuracies("training"), self._rule) and not self.reason_not_to_test
        )
        if in_training and not is_ready:
            return self.step("training")
        return self.test_step()

    def test_step(self) -> Step | None:
        """The next test block, or None if all are done. A block once begun is always finished."""
        step = self.step("test")
        is_begun = step.block in self._answers["test"]
        return step if step.block <= self.test_blocks or is_begun else None

    @property
    def what_next(self) -> str:
        if self.has_failed_training:
            return "held before test"
        return str(self.practice() or self.due() or "finished")


def progress_of(subject: Subject, task: str, settings: Settings) -> Progress:
    """A subject's progress in a task, without loading its stimuli.

    The length of the practice depends on the conditions, so it is taken from the latest session.
    """
    kind, records = task_named(task), list(subject.records_of(task).values())
    practice_size = kind.practice_size(settings, records[-1].setup) if records else 0
    is_taste = settings.experiment.is_taste(subject.stimuli_of(task))
    return Progress(
        subject, kind, settings, subject.block_size(task), practice_size, is_taste=is_taste
    )


def what_next(subject: Subject, task: str, settings: Settings) -> str:
    """Describe the next block of this task or, if it is finished, of the default task."""
    progress = progress_of(subject, task, settings)
    if not (progress.due() or progress.has_failed_training):
        progress = progress_of(subject, DEFAULT_TASK, settings)
    return progress.what_next


def warn_of_incomplete(subjects: Sequence[Subject], settings: Settings) -> None:
    """Warn of people who have too few test blocks, or who seem not to be doing the task.

    Nothing else would reveal that a subject's last session has not yet synced to this computer.
    """
    for subject in subjects:
        if subject.simulated or subject.is_left_out:
            continue
        for task in subject.logs:
            if subject.trials(task, "practice", "training", "test").empty:
                continue
            progress = progress_of(subject, task, settings)
            if (done := len(progress.finished("test"))) < progress.test_blocks:
                warn(
                    f"{subject.folder} holds {done} of {progress.test_blocks} test blocks of the "
                    f"{task} task. If {subject.id} has done more, restore or sync their files.",
                    kind="Incomplete",
                )
            if warning := progress.guessing_warning:
                warn(f"{subject.id} {warning}. Consider excluding them in study.toml.")
