"""Checks a run's pixels against their checksums."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass

from acquisition.errors import NemascopeError
from acquisition.store.field_reader import Turn
from acquisition.store.records import FieldKey
from acquisition.store.run_folder import RunFolder


@dataclass(frozen=True)
class Verification:
    intact: list[FieldKey]
    problems: dict[FieldKey, str]
    removed: list[FieldKey]
    """Their pixels were deleted on purpose."""
    not_imaged: list[FieldKey]
    """Planned, but the run has not reached them or was cancelled first."""


def field_problem(run: RunFolder, key: FieldKey, turn: Turn = nullcontext) -> str | None:
    """None if every frame of the field is intact."""
    if not run.field_folder(key).is_dir():
        return "missing"
    try:
        field = run.open_field(key)
    except NemascopeError as error:
        return f"damaged: {error.message}"
    if field.record.key != key:
        return f"damaged: its folder holds field {field.record.key}"
    planes = ", ".join(f"t{t} c{c} z{z}" for t, c, z in field.damaged_planes(turn))
    return f"damaged: {planes}" if planes else None


def verify_run(run: RunFolder) -> Verification:
    planned, removed = run.record.planned_fields, run.removed_fields()
    expected: set[FieldKey] = set()
    for entry in run.journal.entries():
        if entry["event"] == "field":
            expected.add(FieldKey(entry["well"], entry["field"]))
        elif entry["event"] == "deviation":  # loading again withdraws these wells' fields
            expected -= {key for key in planned if key.well in entry.get("wells", ())}
        elif entry.get("state") == "analyzing":
            expected.update(planned)
    expected.update(run.landed_fields())
    keys = [key for key in planned if key in expected and key not in removed]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        found = dict(zip(keys, pool.map(lambda key: field_problem(run, key), keys), strict=True))
    return Verification(
        intact=[key for key, problem in found.items() if problem is None],
        problems={key: problem for key, problem in found.items() if problem is not None},
        removed=removed,
        not_imaged=[key for key in planned if key not in found and key not in removed],
    )
