"""`calibrate` and `check-display`."""

import platform
from pathlib import Path
from typing import Annotated

from typer import Option

from decision_images.cli.options import HERE, StudyOption, WindowedOption
from lab_common.errors import InputError
from lab_common.notices import say, warn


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
    if by_eye + sum(given is not None for given in (gamma, readings, monitor)) > 1:
        raise InputError("Give only one of --gamma, --readings, --by-eye and --monitor.")
    from experiment.display import measuring, sources, window
    from experiment.display.calibration import Place, save_calibration
    from experiment.display.calibration_figure import plot_calibration
    from experiment.study_folder import open_study
    from experiment.trials import SessionStopped

    opened = open_study(study)
    settings, folder = opened.settings.display, opened.calibration_folder
    calibration = None
    if gamma is not None:
        calibration = sources.from_gamma(gamma)
    elif readings is not None:
        calibration = sources.from_file(readings)
    elif monitor is not None:
        calibration = sources.from_monitor(monitor)
    try:
        place = window.find_screen(settings.screen)
    except window.NoScreen:
        if calibration is None:
            raise
        place = Place(computer=platform.node(), screen=settings.screen, resolution=None)
    if calibration is None:
        with window.open_screen(settings, place, measuring.SURROUND, windowed=windowed) as screen:
            try:
                calibration = (
                    measuring.by_eye(screen)
                    if by_eye
                    else measuring.with_photometer(screen, folder)
                )
            except SessionStopped:
                raise InputError("Stopped. The study's calibration is unchanged.") from None

    calibration = calibration.model_copy(update={"place": place})
    path = save_calibration(calibration, folder)
    plot_calibration(calibration, path.with_suffix(""))
    say(f"{calibration.summary}\nSaved for {place}, with a plot, in {path}.")
    try:
        calibration.palette(settings.mean_luminance_cd_m2)
    except InputError as error:
        warn(str(error))


def check_display(windowed: WindowedOption = False, study: StudyOption = HERE) -> None:
    """Report the refresh rate, vsync, frame cost and luminance precision. Takes about 15 s."""
    from experiment.display.calibration import load_calibration
    from experiment.display.checking import check
    from experiment.display.stage import open_stage
    from experiment.study_folder import open_study

    opened = open_study(study)
    calibration = load_calibration(opened.calibration_folder)
    with open_stage(opened.settings.display, calibration, windowed=windowed, pilot=True) as stage:
        findings = check(stage)
    say("\n".join(findings))
