"""Timing a stimulus: how it fades in and out, and when each frame will reach the screen."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter, sleep

import numpy as np

UNSYNCED_HZ = 60.0
POLL_S = 0.001
_TIMED_FLIPS = 24


def raised_cosine(t_s: float, *, rise_s: float, plateau_s: float) -> float:
    """The share of full contrast, from 0 to 1, at `t_s` seconds after the stimulus begins.

    Contrast rises along a cosine for `rise_s`, stays full for `plateau_s`, and falls as it rose.
    This is the paper's modified Hanning window.
    """
    from_edge_s = min(t_s, 2 * rise_s + plateau_s - t_s)
    if from_edge_s <= 0:
        return 0.0
    return 1.0 if from_edge_s >= rise_s else float(1 - np.cos(np.pi * from_edge_s / rise_s)) / 2


@dataclass(frozen=True)
class Refresh:
    hz: float
    """Frames per second: the screen's rate or, if frames do not wait for it (vsync), our own."""
    vsync: bool


def measure_refresh(flip: Callable[[], object]) -> Refresh:
    """Measure the refresh rate, and whether new frames wait for the screen's refresh (vsync).

    `flip` shows one frame. Only with vsync do frames keep their rhythm when each is asked for a
    little late, so that is the test. Their rate alone cannot tell: a slow renderer with no vsync
    may also take 1/60 s.
    """

    def intervals_s(delay_s: float) -> tuple[float, float]:
        """The typical time between frames, and the share of intervals within 10% of the median."""
        times = []
        for _ in range(_TIMED_FLIPS):
            sleep(delay_s)
            flip()
            times.append(perf_counter())
        intervals = np.diff(times)
        median = np.median(intervals)
        regular = abs(intervals - median) <= 0.1 * median
        # A time that is read late lengthens one interval and shortens the next. Such errors cancel
        # in the mean interval, but not in the median.
        return float(intervals[regular].mean()), float(regular.mean())

    intervals_s(0)  # drivers are slow on their first frames
    period_s, steady = intervals_s(0)
    delayed_s, still_steady = intervals_s(0.3 * period_s)
    vsync = abs(delayed_s / period_s - 1) < 0.03 and min(steady, still_steady) > 0.6
    return Refresh(1 / period_s, True) if vsync and period_s < 0.05 else Refresh(UNSYNCED_HZ, False)


class Pacer:
    """Times the frames of one stimulus. Creating it shows the onset frame and starts the clock."""

    def __init__(self, refresh: Refresh, flip: Callable[[], object], poll: Callable[[], object]):
        self._period_s, self._vsync = 1 / refresh.hz, refresh.vsync
        self._flip, self._poll = flip, poll
        self._start = perf_counter()
        flip()
        self.onset = self._last = perf_counter()
        self._flips = self._frame_number = 0

    def next_s(self) -> float:
        """When the next frame will appear, in seconds since the stimulus began."""
        if self._vsync:
            return self._last - self.onset + self._period_s
        # This screen does not hold each frame back until its next refresh (it has no vsync), so
        # the frames are timed by the clock. After a delay, skip the frames that were missed, so
        # that the stimulus does not last longer than it should.
        self._frame_number = 1 + max(
            self._frame_number, int((perf_counter() - self._start) / self._period_s)
        )
        return self._frame_number * self._period_s

    def flip(self) -> None:
        while (
            not self._vsync and perf_counter() < self._start + self._frame_number * self._period_s
        ):
            self._poll()
            sleep(POLL_S)
        self._flip()
        self._last = perf_counter()
        self._flips += 1

    @property
    def duration_s(self) -> float:
        return self._last - self.onset

    @property
    def dropped_frames(self) -> int:
        """How many times since the stimulus began a new frame was due, but none was shown."""
        return max(0, round(self.duration_s / self._period_s) - self._flips)
