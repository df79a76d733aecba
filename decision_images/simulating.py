"""Simulated subjects in a study: the same sessions and logs as people's, and their truth."""

from itertools import count, islice

import numpy as np

from decision_images.building.options import refuse_outdated
from decision_images.building.preparing import prepare_stimuli
from experiment.records.subject import Subject
from experiment.records.subjects import (
    MAX_SUBJECTS,
    locked,
    taken_ids,
    usable_subjects,
)
from experiment.records.withdrawals import withdrawals
from experiment.sessions.loop import Request, Session
from experiment.simulation.observer import SimulatedObserver, draw_traits, load_traits, save_traits
from experiment.study.folder import StudyFolder
from experiment.tasks import TASKS, task_named
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import track
from lab_common.tables import write_table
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
) -> list[str]:
    """Run `number` observers who have not done this yet: earlier ones first, then new ones."""
    if not 1 <= number <= MAX_SUBJECTS or not (blocks is None or 1 <= blocks <= 100):
        raise InputError(f"Simulate 1 to {MAX_SUBJECTS} subjects, for 1 to 100 blocks.")
    task, subjects = task_named(task).name, usable_subjects(study)
    for subject in subjects:
        if not subject.simulated and task in subject.begun_tasks:
            raise InputError(
                f"This study holds people's trials ({subject.id}), and simulated ones are never "
                "mixed with them. Simulate in another study: `decision-images init DIR`."
            )
    taken = set(taken_ids(study))
    taken -= {s.id for s in subjects if _is_free(s, task, pilot, template)} - {*withdrawals(study)}
    names = ((n, f"sim{n:02d}") for n in count(1))
    free = dict(islice((pair for pair in names if pair[1] not in taken), number))
    if len({*free.values(), *(subject.id for subject in subjects)}) > MAX_SUBJECTS:
        raise InputError(f"A study holds at most {MAX_SUBJECTS} subjects. Simulate fewer.")

    prepare_stimuli(study, pilot=pilot)
    refuse_outdated(study)
    axes = shared_axes(study.store, study.store.current)
    for n, name in track(free.items(), "Simulating observers", len(free)):
        # The task is part of the seed, so that one observer's tasks have independent noise.
        rng = np.random.default_rng([seed, n, TASKS.index(task), pilot, 1])
        request = Request(
            name,
            blocks=(blocks or 1) if pilot else 1000,
            task=task,
            phase="pilot" if pilot else None,
            simulated=True,
            seed=int(rng.integers(2**31)),
            test_blocks=blocks,
        )
        with locked(study, name):
            session = Session(study, request)
            folder = session.subject.folder
            # An observer is drawn once, and stays the same through later tasks and stimulus sets.
            if not (traits := load_traits(folder)):
                traits = draw_traits(axes, np.random.default_rng([seed, n, 2]), template)
                save_traits(traits, folder)
            session.run(observer := SimulatedObserver(traits, rng))
            if (truth := session.task.truth(observer)) is not None:
                write_table(truth.assign(simulated=1), folder / "truth.csv")
    return list(free.values())


def _is_free(subject: Subject, task: str, pilot: bool, template: Floats | None) -> bool:
    """Simulated, with none of these trials yet, and with the template that is asked for."""
    traits = load_traits(subject.folder)
    if not traits or len(subject.trials(task, *(["pilot"] if pilot else ["training", "test"]))):
        return False
    return template is None or np.allclose(traits.template, template)
