"""A live run's state and journal. A full disk delays entries, and never stops the rig."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from acquisition.errors import StoreError
from acquisition.run.status import Problem
from acquisition.store.journal import Journal
from acquisition.store.states import NEXT_STATES, State

logger = logging.getLogger(__name__)


class RunLog:
    def __init__(self, journal: Journal, on_change: Callable[[], None]) -> None:
        self._journal, self._on_change = journal, on_change
        self._unwritten: deque[Callable[[], object]] = deque()
        self._lock = threading.RLock()
        self.state = journal.state()
        self.cause: Problem | None = None

    def append(self, event: str, /, **details: Any) -> None:
        self._write(partial(self._journal.append, event, **details))

    def change_state(self, state: State, cause: Problem | None = None) -> None:
        """Does nothing once the run is cancelled, for a thread that was stuck until after that."""
        with self._lock:
            if self.state == "cancelled":
                return
            if state not in NEXT_STATES[self.state]:
                raise AssertionError(f"{self.state} cannot become {state}")
            details = cause.model_dump() if cause else {}
            self._write(partial(self._journal.change_state, state, **details))
            self.state, self.cause = state, cause
        self._on_change()

    def follow_journal(self) -> None:
        """Takes up the states that the daemon writes, such as `completed`."""
        with self._lock:
            if not self._unwritten:
                self.state = self._journal.state()

    def flush(self) -> None:
        """Raises while entries still cannot be written."""
        with self._lock:
            while self._unwritten:
                self._unwritten[0]()
                self._unwritten.popleft()

    def _write(self, entry: Callable[[], object]) -> None:
        with self._lock:
            self._unwritten.append(entry)
            try:
                self.flush()
            except StoreError as error:
                logger.error("%s", error)
