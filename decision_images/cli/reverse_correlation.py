"""The commands for reverse correlation."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from decision_images import Study
from decision_images.cli.options import HERE, SeedOption, StudyOption, WhereOption
from decision_images.cli.screenful import one_screen
from decision_images.cli.sharing import NewFolder
from lab_common.notices import say


def export_pairs(
    folder: NewFolder,
    pairs: Annotated[int, Option(help="How many.")] = 300,
    seed: SeedOption = 0,
    study: StudyOption = HERE,
) -> None:
    """Write face-like pairs as PNGs, for reverse correlation in an online study."""
    table = Study(study).export_pairs(folder, pairs, seed=seed)
    say(f"Wrote {len(table)} pairs and pairs.csv in {folder}. Keep them, to read the answers by.")


def reverse_correlate(
    tables: Annotated[
        list[Path], Argument(metavar="TABLE...", help="Choices: subject, stimulus and response.")
    ],
    rcicr: Annotated[
        Path | None,
        Option(metavar="FILE.Rdata", help="The file that rcicr wrote with the stimuli."),
    ] = None,
    seed: Annotated[int | None, Option(help="Or rcicr's seed, with --base.")] = None,
    base: Annotated[
        str | None, Option(metavar="IMAGE", help="The base face or, with --rcicr, its name there.")
    ] = None,
    pairs: Annotated[
        Path | None, Option(metavar="DIR", help="Or the folder that export-pairs wrote.")
    ] = None,
    landmarks: Annotated[
        str | None,
        Option(
            metavar="X,Y,X,Y,X,Y", help="The base's pupils and mouth. By default they are found."
        ),
    ] = None,
    between: Annotated[
        str | None, Option(metavar="COLUMN", help="Make an image for each of these groups.")
    ] = None,
    where: WhereOption = None,
    study: StudyOption = HERE,
) -> None:
    """Make classification images from choices between noisy faces, and test them."""
    with one_screen() as screen:
        found = Study(study).reverse_correlate(
            tables,
            rcicr=rcicr,
            seed=seed,
            base=base,
            pairs=pairs,
            landmarks=landmarks,
            between=between,
            where=where,
        )
        folder = Study(study).results_folder / "reverse_correlation"
        answer = list(map(str, found.summary()))
        wrote = f"Wrote the results in {folder}. See images.png."
        screen.show([[wrote], answer], "\n".join(answer), folder / "reverse-correlate.txt")
