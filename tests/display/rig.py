"""A virtual screen, a finger and an eye, for the window's tests and benchmarks."""

import importlib
import inspect
import os
import subprocess
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from PIL import ImageGrab

from experiment.calibration.sources import from_readings
from experiment.display import timing
from experiment.display.participant import open_participant
from experiment.study.settings import DisplaySettings, TextSettings
from experiment.tasks.person import OTHER_SIDE
from stimuli.stimulus_set import StimulusSet

QUICK = {"fixation_s": 0.02, "rise_s": 0.03, "plateau_s": 0.04, "double_tap_s": 0}
GEOMETRY = {"screen_width_cm": 30, "viewing_distance_cm": 57}


@contextmanager
def virtual_screen(size="800x600"):
    """Yields the DISPLAY of a new Xvfb."""
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-screen",
        "0",
        f"{size}x24",
        "-noreset",
        "-nolisten",
        "tcp",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def set_environment(variables):
    os.environ.update(variables)


def xdotool(*words):
    subprocess.run(["xdotool", *map(str, words)], check=True, timeout=60)


def tap(*points):
    """Press and release with no time between, and move off at once."""
    words = [w for x, y in points for w in ("mousemove", x, y, "mousedown", 1, "mouseup", 1)]
    xdotool(*words, "mousemove", 400, 5)


def key(*names):
    xdotool("key", "--delay", 0, *names)


def grab(box=None):
    """Grey levels as the X server holds them, so that no code of ours reads them back."""
    greys = np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))[..., 1]
    return greys if box is None else greys[box.top :, box.left :][: box.height, : box.width]


def modelled_cd_m2(greys):
    """A screen that follows the sRGB standard, from 0.3 to 120 cd/m². It is no power law."""
    x = np.asarray(greys) / 255
    return 0.3 + 119.7 * np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)


def modelled_calibration():
    greys = np.arange(0.0, 256, 15)
    return from_readings(greys, modelled_cd_m2(greys), "readings")


def lopsided_stimuli():
    """Two blobs in the mean face and two in the axis, so that any turn or mirror shows."""
    y, x = np.mgrid[:256, :256]

    def blob(row, column):
        return np.exp(-((y - row) ** 2 + (x - column) ** 2) / 500)

    axis = blob(128, 190) - blob(200, 70)
    mean_face = 0.5 + 0.3 * (blob(60, 80) - blob(170, 140))
    return StimulusSet(mean_face, {"svm": axis / np.linalg.norm(axis)})


def pair(level=2.5, male_side="left"):
    stimuli = lopsided_stimuli()
    sides = {male_side: level, OTHER_SIDE[male_side]: -level}
    return {side: stimuli.stimulus("svm", signed) for side, signed in sides.items()}


class Watcher:
    """Acts after each flip of a real window, according to what that flip has shown."""

    def __init__(self, screen):
        self.screen, self.picture, self.script = screen, {}, []
        self.each = lambda: None
        draw, flip = screen.draw, screen.flip

        def watched_draw(picture):
            self.picture = picture
            draw(picture)

        def watched_flip():
            flip()
            self.each()
            if self.script and self.script[0][0]():
                self.script.pop(0)[1]()

        screen.draw, screen.flip = watched_draw, watched_flip

    def when(self, condition, action=lambda: None):
        """Steps run in order, at most one to a flip."""
        self.script.append((condition, action))


class SessionWatcher(Watcher):
    def __init__(self, participant):
        super().__init__(participant.presenter.screen)
        self.layout = participant.presenter.layout
        self.left, self.right = (self.layout.face(side).centre for side in ("left", "right"))

    def stimulus(self):
        return self.layout.face("left") in self.picture or self.layout.single_face in self.picture

    def fixation(self):
        return any(box.width < 40 for box in self.picture)

    def blank(self):
        return not self.picture

    def buttons(self):
        """Those in a row below the middle, from left to right."""
        height = self.screen.box.height
        return [b.centre for b in self.picture if b.height == height // 10 and b.top > height / 2]

    def after_onset(self, action):
        self.when(self.stimulus)  # a press is dropped until the onset frame is up
        self.when(lambda: True, action)


@contextmanager
def session(*, pilot=False, windowed=False, **settings):
    with open_participant(
        DisplaySettings(**QUICK | GEOMETRY | settings),
        TextSettings(),
        modelled_calibration(),
        windowed=windowed,
        pilot=pilot,
        seed=0,
    ) as participant:
        yield participant, SessionWatcher(participant)


class VirtualClock:
    """Time that passes only in `sleep`, so that a busy machine cannot change a result."""

    time = 0.0

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds


def on_screen(test):
    """Run a test's body, with its other fixtures, in the process of the `at_screen` fixture."""
    names = list(inspect.signature(test).parameters)

    def run(at_screen, request):
        fixtures = map(request.getfixturevalue, names)
        at_screen(_call_body, test.__module__, test.__name__, *fixtures)

    run.body = test
    return run


def _call_body(module, name, *arguments):
    getattr(importlib.import_module(module), name).body(*arguments)


def instant_taps(count):
    """Answer trials by taps of no duration, anywhere on a face. Returns sides sent and got."""
    from Xlib import X
    from Xlib.display import Display
    from Xlib.ext.xtest import fake_input

    rng, server = np.random.default_rng(0), Display()
    sent, answered = rng.choice(["left", "right"], count).tolist(), []

    def tap_then_cross(box):
        x, y = np.add((box.left, box.top), rng.integers(box.width, size=2))
        fake_input(server, X.MotionNotify, x=int(x), y=int(y))
        fake_input(server, X.ButtonPress, 1)
        fake_input(server, X.ButtonRelease, 1)
        fake_input(server, X.MotionNotify, x=watch.screen.box.width - int(x), y=int(y))
        server.sync()

    brief = {"fixation_s": 0, "rise_s": 0, "plateau_s": 0.01, "viewing_distance_cm": 20}
    with session(pilot=True, **brief) as (participant, watch):
        clock, images = VirtualClock(), pair(1)
        with patch.multiple(timing, perf_counter=clock.now, sleep=clock.sleep):
            for side in sent:
                watch.after_onset(lambda side=side: tap_then_cross(watch.layout.face(side)))
                answered.append(participant.choose_side(images).side)
    server.close()
    return sent, answered
