"""Making sure that a study has a stimulus set before a session starts.

The classifiers are slow to import, so they are imported only if a set must be built.
"""

from decision_images.building.options import stimulus_settings
from experiment.study.conditions import PAPER_CONDITIONS, read_conditions, write_conditions
from experiment.study.folder import StudyFolder
from lab_common.notices import say, working


def prepare_stimuli(study: StudyFolder, *, pilot: bool) -> None:
    """Build the stimulus set if there is none. For a pilot, write conditions.csv too if missing."""
    if pilot and not study.conditions_file.exists():
        write_conditions(PAPER_CONDITIONS, study.conditions_file)
        say(f"Wrote the paper's conditions to {study.conditions_file}.")
    # Read conditions.csv now, so that a mistake in it shows before the slow training.
    read_conditions(study.conditions_file)
    ensure_stimuli(study, figures=not pilot)


def ensure_stimuli(study: StudyFolder, *, figures: bool) -> None:
    study.store.upgrade()
    if not study.store.exists:
        say(f"There is no stimulus set yet. Building one from: {stimulus_settings(study).faces}.")
        with working("Loading the classifiers"):
            from decision_images.building.build import build_stimulus_set

        build_stimulus_set(study, figures=figures)
