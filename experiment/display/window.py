"""The PsychoPy window. Grey levels are drawn pixel for pixel, without PsychoPy's own gamma."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from time import perf_counter, sleep
from typing import Any

import numpy as np
import pyglet

from experiment.calibration.model import ScreenIdentity
from experiment.calibration.palette import Greys
from experiment.display import systems
from experiment.display.geometry import Box
from experiment.display.inputs import Inputs, ResponseMap
from experiment.display.stopping import Stop, stoppable
from experiment.display.text import check_font, draw_text, outlined
from experiment.display.timing import POLL_S
from experiment.study.settings import DisplaySettings
from lab_common.errors import InputError
from lab_common.notices import working

Picture = Mapping[Box, Greys]
"""What to draw: grey-level images (row 0 on top), keyed by the box that each one fills."""

WINDOWED_SHARE = 0.8
_MAX_IMAGES = 8
# How far the graphics card's gamma table may change a grey level and still count as changing
# nothing. PsychoPy's own such tables for Macs are off by one grey level.
_LINEAR_RAMP = 1.5 / 255
_REDRAW_S = 0.25  # a still picture is drawn again, in case another window has covered it


class NoScreen(InputError):
    """No window can open here."""


@contextmanager
def _needing_a_screen() -> Iterator[None]:
    try:
        yield
    # Catch every error, as its type depends on the system and on which library is missing.
    except Exception as error:
        raise NoScreen(
            f"No window can open here ({error}). Run this on the lab computer's own desktop, "
            "with OpenGL installed. `demo` and `simulate` need no screen."
        ) from None


def _screens() -> list[Any]:
    # Turn off pyglet's check for errors after every OpenGL call, which would slow each frame.
    pyglet.options["debug_gl"] = False
    systems.use_device_pixels()
    with _needing_a_screen():
        return list(pyglet.canvas.get_display().get_screens())


def find_screen(number: int) -> ScreenIdentity:
    screens = _screens()
    if number >= len(screens):
        raise InputError(
            f"There is no screen {number}: this computer has {len(screens)}, and the first is 0. "
            "Connect it, or change `screen` under [display] in study.toml."
        )
    size = screens[number].width, screens[number].height
    return ScreenIdentity(computer=systems.computer_name(), screen=number, resolution=size)


def rescaling_fault(place: ScreenIdentity) -> str | None:
    """An error message if the system rescales this screen's picture, or else None."""
    if not systems.is_rescaled(_screens()[place.screen]):
        return None
    return (
        "This screen is scaled, which blurs fine detail. In the system's display settings, show "
        "all resolutions, and choose the panel's own or exactly half of it."
    )


