"""Starting a person's session."""

from decision_images.building.options import refuse_outdated
from decision_images.building.preparing import prepare_stimuli
from experiment.display.calibrating import calibration_in_force
from experiment.display.dialog import describe_participant
from experiment.display.participant import open_participant
from experiment.records.ids import NAMELESS_PILOT
from experiment.records.subjects import (
    has_simulated_observer,
    left_out_ids,
    locked,
    read_subject,
    subject_ids,
)
from experiment.sessions.loop import Request, Session
from experiment.sessions.progress import progress_of
from experiment.study.folder import StudyFolder
from experiment.study.participants import read_participants
from lab_common.errors import InputError
from lab_common.notices import say, warn


def run_session(study: StudyFolder, request: Request, *, windowed: bool) -> Session:
    pilot = request.phase == "pilot"
    with locked(study, request.subject):
        calibration = calibration_in_force(study)
        prepare_stimuli(study, pilot=pilot)
        session = Session(study, request)
        # Stimuli that no longer match the study's settings are refused, but only for someone new to
        # the task. A subject who has begun it keeps the stimuli that they started with.
        if request.task not in session.subject.begun_tasks:
            refuse_outdated(study)
        if session.overruled:
            warn(f"{session.overruled} This goes on record.")
        source = session.task.provenance.source
        say(f"{request.subject} starts at {session.first_step}. Pictures: {source}.")
        with open_participant(
            study.settings.display,
            study.settings.text,
            calibration,
            windowed=windowed,
            pilot=pilot,
            seed=session.seed + session.number,
        ) as participant:
            session.run(participant)
    return session


def returning_people(study: StudyFolder) -> list[str]:
    """The IDs of the known human subjects who may be run again, for the opening dialog."""
    unlisted = {NAMELESS_PILOT, *left_out_ids(study)}
    ids = (name for name in subject_ids(study) if name not in unlisted)
    return [name for name in ids if not has_simulated_observer(study, name)]


def next_step(study: StudyFolder, subject: str, task: str) -> str:
    """What the subject is due to do next in this task, in words, for the opening dialog."""
    try:
        return progress_of(read_subject(study, subject), task, study.settings).what_next
    except InputError:
        return "unreadable: run `decision-images status`"


def ask_about(study: StudyFolder, subject: str, *, by_dialog: bool) -> bool:
    """Ask for the subject's details, if participants.csv exists and has no row for them.

    Returns False only if the experimenter cancels the dialog. Trouble with the file gives a warning
    and no error, as a participant is waiting.
    """
    path = study.participants_file
    if not path.exists():
        return True
    try:
        participants = read_participants(path)
    except InputError as error:
        warn(f"See that {subject} has a row in {path.name}. {error}")
        return True
    if subject in participants or not participants.columns:
        return True
    if not by_dialog:
        warn(f"{path.name} has no row for {subject}. Add one before you analyse.")
        return True

    between = study.settings.analysis.between
    questions = {
        participants.table.title(name): participants.levels(name) if name in between else []
        for name in participants.columns
    }
    if (answers := describe_participant(subject, questions)) is None:
        return False
    try:  # the file is read again, as it may have changed while the dialog was open
        read_participants(path).add(subject, dict(zip(participants.columns, answers, strict=True)))
    except InputError as error:
        warn(f"Add this row to {path.name} yourself: {', '.join([subject, *answers])}. {error}")
    return True
