"""What people have seen never changes. The trial logs say what that is, so no record is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from decision_images.building.answers import subject_answers
from decision_images.building.options import changed_settings
from experiment.records.subject import Subject
from experiment.study.conditions import SEARCH, Condition
from experiment.study.folder import StudyFolder
from experiment.tasks.discrimination.task import Discrimination, PairSetup
from lab_common.errors import InputError
from lab_common.notices import warn
from stimuli.build import Build, Training, build_stimuli
from stimuli.faces.face_set import FaceSet
from stimuli.faces.settings import FaceSettings
from stimuli.faces.sources import load_faces
from stimuli.learners.training_data import SubjectAnswers
from stimuli.settings import StimulusSettings
from stimuli.stimulus_set import PROVENANCE_FILE, Axis, StoredFaces
from stimuli.store.storage import Stored, load_stored

_ROUNDING = 1e-9  # of a unit-length image's pixel, between processors
_SAME_PIXEL = 0.01  # JPEG decoders differ by a grey level
_SAME_AXIS = 0.9999  # a cosine


@dataclass(frozen=True)
class History:
    """A study's stored stimulus set, if it has a sound one, and who has used it."""

    study: StudyFolder
    stored: Stored | None
    subjects: Sequence[Subject]

    @classmethod
    def of(cls, study: StudyFolder, subjects: Sequence[Subject]) -> "History":
        stored = None
        if (study.stimulus_folder / PROVENANCE_FILE).exists():
            try:
                stored = load_stored(study.stimulus_folder)
            except InputError:
                warn("The stored stimulus set is damaged or incomplete, so none of it is used.")
        return cls(study, stored, subjects)

    @property
    def people(self) -> list[Subject]:
        """Those who have done any task in earnest."""
        return [
            subject
            for subject in self.subjects
            if not subject.simulated and any(len(_earnest(subject, t)) for t in subject.logs)
        ]

    def rebuild(self, settings: StimulusSettings) -> Build:
        """Learn a set in which every face and axis that has been seen stays, bit for bit."""
        faces = self._faces(settings)
        if not self.stored or faces.images is not self.stored.faces.images:
            shown = StoredFaces(faces.ids, faces.images, faces.labels)
            build = build_stimuli(Training(faces, subject_answers(shown, self.subjects)), settings)
            self._check_records(build)
            return build

        changed = changed_settings(self.study, settings, self.stored.made)
        # Simulated observers hold their stimuli too, but only while no setting changes.
        testers = self.people or ([] if changed else self.subjects)
        tested = {a: s for s in testers for a in self._tested(s, self.stored.made.dataset)}
        answers, settled = subject_answers(self.stored.faces, self.subjects), None
        if any(axis.dataset == "subject" for axis in tested) and not faces.judgements:
            settled = self.settled_answers()
        build = build_stimuli(Training(faces, answers, settled), settings)
        if settled and build.group:
            origin = self.stored.made.datasets["subject"]
            build = replace(build, group=replace(build.group, origin=origin))
            _warn_of_settled(build, [s.id for s in self.subjects if s.is_left_out])
        build = self._keeping(build, tested, changed)
        self._check_records(build)
        return build

    def settled_answers(self) -> SubjectAnswers | None:
        """Those that the stored subject dataset was learnt from. Format 1 only named the people."""
        assert self.stored
        if self.stored.training.settled:
            return self.stored.training.settled
        named = [subject for subject in self.subjects if subject.id in self.stored.made.subjects]
        return subject_answers(self.stored.faces, [replace(s, exclusions=()) for s in named])

    def _faces(self, settings: StimulusSettings) -> FaceSet:
        """The faces that the settings name, with the stored pixels if they are the same faces."""
        if not self.stored:
            return load_faces(settings, self.study.folder)
        before, changes = self.stored.training.faces, set(FaceSettings.model_fields)
        changes &= set(changed_settings(self.study, settings, self.stored.made))
        try:
            faces = load_faces(settings, self.study.folder)
        except InputError as error:
            if changes or not (self.people or _is_away(settings, self.study.folder)):
                raise
            warn(f"The stored faces are used, as their source cannot be read. {error}")
            return before
        if "contrast" not in changes and _are_same(faces, before):
            return replace(faces, images=before.images)
        if not self.people:
            return faces
        if changes:
            _refuse(f"the faces or their labels, which {self.people[0].id} has been tested with")
        warn(
            "The faces, labels or judgements are no longer as they were stored. The stored ones "
            f"are used, as {self.people[0].id} has been tested with them. Changes need a new study."
        )
        return before

    @staticmethod
    def _tested(subject: Subject, default: str) -> set[Axis]:
        names = {*_earnest(subject, Discrimination.name).condition, *_on_record(subject)}
        conditions = map(Condition.named, sorted(names))
        return {_axis(c, default, subject) for c in conditions if c.classifier != SEARCH}

    def _keeping(self, build: Build, tested: dict[Axis, Subject], changed: Sequence[str]) -> Build:
        assert self.stored
        old, axes = self.stored.stimuli.axes, dict(build.axes)
        for axis in axes.keys() & old.keys():
            if np.allclose(axes[axis], old[axis], rtol=0, atol=_ROUNDING):
                axes[axis] = old[axis]
        retrained = set(changed) - set(FaceSettings.model_fields)
        for axis in sorted(tested.keys() & old.keys()):
            subject = tested[axis]
            is_dropped = axis.classifier not in build.problem.estimators
            is_moved = axis in axes and np.vdot(axes[axis], old[axis]) < _SAME_AXIS
            if not (is_dropped or "dataset" in retrained or (retrained and is_moved)):
                axes[axis] = old[axis]
            elif not subject.simulated:
                name = axis.classifier
                _refuse(f"the stimuli of {name}, which {subject.id} has been tested with")
        return replace(build, mean_face=self.stored.stimuli.mean_face, axes=axes)

    def _check_records(self, build: Build) -> None:
        """Where the stored set was lost, only fingerprints can vouch for the new one."""
        stimuli = build.stimulus_set
        for subject in self.people:
            recorded = _on_record(subject)
            is_sure = bool(self.stored or recorded) or _earnest(subject, Discrimination.name).empty
            for name, seen in recorded.items():
                axis = _axis(Condition.named(name), stimuli.dataset, subject)
                if axis.classifier != SEARCH:
                    is_sure &= axis in build.axes and stimuli.fingerprint(build.axes[axis]) == seen
            fault = (
                f"{subject.id} has been tested with stimuli that are not in stimulus_set/, and "
                "cannot be made again exactly. Restore that folder from a backup, or copy it from "
                "the computer that tested them."
            )
            if not is_sure and not self.stored:
                raise InputError(fault)
            if not is_sure:
                warn(fault)


