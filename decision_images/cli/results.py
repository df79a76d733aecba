"""The commands that give a study's results: `analyse` and `demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from decision_images import Study
from decision_images.cli.options import HERE, FacesOption, SeedOption, StudyOption
from decision_images.cli.screenful import Screenful, one_screen
from lab_common.notices import say


def analyse(study: StudyOption = HERE) -> None:
    """Fit every subject's test trials, say what was found, and write the tables and Figure 3."""
    with one_screen() as screen:
        _analyse(Study(study), screen)


def demo(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Where the study goes.", file_okay=False)
    ] = Path("demo"),
    faces: FacesOption = None,
    seed: SeedOption = 0,
) -> None:
    """Run the whole paper with four simulated observers, up to Figure 3."""
    with one_screen() as screen:
        study = Study.demo(folder, faces=faces, seed=seed)
        say("5. Analysis.")
        _analyse(study, screen)


def _analyse(study: Study, screen: Screenful) -> None:
    results = study.analyse()
    folder = study.results_folder
    from analysis.exclusions import exclusion_lines

    excluded = exclusion_lines(results.exclusions)
    answer = list(map(str, results.summary()))
    figure = "" if results.thresholds.empty else " See figure3.png."
    wrote = f"Wrote the results in {folder}.{figure}"
    screen.show(
        [excluded, [wrote], answer], "\n".join([*excluded, *answer]), folder / "analyse.txt"
    )
