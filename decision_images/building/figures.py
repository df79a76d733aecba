"""The stimulus set's figures in the results folder, redrawn when they are out of date."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from experiment.records.subjects import left_out_ids, subject_ids
from experiment.study.conditions import (
    Condition,
    Row,
    conditions_or_papers,
    in_paper_order,
    levels_by_condition,
)
from experiment.study.folder import StudyFolder
from experiment.tasks.discrimination.images import ConditionImages
from lab_common.errors import InputError
from lab_common.files import atomic_writes, remove
from lab_common.notices import working
from lab_common.plotting import save_figure
from stimuli.figures.paper import Pairs, pairs
from stimuli.figures.stored_results import (
    StimulusResults,
    outdated,
    read_results,
    result_files,
    stamp,
)
from stimuli.stimulus_set import StimulusSet, stimulus_set_of
from stimuli.store.contents import BuildRecord
from stimuli.store.provenance import Provenance
from stimuli.store.store import are_same_axis

if TYPE_CHECKING:
    from stimuli.build import Build

_LEARNT_AGAIN = (
    "These figures and tables were learnt again from the answers that count now, and without those "
    "of anyone who has been excluded. So they differ from the axes that were built at the time."
)


def write_figures(
    study: StudyFolder, rows: Sequence[Row], build: Build, provenance: Provenance
) -> pd.DataFrame:
    """Write a stimulus set's figures and tables into the results folder.

    Returns the table of the axes' stability, as it would be slow to compute again.
    """
    from stimuli.figures.results import write_results  # slow, as it imports scikit-learn

    axes = write_results(build, study.results_folder)
    _write_pairs(rows, build.stimulus_set, provenance, study.results_folder)
    return axes


def figures_identity(study: StudyFolder, record: BuildRecord) -> dict[str, str]:
    """Everything that the figures depend on. If any of it changes, they are out of date."""
    staying = (record.seeds.keys() & subject_ids(study)) - left_out_ids(study)
    return {
        "version": version("decision-images"),
        "build": record.model_dump_json() + str(sorted(staying)),
        "conditions": str(conditions_or_papers(study.conditions_file)),
    }


def stimulus_results(study: StudyFolder, record: BuildRecord) -> StimulusResults:
    """The figures and tables of a saved stimulus set, which are first redrawn if out of date.

    They leave out the answers of anyone who has withdrawn or been excluded since the set was made.
    """
    folder = study.results_folder
    identity = figures_identity(study, record)
    if changes := outdated(folder, identity):
        rows = conditions_or_papers(study.conditions_file)
        stored = stimulus_set_of(study.store, record)
        note = ""
        with atomic_writes(), working("Drawing the stimulus set's figures again"):
            if changes == {"conditions"} and not read_results(folder).note:
                _write_pairs(rows, stored, record.provenance, folder)
            else:
                from decision_images.building.repeating import repeated_build

                remove(*result_files(folder))
                build = repeated_build(study, record)
                write_figures(study, rows, build, record.provenance)
                note = "" if _has_same_shared_axes(build, stored) else _LEARNT_AGAIN
        stamp(folder, identity, note)
    return read_results(folder)


def shown_pairs(rows: Sequence[Row], stimuli: StimulusSet) -> dict[Condition, Pairs]:
    """The stimulus pairs of each condition whose axis is the same for every subject."""
    levels = levels_by_condition(rows)
    shown = {}
    for c in in_paper_order(levels):
        with suppress(InputError):  # skip a missing axis, which `check_clipping` reports
            images = ConditionImages(c, stimuli.mean_face, stimuli.axis(c.classifier, c.dataset))
            shown[c] = Pairs(c.title, images.at, levels[c], images.max_level())
    return shown


def _has_same_shared_axes(build: Build, stored: StimulusSet) -> bool:
    new, old = (
        {a: w for a, w in axes.items() if not a.subject} for axes in (build.axes, stored.axes)
    )
    return new.keys() == old.keys() and all(are_same_axis(new[axis], old[axis]) for axis in new)


def _write_pairs(
    rows: Sequence[Row], stimuli: StimulusSet, provenance: Provenance, folder: Path
) -> None:
    remove(folder / "pairs.png", folder / "pairs.pdf")
    if shown := shown_pairs(rows, stimuli):
        simulated = any(
            provenance.datasets[c.dataset or provenance.dataset].simulated for c in shown
        )
        save_figure(
            pairs(list(shown.values()), provenance.classes), folder / "pairs", simulated=simulated
        )
