"""Exports the study's trials in BIDS, a standard layout of files for sharing research data.

Subjects and faces are renumbered, as their IDs may be initials or file names. No photograph, date,
path or free text goes in, but for the columns of participants.csv that the settings list.
"""

from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from analysis.exclusions import exclusion_table
from analysis.export.key import ExportKey
from analysis.export.pictures import require_empty_folder
from analysis.tasks import analyses
from experiment.records.subject import SessionRecord, Subject
from experiment.records.subjects import poolable_subjects, read_subjects
from experiment.study.folder import StudyFolder
from experiment.study.participants import read_participants
from experiment.tasks import task_named
from lab_common.errors import InputError
from lab_common.files import atomic_writes, is_writable, write_json, write_text
from lab_common.notices import simulation_mark, track, warn
from lab_common.phrases import listed
from lab_common.tables import write_tsv
from lab_common.tables.vocabulary import as_number

KEY_FILE = "export_key.csv"

_PLACE = {
    "phase": "pilot, practice (with feedback), training or test. Only test trials enter results.",
    "block": "Block, counted within the phase.",
    "trial": "Trial, counted within the block.",
}
_ANSWER = {
    "response_side": "The side chosen.",
    "correct": "1 if correct, else 0; n/a where there is no right answer.",
    "response_time": "From stimulus onset.",
    "duration_s": "How long the stimulus was really up.",
    "dropped_frames": "Frames dropped while the stimulus was up.",
    "excluded": "1 if the study's settings leave this test trial out of the results.",
    "simulated": "1 for a simulated observer, 0 for a person.",
}
_DISPLAY = {
    *("refresh_hz", "vsync", "mean_luminance_cd_m2"),
    *("viewing_distance_cm", "width_deg", "separation_deg"),
}
_README = """\
The method is that of Wichmann, Graf, Simoncelli, Bülthoff and Schölkopf (2004), Machine
learning applied to perception: decision-images for gender classification.

Each row of a `_beh.tsv` file is one trial. The `task-*_beh.json` files describe the columns, and
each session's own JSON file gives its seed, timing and display. Subjects and pictures are
renumbered, and the pictures' images are not included.
"""


def export_bids(study: StudyFolder, folder: Path) -> Path:
    """Write the data set. Returns the path of the private table that links old IDs to new ones."""
    require_empty_folder(folder)
    everyone = read_subjects(study)
    # The table is not needed here. Making it raises an error if study.toml misspells the ID of
    # someone to be excluded, who would otherwise be exported.
    exclusion_table(everyone, study)
    subjects = _participants(everyone, study)
    described = _descriptions(study, [subject.id for subject in subjects])
    key_file = study.subjects_folder / KEY_FILE
    key = ExportKey(key_file, {"sub": [s.id for s in everyone], "face": _faces_of(everyone)})
    labels = key.labels("sub", [subject.id for subject in subjects])
    faces = key.labels("face", sorted(_faces_of(subjects)))
    if not is_writable(study.subjects_folder):
        key_file = study.results_folder / KEY_FILE
    with atomic_writes():
        key.save(key_file)
        for subject in track(subjects, "Exporting"):
            _write_sessions(subject, labels[subject.id], faces, folder)
        for task in {task for s in subjects for task, log in s.logs.items() if len(log)}:
            write_json(folder / f"task-{task}_beh.json", _task_sidecar(task))
        for task, analysis in analyses().items():
            if with_trials := {labels[s.id]: s for s in subjects if len(s.counted(task))}:
                analysis.export(study, with_trials, folder / "derivatives")
        participants = described.rename(labels).reset_index(names="participant_id")
        write_tsv(participants, folder / "participants.tsv")
        if about := {
            name: {"Description": f"The experimenter's column {name}."} for name in described
        }:
            write_json(folder / "participants.json", about)
        _describe(folder, subjects[0])
    return key_file


