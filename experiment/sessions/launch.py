"""Starting a person's session, from the dialog or from the command line."""

import sys

import typer

from experiment.display.calibration import load_calibration
from experiment.display.participant import open_participant
from experiment.preparation import load_task, prepared_stimuli
from experiment.records.subject_ids import check_id
from experiment.records.subjects import locked, read_subject, subject_ids
from experiment.sessions.loop import Request, Session
from experiment.sessions.progress import progress_of
from experiment.study_folder import StudyFolder
from experiment.trials import Phase, Task
from lab_common.errors import InputError
from lab_common.notices import say, warn
from stimuli.stimulus_set import load_provenance


def launch(
    study: StudyFolder,
    name: str | None,
    *,
    task: Task,
    phase: Phase | None,
    blocks: int | None,
    windowed: bool,
) -> None:
    known, from_dialog = subject_ids(study), name is None and phase != "pilot"
    if from_dialog:
        from experiment.display.dialog import choose_subject

        if (choice := choose_subject(_standings(study, known, task))) is None:
            return
        name, phase = choice[0], "pilot" if choice[1] else phase
    name, pilot = "pilot" if name is None else name, phase == "pilot"
    check_id(name, known)
    if name not in known and not pilot:
        say(f"{name} is a new participant. Known: {', '.join(known) or 'none'}.")
        if known and not from_dialog and sys.stdin.isatty():
            typer.confirm("Start a new participant?", abort=True)

    settings = study.settings
    request = Request(blocks or (1 if pilot else settings.experiment.session_blocks), phase)
    with locked(study, name):
        calibration = load_calibration(study.calibration_folder)
        stimuli = prepared_stimuli(study, pilot=pilot)
        provenance = load_provenance(study.stimulus_folder)
        simulated_axes = provenance.simulated and provenance.dataset == "subject"
        if simulated_axes and task == "discrimination" and not pilot:
            raise InputError(
                "These stimuli were trained on simulated observers' labels. Run "
                "`decision-images stimuli` again once people have classified the faces."
            )
        job = load_task(study, task, stimuli)
        session = Session(settings, read_subject(study, name), job, request)
        if session.overruled:
            warn(f"{session.overruled} This goes on record.")
        say(f"{name} starts at {session.first_step}. Faces: {provenance.source}.")
        with open_participant(
            settings.display,
            stimuli,
            calibration,
            classes=settings.stimuli.classes,
            windowed=windowed,
            pilot=pilot,
            seed=session.seed + session.number,
            extremes=job.strongest,
        ) as participant:
            session.run(
                participant,
                {"display": participant.record, "stimuli": provenance.model_dump(mode="json")},
            )
    say(f"Trials saved in {study.subjects_folder / name}: {session.answered}.")
    if not pilot:
        say(f"Next for {name}: {session.progress.due() or 'nothing, they have finished'}.")


def _standings(study: StudyFolder, known: list[str], task: Task) -> dict[str, str]:
    standings = {}
    for name in known:
        try:
            subject = read_subject(study, name)
        except InputError:  # one damaged folder must not keep another participant waiting
            standings[name] = "unreadable: run `decision-images status`"
            continue
        if not subject.simulated:
            standings[name] = progress_of(subject, task, study.settings).what_next
    return standings
