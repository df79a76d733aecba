"""The command that makes stimuli."""

from pathlib import Path
from typing import Annotated

from typer import Option

from decision_images.cli.options import HERE, FacesOption, StudyOption, WhereOption
from decision_images.cli.screenful import one_screen
from decision_images.study import Study
from lab_common.errors import InputError


def stimuli(
    faces: FacesOption = None,
    labels: Annotated[Path | None, Option(help="The table of picture IDs and classes.")] = None,
    judgements: Annotated[
        Path | None, Option(help="A table of people's answers or ratings, to learn from.")
    ] = None,
    trait: Annotated[str | None, Option(help="What they judged, such as attractive.")] = None,
    classifiers: Annotated[str | None, Option(help="'all', or names such as svm,rvm,lsq.")] = None,
    where: WhereOption = None,
    axis: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=FILE",
            help="Add an axis from a .npy file or a picture. It can be repeated.",
        ),
    ] = None,
    network: Annotated[
        list[str] | None,
        Option(
            metavar="MODEL",
            help="Add a pretrained network's axis: a Hugging Face name, or a folder.",
        ),
    ] = None,
    study: StudyOption = HERE,
) -> None:
    """Build the stimulus set, Figures 1 and 2, and the contact sheets."""
    with one_screen() as screen:
        summary = Study(study).build_stimuli(
            faces=faces,
            labels=labels,
            judgements=judgements,
            classifiers=classifiers,
            trait=trait,
            where=where,
            axes=_named_files(axis or []),
            network=network or (),
        )
        folder = Study(study).results_folder
        wrote = f"Wrote {study / 'stimulus_set'}, with figures and tables in {folder}."
        sections = [[wrote], summary.overview(), summary.sentences()]
        screen.show(sections, summary.details(), folder / "stimuli.txt")


def _named_files(options: list[str]) -> dict[str, Path]:
    files = {}
    for option in options:
        name, _, file = (part.strip() for part in option.partition("="))
        if not file or name in files:
            raise InputError(
                "Write each --axis as NAME=FILE, with a name of its own: mine=axis.npy."
            )
        files[name] = Path(file)
    return files
