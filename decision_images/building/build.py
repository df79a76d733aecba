"""Adding a build to a study's store. No stored face or axis changes."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from decision_images.building.answers import subject_answers
from decision_images.building.clipping import check_clipping
from decision_images.building.faces import choose_faces
from decision_images.building.figures import (
    figures_identity,
    shown_pairs,
    write_figures,
)
from decision_images.building.options import stimulus_settings
from decision_images.building.repeating import usable_settings
from experiment.records.comparing import faces_seen_by
from experiment.records.subject import Subject
from experiment.records.subjects import usable_subjects
from experiment.study.conditions import (
    PAPER_CONDITIONS,
    PAPER_LEVELS,
    Condition,
    Row,
    conditions_or_papers,
    crossed,
    write_conditions,
)
from experiment.study.folder import StudyFolder
from experiment.tasks.classification import Classification
from experiment.tasks.discrimination.axes import can_share_axes
from experiment.tasks.discrimination.task import Discrimination
from lab_common.errors import InputError
from lab_common.files import atomic_writes, check_replaceable, leftovers, remove
from lab_common.notices import say, warn, working
from lab_common.tables import read_table
from stimuli.build import Build, Training, build_stimuli
from stimuli.evidence import tables
from stimuli.evidence.summary import StimulusSummary
from stimuli.faces.face_set import FaceSet
from stimuli.figures.stored_results import result_files, stamp
from stimuli.names import PAPER_CLASSIFIERS
from stimuli.settings import StimulusSettings
from stimuli.store.builds import contents_of, stored_face_set
from stimuli.store.contents import Axis, BuildRecord
from stimuli.store.store import Store, are_same_axis
from stimuli.store.views import write_views


def build_stimulus_set(
    study: StudyFolder, *, figures: bool = True, **options: Any
) -> StimulusSummary:
    """`options` are those of `stimulus_settings`."""
    settings = stimulus_settings(study, **options)
    conditions_or_papers(study.conditions_file)  # a fault in them should not wait for the build
    check_replaceable([*study.store.folder.glob("*.*"), *result_files(study.results_folder)])
    study.store.upgrade()
    subjects = usable_subjects(study)
    faces, earlier = choose_faces(study, settings, _people(subjects))
    named = study.settings.stimuli.model_fields_set
    return _add_build(study, subjects, faces, earlier, settings, named, figures=figures)


def learn_again(study: StudyFolder) -> StimulusSummary:
    """Repeat the current build, from its stored faces and the answers that count now."""
    current = study.store.current
    made, faces = current.provenance, stored_face_set(study.store, current)
    settings = usable_settings(made.settings, faces)
    return _add_build(study, usable_subjects(study), faces, current, settings, made.named_settings)


def _add_build(
    study: StudyFolder,
    subjects: Sequence[Subject],
    faces: FaceSet,
    earlier: BuildRecord | None,
    settings: StimulusSettings,
    named_settings: Collection[str],
    *,
    figures: bool = True,
) -> StimulusSummary:
    store, people = study.store, _people(subjects)
    build = build_stimuli(Training(faces, subject_answers(store, faces, subjects)), settings)
    if earlier:
        build = _with_stored_axes(build, store, earlier, subjects)
    judges = [s for s in subjects if Classification.name in s.begun_tasks and not s.is_left_out]
    files, record = contents_of(build, {judge.id: judge.seed for judge in judges}, named_settings)
    with atomic_writes():
        rows = _with_learner_of_judgements(study, build, people)
        check_clipping(study, rows, build, may_refuse=not people)
        with working("Saving the stimulus set and its figures"):
            remove(*leftovers(store.folder), *leftovers(study.results_folder))
            remove(*result_files(study.results_folder), study.results_folder / "stimuli.txt")
            axes = (
                write_figures(study, rows, build, record.provenance) if figures else pd.DataFrame()
            )
            store.add(files, record)
            write_views(store, record)
    if figures:
        stamp(study.results_folder, figures_identity(study, record))

    _tell_what_people_keep(store, people)
    if close := tables.coinciding(build.images(build.dataset)):
        warn(
            f"These axes nearly coincide, with a cosine above {tables.COINCIDING}, so expect "
            f"nearly the same thresholds along them: {', '.join(close)}."
        )
    levels: dict[tuple[str, str], list[float]] = {}
    for c, pairs in shown_pairs(rows, build.stimulus_set).items():
        levels.setdefault((c.dataset or build.dataset, c.classifier), []).extend(pairs.levels)
    return StimulusSummary(
        record.provenance,
        tables.accuracies(build),
        tables.predictions(build),
        tables.reach(build, levels),
        axes,
    )


def _people(subjects: Sequence[Subject]) -> list[Subject]:
    """The human subjects who have training or test trials that may count."""
    return [s for s in subjects if not s.simulated and any(map(s.takes_part_in, s.logs))]


def _with_stored_axes(
    build: Build, store: Store, earlier: BuildRecord, subjects: Sequence[Subject]
) -> Build:
    """Use the stored copy of an axis where a new one would only fill the store.

    That is so if the two differ by rounding alone, and for the own axes of someone who has begun
    the 2AFC task, as they will be shown no others.
    """
    axes, stored = dict(build.axes), earlier.axes
    kept = {
        Axis(classifier, "own", subject.id): name
        for subject in subjects
        if Discrimination.name in subject.begun_tasks
        for classifier, name in store.own_axes(subject.ids, subject.seed, earlier.mean_face).items()
    }
    for axis in axes.keys() & (stored | kept).keys():
        with suppress(InputError):  # a damaged file is made again
            _, image = store.axis(kept.get(axis) or stored[axis])
            if axis in kept or are_same_axis(image, axes[axis]):
                axes[axis] = image
    with suppress(InputError):
        build = replace(build, mean_face=store.mean_face(earlier.mean_face))
    return replace(build, axes=axes)


def _with_learner_of_judgements(
    study: StudyFolder, build: Build, people: Sequence[Subject]
) -> list[Row]:
    """Add ridge or logistic to conditions that are still as `init` wrote them."""
    path, rows = study.conditions_file, conditions_or_papers(study.conditions_file)
    before = {axis.classifier for earlier in study.store.builds() for axis in earlier.axes}
    new = build.images(build.dataset).keys() - {*PAPER_CLASSIFIERS, *before}
    is_from_init = (study.folder / "study.toml").exists() and path.exists()
    if not new or build.settings.classifiers or people or not is_from_init:
        return rows
    if set(rows) != set(PAPER_CONDITIONS) or "note" in read_table(path, "level"):
        return rows
    rows = PAPER_CONDITIONS + crossed({Condition(name): PAPER_LEVELS for name in new})
    write_conditions(rows, path)
    say(f"Added {', '.join(new)} to {path.name}, beside the paper's four.")
    return rows


def _tell_what_people_keep(store: Store, people: Sequence[Subject]) -> None:
    """Where the new build is not what participants are shown, the experimenter must know."""
    current = store.current

    def is_current(axis: Axis, name: str) -> bool:
        now = current.axes.get(axis._replace(dataset=axis.dataset or current.provenance.dataset))
        return axis.dataset == "own" or bool(now and store.are_alike(name, now))

    for person in people:
        first = person.first_record(Discrimination.name)
        shown = first.setup.axes if first else {}
        others = [axis.key for axis, name in shown.items() if not is_current(axis, name)]
        seen = faces_seen_by(person, store)
        if first and others and can_share_axes(store, first):
            warn(
                f"{person.id} has been tested on earlier axes ({', '.join(others)}). New "
                "participants get those too, so that all can be pooled. The figures and "
                f"{store.folder.name}/*.npz show the new ones."
            )
            return
        if others or (seen and not any(store.are_alike(name, current.faces) for name in seen)):
            warn(
                f"{person.id} has been tested with other stimuli, and keeps them. Nobody can start "
                "on the new ones, as they could not be pooled. To go on as before, restore the "
                f"settings and run `decision-images stimuli`. Or else exclude {person.id} in "
                "study.toml, or use a new study."
            )
            return
