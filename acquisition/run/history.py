"""What a run's journal says is done, and what is left."""

from collections import Counter

from acquisition.store.journal import Entry
from acquisition.store.records import FieldKey
from acquisition.store.run_folder import RunFolder

LOADED_AGAIN = "loaded_again"


def _is_reloading(entry: Entry) -> bool:
    return bool(entry["event"] == "deviation" and entry["code"] == LOADED_AGAIN)


def is_loaded(run: RunFolder) -> bool:
    marks = [e for e in run.journal.entries() if e["event"] == "loaded" or _is_reloading(e)]
    return bool(marks) and marks[-1]["event"] == "loaded"


def flagged_fields(run: RunFolder) -> list[FieldKey]:
    """By the fields' own records, since a crash can come between a landing and its entry."""
    return [key for key in run.stored_fields() if run.field_record(key).flags]


def attempts_made(run: RunFolder) -> Counter[FieldKey]:
    entries = (e for e in run.journal.entries() if e["event"] in ("attempt", "field"))
    return Counter(FieldKey(entry["well"], entry["field"]) for entry in entries)


def record_reloading(run: RunFolder, wells: set[str], actor: str) -> None:
    ordered = [well for well in run.record.wells if well in wells]
    run.journal.append(
        "deviation",
        code=LOADED_AGAIN,
        message=f"The hold was lost. Loaded again to image {', '.join(ordered)} whole.",
        actor=actor,
        wells=ordered,
    )


def withdraw_reloaded_wells(run: RunFolder) -> None:
    """Their worms change traps, so old and new fields together could count one twice."""
    reloadings = [entry for entry in run.journal.entries() if _is_reloading(entry)]
    for key in run.stored_fields() if reloadings else []:
        if key.well in reloadings[-1]["wells"]:
            run.withdraw(key)


def journal_unrecorded_landings(run: RunFolder) -> None:
    recorded = {(e["well"], e["field"], e["attempt"]) for e in run.journal.entries("field")}
    for record in map(run.field_record, run.stored_fields()):
        if (*record.key, record.attempt) not in recorded:
            run.journal_landing(record)
