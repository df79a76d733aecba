"""The report's figures and tables about the stimuli."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from experiment.records.subject import Subject
from experiment.records.subjects import left_out_ids, subject_ids
from experiment.study.folder import StudyFolder
from experiment.tasks.discrimination.axes import shared_in
from lab_common.errors import InputError
from lab_common.notices import SIMULATED, warn
from stimuli.evidence.summary import StimulusSummary
from stimuli.figures.stored_results import StimulusResults
from stimuli.store.contents import BuildRecord
from stimuli.store.provenance import Provenance

ResultsOfBuild = Callable[[StudyFolder, BuildRecord], StimulusResults]
"""A function that returns the figures and tables of one version of the stimulus set.

It is passed in because it may have to draw them, with code that this package may not import.
"""


@dataclass(frozen=True)
class StimulusPart:
    made: Provenance | None = None
    figures: Sequence[tuple[Path, str]] = ()
    """The path and caption of each figure."""
    tables: Sequence[tuple[str, pd.DataFrame]] = ()
    note: str = ""
    """A warning if the figures are missing, or show other stimuli than the observers saw.

    It goes into the report, which may be shared, so it holds no subject's ID.
    """
    gone: int = 0
    """How many people whose answers trained the classifiers later withdrew or were excluded."""


def stimulus_part(
    study: StudyFolder, subjects: Sequence[Subject], results_of: ResultsOfBuild
) -> StimulusPart:
    """The figures and tables of the stimulus set that these `subjects` saw."""
    part = _part(study, subjects, results_of)
    if part.note:
        warn(part.note)
    return part


def _part(
    study: StudyFolder, subjects: Sequence[Subject], results_of: ResultsOfBuild
) -> StimulusPart:
    if not study.store.exists:
        return StimulusPart(note="The study has no stimulus set to show.")
    records = [r for s in subjects for task in s.logs for r in s.counted_records(task)]
    # Find which decision images were shown. The analysis has checked that all subjects saw the same
    # ones, so the first session that lists any will do.
    shown = next(filter(None, (set(shared_in(record).values()) for record in records)), set())
    names = shown or {name for record in records for name in record.setup.stored_names}
    if not (build := study.store.latest_with(names) if names else study.store.current):
        return StimulusPart(
            note="The stored stimulus set is not the one that these observers saw, so it is not "
            "shown. Restore the folder stimulus_set from a backup."
        )
    made, staying = build.provenance, set(subject_ids(study)) - left_out_ids(study)
    origin = made.datasets.get("subject")
    gone = (
        origin.people - len(staying & {*build.group}) if origin and origin.kind == "subjects" else 0
    )
    try:
        results = results_of(study, build)
    except InputError as error:
        warn(str(error))
        return StimulusPart(made, note="The stimuli's figures could not be drawn again.", gone=gone)

    accuracies, prediction, figures = results.accuracies, results.prediction, results.figures
    if made.simulated:
        mark = f" The subject data come from {SIMULATED}."
        figures = [(path, caption + mark) for path, caption in figures]
        if not any(subject.simulated for subject in subjects):
            accuracies = accuracies.filter(regex="^(?!subject_)")
            prediction = prediction[prediction.dataset != "subject"]
    if gone and origin:
        now = origin.model_copy(update={"people": origin.people - gone})
        made = made.model_copy(update={"datasets": made.datasets | {"subject": now}})
    tables = StimulusSummary(made, accuracies, prediction, pd.DataFrame()).tables()
    note = results.note
    if not shown <= build.names:
        note += " Some of the axes that the observers saw are of another build than these figures."
    return StimulusPart(build.provenance, figures, tables, note.strip(), gone)
