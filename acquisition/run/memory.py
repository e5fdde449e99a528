"""What the rig remembers from one run, or one process, to the next."""

from pathlib import Path

from acquisition.config.loading import StrictModel
from acquisition.store.durable import storing, write_file


class Remembered(StrictModel):
    mounted_run: str | None = None
    """The run whose chip is under the gasket: any hold is that run's."""
    gfp_counts_per_ms: float | None = None
    """The brightest fluorescence of the last chip."""


class RigMemory:
    def __init__(self, state_folder: Path) -> None:
        self._path = state_folder / "memory.json"
        stored = self._path.read_bytes() if self._path.exists() else b"{}"
        self.now = Remembered.model_validate_json(stored)

    def update(self, **changes: object) -> None:
        changed = self.now.model_copy(update=changes)
        with storing(self._path):
            write_file(self._path, changed.model_dump_json())
        self.now = changed
