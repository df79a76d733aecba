"""Running one session. People and simulated observers go through this same loop."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NoReturn

from experiment.records.comparing import (
    background_change,
    changes,
    refuse_other_faces,
    refuse_setup_unlike_earlier,
    warn_of_unmeasured_screens,
)
from experiment.records.live_log import LiveLog
from experiment.records.misplaced import refuse_own_misplaced
from experiment.records.subject import Display, SessionRecord, Subject
from experiment.records.subjects import (
    earlier_subjects,
    next_session,
    read_subject,
    refuse_left_out,
)
from experiment.sessions.progress import Progress, Step
from experiment.simulation.observer import SimulatedObserver
from experiment.study.folder import StudyFolder
from experiment.tasks import DEFAULT_TASK, TASKS, task_named
from experiment.tasks.person import Person, Phase, SessionStopped
from lab_common.errors import InputError
from lab_common.files import versions
from lab_common.notices import track, warn
from stimuli.judgements.responses import UNNAMED

Observer = Person | SimulatedObserver

_ABOUT_OTHERS = {"analysis": {"exclude", "example_subject"}}
"""The settings that name subjects, which are not copied into a session's *_session.json file.

That file is kept for good, so it must hold nothing about other subjects.
"""


@dataclass(frozen=True)
class Request:
    """What the experimenter asked for. With no `phase`, the study's rules decide."""

    subject: str
    blocks: int | None = None
    """The most blocks to run in this session. By default the study's number, or one for a pilot."""
    task: str = DEFAULT_TASK
    phase: Phase | None = None
    simulated: bool = False
    model: str = ""
    """The name of a model that is the participant. It gets no practice."""
    seed: int | None = None
    """The random seed for a new subject. A subject who has begun keeps the seed that they have."""
    test_blocks: int | None = None
    """How many test blocks the subject should do in all, in place of the study's setting."""

    @property
    def would_count(self) -> bool:
        """Whether a person is about to give trials for the results."""
        return self.phase != "pilot" and not self.simulated


