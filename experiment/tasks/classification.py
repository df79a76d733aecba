"""The task that collects labels: is this face female or male, and how sure are you?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from experiment.records.subject import Setup, Subject
from experiment.simulation.model_observer import Instructions, Scorer
from experiment.simulation.observer import SimulatedObserver, confidence_rating
from experiment.study.folder import StudyFolder
from experiment.study.settings import Settings
from experiment.tasks.base import ANSWER, Cells, Task, random_side, shuffled, words_in
from experiment.tasks.person import OTHER_SIDE, Answer, Person, Phase, Side
from lab_common.arrays import Floats
from lab_common.notices import track
from lab_common.tables import Table
from stimuli.added.models import BATCH
from stimuli.store.contents import StoredFaces


class FaceTrial(NamedTuple):
    """One trial: the face's row in the stored set, and the side of the second class's button."""

    row: int
    male_side: Side


class FaceSetup(Setup, frozen=True):
    faces: str
    """The fingerprint (content hash) of the stored set of faces."""

    @property
    def stored_names(self) -> set[str]:
        return {self.faces}


def _stored_faces(study: StudyFolder, name: str) -> StoredFaces:
    return study.store.faces(name)


def face_block(faces: int, seed: int, phase: Phase, block: int) -> list[FaceTrial]:
    """A block with every face once. The buttons never swap sides, as that would slow responses."""
    male_side = random_side(Random(f"{seed}/buttons"))
    order = shuffled(range(faces), Random(f"{seed}/faces/{phase}/{block}"))
    return [FaceTrial(row, male_side) for row in order]


class Classification(Task[FaceTrial]):
    name = "classification"
    description = "One picture: name its class, then rate your confidence."
    suffix = "_classification"
    columns: ClassVar[Mapping[str, str]] = {
        "face": "The picture shown.",
        "male_side": "The side of the second class's button, whatever the classes are called.",
        "response": "The class chosen.",
        "confidence": "From 1 (a guess) to 3 (sure).",
    }
    sealed = (*ANSWER, "confidence")
    setup_model = FaceSetup

    def __init__(self, study: StudyFolder, subject: Subject, earlier: Sequence[Subject]) -> None:
        super().__init__(study, subject, earlier)
        begun = subject.setup(self.name)
        name = begun.faces if isinstance(begun, FaceSetup) else study.store.current.faces
        self._faces = study.once(_stored_faces, name)
        self.face_ids, self.block_size = self._faces.ids, len(self._faces.ids)
        self.setup = FaceSetup(**self.presentation, faces=name)
        self._labels = first, second = self.settings.text.class_labels or self.classes
        text = self.settings.text.classification
        self.instructions = text.replace("{first}", first).replace("{second}", second)
        self._evidence: Floats | None = None

    @classmethod
    def test_blocks(cls, settings: Settings) -> int:
        return settings.experiment.classification_blocks

    @classmethod
    def parse(cls, table: Table) -> Cells:
        confidence = table.integers("confidence")
        table.refuse((confidence < 1) | (confidence > 3), "confidence", "It is 1, 2 or 3.")
        return {
            "face": table.text("face"),
            "male_side": words_in(table, "male_side", Side),
            "response": table.text("response"),
            "confidence": confidence,
        }

    @classmethod
    def scheduled(
        cls, setup: FaceSetup, face_ids: Sequence[str], seed: int, phase: Phase, block: int
    ) -> Cells:
        rows, sides = zip(*face_block(len(face_ids), seed, phase, block), strict=True)
        return {"face": [face_ids[row] for row in rows], "male_side": sides}

    @classmethod
    def implied(cls, log: pd.DataFrame, classes: tuple[str, str]) -> Cells:
        return {"response": np.where(log.response_side == log.male_side, classes[1], classes[0])}

    def block(self, seed: int, phase: Phase, block: int) -> list[FaceTrial]:
        return face_block(self.block_size, seed, phase, block)

    def check(self, person: Person) -> None:
        for face, image in zip(self.face_ids, self._faces.images, strict=True):
            person.check(f"the picture {face}", image, single=True)

    def show(self, trial: FaceTrial, person: Person) -> Answer:
        labels = {OTHER_SIDE[trial.male_side]: self._labels[0], trial.male_side: self._labels[1]}
        answer = person.choose_label(self._faces.images[trial.row], labels)
        # Escape here leaves the trial unanswered, as half of its answer is missing.
        return replace(answer, confidence=person.rate_confidence())

    def instructions_for(self, scorer: Scorer) -> Instructions:
        """Tell a model which score divides the classes: the midpoint of their mean scores.

        A score of zero need not mean anything to the model, so zero cannot be the boundary.
        """
        images, labels = self._faces.images, self._faces.labels
        starts = track(range(0, len(images), BATCH), f"Showing {scorer.name} the pictures")
        scores = np.concatenate([scorer(images[start : start + BATCH]) for start in starts])
        boundary = (scores[labels < 0].mean() + scores[labels > 0].mean()) / 2
        return Instructions(
            second_label=self._labels[1], boundary=boundary, spread=float(scores.std()) or 1
        )

    def simulate(self, trial: FaceTrial, observer: SimulatedObserver) -> Answer:
        if self._evidence is None:
            along = np.array([np.vdot(i, observer.traits.template) for i in self._faces.images])
            self._evidence = (along - along.mean()) / (along.std() or 1)
        noisy_evidence = float(self._evidence[trial.row] + observer.rng.normal(0, 0.6))
        says_male = (noisy_evidence > 0) != (observer.rng.random() < observer.traits.lapse)
        side = trial.male_side if says_male else OTHER_SIDE[trial.male_side]
        confidence = confidence_rating(noisy_evidence)
        return Answer(side, observer.rt_s(ease=abs(noisy_evidence)), confidence=confidence)

    def score(self, trial: FaceTrial, answer: Answer) -> Cells:
        said_male = answer.side == trial.male_side
        return {
            "face": self.face_ids[trial.row],
            "male_side": trial.male_side,
            "response": self.classes[said_male],
            "confidence": answer.confidence,
            "correct": int(said_male == (self._faces.labels[trial.row] > 0)),
        }


TASK = Classification