def _participants(everyone: Sequence[Subject], study: StudyFolder) -> list[Subject]:
    if gone := [subject.id for subject in everyone if subject.is_left_out]:
        warn(f"Excluded, and so not exported: {', '.join(gone)}.")
    staying = [subject for subject in everyone if not subject.is_left_out]
    if pilots := [subject.id for subject in staying if not subject.is_participant]:
        warn(f"No trials but a pilot's, and so not exported: {', '.join(pilots)}.")
    subjects = poolable_subjects(
        [subject for subject in staying if subject.is_participant], study.settings.analysis.model
    )
    if not subjects:
        raise InputError(f"{study.subjects_folder} has no participant to export. Run a session.")
    return subjects


def _descriptions(study: StudyFolder, subjects: Sequence[str]) -> pd.DataFrame:
    """A row for each subject, with the columns of participants.csv that may be exported."""
    table, path = pd.DataFrame(index=list(subjects)), study.participants_file
    if not (allowed := study.settings.export.participant_columns):
        if path.exists():
            remedy = "To publish some, list them as `participant_columns` under [export]."
            warn(f"No column of {path.name} is exported. {remedy}", kind="Note")
        return table
    participants = read_participants(path)
    participants.check_columns(allowed, "`participant_columns` under [export]")
    if absent := [subject for subject in subjects if subject not in participants]:
        warn(f"{path.name} has no row for {listed(absent)}, so their columns are n/a.")
    for column in allowed:
        values = participants.values(column, subjects)
        is_number = values.map(as_number).notna()  # BIDS wants a decimal point
        table[column] = values.mask(is_number, values.str.replace(",", "."))
    return table


def _faces_of(subjects: Sequence[Subject]) -> Collection[str]:
    return {face for s in subjects for log in s.logs.values() for face in log.get("face", ())}


def _columns(task: str) -> dict[str, str]:
    kind = task_named(task)
    return {**_PLACE, **kind.columns, **kind.optional_columns, **_ANSWER}


def _write_sessions(subject: Subject, sub: str, faces: Mapping[str, str], folder: Path) -> None:
    for task, log in subject.logs.items():
        table = log.assign(response_time=log.rt, excluded=subject.excluded(task))
        if "face" in table:
            table["face"] = table.face.map(faces)
        whole = ["correct", "dropped_frames", *table.select_dtypes(bool)]
        table = table.astype(dict.fromkeys(whole, "Int64"))
        table = table.mask(table.isin([""]))
        for session, trials in table.groupby("session"):
            ses = f"ses-{session:02d}"
            stem = folder / sub / ses / "beh" / f"{sub}_{ses}_task-{task}_beh"
            write_tsv(trials[[*_columns(task)]], stem.with_suffix(".tsv"))
            if record := subject.records_of(task).get(session):
                write_json(stem.with_suffix(".json"), _session_sidecar(record))


def _task_sidecar(task: str) -> dict[str, object]:
    about = {name: {"Description": meaning} for name, meaning in _columns(task).items()}
    for name in about:
        if name == "response_time" or name.endswith("_s"):
            about[name]["Units"] = "s"
    return {"TaskName": task, "TaskDescription": task_named(task).description, **about}


def _session_sidecar(record: SessionRecord) -> dict[str, object]:
    return {
        "Seed": record.seed,
        "Setup": record.setup.model_dump(mode="json"),
        "DefaultDataset": record.stimuli.dataset if record.stimuli else "n/a",
        "AddedAxes": _added_axes(record),
        "Display": record.display.model_dump(include=_DISPLAY) if record.display else {},
        "StimulusPresentation": {
            "SoftwareName": "decision-images",
            "SoftwareVersion": record.versions["decision-images"],
        },
    }


def _added_axes(record: SessionRecord) -> dict[str, str]:
    """Where each user-added axis came from. File names are free text, and so are left out."""
    added = record.stimuli.added if record.stimuli else {}
    return {
        key: "given as an image" if origin.kind == "image" else origin.description
        for key, origin in added.items()
    }


def _describe(folder: Path, subject: Subject) -> None:
    name = "Decision images" + (f" ({simulation_mark(subject.model)})" if subject.simulated else "")
    description = {
        "Name": name,
        "BIDSVersion": "1.10.0",
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "decision-images", "Version": version("decision-images")}],
    }
    write_json(folder / "dataset_description.json", description)
    write_text(folder / "README.md", f"# {name}\n\n{_README}")