class Session:
    """One subject's session. Creating it checks that it may run; only `run` writes trials."""

    def __init__(self, study: StudyFolder, request: Request) -> None:
        self._study, self._settings, self._request = study, study.settings, request
        refuse_left_out(study, request.subject, would_count=request.would_count)
        self.subject = subject = read_subject(study, request.subject)
        refuse_own_misplaced(subject)
        kind = task_named(request.task)
        self._earlier: list[Subject] = []
        if kind.name not in subject.begun_tasks:
            self._earlier = study.once(
                earlier_subjects, kind.name, request.simulated, request.model
            )
        self.task = task = kind(study, subject, self._earlier)
        self.number = next_session(subject)
        self.answered = 0
        self._refuse_mismatch()
        self.seed = self._subject_seed()
        practice_size = kind.practice_size(study.settings, task.setup)
        self.progress = Progress(
            subject, kind, study.settings, task.block_size, practice_size, is_taste=task.is_taste
        )
        self.progress.test_blocks = request.test_blocks or self.progress.test_blocks
        self.overruled = self._overruling()
        done = len(self.progress.finished("test"))
        if request.phase == "test" and request.blocks and done >= self.progress.test_blocks:
            # The experimenter asked for extra blocks.
            self.progress.test_blocks = done + request.blocks
        self._first_block = self._next_step(resume=self._can_resume()) or self._refuse_more()
        has_practice = request.phase != "pilot" and not request.model
        self._practice = self.progress.practice() if has_practice else None
        self.first_step = self._practice or self._first_block

    def _overruling(self) -> str | None:
        """How the experimenter's choice of phase departs from the study's rules, if it does."""
        due = self.progress.due()
        if self._request.model or self._request.phase in (None, "pilot", due and due.phase):
            return None
        return f"The experimenter chose {self._request.phase}; due was {due or 'nothing more'}."

    def run(self, observer: Observer) -> None:
        """Run the session until its blocks are done, or until Escape is pressed."""
        if isinstance(observer, SimulatedObserver) or observer.record is None:
            record = self._record(None)
        else:
            record = self._record(Display.model_validate(observer.record))
            self._refuse_incomparable(record)
            self.task.check(observer)
        # Save the task's files first, so that `LiveLog` can restore them too if they are deleted.
        self.task.store()
        log = LiveLog(self.subject.folder, record)
        with suppress(SessionStopped):
            self._run_blocks(observer, log)
            observer.read(self._settings.text.goodbye, 1.0)
        log.close()

    def _run_blocks(self, observer: Observer, log: LiveLog) -> None:
        observer.read(self.task.instructions)
        if self._practice:
            self._run_practice(observer, log, self._practice)
        step: Step | None = self._first_block
        usual = 1 if self._request.phase == "pilot" else self._settings.experiment.session_blocks
        blocks_left = self._request.blocks or usual
        while step and blocks_left:
            self._run_block(observer, log, step, blocks_left)
            blocks_left -= 1
            checks_for_guessing = step.phase != "pilot" and not self._request.model
            if checks_for_guessing and (warning := self.progress.guessing_warning):
                warn(f"{self.subject.id} {warning}. Go through the task with them before any more.")
                if not self._request.phase:
                    return
            step = self._next_step()

    def _run_practice(self, observer: Observer, log: LiveLog, step: Step) -> None:
        text = self._settings.text
        trials = self.task.block(self.seed, step.phase, step.block)
        # If the question is a matter of taste, give no feedback: being told "wrong" would change
        # what the person prefers.
        gives_feedback = not self.task.is_taste
        if gives_feedback:
            observer.read(text.practice)
        for number in step.trials:
            correct = self._run_trial(observer, log, step, number, trials[number - 1])
            if gives_feedback:
                observer.feedback(text.right if correct else text.wrong)
        observer.read(text.after_practice if gives_feedback else text.after_taste_practice)

    def _run_block(self, observer: Observer, log: LiveLog, step: Step, blocks_left: int) -> None:
        trials = self.task.block(self.seed, step.phase, step.block)
        if step.phase == "test":
            blocks_left = min(blocks_left, max(1, self.progress.test_blocks - step.block + 1))
        total = self.answered + len(step.trials) + (blocks_left - 1) * len(trials)
        # A model may take seconds over a trial, and has no screen to show its progress on.
        for number in (
            track(step.trials, f"Block {step.block}") if self._request.model else step.trials
        ):
            is_first = step is self._first_block and number == step.trials[0]
            if not is_first and (number - 1) % self._settings.experiment.break_every == 0:
                text = self._settings.text.rest.replace("{done}", str(self.answered))
                observer.read(text.replace("{total}", str(total)), self.answered / total)
            self._run_trial(observer, log, step, number, trials[number - 1])

    def _run_trial(
        self, observer: Observer, log: LiveLog, step: Step, number: int, trial: Any
    ) -> bool:
        trial = self.task.placed(trial, step.phase)
        if isinstance(observer, SimulatedObserver):
            answer = self.task.simulate(trial, observer)
        else:
            answer = self.task.show(trial, observer)
        row = {
            "subject": self.subject.id,
            "session": self.number,
            "phase": step.phase,
            "block": step.block,
            "trial": number,
            "response_side": answer.side,
            "rt": round(answer.rt_s, 4),
            "simulated": int(self._request.simulated),
            "duration_s": answer.duration_s and round(answer.duration_s, 4),
            "dropped_frames": answer.dropped_frames,
            **self.task.score(trial, answer),
        }
        log.append(row)
        self.progress.add(row)
        self.answered += 1
        return bool(row["correct"])

    def _next_step(self, *, resume: bool = True) -> Step | None:
        if (phase := self._request.phase) == "test":
            return self.progress.test_step()
        return self.progress.step(phase, resume=resume) if phase else self.progress.due()

    def _can_resume(self) -> bool:
        """Whether an unfinished block may be continued.

        A pilot block may be continued only if the stimuli and settings have not changed since.
        """
        sessions = self.subject.trials(self.task.name, "pilot").session
        if self._request.phase != "pilot" or sessions.empty:
            return True
        last = self.subject.records_of(self.task.name).get(sessions.max())
        return last is not None and last.setup == self.task.setup

    def _refuse_more(self) -> NoReturn:
        """Raise an error that says why the subject has no block left to run."""
        if self.progress.has_failed_training:
            raise InputError(
                f"{self.subject.id} {self.progress.reason_not_to_test}, and training has run out. "
                "To go on all the same, add --phase training or --phase test."
            )
        raise InputError(
            f"{self.subject.id} has finished all {self.progress.test_blocks} blocks of the "
            f"{self.task.name} task. To run more, add --phase test --blocks 1."
        )

    def _refuse_mismatch(self) -> None:
        """Refuse a session that does not suit the subject or the task.

        That includes one whose stimuli or settings have changed since the subject began.
        """
        subject, task, request = self.subject, self.task, self._request
        if subject.simulated and not request.simulated:
            raise InputError(f"{subject.id} is a simulated observer. Give a person another ID.")
        if request.phase == "training" and not task.has_training:
            raise InputError(f"The {task.name} task has no training. Leave out --phase.")
        if task.name not in subject.begun_tasks and (fault := task.design_fault()):
            if request.would_count:
                raise InputError(fault)
            warn(fault)
        if request.phase == "pilot":
            return
        if task.learnt_from_simulation and not request.simulated:
            raise InputError(
                "These stimuli were trained on simulated observers' labels. Run "
                "`decision-images stimuli` again once people have classified the pictures."
            )
        if any(name in task.instructions for name in UNNAMED) and not request.simulated:
            raise InputError(
                "The instructions cannot say what to judge, as the ratings' trait has no name. "
                "Give it one, as in `decision-images stimuli --trait attractive`."
            )
        if subject.trials(task.name, "training", "test").empty:
            return
        if (then := subject.setup(task.name)) is None:
            raise InputError(
                f"{subject.folder} has trials but not their *_session.json records, which hold "
                "the seed and the set-up. Restore them from a backup or, to start this subject "
                "again, move the trial files out of the study."
            )
        self._refuse(changes(then.model_dump(), task.setup.model_dump()))

    def _refuse_incomparable(self, record: SessionRecord) -> None:
        """Refuse a session that would look different from this subject's or others' earlier ones.

        These checks need the open window, as they include the background that it really shows.
        """
        if self._request.phase == "pilot":
            return
        if first := self.subject.first_record(self.task.name):
            self._refuse(background_change(first.display, record.display))
            warn_of_unmeasured_screens([first.display, record.display])
        else:
            refuse_setup_unlike_earlier(self._earlier, record, self._study.store)
            for task in (task for task in TASKS if task != self.task.name):
                refuse_other_faces(earlier_subjects(self._study, task, False), self._study.store)

    def _refuse(self, changed: list[str]) -> None:
        if changed:
            raise InputError(
                f"Changed since the first trial of {self.subject.id}: {'; '.join(changed)}. "
                "Their trials would not be comparable. Restore what the session records in "
                f"{self.subject.folder} show, or start a new study."
            )

    def _subject_seed(self) -> int:
        if self.subject.seed is not None:
            return self.subject.seed
        return secrets.randbits(31) if self._request.seed is None else self._request.seed

    def _record(self, display: Display | None) -> SessionRecord:
        return SessionRecord(
            subject=self.subject.id,
            session=self.number,
            task=self.task.name,
            started=datetime.now().astimezone().isoformat(timespec="seconds"),
            first_trial=str(self.first_step),
            overruled=self.overruled,
            simulated=self._request.simulated,
            model=self._request.model,
            seed=self.seed,
            block_size=self.task.block_size,
            setup=self.task.setup,
            face_ids=self.task.face_ids,
            settings=self._settings.model_dump(mode="json", exclude=_ABOUT_OTHERS),
            versions=versions(),
            display=display,
            stimuli=self.task.provenance,
        )
