"""Sends what a run folder holds beside its plate: the journal, analyses, reports and so on."""

import re
from contextlib import nullcontext
from itertools import groupby

from acquisition.errors import ConflictError, StoreError
from acquisition.store.field_reader import Turn
from acquisition.store.journal import utc_now
from acquisition.store.run_folder import RunFolder
from analysis.transfer.copying import ensure_copy, in_parallel, local_files
from analysis.transfer.location import Location, UnreachableError

_VERSION_FILE = re.compile(r"(analysis/\d+/)version\.json")


class RecordSender:
    """The copy may have been analysed or reviewed where it lies. None of that is overwritten."""

    def __init__(
        self, run: RunFolder, far: Location, sent: dict[str, str], turn: Turn = nullcontext
    ) -> None:
        """`sent` holds the stamps of the files that are there, and is kept up to date."""
        self._run, self._far, self._sent, self._turn = run, far, sent, turn
        self.files_sent = 0
        self.repaired: list[str] = []
        self.problems: list[str] = []

    def changed(self, recheck: bool = False) -> dict[str, str]:
        # `removed` is about this machine's pixels: the copy keeps its own.
        stamps = local_files(self._run.path, skip=(self._run.plate_folder.name, "removed"))
        return {n: stamp for n, stamp in stamps.items() if recheck or self._sent.get(n) != stamp}

    def send_identity(self) -> None:
        """Also finds out early whether the far end answers."""
        if self._is_another("run.json"):
            raise ConflictError(
                "archive_conflict", f"{self._far} holds a different run.", "Name another place."
            )
        if "run.json" not in self._sent:
            self._send("run.json", self.changed()["run.json"], None)

    def send(self, recheck: bool = False) -> None:
        due = self.changed(recheck)
        for version in filter(None, map(_VERSION_FILE.fullmatch, list(due))):
            if self._is_another(version[0]):
                due = {name: due[name] for name in due if not name.startswith(version[1])}
                self.problems.append(
                    f"{self._far}/{version[1]} is a different analysis, so this one was not sent. "
                    "Give one of the two folders an unused number."
                )
        sizes = self._far.sizes() if recheck else {}
        for _, names in groupby(sorted(due, key=_wave), _wave):
            in_parallel(lambda name: self._send(name, due[name], sizes.get(name)), names)

    def _is_another(self, name: str) -> bool:
        """For a file that is written once. If it was sent from here, a difference is damage."""
        theirs = self._far.read(name)
        return name not in self._sent and theirs not in (None, (self._run.path / name).read_bytes())

    def _send(self, name: str, stamp: str, far_size: int | None) -> None:
        path = self._run.path / name
        try:
            with self._turn():
                is_needed = not name.endswith(".jsonl") or self._make_way_for_log(name)
                if is_needed and ensure_copy(self._far, name, path, far_size):
                    self.files_sent += 1
                    if self._sent.get(name) == stamp:
                        self.repaired.append(name)
            self._sent[name] = stamp
        except UnreachableError:
            raise
        except (StoreError, OSError) as error:
            if path.exists():
                self.problems.append(str(error))

    def _make_way_for_log(self, name: str) -> bool:
        """False if the log there already has every line of this one."""
        ours, theirs = (self._run.path / name).read_bytes(), self._far.read(name)
        if theirs is not None and theirs.startswith(ours):
            return False
        if theirs and not ours.startswith(theirs):
            self._far.write(f"{name}.before-{utc_now():%Y%m%d-%H%M%S}", len(theirs), [theirs])
        return True


def _wave(name: str) -> int:
    """A file that says "this is done" goes after what it speaks of."""
    if name == "journal.jsonl":
        return 3
    if name.endswith(("/result.json", "/zarr.json")):
        return 2
    return 0 if _VERSION_FILE.fullmatch(name) else 1