class Screen:
    """An open window. All sizes are in the device's own pixels."""

    def __init__(
        self, window: Any, place: ScreenIdentity, background: int, font: str, stop: Stop
    ) -> None:
        assert place.resolution
        self.window, self.place, self.background, self._font = window, place, background, font
        self.stop = stop
        self.box = Box(0, 0, *map(int, window.frameBufferSize))
        scale = self.box.width / window.clientSize[0]  # 2 on a Retina screen
        self.full_width_px = round(place.resolution[0] * scale)
        self.inputs = Inputs(window.winHandle, scale, stop)
        # Each image gets its own texture (its memory on the graphics card). With a shared one, the
        # next image could not be loaded until the last had been drawn.
        self._textures = (pyglet.gl.GLuint * _MAX_IMAGES)()
        pyglet.gl.glGenTextures(_MAX_IMAGES, self._textures)

    def draw(self, picture: Picture) -> None:
        """Draw the picture out of sight (in the back buffer), for `flip` to put on the screen.

        This uses plain OpenGL. PsychoPy's `ImageStim` would convert each frame to floats, and make
        smaller copies of it (mipmaps) that are not needed.
        """
        gl = pyglet.gl
        gl.glClearColor(*[self.background / 255] * 3, 1)
        gl.glClear(gl.GL_COLOR_BUFFER_BIT)
        gl.glPushAttrib(gl.GL_ENABLE_BIT | gl.GL_TEXTURE_BIT)
        gl.glDisable(gl.GL_BLEND)
        gl.glDisable(gl.GL_DITHER)
        gl.glEnable(gl.GL_TEXTURE_2D)
        gl.glTexEnvi(gl.GL_TEXTURE_ENV, gl.GL_TEXTURE_ENV_MODE, gl.GL_REPLACE)
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
        for i, (box, greys) in enumerate(picture.items()):
            gl.glBindTexture(gl.GL_TEXTURE_2D, self._textures[i])
            gl.glTexParameteri(gl.GL_TEXTURE_2D, gl.GL_TEXTURE_MIN_FILTER, gl.GL_NEAREST)
            gl.glTexParameteri(gl.GL_TEXTURE_2D, gl.GL_TEXTURE_MAG_FILTER, gl.GL_NEAREST)
            gl.glTexImage2D(
                *(gl.GL_TEXTURE_2D, 0, gl.GL_LUMINANCE8, *greys.shape[::-1], 0),
                *(gl.GL_LUMINANCE, gl.GL_UNSIGNED_BYTE, greys.tobytes()),
            )
            gl.glBegin(gl.GL_QUADS)
            for across, down in (0, 0), (0, 1), (1, 1), (1, 0):
                x, y = box.left + across * box.width, box.top + down * box.height
                gl.glTexCoord2f(across, down)
                # OpenGL's y runs upwards and ours runs downwards, so y is reversed here.
                gl.glVertex2f(2 * x / self.box.width - 1, 1 - 2 * y / self.box.height)
            gl.glEnd()
        gl.glPopAttrib()

    def flip(self) -> None:
        self.window.flip(clearBuffer=False)
        self.stop.flips += 1

    def show(self, picture: Picture) -> None:
        self.draw(picture)
        self.flip()

    def read_back(self, box: Box) -> Greys:
        """Read from the graphics card the grey levels that `draw` has just put in this box."""
        gl, greys = pyglet.gl, np.zeros((box.height, box.width), np.uint8)
        gl.glPixelStorei(gl.GL_PACK_ALIGNMENT, 1)
        area = box.left, self.box.height - box.top - box.height, box.width, box.height
        gl.glReadPixels(*area, gl.GL_GREEN, gl.GL_UNSIGNED_BYTE, greys.ctypes.data)
        return greys[::-1]

    def has_linear_ramp(self) -> bool:
        """Whether the graphics card's gamma table leaves grey levels as they are.

        A table that PsychoPy cannot read is one that it cannot have set, and counts as linear.
        """
        try:
            ramp = self.window.backend.getGammaRamp()
        except OSError, RuntimeError:
            return True
        if ramp is None:
            return True
        ramp = ramp / max(ramp.max(), 1)  # on Windows, PsychoPy gives a linear table as 0 to 257
        return bool(abs(ramp - np.linspace(0, 1, ramp.shape[1])).max() < _LINEAR_RAMP)

    def holding(self, picture: Picture, seconds: float = float("inf")) -> Iterator[None]:
        """Show a picture for `seconds`, yielding often so that the caller can look for presses.

        Raises `SessionStopped` on Escape.
        """
        shown, end = -float("inf"), perf_counter() + seconds
        while True:
            if perf_counter() - shown > _REDRAW_S:
                self.show(picture)
                shown = perf_counter()
            self.inputs.poll()
            yield
            self.stop.check()
            if perf_counter() >= end:
                return
            sleep(POLL_S)

    def choose[T](self, picture: Picture, choices: ResponseMap[T]) -> T:
        """Show the picture until a press matches one of the `choices`, and return its meaning."""
        taken = (self.inputs.take(choices) for _ in self.holding(picture))
        return next(filter(None, taken))[0]

    def text(self, words: str, box: Box, paper: int | None = None) -> dict[Box, Greys]:
        paper = self.background if paper is None else paper
        size_px = self.box.height / 32
        return {box: draw_text(words, box, size_px=size_px, paper=paper, family=self._font)}

    def button(self, label: str, box: Box) -> dict[Box, Greys]:
        return {box: outlined(self.text(label, box)[box])}

    def button_row(self, labels: Sequence[str], y: float) -> dict[Box, Greys]:
        """Buttons from left to right, at the share `y` of the window's height."""
        row: dict[Box, Greys] = {}
        for i, label in enumerate(labels):
            x = 0.5 + 0.2 * (i - (len(labels) - 1) / 2)
            row |= self.button(label, self.box.part(x, y, 0.18, 0.1))
        return row


@contextmanager
def open_screen(
    settings: DisplaySettings, place: ScreenIdentity, background: int, *, windowed: bool
) -> Iterator[Screen]:
    with _needing_a_screen(), working("Starting PsychoPy"):
        from psychopy import logging

        logging.console.setLevel(logging.ERROR)
        from psychopy import visual

    check_font(settings.font)
    size = np.array(place.resolution) * (WINDOWED_SHARE if windowed else 1)
    with stoppable() as stop:
        window = visual.Window(
            size=size.astype(int),
            fullscr=not windowed,
            screen=place.screen,
            allowGUI=windowed,
            title="decision-images",
            checkTiming=False,
            autoLog=False,
        )
        with closing(window):
            systems.apply_workarounds(window)
            screen = Screen(window, place, background, settings.font, stop)
            # Give the window the keyboard's focus, or Escape might go to the terminal.
            window.winHandle.activate()
            # Showing a first frame makes PsychoPy set up the coordinates that `draw` relies on.
            window.flip()
            yield screen


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
