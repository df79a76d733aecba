"""Touches, clicks and keys.

Every press is put in a queue, as checking now and then what is held down would miss quick taps.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from experiment.display.geometry import Box
from experiment.display.stopping import Stop
from lab_common.errors import InputError, suggest

PAUSE_KEY = "p"


@dataclass(frozen=True)
class Press:
    time: float
    key: str = ""
    position: tuple[float, float] | None = None


@dataclass(frozen=True)
class ResponseMap[T]:
    """What a touch in each zone, and each key, means."""

    zones: Mapping[Box, T]
    keys: Mapping[str, T]

    def meaning(self, press: Press) -> T | None:
        if press.position is None:
            return self.keys.get(press.key)
        return next((it for zone, it in self.zones.items() if zone.holds(*press.position)), None)


def key_name(symbol: str) -> str:
    """Our name for a key that pyglet calls `symbol`. Both `_1` and `NUM_1` become "1"."""
    return symbol.lower().removeprefix("num_").lstrip("_").replace("enter", "return")


def check_distinct(keys: tuple[str, ...]) -> None:
    """Refuse keys that some system reports as one, as every answer would then be the same side."""
    names = [key_name(name) for name in keys]
    if "rshift" in names:
        raise InputError(
            "Windows reports the right shift key as the left one, so 'rshift' cannot be in "
            'response_keys. Choose others, such as ["lctrl", "rctrl"] or ["f", "j"].'
        )
    if len(set(names)) < len(names):
        raise InputError(
            f"In response_keys, {' and '.join(keys)} count as one key. Choose two different ones."
        )


def check_known(keys: tuple[str, ...]) -> None:
    """Refuse response keys that pyglet never reports, or that are kept for stopping and pausing.

    pyglet has several names for some keys, but reports only one. Call this with a window open.
    """
    from pyglet.window import key

    reported = {
        key_name(name)
        for name, symbol in vars(key).items()
        if isinstance(symbol, int) and key.symbol_string(symbol) == name
    }
    for name in keys:
        if key_name(name) not in (free := reported - {"escape", PAUSE_KEY}):
            raise InputError(
                f"'{name}' is unknown or reserved, so it cannot be in response_keys. "
                + suggest(name, sorted(n for n in free if len(n) == 1 or n in ("left", "right")))
            )


class Inputs:
    """Collects a window's touches, clicks and key presses.

    pyglet calls the `on_...` methods. Each returns True, which stops PsychoPy from handling the
    same event too.
    """

    def __init__(self, handle: Any, scale: float, stop: Stop) -> None:
        self._handle, self._scale, self._stop = handle, scale, stop
        self._presses: list[Press] = []
        self._last_time = -float("inf")
        self.double_tap_s = 0.0
        self.pause = False
        handle.push_handlers(self)

    def poll(self) -> None:
        self._handle.dispatch_events()

    def discard(self) -> None:
        self.poll()
        self._presses.clear()

    def take[T](self, choices: ResponseMap[T]) -> tuple[T, float] | None:
        """The meaning and time of the first waiting press that is one of the `choices`, or None."""
        self.poll()
        while self._presses:
            press = self._presses.pop(0)
            if (meaning := choices.meaning(press)) is not None:
                return meaning, press.time
        return None

    def _queue(self, press: Press) -> None:
        if press.time - self._last_time >= self.double_tap_s:
            self._last_time = press.time
            self._presses.append(press)

    def on_mouse_press(self, x: int, y: int, *_: int) -> bool:
        # Hide the pointer, which would otherwise rest on a face. Moving the mouse shows it again.
        self._handle.set_mouse_visible(False)
        position = x * self._scale, (self._handle.height - y) * self._scale
        self._queue(Press(perf_counter(), position=position))
        return True

    def on_mouse_motion(self, *_: int) -> bool:
        self._handle.set_mouse_visible(True)
        return True

    def on_key_press(self, symbol: int | None, _modifiers: int) -> bool:
        from pyglet.window.key import symbol_string

        # On macOS, a letter from a non-Latin keyboard layout has no key symbol. Ignore it.
        if symbol is None:
            return True
        name = key_name(symbol_string(symbol))
        if name == "escape":
            self._stop.request()
        elif name == PAUSE_KEY:
            self.pause = True
        else:
            self._queue(Press(perf_counter(), key=name))
        return True

    def on_text(self, text: str) -> bool:
        """Queue the character that was typed, which depends on the keyboard's layout.

        It is stored in quotes (its `repr`), so that it cannot be confused with a key's name.
        """
        self._presses.append(Press(perf_counter(), key=repr(text)))
        return True

    def on_close(self) -> bool:
        self._stop.request()
        return True
