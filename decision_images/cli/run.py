"""The command that runs a person's session."""

import sys
from functools import partial
from typing import Annotated, Literal

from typer import Option, confirm

from decision_images.cli.options import HERE, StudyOption, TaskOption, WindowedOption
from experiment.tasks import DEFAULT_TASK
from lab_common.errors import InputError
from lab_common.notices import say


def run(
    subject: Annotated[
        str | None, Option(help="A pseudonym such as S01. Without it, a dialog asks.")
    ] = None,
    phase: Annotated[
        Literal["training", "test"] | None, Option(help="Overrule the study's rules, on record.")
    ] = None,
    pilot: Annotated[bool, Option("--pilot", help="Try it out; needs no calibration.")] = False,
    blocks: Annotated[int | None, Option(min=1, max=100, help="Blocks in this sitting.")] = None,
    windowed: WindowedOption = False,
    task: TaskOption = DEFAULT_TASK,
    study: StudyOption = HERE,
) -> None:
    """Run one session. A known subject resumes at their next unanswered trial."""
    from decision_images.launch import ask_about, next_step, returning_people, run_session
    from experiment.records.ids import NAMELESS_PILOT, check_id
    from experiment.records.subjects import read_subject, taken_ids
    from experiment.sessions.loop import Request
    from experiment.sessions.progress import what_next
    from experiment.study.folder import open_study

    if pilot and phase:
        raise InputError("A pilot is a phase of its own. Give --pilot or --phase, not both.")
    opened = open_study(study)
    known = taken_ids(opened)
    was_typed = subject is not None
    if subject is None and not pilot:
        from experiment.display.dialog import choose_session

        choice = choose_session(returning_people(opened), partial(next_step, opened), task)
        if choice is None:
            return
        subject, task, pilot = choice
    subject = NAMELESS_PILOT if subject is None else subject
    check_id(subject, known)
    if subject not in known and not pilot:
        say(f"{subject} is a new participant. Known: {', '.join(known) or 'none'}.")
        if known and was_typed and sys.stdin.isatty():
            confirm("Start a new participant?", abort=True)
    if not pilot and not ask_about(opened, subject, by_dialog=not was_typed):
        return

    request = Request(subject, blocks, task, "pilot" if pilot else phase)
    session = run_session(opened, request, windowed=windowed)
    say(f"Trials saved in {session.subject.folder}: {session.answered}.")
    if not pilot:
        due = what_next(read_subject(opened, subject), task, opened.settings)
        say(f"Next for {subject}: {due}.")
