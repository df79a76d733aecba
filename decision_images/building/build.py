"""Building a study's stimulus set. A session that has one never loads the learners."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from decision_images.building.clipping import check_clipping, shown_pairs
from decision_images.building.options import refuse_outdated, stimulus_settings
from experiment.records.subjects import usable_subjects
from experiment.study.conditions import (
    PAPER_CONDITIONS,
    PAPER_LEVELS,
    Condition,
    Row,
    conditions_or_papers,
    crossed,
    read_conditions,
    write_conditions,
)
from experiment.study.folder import StudyFolder
from lab_common.files import atomic_writes, check_replaceable, leftovers, remove
from lab_common.hashing import fingerprint_of_arrays
from lab_common.notices import say, warn, working
from lab_common.tables import read_table
from stimuli.figures.paper import Pairs
from stimuli.figures.stored_results import (
    StimulusResults,
    outdated,
    read_results,
    result_files,
    stamp,
)
from stimuli.names import PAPER_CLASSIFIERS
from stimuli.stimulus_set import (
    IMAGES_FILE,
    StimulusSet,
    load_provenance,
    load_stimulus_set,
)
from stimuli.store.provenance import Provenance

if TYPE_CHECKING:
    from decision_images.building.seen import History
    from stimuli.build import Build
    from stimuli.evidence.summary import StimulusSummary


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
    study: StudyFolder, *, figures: bool = True, **options: Any
) -> StimulusSummary:
    """Replace the set and its figures as one unit, keeping whatever people have seen.

    `options` are those of `stimulus_settings`.
    """
    with working("Loading the classifiers"):
        from decision_images.building.seen import History
        from stimuli.evidence import tables
        from stimuli.evidence.summary import StimulusSummary
        from stimuli.store.storage import save_stimuli

    settings = stimulus_settings(study, **options)
    conditions_or_papers(study.conditions_file)  # a fault in them should not wait for the build
    check_replaceable([*study.stimulus_folder.glob("*.*"), *result_files(study.results_folder)])
    with working("Reading the study"):
        history = History.of(study, usable_subjects(study))
    build = history.rebuild(settings)
    with atomic_writes():
        rows = _with_learner_of_judgements(study, history, build)
        check_clipping(study, rows, build, may_refuse=not history.people)
        shown = shown_pairs(rows, build.stimulus_set)
        with working("Saving the stimulus set and its figures"):
            remove(*leftovers(study.stimulus_folder), *leftovers(study.results_folder))
            remove(*result_files(study.results_folder))
            named = study.settings.stimuli.model_fields_set
            made = save_stimuli(build, study.stimulus_folder, named)
            if figures:
                _write_results(study, build)
                _replace_pairs(study, shown, made)
    if figures:
        stamp(study.results_folder, _identity(study))
    if close := tables.coinciding(build.images(build.dataset)):
        warn(
            f"These axes nearly coincide, with a cosine above {tables.COINCIDING}, so expect "
            f"nearly the same thresholds along them: {', '.join(close)}."
        )
    levels: dict[tuple[str, str], list[float]] = {}
    for c, pair in shown.items():
        levels.setdefault((c.dataset or made.dataset, c.classifier), []).extend(pair.levels)
    return StimulusSummary(
        made, tables.accuracies(build), tables.predictions(build), tables.reach(build, levels)
    )


def _with_learner_of_judgements(study: StudyFolder, history: History, build: Build) -> list[Row]:
    """Add ridge or logistic to conditions that are still as `init` wrote them."""
    path, rows = study.conditions_file, conditions_or_papers(study.conditions_file)
    before = history.stored.stimuli.decision_images if history.stored else {}
    new = build.images(build.dataset).keys() - {*PAPER_CLASSIFIERS, *before}
    is_from_init = (study.folder / "study.toml").exists() and path.exists()
    if not new or build.settings.classifiers or history.people or not is_from_init:
        return rows
    if set(rows) != set(PAPER_CONDITIONS) or "note" in read_table(path, "level"):
        return rows
    rows = PAPER_CONDITIONS + crossed({Condition(name): PAPER_LEVELS for name in new})
    write_conditions(rows, path)
    say(f"Added {', '.join(new)} to {path.name}, beside the paper's four.")
    return rows


def stimulus_results(study: StudyFolder) -> StimulusResults:
    """The stored set's own figures. Any that are missing, or of another set, are drawn again."""
    made, identity = load_provenance(study.stimulus_folder), _identity(study)
    if changes := outdated(study.results_folder, identity):
        with atomic_writes(), working("Drawing the stimulus set's figures again"):
            if changes != {"conditions"}:
                remove(*result_files(study.results_folder))
                _write_results(study, _learnt_again(study))
            rows = conditions_or_papers(study.conditions_file)
            _replace_pairs(study, shown_pairs(rows, load_stimulus_set(study.stimulus_folder)), made)
        stamp(study.results_folder, identity)
    return read_results(study.results_folder, made)


def _learnt_again(study: StudyFolder) -> Build:
    """The stored set with its evidence, and with the stored axes to the last bit."""
    from decision_images.building.seen import History
    from stimuli.build import build_stimuli
    from stimuli.store.storage import load_stored

    stored = load_stored(study.stimulus_folder)
    training, settings = stored.training, stored.made.settings
    if not stored.made.digests:  # format 1 stored no answers, landmarks or attributes
        if stored.made.subjects:
            settled = History(study, stored, usable_subjects(study)).settled_answers()
            training = replace(training, settled=settled)
        names = tuple(name for name in settings.classifiers if name != "hyperbf")
        settings = settings.model_copy(update={"classifiers": names, "attribute": ""})
    build = build_stimuli(training, settings)
    axes = {axis: stored.stimuli.axes.get(axis, image) for axis, image in build.axes.items()}
    return replace(build, mean_face=stored.stimuli.mean_face, axes=axes)


def _write_results(study: StudyFolder, build: Build) -> None:
    from stimuli.figures.results import write_results  # a first pilot need not wait for matplotlib

    write_results(build, study.results_folder)


def _replace_pairs(study: StudyFolder, shown: dict[Condition, Pairs], made: Provenance) -> None:
    from lab_common.plotting import save_figure
    from stimuli.figures.paper import pairs

    remove(study.results_folder / "pairs.png", study.results_folder / "pairs.pdf")
    if shown:
        simulated = any(made.datasets[c.dataset or made.dataset].simulated for c in shown)
        save_figure(
            pairs(list(shown.values()), made.classes),
            study.results_folder / "pairs",
            simulated=simulated,
        )


def _identity(study: StudyFolder) -> dict[str, str]:
    """All that the figures follow from."""
    images = fingerprint_of_arrays(dict(load_stimulus_set(study.stimulus_folder).decision_images))
    return {
        "stimulus set": load_provenance(study.stimulus_folder).model_dump_json() + images,
        "conditions": str(conditions_or_papers(study.conditions_file)),
    }
