"""Repeating a stored build, for which its photographs are not needed."""

from decision_images.building.answers import subject_answers
from experiment.records.subjects import usable_subjects
from experiment.study.folder import StudyFolder
from stimuli.build import Build, Training, build_stimuli
from stimuli.faces.face_set import FaceSet
from stimuli.learners.registry import ON_LANDMARKS
from stimuli.settings import StimulusSettings
from stimuli.store.builds import stored_face_set
from stimuli.store.contents import BuildRecord


def usable_settings(settings: StimulusSettings, faces: FaceSet) -> StimulusSettings:
    """Without what needs annotations that these stored faces lack. No axis depends on those."""
    if faces.landmarks is None:
        names = tuple(name for name in settings.classifiers if name not in ON_LANDMARKS)
        settings = settings.model_copy(update={"classifiers": names})
    return settings if faces.attributes else settings.model_copy(update={"attribute": ""})


def learnt_again(study: StudyFolder, record: BuildRecord) -> Build:
    """From those of its subjects' answers that still count."""
    faces = stored_face_set(study.store, record)
    subjects = usable_subjects(study) if record.seeds else []
    known = [subject for subject in subjects if record.id_of(subject.ids, subject.seed)]
    training = Training(faces, subject_answers(study.store, faces, known))
    return build_stimuli(training, usable_settings(record.provenance.settings, faces))
