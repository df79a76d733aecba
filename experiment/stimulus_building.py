"""Building a study's stimulus set."""

from collections.abc import Sequence
from pathlib import Path

from experiment.conditions import (
    PAPER_CONDITIONS,
    Row,
    check_level,
    conditions_or_papers,
    levels_by_condition,
    read_conditions,
    write_conditions,
)
from experiment.records.subjects import Subject, read_subjects
from experiment.study_folder import StudyFolder, validated
from experiment.tasks.discrimination import PairSetup
from lab_common.errors import InputError
from lab_common.notices import say, warn, working
from stimuli.settings import StimulusSettings
from stimuli.stimulus_set import (
    IMAGES_FILE,
    PROVENANCE_FILE,
    StimulusSet,
    StoredFaces,
    load_provenance,
    load_stimulus_set,
)

_NO_EFFECT_ON_IMAGES = {"classifiers", "folds", "attribute"}


def prepared_stimuli(study: StudyFolder, *, pilot: bool) -> StimulusSet:
    """The study's stimulus set, built first if need be. A pilot needs no files at all."""
    if pilot and not study.conditions_file.exists():
        write_conditions(PAPER_CONDITIONS, study.conditions_file)
        say(f"Wrote the paper's conditions to {study.conditions_file}.")
    read_conditions(study.conditions_file)  # a fault in them should not wait for the build
    if not (study.stimulus_folder / IMAGES_FILE).exists():
        say(f"There is no stimulus set yet. Building one from: {study.settings.stimuli.faces}.")
        make_stimuli(study, study.settings.stimuli, figures=not pilot)
    _refuse_outdated(study)
    return load_stimulus_set(study.stimulus_folder)


def stimulus_settings(
    study: StudyFolder,
    faces: str | None,
    labels: Path | None = None,
    classifiers: str | None = None,
) -> StimulusSettings:
    """The options, or else study.toml, or else the options that the present set was built with."""
    given = study.settings.stimuli.model_dump(exclude_unset=True)
    if faces:
        given["faces"] = faces if faces in ("synthetic", "london") else str(Path(faces).absolute())
    if labels:
        given["labels"] = str(labels.absolute())
    if classifiers:
        given["classifiers"] = classifiers.casefold().replace(",", " ").split()
    if (study.stimulus_folder / PROVENANCE_FILE).exists():
        built = load_provenance(study.stimulus_folder).settings.model_dump(mode="json")
        kept = ["classifiers"] if "faces" in given else ["classifiers", "faces", "labels"]
        given = {name: built[name] for name in kept} | given
    return validated(StimulusSettings, given, "The options")


def _refuse_outdated(study: StudyFolder) -> None:
    """A set built under other settings shows other faces, or even swaps the classes."""
    wanted = stimulus_settings(study, None).model_dump(mode="json", exclude=_NO_EFFECT_ON_IMAGES)
    built = load_provenance(study.stimulus_folder).settings.model_dump(mode="json")
    for name, value in wanted.items():
        is_path = name in ("faces", "labels")
        if value != built[name] and not (
            is_path and (study.folder / value).resolve() == (study.folder / built[name]).resolve()
        ):
            raise InputError(
                f"The stimulus set was built with {name} = {built[name]!r}, but the study's "
                f"setting is {value!r}. Run `decision-images stimuli` again, or mend study.toml."
            )


def make_stimuli(study: StudyFolder, settings: StimulusSettings, *, figures: bool = True) -> None:
    """Build and save the stimulus set, unless that would change stimuli that people have seen."""
    with working("Loading the classifiers"):  # sessions with a stimulus set never need them
        from experiment.subject_labels import subject_answers
        from stimuli.build import build_stimuli, draw_stimuli, save_stimuli
        from stimuli.faces.sources import load_faces

    conditions = conditions_or_papers(study.conditions_file)
    subjects = read_subjects(study)
    faces = load_faces(settings, study.folder)
    included = [s for s in subjects if s.id not in study.settings.analysis.excluded_subjects]
    answers = subject_answers(StoredFaces(faces.ids, faces.images, faces.labels), included)
    build = build_stimuli(faces, settings, answers)
    _refuse_to_replace(build.stimulus_set, subjects)
    save_stimuli(build, study.stimulus_folder)
    if figures:
        levels = {c.classifier: own for c, own in levels_by_condition(conditions).items()}
        draw_stimuli(build, levels, study.results_folder)
    try:
        _check_conditions(conditions, build.stimulus_set)
    except InputError as error:
        warn(f"No session can start yet. {error}")


def _check_conditions(rows: Sequence[Row], stimuli: StimulusSet) -> None:
    for condition, levels in levels_by_condition(rows).items():
        if not condition.is_personal:
            axis = condition.confined(stimuli.axis(condition.classifier, condition.dataset))
            check_level(condition, max(levels), stimuli, axis)


def _refuse_to_replace(stimuli: StimulusSet, subjects: Sequence[Subject]) -> None:
    now = {name: stimuli.fingerprint(stimuli.axis(name)) for name in stimuli.decision_images}
    for subject in subjects:
        setup = subject.setup("discrimination")
        seen = setup.stimuli if isinstance(setup, PairSetup) else {}
        changed = [name for name in seen if now.get(name) != seen[name]]
        if changed and not subject.simulated:
            raise InputError(
                f"This would change the stimuli of {', '.join(changed)}, which {subject.id} has "
                "been tested with. The stimulus set is left as it was. Give the same options as "
                "before, or use a new study: `decision-images init DIR`."
            )
