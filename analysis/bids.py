"""The study as a BIDS behavioural data set.

Subjects and faces are renumbered, as their IDs may be initials or file names. No image, date,
path or free text goes in.
"""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from experiment.records.session_record import SessionRecord
from experiment.records.subjects import Subject
from lab_common.errors import InputError
from lab_common.files import write_json, write_text
from lab_common.notices import SIMULATED, track
from lab_common.tables import as_text, read_table, write_table

_TASKS = {
    "discrimination": "Two faces, I(-λ) and I(λ), left and right: pick the one of the named class.",
    "classification": "One face: name its class, then rate your confidence.",
}
_COLUMNS = {
    "phase": "pilot, training or test. Only test trials enter the results.",
    "block": "Block, counted within the phase.",
    "trial": "Trial, counted within the block.",
    "classifier": "The classifier whose decision image W was shown.",
    "level": "λ in I(λ) = mean face + λ·W/‖W‖.",
    "placement": "fixed, or adaptive if the level followed from earlier answers.",
    "question": "The class to pick.",
    "face": "The face shown, renumbered.",
    "male_side": "The side of I(+λ), or of the second class's button.",
    "response_side": "The side chosen.",
    "response": "The class chosen.",
    "confidence": "From 1 (a guess) to 3 (sure).",
    "correct": "1 if correct, else 0.",
    "response_time": "From stimulus onset.",
    "duration_s": "How long the stimulus was really up.",
    "dropped_frames": "Frames dropped while the stimulus was up.",
    "excluded": "1 if the study's settings leave this trial out of the results.",
    "simulated": "1 for a simulated observer, 0 for a person.",
}
_KEY = ["kind", "study_id", "exported_id"]
_IN_SECONDS = ("response_time", "duration_s")
_DISPLAY = ("refresh_hz", "vsync", "mean_luminance_cd_m2", "width_deg", "separation_deg")
_README = """\
# Discrimination along decision-image axes

{kind}The method is that of Wichmann, Graf, Simoncelli, Bülthoff and Schölkopf (2004), Machine
learning applied to perception: decision-images for gender classification.

Each row of a `_beh.tsv` file is one trial. The `task-*_beh.json` files describe the columns, and
each session's own JSON file gives its seed, timing and display. The images are not included.
"""


def export_bids(subjects: Sequence[Subject], folder: Path, key: Path) -> None:
    """Write the data set, and add to the `key` from the study's IDs to those in it."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Export to a new folder.")
    simulated = subjects[0].simulated
    labels = _numbered(key, "sub", [subject.id for subject in subjects])
    judged = {face for subject in subjects for face in subject.logs["classification"].face}
    faces = _numbered(key, "face", sorted(judged))

    described: dict[str, list[str]] = {}
    for subject in track(subjects, "Exporting"):
        for task, log in subject.logs.items():
            table = log.rename(columns={"rt": "response_time"})
            if task == "classification":
                table["face"] = table.face.map(faces)
            else:
                table["excluded"] = subject.excluded(task).astype(int)
            table = table.astype({"correct": int, "simulated": int, "dropped_frames": "Int64"})
            for session, trials in table.groupby("session"):
                described[task] = [column for column in _COLUMNS if column in table]
                sub, ses = labels[subject.id], f"ses-{session:02d}"
                stem = folder / sub / ses / "beh" / f"{sub}_{ses}_task-{task}_beh"
                write_table(
                    trials[described[task]], stem.with_suffix(".tsv"), sep="\t", missing="n/a"
                )
                if session in subject.records:
                    write_json(stem.with_suffix(".json"), _sidecar(subject.records[session]))

    for task, columns in described.items():
        about = {
            name: {"Description": _COLUMNS[name]} | ({"Units": "s"} if name in _IN_SECONDS else {})
            for name in columns
        }
        write_json(
            folder / f"task-{task}_beh.json",
            {"TaskName": task, "TaskDescription": _TASKS[task], **about},
        )
    description = {
        "Name": "Decision images" + f" ({SIMULATED})" * simulated,
        "BIDSVersion": "1.10.0",
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "decision-images", "Version": version("decision-images")}],
    }
    write_json(folder / "dataset_description.json", description)
    write_text(folder / "README.md", _README.format(kind=f"{SIMULATED}.\n\n" * simulated))
    participants = pd.DataFrame({"participant_id": list(labels.values())})
    write_table(participants, folder / "participants.tsv", sep="\t")


def _numbered(key: Path, kind: str, names: Sequence[str]) -> dict[str, str]:
    """A name keeps its number from one export to the next."""
    rows = read_table(key, *_KEY).cells[_KEY].to_numpy().tolist() if key.exists() else []
    known = {name: label for of, name, label in rows if of == kind}
    for name in map(as_text, names):
        if name not in known:
            known[name] = f"{kind}-{len(known) + 1:02d}"
            rows.append([kind, name, known[name]])
    write_table(pd.DataFrame(rows, columns=_KEY), key)
    return {name: known[as_text(name)] for name in names}


def _sidecar(record: SessionRecord) -> dict[str, object]:
    display = record.display.model_dump() if record.display else {}
    return {
        "Seed": record.seed,
        "Setup": record.setup.model_dump(mode="json"),
        "Display": {name: display[name] for name in _DISPLAY if name in display},
        "StimulusPresentation": {
            "SoftwareName": "decision-images",
            "SoftwareVersion": record.versions["decision-images"],
        },
    }
