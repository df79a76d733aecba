import os
import sys
from threading import Thread
from time import sleep
from unittest.mock import patch

import pytest

from experiment.display.dialog import choose_subject
from lab_common.errors import InputError
from tests.display.rig import key, on_screen, xdotool

KNOWN = {"S01": "training block 3", "S02": "test block 1"}


def answered(known, keys):
    """There is no window manager, so the dialog is given the focus by hand."""

    def type_in():
        xdotool("search", "--sync", "--onlyvisible", "--name", "^decision-images$", "windowfocus")
        while QApplication.focusWindow() is None:
            sleep(0.02)
        key(*keys.split())

    from PyQt6.QtWidgets import QApplication

    user = Thread(target=type_in, daemon=True)
    user.start()
    try:
        return choose_subject(known)
    finally:
        user.join()


@on_screen
def test_picking_typing_and_cancelling():
    assert answered(KNOWN, "Down Down Tab Return") == ("S02", False)
    assert answered(KNOWN, "End Tab S 0 3 Tab space Return") == ("S03", True)
    assert answered(KNOWN, "Return Escape") is None  # OK waits for a choice


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux can the screen be taken away")
def test_no_screen_is_a_plain_error():
    no_screen = patch.dict(os.environ, DISPLAY="", QT_QPA_PLATFORM="xcb")
    with no_screen, pytest.raises(InputError, match="--subject"):
        choose_subject(KNOWN)
