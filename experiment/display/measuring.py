"""Calibrating at the screen, with a photometer or by eye."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from experiment.calibration.gamma import gamma_by_eye, matching_gamma
from experiment.calibration.model import Calibration
from experiment.calibration.palette import Greys
from experiment.calibration.sources import from_gamma, from_readings
from experiment.calibration.store import next_stem
from experiment.display.geometry import Box
from experiment.display.inputs import ResponseMap
from experiment.display.window import Screen
from lab_common.errors import InputError
from lab_common.tables import write_table

# The grey level around the patches. It is half of white at gamma 2.2, so that the screen as a whole
# is about as bright as in a session.
SURROUND = 186
MEASURED_GREYS = np.arange(0.0, 256, 15)
VERIFIED_CONTRASTS = (-0.8, -0.4, -0.1, 0.0, 0.1, 0.4, 0.8)
MAX_VERIFICATION_ERROR = 0.05
# To calibrate by eye, the user adjusts a grey patch until it looks as bright as a pattern of black
# and white stripes. They do so for fine stripes and for broad ones. Each match gives an estimate of
# gamma, and the two estimates may differ by at most this much.
MAX_STRIPE_EFFECT = 0.3
_NUMBER = re.compile(r"\d{1,5}([.,]\d*)?|[.,]\d+")


def with_photometer(screen: Screen, folder: Path) -> Calibration:
    """Calibrate with a photometer: measure grey patches, fit a curve, and then test the curve."""
    box = _patch(screen)
    patches = [np.full((box.height, box.width), grey, np.uint8) for grey in MEASURED_GREYS]
    readings = np.array(_typed_readings(screen, patches, "Measuring"))
    # Save the readings before checking them, so that one typing error does not lose them all.
    path = Path(f"{next_stem(folder, datetime.now(UTC))}_readings.csv")
    write_table(pd.DataFrame({"grey": MEASURED_GREYS.astype(int), "luminance": readings}), path)
    kept = f"The readings are in {path}, which `calibrate --readings` takes."
    try:
        return verified(screen, from_readings(MEASURED_GREYS, readings, "photometer"))
    except InputError as error:
        raise InputError(f"{error} {kept}") from None


def verified(screen: Screen, calibration: Calibration) -> Calibration:
    """Test a calibration: have patches measured, and refuse it if any is too far from its target.

    The patches are drawn in the same way as a session's stimuli.
    """
    box = _patch(screen)
    palette = calibration.palette(calibration.brightest_mean)
    contrasts = [c for c in VERIFIED_CONTRASTS if c >= palette.contrasts[0]]
    patches = [palette.dither(np.full((box.height, box.width), contrast)) for contrast in contrasts]
    measured = _typed_readings(screen, patches, "Verifying")
    pairs = tuple((palette.mean * (1 + c), m) for c, m in zip(contrasts, measured, strict=True))
    calibration = calibration.model_copy(update={"verification": pairs})
    if (calibration.verification_error or 0) > MAX_VERIFICATION_ERROR:
        intended, found = max(pairs, key=lambda pair: abs(pair[0] - pair[1]))
        raise InputError(
            f"A patch meant to be {intended:.1f} cd/m² read {found:g}. If that was no slip, let "
            "the screen warm up, turn off dynamic contrast, and calibrate again."
        )
    return calibration


def _patch(screen: Screen) -> Box:
    return screen.box.part(0.5, 0.45, 0.5 * screen.box.height / screen.box.width, 0.5)


def _typed_readings(screen: Screen, patches: Sequence[Greys], step: str) -> list[float]:
    """Show each patch in turn, and return the luminances that the experimenter types in."""
    readings: list[float] = []
    entry = ""
    keys = {repr(c): c for c in "0123456789.,"} | {key: key for key in ("return", "backspace")}
    while len(readings) < len(patches):
        words = (
            f"{step}: patch {len(readings) + 1} of {len(patches)}. Type its luminance, then Enter."
            f"\n{entry}_ cd/m²\nBackspace goes back. Escape stops."
        )
        picture = screen.text(words, screen.box.part(0.5, 0.86, 0.9, 0.2))
        picture[_patch(screen)] = patches[len(readings)]
        key = screen.choose(picture, ResponseMap({}, keys))
        if key == "backspace":
            entry = entry[:-1] if entry or not readings else f"{readings.pop():g}"
        elif key != "return":
            entry += key
        elif _NUMBER.fullmatch(entry):
            readings.append(float(entry.replace(",", ".")))
            entry = ""
    return readings


def by_eye(screen: Screen) -> Calibration:
    """Estimate gamma from a person's brightness matches.

    Fine stripes of two greys look like the grey whose luminance is midway between theirs. The
    person finds that grey for black and white, and then for each half of the range.
    """
    middle, broad = _match(screen, 0, 255, 1), _match(screen, 0, 255, 2, stripe_px=4)
    # If the system resizes the picture, it blends neighbouring rows, which darkens fine stripes
    # more than broad ones. So if the two matches disagree, the picture is being resized.
    if abs(matching_gamma(0, 255, broad) - matching_gamma(0, 255, middle)) > MAX_STRIPE_EFFECT:
        raise InputError(
            f"Fine stripes matched grey {middle}, and broad ones {broad}, so the picture is "
            "being rescaled. Set the screen to its native resolution, with no scaling or "
            "sharpening, and try again."
        )
    lower, upper = _match(screen, 0, middle, 3), _match(screen, middle, 255, 4)
    gamma, spread = gamma_by_eye([(0, 255, middle), (0, middle, lower), (middle, 255, upper)])
    return from_gamma(gamma, "by-eye").model_copy(update={"gamma_spread": spread})


def _match(screen: Screen, dark: int, light: int, number: int, stripe_px: int = 1) -> int:
    """The grey level that the person sets to look as bright as stripes of `dark` and `light`."""
    box = _patch(screen)
    words = (
        f"Match {number} of 4. Step back until the stripes blur, then make the middle square as "
        "bright as they are. Keys: up and down (by 1), left and right (by 5), Enter."
    )
    buttons = screen.button_row(["Darker", "They match", "Lighter"], 0.85)
    picture = buttons | screen.text(words, screen.box.part(0.5, 0.1, 0.9, 0.16))
    keys = {"down": -1, "up": 1, "left": -5, "right": 5, "return": 0}
    choices = ResponseMap(dict(zip(buttons, (-1, 0, 1), strict=True)), keys)
    # The stripes are horizontal, as a pixel's brightness is affected more by its neighbours in the
    # same row than by those above and below.
    picture[box] = patch = np.full((box.height, box.width), dark, np.uint8)
    patch[np.arange(box.height) // stripe_px % 2 == 0] = light
    inner = slice(box.height // 3, 2 * box.height // 3)
    grey = (dark + light) // 2
    while True:
        patch[inner, inner] = grey
        if not (step := screen.choose(picture, choices)):
            return grey
        grey = min(max(grey + step, dark), light)