def _earnest(subject: Subject, task: str) -> pd.DataFrame:
    return subject.trials(task, "training", "test")


def _on_record(subject: Subject) -> dict[str, str]:
    """The fingerprint of each of the subject's conditions, even those that are yet to come up."""
    setup = subject.setup(Discrimination.name)
    return setup.stimuli if isinstance(setup, PairSetup) else {}


def _axis(condition: Condition, default: str, subject: Subject) -> Axis:
    dataset = condition.dataset or default
    return Axis(condition.classifier, dataset, subject.id if dataset == "own" else "")


def _is_away(settings: StimulusSettings, base: Path) -> bool:
    """As when a study has moved to another computer."""
    paths = {settings.faces, settings.labels, settings.judgements} - {"", "synthetic"}
    return not all((base / Path(path).expanduser()).exists() for path in paths)


def _are_same(new: FaceSet, old: FaceSet) -> bool:
    if (new.ids, new.labels.tolist(), new.classes) != (old.ids, old.labels.tolist(), old.classes):
        return False
    if new.judgements and old.judgements:
        same = np.array_equal(new.judgements.responses, old.judgements.responses, equal_nan=True)
        if not same or new.judgements.classes != old.judgements.classes:
            return False
    elif new.judgements or old.judgements:
        return False
    return all(abs(a - b).max() < _SAME_PIXEL for a, b in zip(new.images, old.images, strict=True))


def _warn_of_settled(build: Build, withdrawn: Sequence[str]) -> None:
    assert build.group
    now = build.subjects.people if build.subjects else ()
    settled, answers = build.training.settled, build.training.answers
    if not answers or answers.of(now) != settled:
        warn(
            "The subject dataset has been tested with, so it stays as it was learnt, from "
            f"{', '.join(build.group.people)}. Later answers make only their giver's own image."
        )
    if kept := [subject for subject in withdrawn if subject in build.group.people]:
        warn(
            f"The answers of {', '.join(kept)}, who withdrew, stay in stimulus_set/training.npz "
            "and shape that dataset. If they must not, start a new study."
        )


def _refuse(what: str) -> NoReturn:
    raise InputError(
        f"This would change {what}. The stimulus set is left as it was. Give the same options as "
        "before, or use a new study: `decision-images init DIR`."
    )
