"""The window under Windows' own messages. `python scripts/wine.py` runs these on Linux."""

import ctypes
import subprocess
import sys
from ctypes.wintypes import HWND, LPARAM, POINT, RECT
from pathlib import Path
from time import monotonic, sleep

import numpy as np
import pandas as pd
import pytest

from experiment.display.geometry import Box
from experiment.display.inputs import ResponseMap
from experiment.display.window import find_screen, open_screen
from experiment.study.settings import DisplaySettings
from tests.display.rig import QUICK

pytestmark = [
    pytest.mark.skipif(sys.platform != "win32", reason="needs Windows, or scripts/wine.py"),
    pytest.mark.filterwarnings("default"),  # PsychoPy is imported in this process
]
LAUNCHER = Path(__file__).parents[2] / "run_experiment.py"
FINGER_MOVES, FINGER_LANDS, FINGER_LIFTS = 0x245, 0x246, 0x247
KEY_DOWN, WAS_DOWN, ESCAPE = 0x100, 1 << 30, 0x1B
user32 = ctypes.WinDLL("user32") if sys.platform == "win32" else None


def on_desktop(view, x, y):
    point = POINT(x, y)
    user32.ClientToScreen(view, ctypes.byref(point))
    return point.x, point.y


def touch(view, x, y, messages=(FINGER_LANDS, FINGER_LIFTS)):
    x, y = on_desktop(view, x, y)
    for message in messages:
        user32.SendMessageW(view, message, 1, LPARAM(y << 16 | x & 0xFFFF))


def click(view, x, y):
    user32.SetCursorPos(*on_desktop(view, x, y))
    for down_then_up in 2, 4:
        user32.mouse_event(down_then_up, 0, 0, 0, None)


def test_pixels_touches_and_held_keys_in_a_window():
    with open_screen(DisplaySettings(), find_screen(0), 128, windowed=True) as screen:
        awareness = ctypes.c_int()
        ctypes.windll.shcore.GetProcessDpiAwareness(None, ctypes.byref(awareness))
        assert awareness.value == 2

        box, noise = Box(40, 30, 5, 7), np.random.default_rng(0).integers(256, size=(7, 5))
        screen.draw({box: noise.astype(np.uint8)})
        assert np.array_equal(screen.read_back(box), noise)

        handle, choices = screen.window.winHandle, ResponseMap({box: "touch"}, {"f": "key"})
        touch(HWND(handle._view_hwnd), *box.centre, [FINGER_LANDS])
        assert screen.inputs.take(choices)[0] == "touch"
        touch(HWND(handle._view_hwnd), *box.centre, [FINGER_MOVES, FINGER_LIFTS])
        assert screen.inputs.take(choices) is None

        for state in 0, WAS_DOWN, WAS_DOWN:
            user32.SendMessageW(HWND(handle._hwnd), KEY_DOWN, ord("F"), LPARAM(state))
        assert screen.inputs.take(choices)[0] == "key"
        assert screen.inputs.take(choices) is None


def test_a_full_screen_pilot_takes_clicks_and_touches_and_stops_at_escape(study):
    lines = [f"{name} = {value}" for name, value in QUICK.items()]
    (study / "study.toml").write_text("\n".join(["[display]", *lines]))
    deadline = monotonic() + 180

    def sides():
        logs = [log for log in study.glob("subjects/*/*_trials.csv") if log.stat().st_size]
        return [side for log in logs for side in pd.read_csv(log).response_side]

    def wait():
        assert process.poll() is None
        assert monotonic() < deadline
        sleep(0.1)

    with subprocess.Popen([sys.executable, LAUNCHER, "--pilot", "--study", study]) as process:
        try:
            while not (window := HWND(user32.FindWindowW(None, "decision-images"))):
                wait()
            view, area = HWND(user32.FindWindowExW(window, None, None, None)), RECT()
            user32.GetClientRect(view, ctypes.byref(area))
            box = Box(0, 0, area.right, area.bottom)
            for press, side, x in (click, "left", 0.4), (touch, "right", 0.6):
                while sides().count(side) < 5:
                    press(view, *box.part(0.5, 0.92, 0, 0).centre)  # Continue
                    press(view, *box.part(x, 0.5, 0, 0).centre)
                    wait()
            user32.PostMessageW(window, KEY_DOWN, ESCAPE, 0)
            assert process.wait(30) == 0
        finally:
            process.kill()
    assert sides() == sorted(sides())
