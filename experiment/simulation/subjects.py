"""Simulated subjects in a study: the same sessions and logs as people's, and their truth."""

from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd

from experiment.preparation import load_task, prepared_stimuli
from experiment.records.subjects import MAX_SUBJECTS, locked, read_subject, read_subjects
from experiment.sessions.loop import Request, Session
from experiment.sessions.tasks import Classification
from experiment.simulation.observer import SimulatedObserver, Traits, draw_traits
from experiment.study_folder import StudyFolder
from experiment.trials import Task
from experiment.weibull import CRITERIA
from lab_common.errors import InputError
from lab_common.files import replacing
from lab_common.notices import track
from lab_common.tables import write_table
from stimuli.stimulus_set import StimulusSet, load_provenance


def simulate_subjects(
    study: StudyFolder,
    number: int,
    *,
    task: Task,
    seed: int,
    blocks: int | None = None,
    pilot: bool = False,
) -> list[str]:
    """Run `number` observers who have not done this yet: earlier ones first, then new ones."""
    subjects = read_subjects(study)
    if people := [
        s.id
        for s in subjects
        if not s.simulated and len(s.trials("discrimination", "training", "test"))
    ]:
        raise InputError(
            f"This study holds people's trials ({people[0]}), and simulated ones are never mixed "
            "with them. Simulate in another study: `decision-images init DIR`."
        )
    phases = ("pilot",) if pilot else ("training", "test")
    taken = {s.id for s in subjects if not s.simulated or len(s.trials(task, *phases))}
    free = list(islice((n for n in count(1) if f"sim{n:02d}" not in taken), number))
    if len({f"sim{n:02d}" for n in free} | {s.id for s in subjects}) > MAX_SUBJECTS:
        raise InputError(f"A study holds at most {MAX_SUBJECTS} subjects. Simulate fewer.")

    settings = study.settings
    if blocks:
        name = "test_blocks" if task == "discrimination" else "classification_blocks"
        settings = settings.model_copy(
            update={"experiment": settings.experiment.model_copy(update={name: blocks})}
        )
    stimuli = prepared_stimuli(study, pilot=pilot)
    job = load_task(study, task, stimuli)
    faces = job.faces.images if isinstance(job, Classification) else None
    context = {"stimuli": load_provenance(study.stimulus_folder).model_dump(mode="json")}
    for n in track(free, "Simulating observers"):
        # The task is part of the seed, so that one observer's tasks have independent noise.
        rng = np.random.default_rng([seed, n, task == "classification", pilot])
        request = Request(
            blocks=(blocks or 1) if pilot else 1000,
            phase="pilot" if pilot else None,
            simulated=True,
            seed=int(rng.integers(2**31)),
        )
        with locked(study, name := f"sim{n:02d}"):
            subject = read_subject(study, name)
            session = Session(settings, subject, job, request)
            traits = _traits(subject.folder, stimuli, np.random.default_rng([seed, n, 2]))
            male = settings.stimuli.classes[1]
            session.run(SimulatedObserver(traits, stimuli, male, rng, faces), context)
            _write_truth(subject.folder, traits, stimuli)
    return [f"sim{n:02d}" for n in free]


def _traits(folder: Path, stimuli: StimulusSet, rng: np.random.Generator) -> Traits:
    """An observer is drawn once, and stays the same through later tasks and stimulus sets."""
    path = folder / "simulated_observer.npz"
    if not path.exists():
        with replacing(path) as file:
            np.savez(file, **vars(draw_traits(stimuli, rng)))
    with np.load(path) as stored:
        return Traits(**{name: stored[name][()] for name in stored})


def _write_truth(folder: Path, traits: Traits, stimuli: StimulusSet) -> None:
    rows = [
        (name, criterion, traits.along(axis).threshold(criterion), 1)
        for name, axis in stimuli.decision_images.items()
        for criterion in CRITERIA
    ]
    truth = pd.DataFrame(rows, columns=["classifier", "criterion", "threshold", "simulated"])
    write_table(truth, folder / "truth.csv")
