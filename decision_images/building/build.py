"""Learning a study's axes, and saving them as a new version of its stimulus set, called a build.

Builds are saved in the store, which is the folder stimulus_set/. The store only grows: the faces
and axes of earlier builds never change.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from decision_images.building.additions import (
    Additions,
    added_names,
    earlier_added_axes,
    load_network,
)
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
from experiment.tasks.discrimination.images import ConditionImages
from experiment.tasks.discrimination.task import Discrimination
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.files import atomic_writes, check_replaceable, leftovers, remove
from lab_common.notices import say, warn, working
from lab_common.tables import read_table
from stimuli.added.joining import with_added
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
    study: StudyFolder, *, additions: Additions | None = None, figures: bool = True, **options: Any
) -> StimulusSummary:
    """Learn the axes from the faces, save them, and return a summary.

    `options` are the keyword arguments of `stimulus_settings`.
    """
    additions = additions or Additions()
    settings = stimulus_settings(study, **options)
    # The list of classifiers may name axes that the user added. Those are not built-in classifiers,
    # so take them off the list. `with_added`, below, adds them to the result.
    user_names = {*additions.names, *added_names(study.store)}
    built_in = tuple(name for name in settings.classifiers if name.casefold() not in user_names)
    settings = settings.model_copy(update={"classifiers": built_in})
    networks = {source: load_network(study, source) for source in additions.networks}
    # Read conditions.csv now, so that a mistake in it shows before the slow training.
    conditions_or_papers(study.conditions_file)
    check_replaceable([*study.store.folder.glob("*.*"), *result_files(study.results_folder)])
    study.store.upgrade()
    subjects = usable_subjects(study)
    faces, earlier = choose_faces(study, settings, _people(subjects))
    named = study.settings.stimuli.model_fields_set
    build = _learn(study, subjects, faces, settings)
    if replaced := sorted(added_names(study.store).intersection(additions.names)):
        say(f"The earlier axis of each of these names is replaced: {', '.join(replaced)}.")
    added = earlier_added_axes(study.store, study.store.builds(), build, earlier, additions.names)
    build = with_added(build, [*added, *additions.made_for(build, networks)])
    return _add_build(study, subjects, build, earlier, named, figures=figures)


def rebuild_current(study: StudyFolder) -> StimulusSummary:
    """Learn the axes again from the saved faces and the answers that count now, and save them."""
    current = study.store.current
    provenance = current.provenance
    faces = stored_face_set(study.store, current)
    subjects = usable_subjects(study)
    build = _learn(study, subjects, faces, usable_settings(provenance.settings, faces))
    build = with_added(build, earlier_added_axes(study.store, study.store.builds(), build, current))
    return _add_build(study, subjects, build, current, provenance.named_settings)


def _learn(
    study: StudyFolder, subjects: Sequence[Subject], faces: FaceSet, settings: StimulusSettings
) -> Build:
    answers = subject_answers(study.store, faces, subjects, study.settings.analysis.model)
    return build_stimuli(Training(faces, answers), settings)


def _add_build(
    study: StudyFolder,
    subjects: Sequence[Subject],
    build: Build,
    earlier: BuildRecord | None,
    named_settings: Collection[str],
    *,
    figures: bool = True,
) -> StimulusSummary:
    """Check a new stimulus set against the conditions, save it with figures, and summarise it."""
    store = study.store
    people = _people(subjects)
    if earlier:
        build = _with_stored_axes(build, store, earlier, subjects)
    judges = [s for s in subjects if Classification.name in s.begun_tasks and not s.is_left_out]
    files, record = contents_of(build, {judge.id: judge.seed for judge in judges}, named_settings)
    with atomic_writes():
        rows = _matching_conditions(study, build, people)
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

    _warn_of_earlier_stimuli(store, people)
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
    """The new stimulus set, but with the saved version of each axis that should not change.

    A saved axis is kept if the new one differs from it by rounding alone. So is the personal axis
    of someone who has begun the 2AFC task, as they must go on seeing the same one.
    """
    axes = dict(build.axes)
    stored = earlier.axes
    kept = {
        Axis(classifier, "own", subject.id): name
        for subject in subjects
        if Discrimination.name in subject.begun_tasks
        for classifier, name in store.own_axes(subject.ids, subject.seed, earlier.mean_face).items()
    }
    for axis in axes.keys() & (stored | kept).keys():
        with suppress(InputError):  # if the stored file is damaged, the new axis is saved
            _, image = store.axis(kept.get(axis) or stored[axis])
            if axis in kept or are_same_axis(image, axes[axis]):
                axes[axis] = image
    with suppress(InputError):
        build = replace(build, mean_face=store.mean_face(earlier.mean_face))
    return replace(build, axes=axes)


def _matching_conditions(study: StudyFolder, build: Build, people: Sequence[Subject]) -> list[Row]:
    """The rows of conditions.csv, after updating that file to match the axes that were built.

    The file is left alone if the user has edited it, or if anyone has begun a task.
    """
    path = study.conditions_file
    rows = conditions_or_papers(path)
    images = build.images(build.dataset)
    shown = {row.condition.classifier for row in rows}
    unbuilt = [name for name in PAPER_CLASSIFIERS if name in shown and name not in images]
    new = [name for name in _newly_wanted_axes(study, build) if name not in shown]
    if people or not (new or unbuilt):
        return rows
    # A folder with no study.toml may be a clone of this repository, where git tracks
    # conditions.csv. There the file changes only if the user added an axis, or if the file
    # names an axis that was not built.
    has_own_file = path.exists() and (study.folder / "study.toml").exists()
    if not (has_own_file or build.added or unbuilt):
        return rows
    if path.exists() and not _is_unedited(study, rows):
        return rows

    kept = [row for row in rows if row.condition.classifier not in unbuilt]
    rows = [row for row in PAPER_CONDITIONS if row in kept]  # in the paper's order
    rows += [row for row in kept if row not in PAPER_CONDITIONS]
    for name in new:
        rows += _rows_within_range(Condition(name), build.mean_face, images[name])
    if not rows:
        return conditions_or_papers(path)
    write_conditions(rows, path)
    if new:
        say(f"Added {', '.join(new)} to {path.name}.")
    if unbuilt:
        say(f"Took {', '.join(unbuilt)} out of {path.name}, as no such axis was built.")
    return rows


def _newly_wanted_axes(study: StudyFolder, build: Build) -> list[str]:
    """The names of the axes that are built for the first time, and that are meant to be shown.

    Built-in classifiers that are asked for beside the paper's four are often built only to be
    looked at, so they are left out. Axes that the user added are always meant to be shown.
    """
    images = build.images(build.dataset)
    are_extras = build.settings.classifiers and images.keys() >= set(PAPER_CLASSIFIERS)
    wanted = [axis.classifier for axis in build.added] if are_extras else images
    known = {axis.classifier for earlier in study.store.builds() for axis in earlier.axes}
    return [name for name in images if name in wanted and name not in known]


def _rows_within_range(condition: Condition, mean_face: Floats, axis: Floats) -> list[Row]:
    """Rows for conditions.csv at the paper's levels, scaled down if a screen cannot show them.

    An axis that is concentrated in a few pixels leaves the screen's range at a low level.
    """
    limit = ConditionImages(condition, mean_face, axis).max_level_on_screen()
    share = min(1, 0.98 * limit / max(PAPER_LEVELS))
    levels = PAPER_LEVELS if share == 1 else [float(f"{share * x:.3g}") for x in PAPER_LEVELS]
    return crossed({condition: levels})


def _is_unedited(study: StudyFolder, rows: Sequence[Row]) -> bool:
    """Whether conditions.csv has only the paper's rows, and plain rows for other classifiers."""
    shown = {row.condition.classifier for row in rows}
    papers = {row for row in rows if row.condition.classifier in PAPER_CLASSIFIERS}
    is_whole = papers == {row for row in PAPER_CONDITIONS if row.condition.classifier in shown}
    is_plain = all(row.condition == Condition(row.condition.classifier) for row in rows)
    has_notes = "note" in read_table(study.conditions_file, "level")
    return is_whole and is_plain and not has_notes


def _warn_of_earlier_stimuli(store: Store, people: Sequence[Subject]) -> None:
    """Warn if someone has been tested on earlier stimuli, which the new ones will not replace."""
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
