"""The search for a subject's own axis: the 2AFC screen, with pairs chosen from their answers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from experiment.records.subject import Setup, Subject
from experiment.simulation.observer import SimulatedObserver
from experiment.study.conditions import SEARCH
from experiment.study.folder import StudyFolder
from experiment.study.settings import Settings
from experiment.tasks.base import ANSWER, Cells, PairTask, random_side, shuffled, words_in
from experiment.tasks.person import OTHER_SIDE, Answer, Person, Phase, Side, can_show
from experiment.tasks.search import stored
from experiment.tasks.search.model import Kind
from experiment.tasks.search.probes import ProbeChooser
from experiment.tasks.search.space import SearchSpace, search_space
from lab_common.arrays import Ints
from lab_common.notices import working
from lab_common.tables import Table
from stimuli.stimulus_set import shared_axes
from stimuli.store.contents import mean_face_fingerprint
from stimuli.templates.guessing import p_guessing

BLOCK_SIZE = 256
# Each block opens with this many ordinary trials (probes). The easy (catch) trials must wait for an
# estimate of the template, and the repeats for earlier pairs to repeat.
_OPENING_PROBES = 32
_CHECKS: list[Kind] = ["catch", "repeat"] * 12
_GUESSING_ALPHA = 0.05


class SearchPair(NamedTuple):
    """One trial: the mean face plus a difference image on `male_side`, and minus it opposite."""

    phase: Phase
    kind: Kind
    male_side: Side
    seed: int
    """The seed for the random part of the difference image."""
    coordinates: Ints = np.zeros(0, int)
    """The difference image's coordinates. They are empty until `Search.placed` chooses them."""


class SearchSetup(Setup, frozen=True):
    faces: str
    """The hash that identifies the mean face."""
    space: str
    question: str

    @property
    def stored_names(self) -> set[str]:
        return {self.faces}

    def shared(self) -> dict[str, Any]:
        """What must be the same for all pooled subjects: everything but the search's basis images.

        Those images differ with the classifiers and the processor, but cover the same faces.
        """
        return self.model_dump(exclude={"space"})


def search_block(seed: int, phase: Phase, block: int) -> list[SearchPair]:
    rng = Random(f"{seed}/search/{phase}/{block}")
    probes: list[Kind] = ["probe"] * (BLOCK_SIZE - len(_CHECKS))
    kinds = probes[:_OPENING_PROBES] + shuffled(probes[_OPENING_PROBES:] + _CHECKS, rng)
    return [SearchPair(phase, kind, random_side(rng), int(rng.random() * 2**53)) for kind in kinds]


