"""What the page may show of the stored stimulus set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from experiment.records.subject import Subject
from experiment.records.subjects import subject_ids
from experiment.study.conditions import Condition
from experiment.study.folder import StudyFolder
from experiment.tasks.discrimination.task import Discrimination, PairSetup
from lab_common.notices import SIMULATED, warn
from lab_common.tables import read_table
from stimuli.evidence.summary import StimulusSummary
from stimuli.figures.stored_results import StimulusResults
from stimuli.stimulus_set import PROVENANCE_FILE, StimulusSet, load_provenance, load_stimulus_set
from stimuli.store.provenance import Provenance


@dataclass(frozen=True)
class StimulusPart:
    made: Provenance | None = None
    figures: Sequence[tuple[Path, str]] = ()
    """Each with its caption."""
    tables: Sequence[tuple[str, pd.DataFrame]] = ()
    missing: str = ""
    """What is left out, and the remedy. It names nobody."""


def stimulus_part(
    study: StudyFolder,
    subjects: Sequence[Subject],
    stimulus_results: Callable[[StudyFolder], StimulusResults],
) -> StimulusPart:
    """`subjects` are those whom the page reports on."""
    if not (study.stimulus_folder / PROVENANCE_FILE).exists():
        return _warned(StimulusPart(missing="The study has no stimulus set to show."))
    made, stimuli = load_provenance(study.stimulus_folder), load_stimulus_set(study.stimulus_folder)
    if not all(_saw(subject, stimuli) for subject in subjects):
        missing = (
            "The stored stimulus set is not the one that these observers saw, so it is not shown. "
            "Restore the folder stimulus_set from a backup."
        )
        return _warned(StimulusPart(missing=missing))

    staying = set(subject_ids(study)) - study.settings.analysis.excluded_subjects
    stored = stimulus_results(study)
    mark = f" The subject data come from {SIMULATED}." if made.simulated else ""
    figures = [
        (path, caption + mark if uses_subjects else caption)
        for path, caption, uses_subjects in stored.figures
        if uses_subjects <= staying
    ]

    accuracies = _accuracies(study.stimulus_folder / "classifiers.csv")
    prediction = stored.prediction
    of_other_kind = made.simulated and not any(subject.simulated for subject in subjects)
    if of_other_kind or not staying.issuperset(made.subjects):
        accuracies = accuracies.filter(regex="^(?!subject_)")
        prediction = prediction[prediction.dataset != "subject"]
    tables = StimulusSummary(made, accuracies, prediction, pd.DataFrame()).tables()
    if len(figures) == len(stored.figures):
        return StimulusPart(made, figures, tables)
    missing = (
        "Figures and tables that were learnt in part from the answers of observers who have since "
        "been excluded are left out. To learn them without those answers, run "
        "`decision-images stimuli`. Axes that anyone has been tested on cannot change, so their "
        "figures stay off this page; they are in the study's results folder."
    )
    return _warned(StimulusPart(made, figures, tables, missing))


def _warned(part: StimulusPart) -> StimulusPart:
    warn(part.missing)
    return part


def _saw(subject: Subject, stimuli: StimulusSet) -> bool:
    """Whether the axes that the subject shared with others are these."""
    if not isinstance(setup := subject.setup(Discrimination.name), PairSetup):
        return True
    stored = {stimuli.fingerprint(axis) for axis in stimuli.axes.values()}
    return all(
        fingerprint in stored or Condition.named(name).is_personal
        for name, fingerprint in setup.stimuli.items()
    )


def _accuracies(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=["classifier"])
    table = read_table(path, "classifier")
    columns = [column for column in table.cells if column.endswith("accuracy")]
    numbers = {column: table.numbers(column, optional=True) for column in columns}
    return pd.DataFrame({"classifier": table.text("classifier"), **numbers})
