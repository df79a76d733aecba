"""A study's folder of calibrations, which several computers may share."""

import re
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from experiment.calibration.model import Calibration, ScreenIdentity
from lab_common.errors import InputError
from lab_common.files import write_json


def _number(path: Path) -> int:
    """The serial number that starts a calibration file's name.

    Older calibration files (format 1) were named by their time alone. They get 0, and so count as
    the oldest.
    """
    numbered = re.match(r"(\d+)_", path.name)
    return int(numbered[1]) if numbered else 0


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*Z.json"), key=lambda path: (_number(path), path), reverse=True)


def next_stem(folder: Path, made: datetime) -> Path:
    """The path, without a suffix, for a new calibration: a serial number, then the time.

    The number gives the order, as clocks get set back. The time keeps two computers that share the
    folder from choosing the same name.
    """
    number = 1 + max(map(_number, _newest_first(folder)), default=0)
    return folder / f"{number:03d}_{made:%Y-%m-%dT%H%M%S_%f}Z"


def save_calibration(calibration: Calibration, folder: Path) -> Path:
    path = next_stem(folder, calibration.made).with_suffix(".json")
    write_json(path, calibration.record)
    return path


def load_calibration(folder: Path, place: ScreenIdentity) -> Calibration | None:
    """The latest calibration that was made for this computer and screen, at any resolution."""
    for path in _newest_first(folder):
        try:
            calibration = Calibration.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(
                f"The calibration {path} is damaged, and may be this screen's latest. "
                "Restore it, or calibrate again."
            ) from None
        if calibration.place is None or calibration.place.is_same_screen(place):
            return calibration
    return None
