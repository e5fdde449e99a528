"""Time as the rig sees it."""

import threading
import time
from collections.abc import Callable

Sleep = Callable[[float], None]
"""Waits for that many seconds. A run passes one that raises when it is cancelled."""


class Clock:
    """Real, monotonic time."""

    def now_s(self) -> float:
        return time.perf_counter()

    def sleep(self, duration_s: float) -> None:
        if duration_s > 0:
            time.sleep(duration_s)

    def sleep_until(self, time_s: float) -> None:
        self.sleep(time_s - self.now_s())


class VirtualClock(Clock):
    """Time that passes only while someone sleeps, so a busy machine cannot disturb a cadence."""

    def __init__(self) -> None:
        self._now_s = 0.0
        self._lock = threading.Lock()

    def now_s(self) -> float:
        return self._now_s

    def sleep(self, duration_s: float) -> None:
        with self._lock:
            self._now_s += max(duration_s, 0.0)
