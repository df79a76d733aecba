"""One sitting. People and simulated observers go through this same loop."""

import secrets
from dataclasses import dataclass
from datetime import datetime

from experiment.records.subject_folder import RECORD_FORMAT, Record
from experiment.records.subjects import Subject
from experiment.records.trial_log import SUFFIX, open_log
from experiment.sessions.progress import Progress, Step
from experiment.sessions.setup import changes
from experiment.sessions.tasks import AnyTask
from experiment.settings import Settings
from experiment.trials import Observer, Phase, SessionStopped
from lab_common.errors import InputError
from lab_common.files import versions, write_json


@dataclass(frozen=True)
class Request:
    """What the experimenter asked for. With no `phase`, the study's rules decide."""

    blocks: int
    phase: Phase | None = None
    simulated: bool = False
    seed: int | None = None
    """For a new subject only. One who has begun keeps their seed."""


class Session:
    """Making one checks that it may run, and writes nothing."""

    def __init__(
        self, settings: Settings, subject: Subject, task: AnyTask, request: Request
    ) -> None:
        self._settings, self._subject, self._task, self._request = settings, subject, task, request
        self.number, self.answered = subject.next_session, 0
        self._refuse_mismatch()
        self.seed = self._subject_seed()
        self.progress = Progress(subject.logs[task.name], task.name, task.block_size, settings)
        if (step := self._next_step(resume=self._can_resume())) is None:
            raise InputError(
                f"{subject.id} has finished all {self.progress.test_blocks} test blocks. "
                "To run more, add --phase test."
            )
        self.first_step = step
        task.resume(subject.logs[task.name])

    @property
    def overruled(self) -> str | None:
        """How the experimenter's choice of phase departs from the study's rules, if it does."""
        due = self.progress.due()
        if self._request.phase in (None, "pilot", due and due.phase):
            return None
        return f"The experimenter chose {self._request.phase}; due was {due or 'nothing more'}."

    def run(self, observer: Observer, context: Record) -> None:
        """Run to the end or to Escape. `context` adds the display and stimuli to the record."""
        stem = f"{self._subject.id}_{self.number:03d}"
        path = self._subject.folder / f"{stem}{SUFFIX[self._task.name]}.csv"
        with open_log(path, self._task.name, sync=not self._request.simulated) as self._append:
            # After the log, so that a record without its log always means a lost file.
            write_json(path.with_name(f"{stem}_session.json"), {**self._record(), **context})
            try:
                observer.read(self._task.instructions)
                step, blocks_left = self.first_step, self._request.blocks
                while True:
                    self._run_block(observer, step, blocks_left)
                    blocks_left -= 1
                    if not blocks_left or (following := self._next_step()) is None:
                        break
                    step = following
                observer.read(self._settings.text.goodbye, 1.0)
            except SessionStopped:
                return

    def _run_block(self, observer: Observer, step: Step, blocks_left: int) -> None:
        trials = self._task.block(self.seed, step.phase, step.block)
        if step.phase == "test" and self._request.phase is None:
            blocks_left = min(blocks_left, max(1, self.progress.test_blocks - step.block + 1))
        total = self.answered + len(step.trials) + (blocks_left - 1) * len(trials)
        for number in step.trials:
            if self.answered and (number - 1) % self._settings.experiment.break_every == 0:
                text = self._settings.text.rest.replace("{done}", str(self.answered))
                observer.read(text.replace("{total}", str(total)), self.answered / total)
            answer, own = self._task.ask(observer, trials[number - 1], step.phase)
            self._append(
                {
                    "subject": self._subject.id,
                    "session": self.number,
                    "phase": step.phase,
                    "block": step.block,
                    "trial": number,
                    "response_side": answer.side,
                    "rt": round(answer.rt_s, 4),
                    "simulated": int(self._request.simulated),
                    "duration_s": answer.duration_s and round(answer.duration_s, 4),
                    "dropped_frames": answer.dropped_frames,
                    **own,
                }
            )
            self.progress.add(step.phase, step.block, number, own["correct"])
            self.answered += 1

    def _next_step(self, *, resume: bool = True) -> Step | None:
        phase = self._request.phase
        return self.progress.step(phase, resume=resume) if phase else self.progress.due()

    def _can_resume(self) -> bool:
        """A pilot may change its set-up, but then starts a new block."""
        sessions = self._subject.trials(self._task.name, "pilot").session
        if self._request.phase != "pilot" or sessions.empty:
            return True
        return self._subject.records.get(sessions.max(), {}).get("setup") == self._task.setup

    def _refuse_mismatch(self) -> None:
        subject, phase = self._subject, self._request.phase
        if subject.simulated and not self._request.simulated:
            raise InputError(f"{subject.id} is a simulated observer. Give a person another ID.")
        if phase == "training" and self._task.name == "classification":
            raise InputError("The classification task has no training. Leave out --phase.")
        if phase == "pilot" or subject.trials(self._task.name, "training", "test").empty:
            return
        if (then := subject.setup(self._task.name)) is None:
            raise InputError(
                f"{subject.folder} has trials but not their *_session.json records, which hold "
                "the seed and the set-up. Restore them from a backup."
            )
        if changed := changes(then, self._task.setup):
            raise InputError(
                f"Changed since the first trial of {subject.id}: {'; '.join(changed)}. "
                "Their trials would not be comparable. Restore what the session records in "
                f"{subject.folder} show, or start a new study."
            )

    def _subject_seed(self) -> int:
        if records := self._subject.records:
            return records[min(records)]["seed"]
        return secrets.randbits(31) if self._request.seed is None else self._request.seed

    def _record(self) -> Record:
        return {
            "format": RECORD_FORMAT,
            "subject": self._subject.id,
            "session": self.number,
            "task": self._task.name,
            "started": datetime.now().astimezone().isoformat(timespec="seconds"),
            "first_trial": str(self.first_step),
            "overruled": self.overruled,
            "simulated": self._request.simulated,
            "seed": self.seed,
            "block_size": self._task.block_size,
            "setup": self._task.setup,
            "face_ids": self._task.face_ids,
            "settings": self._settings.model_dump(mode="json"),
            "versions": versions(),
        }
