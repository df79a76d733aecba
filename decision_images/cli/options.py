"""Command-line options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from experiment.tasks import TASKS

StudyOption = Annotated[Path, Option("--study", help="The study's folder.", file_okay=False)]
SeedOption = Annotated[int, Option(min=0, help="Seed of the random numbers.")]
TaskOption = Annotated[str, Option(help=f"One of: {', '.join(TASKS)}.")]
HERE = Path()
FacesOption = Annotated[
    str | None, Option(help="'synthetic', 'london' or a folder of photographs.")
]
WindowedOption = Annotated[bool, Option("--windowed", help="A window, not the full screen.")]
WhereOption = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Keep only these rows of the table. It can be repeated."),
]
