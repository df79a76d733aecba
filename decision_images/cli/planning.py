"""The commands that help to design a study."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option

from decision_images import Study
from decision_images.cli.console import show_summary
from decision_images.cli.options import HERE, SeedOption, StudyOption
from lab_common.notices import say


def levels(
    phase: Annotated[
        Literal["pilot", "training", "test"], Option(help="The trials to learn from.")
    ] = "pilot",
    out: Annotated[Path | None, Option(help="The new conditions file.", dir_okay=False)] = None,
    study: StudyOption = HERE,
) -> None:
    """Propose eight levels for each condition from pilot data, in a new conditions file."""
    show_summary(Study(study).levels(phase=phase, out=out).summary())


def plan(
    context: Context,
    elevation: Annotated[float, Option(help="The ratio of thresholds to detect.")] = 1.3,
    effect: Annotated[
        str | None, Option(metavar="A:B", help="Plan for this main effect or interaction.")
    ] = None,
    spread: Annotated[
        float | None,
        Option(help="SD of the log ratio between observers. Default: 0.15, or 0.3 for groups."),
    ] = None,
    threshold: Annotated[
        float | None, Option(help="The reference's 75% threshold. Default: mid-range.")
    ] = None,
    classifier: Annotated[
        str | None, Option(help="The elevated classifier, or condition: 'svm, inverted'.")
    ] = None,
    observers: Annotated[int, Option(help="The most observers to try, in each group.")] = 12,
    blocks: Annotated[int, Option(help="The most test blocks to try.")] = 6,
    power: Annotated[float, Option(help="The power wanted.")] = 0.8,
    alpha: Annotated[float, Option(help="Two-sided test level.")] = 0.05,
    simulations: Annotated[int, Option(help="The number of observers to simulate.")] = 250,
    seed: SeedOption = 0,
    study: StudyOption = HERE,
) -> None:
    """Find by simulation how many observers and blocks it takes to detect an effect."""
    options = {name: value for name, value in context.params.items() if name != "study"}
    show_summary(Study(study).plan(**options).summary())
    say(f"Wrote plan.csv and plan.png in {Study(study).results_folder}.")
