"""Each system's traps. macOS's are recreated here; Windows' are met in scripts/wine.py."""

import sys
from time import sleep
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from experiment.display import systems, window
from experiment.display.inputs import ResponseMap
from experiment.display.presenter import open_presenter
from experiment.study.settings import DisplaySettings
from lab_common.errors import InputError
from tests.display.rig import GEOMETRY, key, modelled_calibration, on_screen, xdotool

KEYS = ResponseMap({}, {"f": "left", "j": "right"})


def plain_screen():
    return window.open_screen(DisplaySettings(), window.find_screen(0), 128, windowed=False)


def presses(screen):
    return [meaning for meaning, _ in iter(lambda: screen.inputs.take(KEYS), None)]


@on_screen
def test_a_held_key_is_one_press():
    with plain_screen() as screen:
        typed = []
        screen.window.winHandle.push_handlers(on_text=typed.append)
        xdotool("keydown", "f")
        for _ in screen.holding({}, 20):
            if len(typed) > 5:
                break
        xdotool("keyup", "f")
        assert len(typed) > 5  # the X server did repeat it
        key("j", "f", "f")
        sleep(0.05)
        assert presses(screen) == ["left", "right", "left", "left"]


@on_screen
def test_a_key_that_macos_cannot_name_is_ignored():
    with plain_screen() as screen:
        screen.window.winHandle.dispatch_event("on_key_press", None, 0)
        key("j")
        assert presses(screen) == ["right"]


@pytest.mark.parametrize(("version", "waits"), [("13.6.1", False), ("14.0", True), ("26", True)])
def test_flips_wait_for_a_display_link_only_where_macos_has_one(version, waits, monkeypatch):
    backend = SimpleNamespace(refreshEventHandlerMacOS=object())
    monkeypatch.setattr(systems, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(systems.platform, "mac_ver", lambda: (version, (), "arm64"))
    systems.apply_workarounds(SimpleNamespace(backend=backend))
    assert hasattr(backend, "refreshEventHandlerMacOS") == waits


@pytest.mark.parametrize(
    ("drawn_px", "flags", "rescaled"),
    [(2880, 0x2000003, True), (2560, 0x2000003, False), (2880, 3, False)],
)
def test_a_mac_is_scaled_unless_it_draws_its_panels_size(drawn_px, flags, rescaled, monkeypatch):
    quartz = SimpleNamespace(
        CGDisplayCopyAllDisplayModes=lambda *_: [(2880, 3), (2560, flags), (1280, 3)],
        CGDisplayCopyDisplayMode=lambda _: (drawn_px, 3),
        CGDisplayModeGetPixelWidth=lambda mode: mode[0],
        CGDisplayModeGetIOFlags=lambda mode: mode[1],
    )
    monkeypatch.setitem(sys.modules, "Quartz", quartz)
    monkeypatch.setattr(systems, "sys", SimpleNamespace(platform="darwin"))
    assert systems.is_rescaled(SimpleNamespace(_cg_display_id=1)) == rescaled


@on_screen
def test_a_scaled_screen_serves_no_session():
    settings = DisplaySettings(**GEOMETRY)
    opening = open_presenter(settings, modelled_calibration(), windowed=False, pilot=False)
    scaled = patch.object(systems, "is_rescaled", return_value=True)
    with scaled, pytest.raises(InputError, match="screen is scaled"), opening:
        pass
