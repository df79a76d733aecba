"""Learning a saved stimulus set again from its saved faces, so that no photographs are needed."""

from decision_images.building.additions import earlier_added_axes
from decision_images.building.answers import subject_answers
from experiment.records.subjects import usable_subjects
from experiment.study.folder import StudyFolder
from lab_common.notices import Silence, notices_sent_to
from stimuli.added.joining import with_added
from stimuli.build import Build, Training, build_stimuli
from stimuli.faces.face_set import FaceSet
from stimuli.learners.registry import ON_LANDMARKS
from stimuli.settings import StimulusSettings
from stimuli.store.builds import stored_face_set
from stimuli.store.contents import BuildRecord


def usable_settings(settings: StimulusSettings, faces: FaceSet) -> StimulusSettings:
    """The settings, less any that need landmarks or attributes which these stored faces lack.

    No axis depends on the settings that are dropped.
    """
    if faces.landmarks is None:
        names = tuple(name for name in settings.classifiers if name not in ON_LANDMARKS)
        settings = settings.model_copy(update={"classifiers": names})
    return settings if faces.attributes else settings.model_copy(update={"attribute": ""})


def repeated_build(study: StudyFolder, record: BuildRecord) -> Build:
    """Learn a saved stimulus set again, without saving the result.

    Of the subjects whose answers it used, those who have since withdrawn or been excluded are left
    out.
    """
    training = _training(study, record)
    build = build_stimuli(training, usable_settings(record.provenance.settings, training.faces))
    return with_added(build, earlier_added_axes(study.store, [record], build, record))


def quick_build(study: StudyFolder) -> Build:
    """Quickly make a stimulus set from the saved faces, with only one classifier and two folds.

    It supplies the faces and labels for training a network's read-out: the weights that turn the
    network's features into a score.
    """
    record = study.store.current
    quick = record.provenance.settings.model_copy(update={"classifiers": ("ridge",), "folds": 2})
    with notices_sent_to(Silence()):  # the `stimuli` command has already given these messages
        return build_stimuli(_training(study, record), quick)


def _training(study: StudyFolder, record: BuildRecord) -> Training:
    faces = stored_face_set(study.store, record)
    subjects = usable_subjects(study) if record.seeds else []
    known = [subject for subject in subjects if record.id_of(subject.ids, subject.seed)]
    return Training(
        faces, subject_answers(study.store, faces, known, study.settings.analysis.model)
    )
