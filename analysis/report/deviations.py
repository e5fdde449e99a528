"""What a reader must know from a run's journal."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

from acquisition.config.loading import StrictModel
from acquisition.store.journal import Entry

_NOTABLE_STATES = ("paused", "holding", "failed", "cancelled", "interrupted")
_REVIEW_VERBS = {"exclude": "Excluded", "restore": "Restored", "correct": "Corrected by hand"}


class Deviation(StrictModel):
    time: datetime
    where: str
    what: str
    actor: str | None


def read_deviations(journal: list[Entry]) -> list[Deviation]:
    return [
        Deviation(
            time=datetime.fromisoformat(entry["time"]).astimezone(UTC),
            where=_where(entry),
            what=what,
            actor=entry.get("actor"),
        )
        for entry, following in pairwise([*journal, {}])
        if not _is_routine_vent(entry, following)
        for what in _describe(entry)
    ]


def _is_routine_vent(entry: Entry, following: Entry) -> bool:
    """Every run lets its worms go when the imaging is done."""
    return entry.get("name") == "vented" and following.get("state") == "analyzing"


def _where(entry: Entry) -> str:
    parts = [f"{key} {entry[key]}" for key in ("field", "trap") if entry.get(key) is not None]
    return ", ".join([entry["well"], *parts]) if entry.get("well") else ""


def _describe(entry: Entry) -> Iterator[str]:
    flags = ", ".join(entry.get("flags") or ()).replace("_", " ")
    message = entry.get("message") or str(entry.get("code") or "").replace("_", " ")
    match entry["event"]:
        case "state" if entry["state"] in _NOTABLE_STATES:
            yield f"Run {entry['state']}. {message}".strip()
        case "action" if entry["action"] != "start":
            yield f"Asked to {entry['action']}."
        case "loaded" if entry.get("stopped_early"):
            yield f"Loading was ended early, after {entry.get('cycles')} cycles."
        case "field" if flags:
            yield f"Kept although flagged: {flags}."
        case "attempt":
            yield f"Attempt {entry.get('attempt', 1)} was set aside: {flags or message}."
        case "fault" | "deviation":
            yield message
        case "pressure":
            yield f"Pressure: {message or entry.get('name')}"
        case "plate_map":
            yield f"The plate map was added or replaced ({len(entry['entries'])} wells)."
        case "review":
            verb = _REVIEW_VERBS[entry["change"]]
            yield f"{verb}: {entry['reason']}" if entry.get("reason") else f"{verb}."
