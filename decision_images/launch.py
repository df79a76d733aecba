"""Starting a person's session."""

from decision_images.building.options import refuse_outdated
from decision_images.building.preparing import prepare_stimuli
from experiment.display.calibrating import calibration_in_force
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
from lab_common.errors import InputError
from lab_common.notices import say, warn


def run_session(study: StudyFolder, request: Request, *, windowed: bool) -> Session:
    pilot = request.phase == "pilot"
    with locked(study, request.subject):
        calibration = calibration_in_force(study)
        prepare_stimuli(study, pilot=pilot)
        session = Session(study, request)
        if request.task not in session.subject.begun_tasks:  # who has begun keeps their stimuli
            refuse_outdated(study)
        if session.overruled:
            warn(f"{session.overruled} This goes on record.")
        source = session.task.provenance.source
        say(f"{request.subject} starts at {session.first_step}. Faces: {source}.")
        with open_participant(
            study.settings.display,
            calibration,
            windowed=windowed,
            pilot=pilot,
            seed=session.seed + session.number,
        ) as participant:
            session.run(participant)
    return session


def returning_people(study: StudyFolder) -> list[str]:
    """The IDs that the dialog offers."""
    unlisted = {NAMELESS_PILOT, *left_out_ids(study)}
    ids = (name for name in subject_ids(study) if name not in unlisted)
    return [name for name in ids if not has_simulated_observer(study, name)]


def next_step(study: StudyFolder, subject: str, task: str) -> str:
    try:
        return progress_of(read_subject(study, subject), task, study.settings).what_next
    except InputError:
        return "unreadable: run `decision-images status`"
