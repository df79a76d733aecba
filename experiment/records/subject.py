"""What is known of a subject: how each of their sessions was run, and their trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, SerializeAsAny

from experiment.study.settings import Exclusion
from stimuli.store.contents import Axis
from stimuli.store.provenance import Provenance

RECORD_FORMAT = 3
"""The version of the format of *_session.json files.

Older versions differ only in how they describe the making of the stimuli, and in lacking the fields
that have a default in `SessionRecord`.
"""


class Setup(BaseModel, frozen=True):
    """The stimuli and settings that must stay the same from a subject's first trial to their last.

    Each task adds fields of its own.
    """

    classes: tuple[str, str]
    mean_luminance_cd_m2: float
    width_deg: float
    separation_deg: float
    rise_s: float
    plateau_s: float

    @property
    def axes(self) -> dict[Axis, str]:
        """The decision images that are shown, each with the hash under which it is saved.

        The keys' `subject` is always empty, even for a subject's own axis.
        """
        return {}

    @property
    def stored_names(self) -> set[str]:
        """The hashes that name the saved faces and axes which this task uses."""
        return set(self.axes.values())

    def shared(self) -> dict[str, Any]:
        """The stimuli and settings that must also be the same for all subjects who are pooled."""
        return self.model_dump()


class Display(BaseModel, frozen=True, extra="allow"):
    """The screen as measured in a session. Any other facts that the window reports are kept."""

    calibration: dict[str, Any]
    screen: dict[str, Any]
    refresh_hz: float
    vsync: bool
    background_grey: int
    mean_luminance_cd_m2: float | None
    viewing_distance_cm: float
    width_deg: float
    separation_deg: float


class Seal(BaseModel, frozen=True):
    """A log's trial count and checksum when its session ended, which reveal later edits."""

    trials: int
    checksum: str


class SessionRecord(BaseModel, frozen=True):
    """The contents of a *_session.json file: how one session was set up and run."""

    format: int = RECORD_FORMAT
    subject: str
    session: int
    task: str
    started: str
    first_trial: str
    overruled: str | None
    simulated: bool
    model: str = ""
    """The name of the model that was the participant, if one was."""
    seed: int
    block_size: int
    setup: SerializeAsAny[Setup]
    face_ids: tuple[str, ...]
    settings: dict[str, Any]
    """A copy of the study's settings, for people to read.

    It is never validated again, as later versions add and remove settings.
    """
    versions: dict[str, str]
    display: Display | None = None
    stimuli: Provenance | None = None
    seal: Seal | None = None
    """None until the session has ended normally. After a crash it stays None."""

    @property
    def is_pilot(self) -> bool:
        return self.first_trial.startswith("pilot")

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


