"""Windows that hang, in real processes."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.display.rig import key

PREAMBLE = """
import ctypes, time, types
from experiment.display import stopping, window
from experiment.study.settings import DisplaySettings
stopping.STUCK_S = 1
"""
# What PsychoPy does on a Mac whose display link never calls.
ENDLESS_FLIP = """
with window.open_screen(DisplaySettings(), window.find_screen(0), 128, windowed=False) as screen:
    screen.window.backend.refreshEventHandlerMacOS = types.SimpleNamespace()
    print(flush=True)
    screen.flip()
"""
HUNG_DRIVER = """
with stopping.stoppable():
    lock, mutex = ctypes.CDLL(None).pthread_mutex_lock, ctypes.create_string_buffer(64)
    lock(mutex)
    print(flush=True)
    lock(mutex)
"""
LONG_STIMULUS = """
with window.open_screen(DisplaySettings(), window.find_screen(0), 128, windowed=False) as screen:
    print(flush=True)
    while not screen.stop.requested:
        time.sleep(0.01)
    for _ in range(25):
        screen.flip()
        time.sleep(0.1)
"""


@pytest.mark.parametrize(
    ("code", "how", "is_stuck"),
    [
        (ENDLESS_FLIP, "Escape", True),
        (HUNG_DRIVER, "Ctrl-C", True),
        (LONG_STIMULUS, "Ctrl-C", False),
    ],
    ids=["endless flip", "hung driver", "long stimulus"],
)
def test_only_a_stuck_window_is_ended_by_force(code, how, is_stuck, display, monkeypatch):
    monkeypatch.setenv("DISPLAY", display)
    command, pipe = [sys.executable, "-c", PREAMBLE + code], subprocess.PIPE
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=pipe, stderr=pipe) as run:
        try:
            run.stdout.readline()
            if how == "Escape":
                key("Escape")
            else:
                run.send_signal(signal.SIGINT)
            errors = run.communicate(timeout=30)[1]
        finally:
            run.kill()
    assert (run.returncode, b"was stuck" in errors) == (int(is_stuck), is_stuck), errors
