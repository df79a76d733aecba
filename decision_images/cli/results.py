"""The commands that follow a study and give its results."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from decision_images import Study
from decision_images.cli.console import show_frame
from decision_images.cli.options import HERE, FacesOption, SeedOption, StudyOption
from lab_common.notices import SIMULATED, say, warn


def analyse(study: StudyOption = HERE) -> None:
    """Fit every subject's test trials, and write the tables and Figure 3."""
    results = Study(study).analyse()
    from analysis.thresholds import missing_thresholds

    if results.simulated:
        say(SIMULATED)
    for title, table in results.summaries().items():
        show_frame(table, title=f"{title}:")
    if has_thresholds := not results.thresholds.empty:
        for line in missing_thresholds(results.thresholds):
            warn(line, kind="No threshold")
    if len(results.exclusions):
        show_frame(results.exclusions.fillna("all"), title="Excluded:")
    folder = Study(study).results_folder
    figure = f" See {folder / 'figure3.png'}." if has_thresholds else ""
    say(f"Wrote the results in {folder}.{figure}")


def demo(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Where the study goes.", file_okay=False)
    ] = Path("demo"),
    faces: FacesOption = None,
    seed: SeedOption = 0,
) -> None:
    """Run the whole paper with four simulated observers, up to Figure 3."""
    Study.demo(folder, faces=faces, seed=seed)
    say("5. Analysis.")
    analyse(folder)
