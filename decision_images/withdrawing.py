"""A subject's withdrawal: they leave every result and, if they wish, their data are erased."""

import os
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.formatting import Summarised
from analysis.outputs import remove_results
from decision_images.building.build import learn_again
from experiment.records.file_names import logged_ids, own_files, session_files
from experiment.records.ids import likeness
from experiment.records.misplaced import misplaced_files
from experiment.records.subject_folder import readable_records
from experiment.records.subjects import (
    locked,
    subject_ids,
    taken_ids,
)
from experiment.records.withdrawals import (
    Withdrawal,
    record_withdrawal,
    withdrawals,
)
from experiment.study.folder import StudyFolder
from lab_common.errors import InputError, suggest
from lab_common.files import remove
from lab_common.notices import confirm, warn, working
from stimuli.figures.stored_results import result_files
from stimuli.store.contents import Axis
from stimuli.store.erasing import erase_person

_TEXT_FILES = (".csv", ".tsv", ".txt", ".json", ".toml", ".html")
_MOST_LISTED = 8


@dataclass(frozen=True, repr=False)
class Withdrawn(Summarised):
    subject: str
    erased: bool
    lasting_axes: Collection[Axis] = ()
    """The axes that their answers shaped, and that others have been tested on."""
    still_named_in: Collection[str] = ()
    """The study's files that hold their ID, and that are not ours to change."""

    def summary(self) -> list[str | pd.DataFrame]:
        lines: list[str | pd.DataFrame] = [
            f"{self.subject} has withdrawn. They cannot be run, and enter no result or export.",
            "The earlier results are deleted, so run `decision-images analyse` again.",
        ]
        if not self.erased:
            return [*lines, "No data were deleted. To delete theirs, add --erase."]
        lines.append(
            f"Their files are erased, and so are their own axes. {self.subject}.withdrawn, in "
            "subjects/, keeps the ID from being used again."
        )
        if names := sorted({axis._replace(subject="").key for axis in self.lasting_axes}):
            lines.append(
                "Not erased: their share in axes that others have been tested on, and must keep "
                f"({', '.join(names)}). Those hold neither their ID nor their single answers."
            )
        if files := list(self.still_named_in):
            more = f", and {len(files) - _MOST_LISTED} more" if len(files) > _MOST_LISTED else ""
            lines.append(
                f"Not erased: the ID in {', '.join(files[:_MOST_LISTED])}{more}. Edit or delete "
                "those that you made, but leave others' session records as they are."
            )
        lines.append(
            "Not erased: backups, earlier exports and reports, and the copies on other computers. "
            "Run this command on each computer that has the study."
        )
        return lines


def withdraw(study: StudyFolder, subject: str, *, erase: bool, yes: bool) -> Withdrawn:
    """If it is interrupted, running it again finishes it."""
    if subject not in (known := taken_ids(study)):
        raise InputError(f"There is no subject '{subject}'. {suggest(subject, known)}")
    folder = study.subjects_folder / subject
    question = (
        f"Delete {folder}, its copies within subjects/, and the axes learnt from it? This cannot "
        "be undone. If other computers have the study, sync them first."
    )
    if erase and not (yes or confirm(question)):
        raise InputError("Nothing was changed. To keep the data, leave out --erase.")

    with locked(study, subject):
        _record(study, subject, erase=erase)
        records = readable_records(own_files(folder)).values()
        ids = {subject, *(record.subject for record in records)}
        seed = next((record.seed for record in records if not record.is_pilot), None)
        has_share = any(build.id_of(ids, seed) for build in study.store.builds())
        remove_results(study.results_folder)
        remove(*study.results_folder.glob("learning_curves.*"))
        if has_share:
            remove(*result_files(study.results_folder))
        lasting: set[Axis] = set()
        if erase:
            with working("Erasing"):
                copies = _copies(study, folder)
                lasting = erase_person(
                    study.store, ids, seed, _seen_by_others(study, folder, copies)
                )
                _delete(folder, copies)

    current = next(study.store.builds(), None)
    if current and (current.id_of(ids, seed) or current.has_erased_member):
        try:
            learn_again(study)
        except InputError as error:
            warn(f"The axes could not be learnt again without {subject}. {error}")
    return Withdrawn(subject, erase, lasting, _files_that_name(study, subject) if erase else ())


def _record(study: StudyFolder, subject: str, *, erase: bool) -> None:
    if not (withdrawal := withdrawals(study).get(subject)):
        records = readable_records(own_files(study.subjects_folder / subject)).values()
        withdrawal = Withdrawal(
            simulated=any(record.simulated for record in records),
            took_part=not records or not all(record.is_pilot for record in records),
        )
    record_withdrawal(
        study, subject, withdrawal.model_copy(update={"erased": erase or withdrawal.erased})
    )


def _copies(study: StudyFolder, folder: Path) -> list[Path]:
    """The subject's session files elsewhere in subjects/. A parted namesake's ID proves nothing."""
    others = (study.subjects_folder / name for name in subject_ids(study) if name != folder.name)
    ids = logged_ids(folder).difference(*map(logged_ids, others))
    return [f.path for f in misplaced_files(study.subjects_folder) if likeness(f.subject) in ids]


def _seen_by_others(study: StudyFolder, folder: Path, copies: Collection[Path]) -> set[str]:
    """Every fingerprint in anyone else's records, even in damaged or misplaced ones."""
    paths = set(study.subjects_folder.rglob("*.json")) - {*folder.rglob("*.json"), *copies}
    texts = (path.read_text("utf-8", errors="replace") for path in paths)
    return {name for text in texts for name in re.findall(r"\b[0-9a-f]{16}\b", text)}


def _delete(folder: Path, copies: Collection[Path]) -> None:
    remove(*copies)
    for place in {path.parent for path in copies}:
        if not session_files(place):  # it was a copy of their folder, and of nobody else's
            remove(*place.glob("own_axis*.npz"))
    if folder.exists():
        shutil.rmtree(folder)


def _files_that_name(study: StudyFolder, subject: str) -> list[str]:
    word = re.compile(rf"(?<![A-Za-z0-9.]){re.escape(subject)}(?![A-Za-z0-9])".encode())
    paths = [
        *study.folder.glob("*"),
        *study.subjects_folder.rglob("*"),
        *study.results_folder.rglob("*"),
    ]
    return [
        os.path.relpath(path, study.folder)
        for path in sorted(paths)
        if path.suffix in _TEXT_FILES and path.is_file() and word.search(path.read_bytes())
    ]