@dataclass(frozen=True)
class Subject:
    id: str
    folder: Path
    records: Mapping[int, SessionRecord]
    """The contents of each session's *_session.json file, keyed by the session's number."""
    logs: Mapping[str, pd.DataFrame]
    """Each task's trials in the order in which they were answered, each trial once."""
    exclusions: Sequence[Exclusion]
    """The entries of `exclude` in the study's settings that name this subject."""

    @property
    def simulated(self) -> bool:
        marked = any(record.simulated for record in self.records.values())
        return marked or any(log.simulated.any() for log in self.logs.values())

    @property
    def model(self) -> str:
        """The name of the model that this simulated subject is, if it is one."""
        return next((record.model for record in self.records.values() if record.model), "")

    @property
    def is_left_out(self) -> bool:
        """Whether the subject has withdrawn, or is excluded as a whole."""
        return any(not exclusion.selection for exclusion in self.exclusions)

    @property
    def is_participant(self) -> bool:
        """Whether the subject has any trial outside pilot sessions, which only try things out."""
        return any((log.phase != "pilot").any() for log in self.logs.values())

    @property
    def ids(self) -> set[str]:
        """The subject's ID, and their former one if they once shared it with another person."""
        return {self.id, *(record.subject for record in self.records.values())}

    @property
    def seed(self) -> int | None:
        """The random seed that orders the subject's trials, drawn at their first session.

        It also tells apart two people who were given the same ID.
        """
        pilots_last = sorted(self.records.values(), key=lambda record: record.is_pilot)
        return pilots_last[0].seed if pilots_last else None

    @property
    def sessions(self) -> set[int]:
        return {
            *self.records,
            *(int(n) for log in self.logs.values() for n in log.session.unique()),
        }

    @property
    def excluded_sessions(self) -> set[int]:
        """The sessions that are excluded as a whole. Their files may be damaged or gone."""
        return {e.session for e in self.exclusions if e.session and [*e.selection] == ["session"]}

    def takes_part_in(self, task: str) -> bool:
        """Whether the subject has begun the task, in a session that is not excluded as a whole.

        They must not have withdrawn or been excluded themselves, and the *_session.json file of at
        least one session with training or test trials must exist.
        """
        sessions = set(self.trials(task, "training", "test").session) - self.excluded_sessions
        return bool(sessions and self.first_record(task)) and not self.is_left_out

    @cached_property
    def begun_tasks(self) -> list[str]:
        """The tasks in which the subject has training or test trials."""
        return [task for task in self.logs if len(self.trials(task, "training", "test"))]

    def trials(self, task: str, *phases: str) -> pd.DataFrame:
        return self.logs[task][self.logs[task].phase.isin(phases)]

    def excluded(self, task: str, only: Exclusion | None = None) -> pd.Series:
        """Mark the test trials that study.toml excludes, or just those of the exclusion `only`.

        Excluding a session works in every task. Excluding a block or a condition affects only the
        2AFC task.
        """
        log = self.logs[task]
        found = pd.Series(False, log.index)
        for exclusion in [only] if only else self.exclusions:
            chosen = exclusion.selection
            if "condition" in log or set(chosen) <= {"session"}:
                found |= (log[list(chosen)] == list(chosen.values())).all(axis=1)
        return found & (log.phase == "test")

    def counted(self, task: str) -> pd.DataFrame:
        """The trials that count in the results: test trials that are not excluded."""
        return self.logs[task][(self.logs[task].phase == "test") & ~self.excluded(task)]

    def marked_log(self, task: str) -> pd.DataFrame:
        """All trials, with the columns `counted` (in results), `excluded` and any `model`."""
        log = self.logs[task]
        counted = log.index.isin(self.counted(task).index)
        log = log.assign(counted=counted, excluded=self.excluded(task) | self.is_left_out)
        return log.assign(model=self.model) if self.model else log

    def excluded_conditions(self, task: str) -> set[str]:
        """The names of the conditions whose test trials are all left out."""
        tested, counted = self.trials(task, "test"), self.counted(task)
        return set(tested.get("condition", ())) - set(counted.get("condition", ()))

    def counted_records(self, task: str) -> list[SessionRecord]:
        """The *_session.json contents of the sessions whose trials count in the results."""
        sessions = set(self.counted(task).session)
        return [record for n, record in self.records_of(task).items() if n in sessions]

    def block_size(self, task: str) -> int:
        return block_size_of(self.logs[task], self.records_of(task))

    def records_of(self, task: str) -> dict[int, SessionRecord]:
        """The *_session.json contents of this task's sessions, keyed by session number.

        A number alone does not identify the task: computers that were not in sync can give the same
        number to sessions of two tasks.
        """
        return {n: record for n, record in self.records.items() if record.task == task}

    def first_record(self, task: str) -> SessionRecord | None:
        """The earliest surviving *_session.json of a session with training or test trials."""
        sessions = self.trials(task, "training", "test").session.unique()
        records = self.records_of(task)
        return next((records[n] for n in sessions if n in records), None)

    def stimuli_of(self, task: str) -> Provenance | None:
        """How the task's stimuli were made, as saved with the first training or test session.

        If there is no such session, the task's latest session is used.
        """
        record = self.first_record(task) or next(reversed(self.records_of(task).values()), None)
        return record.stimuli if record else None

    def setup(self, task: str) -> Setup | None:
        record = self.first_record(task)
        return record.setup if record else None


def block_size_of(trials: pd.DataFrame, records: Mapping[int, SessionRecord]) -> int:
    """The number of trials in a block when these trials were run, whatever the settings now say."""
    trials = trials[trials.phase.isin(["training", "test"])]
    recorded = (records[n].block_size for n in trials.session.unique() if n in records)
    return next(recorded, None) or int(max(trials.trial, default=1))
