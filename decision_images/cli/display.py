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
    windowed: WindowedOption = False,
    study: StudyOption = HERE,
) -> None:
    """Linearise the display. With no option: show patches, and take typed photometer readings."""
    from experiment.display import calibrating
    from experiment.study.folder import open_study

    if gamma is None and readings is None and monitor is None:
        calibrating.calibrate_at_screen(open_study(study), by_eye=by_eye, windowed=windowed)
    elif by_eye:
        raise InputError("Give only one of --gamma, --readings, --by-eye and --monitor.")
    else:
        Study(study).calibrate(gamma=gamma, readings=readings, monitor=monitor)


def check_display(windowed: WindowedOption = False, study: StudyOption = HERE) -> None:
    """Report the refresh rate, vsync, frame cost and luminance precision. Takes about 15 s."""
    from experiment.display import checking
    from experiment.study.folder import open_study

    say("\n".join(checking.check_display(open_study(study), windowed=windowed)))
