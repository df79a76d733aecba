"""What every task must supply, and the random draws that put its trials in order."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, ClassVar, get_args

import pandas as pd

from experiment.records.subject import Setup, Subject
from experiment.simulation.model_observer import Instructions, ModelObserver, Scorer
from experiment.simulation.observer import SimulatedObserver
from experiment.study.folder import StudyFolder
from experiment.study.settings import Settings
from experiment.tasks.person import OTHER_SIDE, Answer, Person, Phase, Side
from lab_common.errors import InputError
from lab_common.tables import Table

Cells = Mapping[str, Any]
"""A mapping from a log's column names to one row's values, or to whole columns."""

ANSWER = ("response_side", "correct", "rt")
_PRESENTATION = {"rise_s", "plateau_s", "width_deg", "separation_deg", "mean_luminance_cd_m2"}


class Task[T](ABC):
    """One subject's task, whose trials are of type T. Class methods need no stimuli."""

    name: ClassVar[str]
    description: ClassVar[str]
    suffix: ClassVar[str]
    """The end of the names of this task's log files, such as "_trials"."""
    columns: ClassVar[Mapping[str, str]]
    """The log columns that are particular to this task, with their meanings."""
    optional_columns: ClassVar[Mapping[str, str]] = {}
    """More log columns and their meanings, which logs from older versions may lack."""
    sealed: ClassVar[Sequence[str]] = ANSWER
    """The log columns whose checksum is saved when a session ends.

    Other columns can be checked against the subject's random seed, but only the checksum would
    reveal an edit to these.
    """
    setup_model: ClassVar[type[Setup]]
    has_training: ClassVar[bool] = False

    setup: Setup
    block_size: int
    instructions: str
    face_ids: tuple[str, ...] = ()
    learnt_from_simulation = False

    def __init__(self, study: StudyFolder, subject: Subject, earlier: Sequence[Subject]) -> None:
        """Check that the task can run, and pick up where the subject's logs leave off.

        If the subject is new to the task, `earlier` holds subjects whom they will be pooled with.
        """
        self.settings = study.settings
        first = subject.first_record(self.name)
        self.provenance = (first and first.stimuli) or study.store.current.provenance
        self.classes = self.provenance.classes
        self.is_taste = self.settings.experiment.is_taste(self.provenance)
        self.presentation = self.settings.display.model_dump(include=_PRESENTATION)
        self.presentation["classes"] = self.classes

    @classmethod
    @abstractmethod
    def test_blocks(cls, settings: Settings) -> int: ...

    @classmethod
    def phase_name(cls, phase: str) -> str:
        """The name of a phase in messages. With no training, test blocks go by the task's name."""
        return cls.name if phase == "test" and not cls.has_training else phase

    @classmethod
    def practice_size(cls, settings: Settings, setup: Any) -> int:
        """How many easy trials a new participant starts with."""
        return 0

    @classmethod
    @abstractmethod
    def parse(cls, table: Table) -> Cells:
        """Read this task's own columns from a log, and convert them to their types."""

    @classmethod
    @abstractmethod
    def scheduled(
        cls, setup: Any, face_ids: Sequence[str], seed: int, phase: Phase, block: int
    ) -> Cells:
        """The values that a block's log must have, as the subject's random seed fixes them.

        A log is compared with these to find rows that have been changed.
        """

    @classmethod
    @abstractmethod
    def implied(cls, log: pd.DataFrame, classes: tuple[str, str]) -> Cells:
        """Work out the columns that follow from a log's other columns, such as `correct`.

        A log is compared with these to find rows that have been changed.
        """

    @classmethod
    def guessing_warning(cls, blocks: Sequence[Sequence[Cells]]) -> str:
        """A message if these blocks suggest that the subject is not doing the task, or else ""."""
        return ""

    @classmethod
    def in_own_direction(
        cls, blocks: list[list[Cells]], answers: Iterable[Cells]
    ) -> list[list[Cells]]:
        """Score the blocks again, so that "correct" means the subject's own preference.

        This is for questions with no right answer. The preference is worked out from the `answers`.
        """
        return blocks

    @classmethod
    def arrays_of(cls, folder: Path, setup: Any) -> dict[str, Path]:
        """The array files that this task saved in a subject's folder, by their original names."""
        return {}

    def design_fault(self) -> str | None:
        """A reason why no new subject should start, or None. Subjects who have begun may go on."""
        return None

    def store(self) -> None:
        """Save in the subject's folder any arrays that the log will refer to, such as an axis."""
        return

    @abstractmethod
    def block(self, seed: int, phase: Phase, block: int) -> Sequence[T]: ...

    def placed(self, trial: T, phase: Phase) -> T:
        """The trial, with whatever depends on the answers so far filled in."""
        return trial

    @abstractmethod
    def check(self, person: Person) -> None:
        """Before any trial, raise an error if the screen cannot show one of the task's images."""

    @abstractmethod
    def show(self, trial: T, person: Person) -> Answer: ...

    @abstractmethod
    def simulate(self, trial: T, observer: SimulatedObserver) -> Answer: ...

    @abstractmethod
    def score(self, trial: T, answer: Answer) -> Cells:
        """Score an answer, and return the task's log columns and `correct` for this trial.

        A task that chooses later trials from earlier answers also takes note of the answer here.
        """

    def instructions_for(self, scorer: Scorer) -> Instructions:
        """What a model must be told in place of the instructions."""
        return Instructions()

    def truth(self, observer: SimulatedObserver | ModelObserver) -> pd.DataFrame | None:
        """The simulated observer's true values, which an analysis should recover."""
        return None


class PairTask[T](Task[T]):
    """A task that shows two faces, and asks which looks more like one class, such as "male"."""

    def __init__(self, study: StudyFolder, subject: Subject, earlier: Sequence[Subject]) -> None:
        super().__init__(study, subject, earlier)
        names = {name.casefold(): name for name in self.classes}
        asked = (self.settings.experiment.question or self.classes[1]).casefold()
        if asked not in names:
            raise InputError(f"In study.toml, question must be {' or '.join(self.classes)}.")
        self.question = self.presentation["question"] = names[asked]
        self.instructions = self.settings.text.discrimination.replace("{question}", self.question)

    @classmethod
    def implied(cls, log: pd.DataFrame, classes: tuple[str, str]) -> Cells:
        return {"correct": (log.response_side == log.male_side) == (log.question == classes[1])}

    def instructions_for(self, scorer: Scorer) -> Instructions:
        return Instructions(picks_second=self.question == self.classes[1])

    def wanted_side(self, male_side: Side) -> Side:
        return male_side if self.question == self.classes[1] else OTHER_SIDE[male_side]


def words_in(table: Table, column: str, words: Any) -> pd.Series:
    """Read a column, and refuse any cell that is not a value of the `Literal` type `words`."""
    cells = table.choice(column, {word: word for word in get_args(words)})
    return pd.Series(cells, table.cells.index, dtype=object)


def random_side(rng: Random) -> Side:
    return "left" if rng.random() < 0.5 else "right"


def shuffled[T](items: Iterable[T], rng: Random) -> list[T]:
    # Python promises the same stream in every version for random() alone, not for shuffle().
    return sorted(items, key=lambda _: rng.random())
