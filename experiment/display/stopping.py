"""Escape, Ctrl-C and SIGTERM ask a window to stop. One that is stuck is then ended by force."""

import os
import select
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Event, Thread

from experiment.tasks.person import SessionStopped
from lab_common.notices import warn

STUCK_S = 5.0
_POLL_S = 0.2
_SIGNALS = signal.SIGINT, signal.SIGTERM


class Stop:
    def __init__(self) -> None:
        self.requested = False
        self.flips = 0
        """How many frames the window has shown. While this count rises, the window is not stuck."""

    def request(self, *_: object) -> None:
        self.requested = True

    def check(self) -> None:
        if self.requested:
            raise SessionStopped


@contextmanager
def stoppable() -> Iterator[Stop]:
    """Turn Ctrl-C and SIGTERM into requests to stop, so that neither cuts a log's row in half."""
    stop, closed = Stop(), Event()
    with ExitStack() as stack:
        # Python cannot run a signal handler while the graphics driver hangs. So each signal is also
        # written to this socket, where the watchdog thread sees it at once.
        signals, wakeup = map(stack.enter_context, socket.socketpair())
        wakeup.setblocking(False)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(wakeup.fileno()))
        for number in _SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, stop.request))
        watchdog = Thread(target=_end_if_stuck, args=(stop, signals, closed), daemon=True)
        watchdog.start()
        stack.callback(watchdog.join)
        stack.callback(wakeup.send, b"\0")
        stack.callback(closed.set)
        yield stop


def _end_if_stuck(stop: Stop, signals: socket.socket, closed: Event) -> None:
    """After a request to stop, end the process if the window shows no frame for `STUCK_S`."""
    while not (stop.requested or closed.is_set()):
        if select.select([signals], [], [], _POLL_S)[0] and signals.recv(1)[0] in _SIGNALS:
            stop.request()
    flips = stop.flips
    while not closed.wait(STUCK_S):
        if stop.flips == flips:
            warn("The window was stuck, and has been ended. Saved trials are kept.", kind="Error")
            os._exit(1)
        flips = stop.flips
