"""The commands that write a report, data or pictures to share outside the lab."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from decision_images import Study
from decision_images.cli.options import HERE, StudyOption
from lab_common.notices import say

NewFolder = Annotated[Path, Argument(metavar="DIR", help="A new folder.", file_okay=False)]


def report(study: StudyOption = HERE) -> None:
    """Analyse the study afresh, and write it all up on one self-contained HTML page."""
    say(f"Wrote {Study(study).report()}.")


def export(folder: NewFolder, study: StudyOption = HERE) -> None:
    """Write the trials in BIDS, a standard layout for sharing data.

    No photograph is included, and of participants.csv only the columns that study.toml lists.
    """
    key = Study(study).export(folder)
    say(f"Wrote {folder}. Subjects and pictures are renumbered; keep the key, {key}, private.")


def export_stimuli(folder: NewFolder, study: StudyOption = HERE) -> None:
    """Write every stimulus as an sRGB PNG, with a manifest and a morph along each axis."""
    manifest = Study(study).export_stimuli(folder)
    say(f"Wrote {len(manifest)} pictures, their morphs and manifest.csv in {folder}.")
