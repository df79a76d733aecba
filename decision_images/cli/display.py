"""`calibrate` and `check-display`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from decision_images.cli.options import HERE, StudyOption, WindowedOption
from decision_images.study import Study
from lab_common.errors import InputError
from lab_common.notices import say


def calibrate(
    gamma: Annotated[float | None, Option(help="Take this known gamma.")] = None,
    readings: Annotated[
        Path | None, Option(help="Take a table of grey (0 to 255) and luminance (cd/m²).")
    ] = None,
    by_eye: Annotated[bool, Option("--by-eye", help="Match greys with no photometer.")] = False,
    monitor: Annotated[str | None, Option(help="Take this PsychoPy monitor's calibration.")] = None,
    verify: Annotated[
        bool, Option("--verify", help="Check the calibration with a photometer, on 7 patches.")
    ] = False,
    windowed: WindowedOption = False,
    study: StudyOption = HERE,
) -> None:
    """Linearise the display. With no option: show patches, and take typed photometer readings."""
    from experiment.display import calibrating
    from experiment.study.folder import open_study

    is_imported = (gamma, readings, monitor) != (None, None, None)
    if by_eye and verify:
        raise InputError("--verify takes a photometer. If you have one, leave out both options.")
    if by_eye and is_imported:
        raise InputError("Give only one of --gamma, --readings, --by-eye and --monitor.")
    if is_imported:
        Study(study).calibrate(gamma=gamma, readings=readings, monitor=monitor)
    if verify:
        calibrating.verify_calibration(open_study(study), windowed=windowed)
    elif not is_imported:
        calibrating.calibrate_at_screen(open_study(study), by_eye=by_eye, windowed=windowed)


def check_display(windowed: WindowedOption = False, study: StudyOption = HERE) -> None:
    """Report the refresh rate, vsync, frame cost and luminance precision. Takes about 15 s."""
    from experiment.display import checking
    from experiment.study.folder import open_study

    say("\n".join(checking.check_display(open_study(study), windowed=windowed)))
