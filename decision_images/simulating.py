"""Running simulated subjects. They get the same sessions and logs as people do.

For the 2AFC task, each also gets truth.csv, with the thresholds that an analysis should find.
"""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count, islice
from typing import Literal

import numpy as np

from decision_images.building.options import refuse_outdated
from decision_images.building.preparing import prepare_stimuli
from decision_images.model_participant import function_scorer, network_scorer, traits_of
from experiment.records.subject import Subject
from experiment.records.subjects import (
    MAX_SUBJECTS,
    locked,
    taken_ids,
    usable_subjects,
)
from experiment.records.withdrawals import withdrawals
from experiment.sessions.loop import Request, Session
from experiment.simulation.model_observer import ModelObserver, ModelTraits, Scorer
from experiment.simulation.observer import SimulatedObserver, draw_traits, load_traits, save_traits
from experiment.study.folder import StudyFolder
from experiment.tasks import TASKS, task_named
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import Silence, notices_sent_to, track
from lab_common.tables import write_table
from stimuli.added.models import Model
from stimuli.stimulus_set import shared_axes


def simulate_subjects(
    study: StudyFolder,
    number: int,
    *,
    task: str,
    seed: int,
    blocks: int | None = None,
    pilot: bool = False,
    template: Floats | None = None,
    model: Model | None = None,
    network: str | None = None,
) -> list[str]:
    """Run `number` observers who have not done this task yet, and return their IDs.

    Existing observers are used first, and then new ones are made.
    """
    if not 1 <= number <= MAX_SUBJECTS or not (blocks is None or 1 <= blocks <= 100):
        raise InputError(f"Simulate 1 to {MAX_SUBJECTS} subjects, for 1 to 100 blocks.")
    if sum(given is not None for given in (template, model, network)) > 1:
        raise InputError("Give only one of a template, a model and a network.")
    task = task_named(task).name
    subjects = usable_subjects(study)
    for subject in subjects:
        if not subject.simulated and task in subject.begun_tasks:
            raise InputError(
                f"This study holds people's trials ({subject.id}), and simulated ones are never "
                "mixed with them. Simulate in another study: `decision-images init DIR`."
            )
    prepare_stimuli(study, pilot=pilot)
    refuse_outdated(study)
    kind: _TemplateObservers | _ModelObservers
    if model is None and network is None:
        kind = _TemplateObservers(shared_axes(study.store, study.store.current), template, seed)
    else:
        scorer = (
            function_scorer(model) if model is not None else network_scorer(study, str(network))
        )
        traits = traits_of(scorer, study, subjects)
        scorer.name = traits.name
        kind = _ModelObservers(scorer, traits)

    phases = ["pilot"] if pilot else ["training", "test"]
    unused = {s.id for s in subjects if kind.includes(s) and s.trials(task, *phases).empty}
    taken = set(taken_ids(study)) - (unused - {*withdrawals(study)})
    names = ((n, f"{kind.prefix}{n:02d}") for n in count(1))
    free = dict(islice((pair for pair in names if pair[1] not in taken), number))
    if len({*free.values(), *(subject.id for subject in subjects)}) > MAX_SUBJECTS:
        raise InputError(f"A study holds at most {MAX_SUBJECTS} subjects. Simulate fewer.")

    phase: Literal["pilot", "test"] | None = None  # the study's rules decide when training ends
    if pilot:
        phase = "pilot"
    elif kind.model:
        phase = "test"  # a model never learns, so it skips training

    for place, (n, name) in enumerate(track(free.items(), "Simulating observers", len(free))):
        # The task is part of the seed, so that one observer's tasks have independent noise.
        rng = np.random.default_rng([seed, n, TASKS.index(task), pilot, 1])
        request = Request(
            name,
            blocks=(blocks or 1) if pilot else 1000,
            task=task,
            phase=phase,
            simulated=True,
            model=kind.model,
            seed=int(rng.integers(2**31)),
            test_blocks=blocks,
        )
        with locked(study, name):
            session = Session(study, request)
            observer = kind.observer(session, n, rng)
            session.run(observer)
            # Work out the observer's true thresholds. Observers who are copies of one model would
            # all give the same warnings here, so only the first observer's are shown.
            with notices_sent_to(Silence()) if place else nullcontext():
                truth = session.task.truth(observer)
            if truth is not None:
                write_table(truth.assign(simulated=1), session.subject.folder / "truth.csv")
    return list(free.values())


@dataclass(frozen=True)
class _TemplateObservers:
    """Makes the built-in simulated observers, who each compare the stimuli with a template."""

    axes: Mapping[str, Floats]
    template: Floats | None
    seed: int
    prefix = "sim"
    model = ""

    def includes(self, subject: Subject) -> bool:
        if not (traits := load_traits(subject.folder)):
            return False
        return self.template is None or np.allclose(traits.template, self.template)

    def observer(
        self, session: Session, number: int, rng: np.random.Generator
    ) -> SimulatedObserver:
        """Make the simulated observer for this session.

        Its template and other traits are drawn at random the first time, and then saved, so that it
        is the same observer in later sessions.
        """
        if not (traits := load_traits(session.subject.folder)):
            own_rng = np.random.default_rng([self.seed, number, 2])
            traits = draw_traits(self.axes, own_rng, self.template)
            save_traits(traits, session.subject.folder)
        return SimulatedObserver(traits, rng)


@dataclass(frozen=True)
class _ModelObservers:
    """Makes observers who all use one model, and differ only in their random errors."""

    scorer: Scorer
    traits: ModelTraits
    prefix = "model"

    @property
    def model(self) -> str:
        return self.traits.name

    def includes(self, subject: Subject) -> bool:
        return subject.model == self.model

    def observer(self, session: Session, number: int, rng: np.random.Generator) -> ModelObserver:
        self.traits.save(session.subject.folder)
        return ModelObserver(
            self.scorer, self.traits, session.task.instructions_for(self.scorer), rng
        )
