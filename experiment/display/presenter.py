"""Opening a calibrated window, and fading stimuli in and out in it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import pyglet

from experiment.calibration.gamma import power_law
from experiment.calibration.model import Calibration, ScreenIdentity
from experiment.calibration.palette import Palette
from experiment.display.geometry import Box, Layout, to_deg, to_px
from experiment.display.systems import computer_name
from experiment.display.timing import Pacer, Refresh, measure_refresh, raised_cosine
from experiment.display.window import (
    Picture,
    Screen,
    find_screen,
    no_garbage_collection,
    open_screen,
    rescaling_fault,
)
from experiment.study.settings import DisplaySettings
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import warn

ASSUMED = Calibration(source="assumed", gamma=2.2, luminances=tuple(power_law(2.2)))
NOMINAL_WIDTH_CM, NOMINAL_DISTANCE_CM = 53.0, 60.0  # a 24-inch screen at arm's length
_REMEDY = "Run `decision-images calibrate`, or try things out with `run --pilot`."


@dataclass(frozen=True)
class PresentationTiming:
    """The measured timing of one presentation of a stimulus."""

    onset: float
    duration_s: float
    dropped_frames: int
    frame_costs_s: list[float]
    """How long each frame took to prepare: to fade the images, pick grey levels and draw them."""


@dataclass(frozen=True)
class Presenter:
    settings: DisplaySettings
    screen: Screen
    palette: Palette
    layout: Layout
    refresh: Refresh
    record: dict[str, Any]

    def present(
        self, contrasts: Mapping[Box, Floats], still: Picture, plateau_s: float | None = None
    ) -> PresentationTiming:
        """Fade images in and out, beside the unchanging picture `still`. No press cuts this short.

        `plateau_s` is the time at full contrast, if it is not to be that of the settings. Presses
        from before the images appear are dropped, and later ones wait in the queue.
        """
        screen, rise_s = self.screen, self.settings.rise_s
        if plateau_s is None:
            plateau_s = self.settings.plateau_s
        # If there is no fade-in, the very first frame already has full contrast.
        first = self._frame(contrasts, 0.0 if rise_s else 1.0)
        end_s = 2 * rise_s + plateau_s - 0.5 / self.refresh.hz
        costs_s = []
        with no_garbage_collection():
            screen.draw({**still, **first})
            pacer = Pacer(self.refresh, screen.flip, screen.inputs.poll)
            screen.inputs.discard()
            while (t_s := pacer.next_s()) < end_s:
                began = perf_counter()
                envelope = raised_cosine(t_s, rise_s=rise_s, plateau_s=plateau_s)
                screen.draw({**still, **self._frame(contrasts, envelope)})
                costs_s.append(perf_counter() - began)
                pacer.flip()
            screen.draw(still)
            pacer.flip()
        return PresentationTiming(pacer.onset, pacer.duration_s, pacer.dropped_frames, costs_s)

    def _frame(self, contrasts: Mapping[Box, Floats], envelope: float) -> Picture:
        return {box: self.palette.dither(image, envelope) for box, image in contrasts.items()}


@contextmanager
def open_presenter(
    settings: DisplaySettings,
    calibration: Calibration | None,
    *,
    windowed: bool,
    pilot: bool,
    seed: int = 0,
) -> Iterator[Presenter]:
    """Open a window that is ready to show stimuli.

    If the calibration or the screen's size is unknown, a pilot session assumes typical values. Any
    other session is refused before a window opens.
    """
    if not pilot:
        _refuse_unknowns(settings, calibration)
    place = find_screen(settings.screen)
    calibration = _suited_to(place, calibration or ASSUMED, pilot=pilot)
    palette = calibration.palette(settings.mean_luminance_cd_m2, seed)
    with open_screen(settings, place, palette.background, windowed=windowed) as screen:
        _check_ramp(calibration, screen, pilot=pilot)
        layout, geometry = _lay_out(settings, screen)
        # Draw an image now, so that the graphics driver does its one-off work (compiling its
        # drawing code, and caching that on disk) before the first trial.
        blank = {layout.single_face: np.full((2, 2), palette.background, np.uint8)}
        refresh = measure_refresh(lambda: screen.show(blank))
        record = {
            "calibration": calibration.record,
            "screen": place.model_dump(mode="json"),
            "renderer": pyglet.gl.gl_info.get_renderer(),
            "windowed": windowed,
            "window_px": [screen.box.width, screen.box.height],
            "refresh_hz": round(refresh.hz, 2),
            "vsync": refresh.vsync,
            "background_grey": palette.background,
            "mean_luminance_cd_m2": round(palette.mean, 3) if calibration.in_cd_m2 else None,
            **geometry,
        }
        yield Presenter(settings, screen, palette, layout, refresh, record)


def _refuse_unknowns(settings: DisplaySettings, calibration: Calibration | None) -> None:
    """Refuse to start if the screen is uncalibrated, or its width or distance is not set.

    Both faults are reported in one message, before any window opens.
    """
    faults = []
    if not calibration:
        faults.append(f"Screen {settings.screen} of {computer_name()} is not calibrated. {_REMEDY}")
    if not settings.is_measured:
        faults.append(
            "The size of the pictures is unknown. Measure screen_width_cm and viewing_distance_cm, "
            "and set them under [display] in study.toml."
        )
    if faults:
        raise InputError("\n".join(faults))


def _suited_to(place: ScreenIdentity, calibration: Calibration, *, pilot: bool) -> Calibration:
    """The calibration to use on this screen.

    One that was made for another screen is refused, except in a pilot, which assumes a typical
    screen instead.
    """
    if fault := rescaling_fault(place):
        _refuse_unless_pilot(fault, pilot=pilot)
    if calibration.place and not calibration.place.covers(place):
        fault = f"The calibration was made on {calibration.place}, and this is {place}."
        if not pilot:
            raise InputError(f"{fault} {_REMEDY}")
        warn(f"{fault} It is not used.")
        return ASSUMED
    return calibration


def _check_ramp(calibration: Calibration, screen: Screen, *, pilot: bool) -> None:
    """Refuse a calibration from PsychoPy if the graphics card now alters the grey levels.

    The card passes every grey level through a gamma table. PsychoPy measures a monitor with a table
    that changes nothing (a linear one), but we draw with the one that the desktop set. A
    calibration that has since been verified with a photometer is accepted.
    """
    if calibration.source != "psychopy" or calibration.verification or screen.has_linear_ramp():
        return
    _refuse_unless_pilot(
        "PsychoPy measured this monitor under a linear gamma table, but the desktop's is not "
        "linear. Turn off the colour profile and night light, or measure the screen as it is "
        "with `decision-images calibrate`.",
        pilot=pilot,
    )


def _refuse_unless_pilot(fault: str, *, pilot: bool) -> None:
    if not pilot:
        raise InputError(fault)
    warn(fault)


def _lay_out(settings: DisplaySettings, screen: Screen) -> tuple[Layout, dict[str, Any]]:
    """Where the faces go, and their real sizes after rounding to whole pixels, to be saved."""
    width_cm = settings.screen_width_cm or NOMINAL_WIDTH_CM
    distance_cm = settings.viewing_distance_cm or NOMINAL_DISTANCE_CM
    window, distance_px = screen.box, distance_cm / width_cm * screen.full_width_px
    width_px = to_px(settings.width_deg, distance_px)
    layout = Layout(window, width_px, to_px(settings.separation_deg, distance_px))
    if not layout.fits or width_px < 32:
        raise InputError(
            f"The pictures would take {layout.separation_px + width_px} x {width_px} pixels, which "
            f"does not suit a window of {window.width} x {window.height}. Check screen_width_cm "
            "and viewing_distance_cm, or change width_deg and separation_deg, under [display]."
        )
    return layout, {
        "geometry": "measured" if settings.is_measured else "nominal",
        "screen_width_cm": width_cm,
        "viewing_distance_cm": distance_cm,
        "width_px": layout.width_px,
        "separation_px": layout.separation_px,
        "width_deg": round(to_deg(layout.width_px, distance_px), 3),
        "separation_deg": round(to_deg(layout.separation_px, distance_px), 3),
    }
