"""The command that makes stimuli."""

from pathlib import Path
from typing import Annotated

from typer import Option

from decision_images.cli.options import HERE, FacesOption, StudyOption, WhereOption
from decision_images.cli.screenful import one_screen
from decision_images.study import Study


def stimuli(
    faces: FacesOption = None,
    labels: Annotated[Path | None, Option(help="The table of face IDs and classes.")] = None,
    judgements: Annotated[
        Path | None, Option(help="A table of people's answers or ratings, to learn from.")
    ] = None,
    trait: Annotated[str | None, Option(help="What they judged, such as attractive.")] = None,
    classifiers: Annotated[str | None, Option(help="'all', or names such as svm,rvm,lsq.")] = None,
    where: WhereOption = None,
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
        )
        folder = Study(study).results_folder
        wrote = f"Wrote {study / 'stimulus_set'}, with figures and tables in {folder}."
        sections = [[wrote], summary.overview(), summary.sentences()]
        screen.show(sections, summary.details(), folder / "stimuli.txt")