class Search(PairTask[SearchPair]):
    name = SEARCH
    description = (
        "Two pictures, the mean picture ± d, left and right: pick the one of the named class. Each "
        "d is chosen from the answers before it, and `correct` says whether they predicted this "
        "one."
    )
    suffix = "_search"
    columns: ClassVar[Mapping[str, str]] = {
        "kind": "probe, catch (easy, along the estimate so far), or repeat (of an earlier probe).",
        "male_side": "The side of the mean picture + d, expected to look like the second class.",
        "question": "The class to pick.",
        "space": "The name of the basis in which d is given.",
        "d": "The coordinates of d, as whole numbers between brackets.",
    }
    sealed = (*ANSWER, "d")
    setup_model = SearchSetup

    def __init__(self, study: StudyFolder, subject: Subject, earlier: Sequence[Subject]) -> None:
        super().__init__(study, subject, earlier)
        self._folder = subject.folder
        log = subject.logs[self.name]
        self._space = space = _space_for(study, subject, log)
        self._name = stored.space_name(space)
        self._person: Person | None = None
        self._choosers = {phase: ProbeChooser(space) for phase in ("pilot", "test")}
        for phase, chooser in self._choosers.items():
            own = log[(log.phase == phase) & (log.space == self._name)]
            chooser.replay(stored.choices_in(own, space))

        self.block_size = BLOCK_SIZE
        self.setup = SearchSetup(
            **self.presentation,
            faces=mean_face_fingerprint(space.mean_face),
            space=self._name,
        )

    @classmethod
    def test_blocks(cls, settings: Settings) -> int:
        return settings.experiment.search_blocks

    @classmethod
    def parse(cls, table: Table) -> Cells:
        texts = {column: table.text(column) for column in ("question", "space", "d")}
        for column, pattern in ("space", stored.SPACE_PATTERN), ("d", stored.D_PATTERN):
            bad = ~texts[column].str.fullmatch(pattern).astype(bool)
            table.refuse(bad, column, "No trial is like that.")
        return {
            "kind": words_in(table, "kind", Kind),
            "male_side": words_in(table, "male_side", Side),
            **texts,
        }

    @classmethod
    def scheduled(
        cls, setup: SearchSetup, face_ids: Sequence[str], seed: int, phase: Phase, block: int
    ) -> Cells:
        trials = search_block(seed, phase, block)
        return {
            "kind": [trial.kind for trial in trials],
            "male_side": [trial.male_side for trial in trials],
            "question": [setup.question] * BLOCK_SIZE,
            "space": [setup.space] * BLOCK_SIZE,
        }

    @classmethod
    def guessing_warning(cls, blocks: Sequence[Sequence[Cells]]) -> str:
        if not blocks:
            return ""
        answers = [row["correct"] for row in blocks[-1] if row["kind"] != "repeat"]
        if p_guessing([1 if answer else -1 for answer in answers]) < _GUESSING_ALPHA:
            return ""
        return f"seems to be guessing: {sum(answers)} of {len(answers)} answers were as predicted"

    @classmethod
    def arrays_of(cls, folder: Path, setup: SearchSetup) -> dict[str, Path]:
        return {path.name: path for path in folder.glob(f"{setup.space}.npz")}

    def store(self) -> None:
        if not (self._folder / f"{self._name}.npz").exists():
            stored.save_space(self._space, self._folder)

    def block(self, seed: int, phase: Phase, block: int) -> list[SearchPair]:
        return search_block(seed, phase, block)

    def placed(self, trial: SearchPair, phase: Phase) -> SearchPair:
        coordinates = self._choosers[phase].choose(trial.kind, np.random.default_rng(trial.seed))
        # Shrink the difference between the two faces until this screen can show both. Resizing
        # makes some pixels lighter or darker, by an amount that depends on the screen. The log gets
        # the coordinates that were really shown.
        while self._person and not can_show(self._person, self._space.pair(coordinates)):
            coordinates = np.trunc(0.85 * coordinates).astype(int)
        return trial._replace(coordinates=coordinates)

    def check(self, person: Person) -> None:
        """Refuse a screen that has too little range around the mean face.

        On any other screen, `placed` shrinks each pair until it fits.
        """
        for share in 0, 0.25, -0.25:
            person.check(
                "the search's pictures", self._space.mean_face + share * self._space.headroom
            )
        self._person = person

    def show(self, trial: SearchPair, person: Person) -> Answer:
        plus, minus = self._space.pair(trial.coordinates)
        return person.choose_side({trial.male_side: plus, OTHER_SIDE[trial.male_side]: minus})

    def simulate(self, trial: SearchPair, observer: SimulatedObserver) -> Answer:
        evidence = np.vdot(observer.traits.template, self._space.difference(trial.coordinates))
        return observer.choose_side(self.wanted_side(trial.male_side), float(evidence))

    def score(self, trial: SearchPair, answer: Answer) -> Cells:
        chose_plus = answer.side == self.wanted_side(trial.male_side)
        self._choosers[trial.phase].update(trial.kind, trial.coordinates, chose_plus)
        return {
            "kind": trial.kind,
            "male_side": trial.male_side,
            "question": self.question,
            "space": self._name,
            "d": stored.as_cell(trial.coordinates),
            "correct": int(chose_plus),
        }


def _space_for(study: StudyFolder, subject: Subject, log: pd.DataFrame) -> SearchSpace:
    """The basis images from which this subject's pairs are mixed.

    Once their test trials have begun they keep the same ones, even if the stimuli are made again.
    """
    if len(begun := log.space[log.phase == "test"]):
        return stored.load_space(subject.folder, begun.iloc[0])
    return study.once(_new_space)


def _new_space(study: StudyFolder) -> SearchSpace:
    store, build = study.store, study.store.current
    with working("Finding the pictures' components"):
        faces, mean_face = store.faces(build.faces).images, store.mean_face(build.mean_face)
        return search_space(faces, mean_face, shared_axes(store, build).values())
