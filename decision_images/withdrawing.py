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
from decision_images.building.build import rebuild_current
from experiment.records.file_names import logged_ids, own_files, session_files
from experiment.records.ids import NAMELESS_PILOT, normalised_id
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
from experiment.study.participants import read_participants
from lab_common.errors import InputError, suggest
from lab_common.files import remove
from lab_common.notices import confirm, warn, working
from lab_common.phrases import listed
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
    """Axes learnt partly from this subject's answers, but kept as others were tested on them."""
    still_named_in: Collection[str] = ()
    """The study's files that still hold the subject's ID, and that this program must not edit."""

    def summary(self) -> list[str | pd.DataFrame]:
        lines: list[str | pd.DataFrame] = [
            f"{self.subject} has withdrawn. They cannot be run, and enter no result or export.",
            "The earlier results are deleted. `decision-images report` makes them all again.",
        ]
        if not self.erased:
            return [*lines, "No data were deleted. To delete theirs, add --erase."]
        lines.append(
            f"Their files are erased, and so are their own axes. {self.subject}.erased, in "
            "subjects/, keeps the ID from being used again."
        )
        if names := sorted({axis._replace(subject="").key for axis in self.lasting_axes}):
            lines.append(
                "Not erased: their share in axes that others have been tested on, and must keep "
                f"({', '.join(names)}). Those hold neither their ID nor their single answers."
            )
        if files := self.still_named_in:
            lines.append(
                f"Not erased: the ID in {listed(files, _MOST_LISTED)}. Edit or delete "
                "those that you made, but leave others' session records as they are."
            )
        lines.append(
            "Not erased: backups, earlier exports and reports, and the copies on other computers. "
            "Run this command on each computer that has the study."
        )
        return lines


def withdraw(study: StudyFolder, subject: str, *, erase: bool, yes: bool) -> Withdrawn:
    """Record a withdrawal, delete the results and, with `erase`, delete the subject's data.

    If this is interrupted, running it again finishes the job.
    """
    if subject not in (known := taken_ids(study)):
        raise InputError(f"There is no subject '{subject}'. {suggest(subject, known)}")
    folder = study.subjects_folder / subject
    records = list(readable_records(own_files(folder)).values())
    ids = {subject, *(record.subject for record in records)}
    seed = min(_seeds(folder), default=None)
    if subject == NAMELESS_PILOT and seed is None:
        raise InputError(f"All pilots without an ID are called {subject}. Just delete {folder}.")
    copies = _copies(study, folder)
    question = (
        f"Delete {folder}, its copies within subjects/, and the axes learnt from it? This cannot "
        "be undone. If other computers have the study, sync them first."
    )
    if erase and not (yes or confirm(question)):
        raise InputError("Nothing was changed. To keep the data, leave out --erase.")

    with locked(study, subject):
        withdrawal = withdrawals(study).get(subject) or Withdrawal(
            simulated=any(record.simulated for record in records),
            took_part=not records or seed is not None,
        )
        record_withdrawal(study, subject, withdrawal, erase=erase)
        remove_results(study.results_folder)
        remove(*study.results_folder.glob("learning_curves.*"))
        remove(
            *(
                study.results_folder / f"{command}.txt"
                for command in ("analyse", "status", "stimuli")
            )
        )
        if any(build.id_of(ids, seed) for build in study.store.builds()):
            remove(*result_files(study.results_folder))
        lasting: set[Axis] = set()
        if erase:
            with working("Erasing"):
                in_use = _fingerprints_used_by_others(study, folder, copies)
                lasting = erase_person(study.store, ids, seed, in_use)
                _delete(folder, copies)
                _erase_participant_row(study, subject)

    current = next(study.store.builds(), None)
    if current and (current.id_of(ids, seed) or current.has_erased_member):
        try:
            rebuild_current(study)
        except InputError as error:
            warn(f"The axes could not be learnt again without {subject}. {error}")
    left = _files_that_name(study, subject, ids) if erase else ()
    return Withdrawn(subject, erase, lasting, left)


