"""Making a calibration, and saving it as the one that this computer's screen will use."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from experiment.calibration.figure import plot_calibration
from experiment.calibration.gamma import WHITE_RANGE_CD_M2, check_gamma
from experiment.calibration.model import Calibration, ScreenIdentity
from experiment.calibration.palette import GREYS
from experiment.calibration.sources import from_file, from_gamma, from_readings
from experiment.calibration.store import load_calibration, save_calibration
from experiment.display import measuring
from experiment.display.systems import computer_name
from experiment.display.window import NoScreen, Screen, find_screen, open_screen, rescaling_fault
from experiment.study.folder import StudyFolder
from experiment.tasks.person import SessionStopped
from lab_common.errors import InputError, suggest
from lab_common.notices import say, warn


def calibration_in_force(study: StudyFolder) -> Calibration | None:
    return load_calibration(study.calibration_folder, _this_screen(study))


def _this_screen(study: StudyFolder) -> ScreenIdentity:
    return ScreenIdentity(
        computer=computer_name(), screen=study.settings.display.screen, resolution=None
    )


def calibrate(
    study: StudyFolder,
    *,
    gamma: float | None = None,
    readings: str | Path | None = None,
    monitor: str | None = None,
) -> Calibration:
    """Calibrate from a known gamma, a table of readings or a PsychoPy monitor, with no window."""
    match gamma, readings, monitor:
        case _, None, None if gamma is not None:
            calibration = from_gamma(float(gamma))
        case None, str() | Path(), None:
            calibration = from_file(Path(readings).expanduser())
        case None, None, str():
            calibration = from_monitor(monitor)
        case _:
            raise InputError("Give one of gamma, readings and monitor, and only one.")
    try:
        place = find_screen(study.settings.display.screen)
    except NoScreen:
        place = _this_screen(study)
    return _put_in_force(calibration, study, place)


def calibrate_at_screen(study: StudyFolder, *, by_eye: bool, windowed: bool) -> Calibration:
    """Calibrate by measuring patches on the screen, with a photometer or by eye."""
    with_photometer = partial(measuring.with_photometer, folder=study.calibration_folder)
    return _at_screen(study, measuring.by_eye if by_eye else with_photometer, windowed=windowed)


def verify_calibration(study: StudyFolder, *, windowed: bool) -> Calibration:
    """Check the current calibration with a photometer, and save it again with the result."""
    calibration = calibration_in_force(study)
    if not (calibration and calibration.in_cd_m2):
        raise InputError(
            "This screen has no calibration in cd/m² to verify. With a photometer at hand, run "
            "`decision-images calibrate` with no option."
        )
    anew = calibration.model_copy(update={"made": datetime.now(UTC)})
    return _at_screen(study, partial(measuring.verified, calibration=anew), windowed=windowed)


def _at_screen(
    study: StudyFolder, measure: Callable[[Screen], Calibration], *, windowed: bool
) -> Calibration:
    settings = study.settings.display
    place = find_screen(settings.screen)
    if fault := rescaling_fault(place):
        raise InputError(fault)
    with open_screen(settings, place, measuring.SURROUND, windowed=windowed) as screen:
        try:
            calibration = measure(screen)
        except SessionStopped:
            raise InputError("Stopped. The study's calibration is unchanged.") from None
    return _put_in_force(calibration, study, place)


def from_monitor(name: str) -> Calibration:
    """A calibration from a monitor in PsychoPy's Monitor Center.

    It uses the monitor's raw readings if there are any, or else its fitted curve, or else its
    gamma.
    """
    from psychopy import monitors

    if name not in (names := sorted(monitors.getAllMonitors())):
        hint = suggest(name, names) if names else "Its Monitor Center has none."
        raise InputError(f"PsychoPy has no monitor '{name}'. {hint}")
    monitor = monitors.Monitor(name, autoLog=False)
    levels, readings = monitor.getLevelsPre(), monitor.getLumsPre()
    if levels is not None and readings is not None and np.any(readings):
        grey_row = np.atleast_2d(readings)[0]  # the rows after it are red, green and blue
        return from_readings(np.array(levels, float), grey_row.astype(float), "psychopy")
    if (grid := monitor.getGammaGrid()) is not None and grid[0, 1] >= WHITE_RANGE_CD_M2[0]:
        black, white, gamma, a, b, k = map(float, grid[0])
        check_gamma(gamma)
        if monitor.getLinearizeMethod() == 4 and np.isfinite([a, b, k]).all():
            curve = monitors.gammaFun(GREYS, black, white, gamma, eq=4, a=a, b=b, k=k)
        else:
            equation = 2 if monitor.getLinearizeMethod() == 2 else 1
            curve = monitors.gammaFun(GREYS, black, white, gamma, eq=equation)
        # Check the fitted curve as if it were readings, but keep no fit error: a formula is always
        # smooth, so that error would say nothing about the screen.
        checked = from_readings(GREYS.astype(float), np.nan_to_num(curve), "psychopy")
        kept = checked.model_dump(exclude={"readings", "fit_error"})
        return Calibration.model_validate(kept | {"luminances": tuple(np.maximum(curve, 0))})
    if monitor.gammaIsDefault():
        raise InputError(f"The PsychoPy monitor '{name}' has no readings and no gamma.")
    return from_gamma(float(np.mean(monitor.getGamma())), "psychopy")


def _put_in_force(
    calibration: Calibration, study: StudyFolder, place: ScreenIdentity
) -> Calibration:
    calibration = calibration.model_copy(update={"place": place})
    mean_cd_m2 = study.settings.display.mean_luminance_cd_m2
    earlier = None
    # A damaged earlier calibration must not stop the new one from being saved, as calibrating again
    # is how the user replaces it.
    with suppress(InputError):
        earlier = calibration_in_force(study)
    path = save_calibration(calibration, study.calibration_folder)
    plot_calibration(calibration, path.with_suffix(""))
    say(f"{calibration.summary}\nSaved for {place}, with a plot, in {path}.")
    if calibration.in_cd_m2 and not calibration.verification:
        say("To check it on this screen, with a photometer: `decision-images calibrate --verify`.")
    try:
        calibration.palette(mean_cd_m2)
    except InputError as error:
        warn(str(error))
        return calibration
    if earlier and (move := calibration.background_move(earlier, mean_cd_m2)):
        warn(
            f"This moves the background {move}. Subjects who have begun must keep theirs, so their "
            f"sessions may be refused. To go back to the earlier calibration, delete {path}."
        )
    return calibration
