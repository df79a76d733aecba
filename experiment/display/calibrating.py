"""Making a calibration, and putting it in force for this computer's screen."""

from contextlib import suppress
from pathlib import Path

from experiment.display import measuring, sources
from experiment.display.calibration import Calibration, Place, load_calibration, save_calibration
from experiment.display.calibration_figure import plot_calibration
from experiment.display.systems import computer_name
from experiment.display.window import NoScreen, find_screen, open_screen, rescaling_fault
from experiment.study_folder import StudyFolder
from experiment.trials import SessionStopped
from lab_common.errors import InputError
from lab_common.notices import say, warn


def calibrate(
    study: StudyFolder,
    *,
    gamma: float | None = None,
    readings: str | Path | None = None,
    monitor: str | None = None,
) -> Calibration:
    """From a known gamma, a table of readings or a PsychoPy monitor. It needs no screen."""
    match gamma, readings, monitor:
        case float() | int(), None, None:
            calibration = sources.from_gamma(gamma)
        case None, str() | Path(), None:
            calibration = sources.from_file(Path(readings))
        case None, None, str():
            calibration = sources.from_monitor(monitor)
        case _:
            raise InputError("Give one of gamma, readings and monitor, and only one.")
    number = study.settings.display.screen
    try:
        place = find_screen(number)
    except NoScreen:
        place = Place(computer=computer_name(), screen=number, resolution=None)
    return _put_in_force(calibration, study, place)


def calibrate_at_screen(study: StudyFolder, *, by_eye: bool, windowed: bool) -> Calibration:
    """With a photometer, or else by eye."""
    place = find_screen(study.settings.display.screen)
    if fault := rescaling_fault(place):
        raise InputError(fault)
    with open_screen(
        study.settings.display, place, measuring.SURROUND, windowed=windowed
    ) as screen:
        try:
            if by_eye:
                calibration = measuring.by_eye(screen)
            else:
                calibration = measuring.with_photometer(screen, study.calibration_folder)
        except SessionStopped:
            raise InputError("Stopped. The study's calibration is unchanged.") from None
    return _put_in_force(calibration, study, place)


def _put_in_force(calibration: Calibration, study: StudyFolder, place: Place) -> Calibration:
    calibration = calibration.model_copy(update={"place": place})
    mean_cd_m2, earlier = study.settings.display.mean_luminance_cd_m2, None
    with suppress(InputError):  # calibrating again is the remedy for a damaged file
        earlier = load_calibration(study.calibration_folder, place)
    path = save_calibration(calibration, study.calibration_folder)
    plot_calibration(calibration, path.with_suffix(""))
    say(f"{calibration.summary}\nSaved for {place}, with a plot, in {path}.")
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