def _seeds(folder: Path, ids: Collection[str] = ()) -> set[int]:
    """The random seeds of the folder's sessions, other than pilots.

    All of one person's sessions have the same seed, so seeds tell apart two people with one ID.
    Only sessions logged under one of `ids` count, or by default under the folder's own IDs.
    """
    files = [
        f for f in session_files(folder) if normalised_id(f.subject) in (ids or logged_ids(folder))
    ]
    return {record.seed for record in readable_records(files).values() if not record.is_pilot}


def _copies(study: StudyFolder, folder: Path) -> list[Path]:
    """The copies of the subject's session files that lie elsewhere in subjects/.

    Someone else may have been given the same ID by mistake. Their sessions have another random
    seed, and are not returned. It is an error if the command `part` has not yet given one of the
    two people a new ID.
    """
    ids, own = logged_ids(folder), _seeds(folder)
    others = (study.subjects_folder / name for name in subject_ids(study) if name != folder.name)
    namesake_seeds = {seed for other in others if ids & logged_ids(other) for seed in _seeds(other)}
    files = [f for f in misplaced_files(study.subjects_folder) if normalised_id(f.subject) in ids]
    seeds = {place: _seeds(place, ids) for place in (folder, *(f.path.parent for f in files))}
    if len(set().union(*seeds.values()) - namesake_seeds) > 1:
        shared = max(seeds, key=lambda place: len(seeds[place] | own))
        raise InputError(
            f"Two people were given the ID {folder.name}, and {shared} holds the second one's "
            "sessions. Nothing was changed. Run `decision-images status`, which says how to part "
            "them, and then withdraw the right one."
        )
    originals = {file.path.read_bytes() for file in own_files(folder)}

    def is_theirs(path: Path) -> bool:
        if seeds_there := seeds[path.parent]:
            return not seeds_there & namesake_seeds or path.read_bytes() in originals
        return not namesake_seeds or path.read_bytes() in originals

    return [file.path for file in files if is_theirs(file.path)]


def _fingerprints_used_by_others(
    study: StudyFolder, folder: Path, copies: Collection[Path]
) -> set[str]:
    """The checksums of the stimuli that other subjects were shown, which must not be erased.

    They are taken from the JSON files that describe those subjects' sessions. The files are
    searched as plain text, so that damaged and misplaced ones count too.
    """
    folders = set(study.subjects_folder.glob("*/")) - {folder}
    paths = {path for other in folders for path in other.rglob("*.json")}
    paths = paths.union(study.subjects_folder.glob("*.json")).difference(copies)
    texts = (path.read_text("utf-8", errors="replace") for path in paths)
    return {name for text in texts for name in re.findall(r"\b[0-9a-f]{16}\b", text)}


def _delete(folder: Path, copies: Collection[Path]) -> None:
    remove(*copies)
    for place in {path.parent for path in copies}:
        # If no session is left in that folder, it held only this subject's copies. The personal
        # axes saved there are then theirs too.
        if not session_files(place):
            remove(*place.glob("own_axis*.npz"))
    if folder.exists():
        shutil.rmtree(folder.resolve())
    folder.unlink(missing_ok=True)  # a symbolic link remains after its target is deleted


def _erase_participant_row(study: StudyFolder, subject: str) -> None:
    if not study.participants_file.exists():
        return
    try:
        if subject in (participants := read_participants(study.participants_file)):
            participants.erase(subject)
    except InputError as error:
        warn(f"Delete the row of {subject} in {study.participants_file.name} yourself. {error}")


def _files_that_name(study: StudyFolder, subject: str, ids: Collection[str]) -> list[str]:
    """The study's files that have the subject's ID in their path or their text.

    Misplaced session files under any of `ids` are listed too. They were not erased, as they may
    belong to someone else who was given the same ID.
    """
    word = re.compile(rf"(?<![A-Za-z0-9.]){re.escape(subject)}(?![A-Za-z0-9])".encode())
    folders = study.subjects_folder, study.results_folder
    paths = {*study.folder.glob("*"), *(path for each in folders for path in each.rglob("*"))}
    named = {file.path for file in misplaced_files(study.subjects_folder) if file.subject in ids}
    for path in paths:
        if path.is_file() and path.suffix != ".erased":
            text = path.read_bytes() if path.suffix in _TEXT_FILES else b""
            if word.search(os.path.relpath(path, study.folder).encode() + b" " + text):
                named.add(path)
    return sorted(os.path.relpath(path, study.folder) for path in named)
