"""All that differs between Linux, Windows and macOS, where PsychoPy and pyglet leave a gap."""

import ctypes
import platform
import subprocess
import sys
from typing import Any

_PER_MONITOR_DPI_AWARE = 2
_WM_POINTERUPDATE, _WM_POINTERDOWN, _WM_POINTERUP = 0x245, 0x246, 0x247
_TOUCH_FEEDBACK_TYPES = range(1, 12)
_NATIVE_MODE_FLAG = 0x02000000


def computer_name() -> str:
    if sys.platform == "darwin":  # a Mac's host name changes with the network that it is on
        command = ["/usr/sbin/scutil", "--get", "ComputerName"]
        return subprocess.check_output(command, encoding="utf-8").strip()
    return platform.node()


def use_device_pixels() -> None:
    """Tell Windows not to stretch the window on a screen that has desktop scaling.

    Windows obeys only a program's first such request. If the dialog opened first, Qt has already
    made one, but it too asks for each monitor's real pixels.
    """
    if sys.platform == "win32":
        ctypes.windll.shcore.SetProcessDpiAwareness(_PER_MONITOR_DPI_AWARE)


def is_rescaled(screen: Any) -> bool:
    """Whether macOS draws pyglet's `screen` at one size, and resamples that to fit the panel."""
    if sys.platform != "darwin":
        return False
    import Quartz

    display, width_px = screen._cg_display_id, Quartz.CGDisplayModeGetPixelWidth
    native_widths_px = [
        width_px(mode)
        for mode in Quartz.CGDisplayCopyAllDisplayModes(display, None)
        if Quartz.CGDisplayModeGetIOFlags(mode) & _NATIVE_MODE_FLAG
    ]
    drawn_px = width_px(Quartz.CGDisplayCopyDisplayMode(display))
    return bool(native_widths_px) and drawn_px not in native_widths_px


def apply_workarounds(window: Any) -> None:
    """Apply this operating system's workarounds to a PsychoPy window, before it shows a frame."""
    if sys.platform == "win32":
        _press_when_the_finger_lands(window.winHandle)
    elif sys.platform == "darwin":
        _drop_missing_display_link(window.backend)
    else:
        _tell_repeats_from_presses(window.winHandle)


def _drop_missing_display_link(backend: Any) -> None:
    """Before macOS 14, stop PsychoPy from waiting at each frame for a signal that never comes.

    The signal is from the display link, a timer tied to the screen's refresh, which those versions
    lack.
    """
    if int(platform.mac_ver()[0].partition(".")[0]) < 14:
        vars(backend).pop("refreshEventHandlerMacOS", None)


def _tell_repeats_from_presses(handle: Any) -> None:
    """Ask the X server to make a held key's repeats distinguishable from new presses.

    The X server runs the screen and keyboard on Linux. pyglet makes this request only on its first
    connection to the server, and PsychoPy opens a second one.
    """
    from pyglet.window.xlib import XkbSetDetectableAutoRepeat

    XkbSetDetectableAutoRepeat(handle.display._display, 1, None)


if sys.platform == "win32":

    def _press_when_the_finger_lands(handle: Any) -> None:
        """Report a touch as a mouse press as soon as the finger lands.

        By default, Windows reports the click only when the finger lifts, and draws a circle there.
        """
        from ctypes.wintypes import BOOL, HWND, POINT

        from pyglet.window.mouse import LEFT

        user32, view = ctypes.WinDLL("user32"), HWND(handle._view_hwnd)

        def on_pointer(message: int, _pointer: int, location: int) -> int:
            if message == _WM_POINTERDOWN:
                point = POINT(*handle._get_location(location))
                user32.ScreenToClient(view, ctypes.byref(point))
                handle.dispatch_event("on_mouse_press", point.x, handle.height - point.y, LEFT, 0)
            # Tell Windows that the touch is dealt with, so that it sends no click as well.
            return 0

        for message in _WM_POINTERUPDATE, _WM_POINTERDOWN, _WM_POINTERUP:
            handle._view_event_handlers[message] = on_pointer
        if not hasattr(user32, "SetWindowFeedbackSetting"):  # the function is missing under Wine
            return
        off = BOOL(False)
        for feedback in _TOUCH_FEEDBACK_TYPES:
            user32.SetWindowFeedbackSetting(
                view, feedback, 0, ctypes.sizeof(off), ctypes.byref(off)
            )
