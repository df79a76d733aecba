"""Building a study's stimulus set. A session that has one never loads the learners."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from experiment.building.options import refuse_outdated, stimulus_settings
from experiment.conditions import (
    PAPER_CONDITIONS,
    conditions_or_papers,
    read_conditions,
    write_conditions,
)
from experiment.records.subjects import read_subjects
from experiment.study_folder import StudyFolder
from lab_common.files import check_replaceable, remove, together
from lab_common.notices import say, warn, working
from stimuli.stimulus_set import (
    IMAGES_FILE,
    StimulusSet,
    digest,
    load_provenance,
    load_stimulus_set,
)
from stimuli.stored_results import StimulusResults, is_current, read_results, result_files, stamp

if TYPE_CHECKING:
    from stimuli.build import Build
    from stimuli.summary import StimulusSummary


def prepared_stimuli(study: StudyFolder, *, pilot: bool) -> StimulusSet:
    """The study's stimulus set, built first if need be. A pilot needs no files at all."""
    if pilot and not study.conditions_file.exists():
        write_conditions(PAPER_CONDITIONS, study.conditions_file)
        say(f"Wrote the paper's conditions to {study.conditions_file}.")
    read_conditions(study.conditions_file)  # a fault in them should not wait for the build
    if not (study.stimulus_folder / IMAGES_FILE).exists():
        say(f"There is no stimulus set yet. Building one from: {stimulus_settings(study).faces}.")
        build_stimulus_set(study, figures=not pilot)
    refuse_outdated(study)
    return load_stimulus_set(study.stimulus_folder)


def build_stimulus_set(
    study: StudyFolder,
    *,
    faces: str | Path | None = None,
    labels: str | Path | None = None,
    judgements: str | Path | None = None,
    classifiers: str | Sequence[str] | None = None,
    trait: str | None = None,
    figures: bool = True,
) -> StimulusSummary:
    """Replace the set and its figures as one unit, keeping whatever people have seen."""
    with working("Loading the classifiers"):
        from experiment.building.seen import History
        from experiment.building.showable import check_showable, shown_pairs
        from stimuli import tables
        from stimuli.storage import save_stimuli
        from stimuli.summary import StimulusSummary

    settings = stimulus_settings(study, faces, labels, judgements, classifiers, trait)
    rows = conditions_or_papers(study.conditions_file)
    check_replaceable([*study.stimulus_folder.glob("*.*"), *result_files(study.results_folder)])
    history = History.of(study, read_subjects(study))
    build = history.rebuild(settings)
    check_showable(study, rows, build, may_refuse=not history.people)
    with together():
        with working("Saving the stimulus set"):
            named = study.settings.stimuli.model_fields_set
            made = save_stimuli(build, study.stimulus_folder, named)
        _replace_results(study, build, figures=figures)
    if figures:
        stamp(study.results_folder, _identity(study))
    if close := tables.coinciding(build.images(build.dataset)):
        warn(
            f"These axes nearly coincide, with a cosine above {tables.COINCIDING}, so expect "
            f"nearly the same thresholds along them: {', '.join(close)}."
        )
    levels: dict[tuple[str, str], list[float]] = {}
    for pair in shown_pairs(rows, build.stimulus_set):
        levels.setdefault((pair.dataset, pair.classifier), []).extend(pair.levels)
    return StimulusSummary(
        made, tables.accuracies(build), tables.predictions(build), tables.reach(build, levels)
    )


def stimulus_results(study: StudyFolder) -> StimulusResults:
    """The stored set's own figures. Any that are missing, or of another set, are drawn again."""
    if not is_current(study.results_folder, identity := _identity(study)):
        with working("Loading the classifiers"):
            from experiment.building.seen import History
            from stimuli.build import build_stimuli
            from stimuli.storage import load_stored

        stored = load_stored(study.stimulus_folder)
        training = stored.training
        if stored.made.subjects and not training.settled:
            settled = History(study, stored, read_subjects(study)).settled_answers()
            training = replace(training, settled=settled)
        names = stored.made.settings.classifiers
        if training.faces.landmarks is None:  # format 1 did not store them
            names = tuple(name for name in names if name != "hyperbf")
        update = {"classifiers": names, "attribute": ""} if not stored.made.digests else {}
        build = build_stimuli(training, stored.made.settings.model_copy(update=update))
        axes = {axis: stored.stimuli.axes.get(axis, image) for axis, image in build.axes.items()}
        with together():
            _replace_results(study, replace(build, mean_face=stored.stimuli.mean_face, axes=axes))
        stamp(study.results_folder, identity)
    return read_results(study.results_folder, load_provenance(study.stimulus_folder))


def _replace_results(study: StudyFolder, build: Build, *, figures: bool = True) -> None:
    for path in result_files(study.results_folder):
        remove(path)
    if figures:
        from experiment.building.showable import shown_pairs
        from stimuli.results import write_results  # a first pilot need not wait for matplotlib

        shown = shown_pairs(conditions_or_papers(study.conditions_file), build.stimulus_set)
        write_results(build, shown, study.results_folder)


def _identity(study: StudyFolder) -> str:
    """All that the figures follow from."""
    stimuli = load_stimulus_set(study.stimulus_folder)
    made = load_provenance(study.stimulus_folder).model_dump_json()
    rows = conditions_or_papers(study.conditions_file)
    return f"{made} {digest(dict(stimuli.decision_images))} {rows}"
