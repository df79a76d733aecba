"""The `lecture` command, which runs two models from a lecture by Ullman and Poggio."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from decision_images.cli.console import show_frame
from decision_images.cli.options import SeedOption
from lab_common.notices import say


def lecture(
    folder: Annotated[Path, Argument(help="Where to write them.", file_okay=False)],
    seed: SeedOption = 0,
) -> None:
    """Run the convolution memory and the view-based network of Ullman and Poggio's lecture."""
    from stimuli.lecture import run

    tables = run.lecture(folder, seed=seed)
    show_frame(tables["memory"].round(2), title="Cosine of a recalled face with the stored one")
    say(f"Wrote memory and views in {folder}, each as a figure and a CSV.")
