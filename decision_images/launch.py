"""Starting a person's session."""

from collections.abc import Mapping

from decision_images.building.build import prepared_stimuli
from experiment.display.calibrating import calibration_in_force
from experiment.display.participant import open_participant
from experiment.records.subjects import locked, readable_subjects, refuse_misplaced, subject_ids
from experiment.sessions.loop import Request, Session
from experiment.sessions.progress import progress_of
from experiment.study.folder import StudyFolder
from experiment.tasks import TASKS
from lab_common.notices import say, warn

NAMELESS_PILOT = "pilot"


def run_session(study: StudyFolder, request: Request, *, windowed: bool) -> Session:
    pilot = request.phase == "pilot"
    refuse_misplaced(study)  # or someone whose folder has slipped would start again as new
    with locked(study, request.subject):
        calibration = calibration_in_force(study)
        prepared_stimuli(study, pilot=pilot)
        session = Session(study, request)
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


def next_for_people(study: StudyFolder) -> Mapping[str, Mapping[str, str]]:
    """What comes next for each known person, in each task."""
    unreadable = dict.fromkeys(TASKS, "unreadable: run `decision-images status`")
    status_table = dict.fromkeys(subject_ids(study), unreadable)
    for subject in readable_subjects(study):
        status_table[subject.id] = {
            t: progress_of(subject, t, study.settings).what_next for t in TASKS
        }
        if subject.simulated or subject.id == NAMELESS_PILOT:
            del status_table[subject.id]
    return status_table
