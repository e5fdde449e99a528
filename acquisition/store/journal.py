"""A run's append-only history, one JSON object a line. docs/data-format.md lists the events."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from acquisition.errors import ConflictError
from acquisition.store.durable import storing
from acquisition.store.states import NEXT_STATES, State

Entry = dict[str, Any]


def utc_now() -> datetime:
    return datetime.now(UTC)


class Journal:
    """Safe to append to from several threads and processes."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def entries(self, event: str | None = None) -> list[Entry]:
        entries = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            with suppress(ValueError):  # a power cut or a full disk can leave half a line
                entries.append(json.loads(line))
        return [entry for entry in entries if event in (None, entry["event"])]

    def state(self) -> State:
        changes = self.entries("state")
        state: State = changes[-1]["state"] if changes else "interrupted"
        return state

    def append(self, event: str, /, **details: Any) -> Entry:
        with self._locked():
            return self._append(event, details)

    def change_state(self, state: State, /, **details: Any) -> Entry:
        """Refuses a change that the table forbids. The first state may be any."""
        with self._locked():
            changes = self.entries("state")
            if changes and state not in NEXT_STATES[changes[-1]["state"]]:
                raise ConflictError(
                    "wrong_state", f"A run that is {changes[-1]['state']} cannot become {state}."
                )
            return self._append("state", {"state": state, **details})

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with storing(self.path), FileLock(self.path.with_name(".journal.lock"), timeout=30):
            yield

    def _append(self, event: str, details: Entry) -> Entry:
        entry = {"time": utc_now().isoformat(timespec="milliseconds"), "event": event, **details}
        with self.path.open("a+b") as file:
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    file.write(b"\n")
            file.write(json.dumps(entry).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        return entry
