"""A run as clients see it: read from its folder, with what only the rig knows laid over it."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import Literal

from acquisition.config.loading import StrictModel
from acquisition.config.pressure import PressureSnapshot
from acquisition.run.status import Problem, RigSnapshot, RunSnapshot
from acquisition.store.journal import Entry
from acquisition.store.records import FieldKey
from acquisition.store.run_folder import RunFolder
from acquisition.store.states import ACTION_STATES, Action, State
from analysis.results.versions import AnalysisVersion
from service.uploads import UploadProgress

ReportState = Literal["none", "due", "ready", "failed"]
_MAX_FAULTS = 50


class Progress(StrictModel):
    fields_total: int
    fields_stored: int
    fields_analyzed: int
    fields_failed: int
    """Stored, but could not be analysed."""
    analysis_lag: int
    """Stored fields that wait for the worker."""
    eta_s: float | None = None
    """Until the last frame. Empty while the run waits for a person, or has stopped."""
    current_well: str | None = None
    current_field: int | None = None
    cycles_done: int | None = None
    cycles_total: int | None = None


class RunSummary(StrictModel):
    id: str
    name: str
    state: State
    path: str
    created_at: datetime
    operator: str | None
    chip: str
    chip_id: str | None
    protocol: str
    simulated: bool
    progress: Progress
    report: ReportState
    """`due`: the worker has yet to write it, or to write it again after a change."""


class WellStatus(StrictModel):
    """The lists hold field numbers."""

    well: str
    fields_total: int
    stored: list[int]
    analyzed: list[int]


class FlaggedField(StrictModel):
    well: str
    field: int
    attempt: int
    flags: list[str]


class FailedField(StrictModel):
    well: str
    field: int
    error: str


class Fault(Problem):
    time: datetime
    of_pressure: bool
    well: str | None = None
    field: int | None = None


class RunStatus(RunSummary):
    actions: list[Action]
    """What its state allows."""
    pause_requested: bool = False
    cause: Problem | None
    """What put the run in its state, where that was no person's wish."""
    pressure: PressureSnapshot | None = None
    """Live, while the rig holds this run's chip."""
    upload: UploadProgress | None = None
    """Empty unless the daemon was given a place to upload to."""
    wells: list[WellStatus]
    flagged_fields: list[FlaggedField]
    failed_fields: list[FailedField]
    faults: list[Fault]
    """The latest 50 device, disk and pressure faults, oldest first. The journal has all."""
    report_error: str | None
    journal_length: int
    """Grows with each entry, so a client can tell when to fetch more."""

    def summary(self) -> RunSummary:
        return RunSummary(**{name: getattr(self, name) for name in RunSummary.model_fields})


def with_live_progress(summary: RunSummary, rig: RigSnapshot | None) -> RunSummary:
    if rig is None or rig.run is None or rig.run.id != summary.id:
        return summary
    well, field = rig.run.current_field or (None, None)
    live = {
        "eta_s": summary.progress.eta_s if rig.run.eta_s is None else rig.run.eta_s,
        "current_well": well,
        "current_field": field,
        "cycles_done": rig.run.cycles_done,
        "cycles_total": rig.run.cycles_total,
    }
    return summary.model_copy(update={"progress": summary.progress.model_copy(update=live)})


def with_live_status(status: RunStatus, rig: RigSnapshot | None) -> RunStatus:
    if rig is None:
        return status
    live: dict[str, object] = {}
    if rig.chip_held_for == status.id:
        live["pressure"] = rig.pressure
    if rig.run is not None and rig.run.id == status.id:
        live["pause_requested"] = rig.run.pause_requested
        live["progress"] = with_live_progress(status, rig).progress
    return status.model_copy(update=live)


def read_status(run: RunFolder, on_rig: RunSnapshot | None = None) -> RunStatus:
    record, entries = run.record, run.journal.entries()
    changes = [entry for entry in entries if entry["event"] == "state"]
    change: Entry = changes[-1] if changes else {"state": "interrupted"}
    # A full disk pauses the run, and may also keep the journal from saying so.
    is_at_work = change["state"] in ACTION_STATES["pause"]
    if is_at_work and on_rig is not None and on_rig.id == record.id and on_rig.cause is not None:
        change = {"state": on_rig.state, **dict(on_rig.cause)}
    state, planned, stored = change["state"], record.planned_fields, set(run.stored_fields())
    analyzed, failed = _analysis_outcomes(run, stored)
    report, report_error = _report_state(entries, state)
    landings = {FieldKey(e["well"], e["field"]): e for e in entries if e["event"] == "field"}
    wells = {well: list(keys) for well, keys in groupby(planned, lambda key: key.well)}
    return RunStatus(
        id=run.path.name,
        name=record.request.name,
        state=state,
        path=str(run.path),
        created_at=record.created_at,
        operator=record.request.operator,
        chip=record.chip.name,
        chip_id=record.request.chip_id,
        protocol=record.protocol.name,
        simulated=record.simulated,
        progress=Progress(
            fields_total=len(planned),
            fields_stored=len(stored),
            fields_analyzed=len(analyzed),
            fields_failed=len(failed),
            analysis_lag=len(stored - analyzed - failed.keys()),
            eta_s=0.0 if state in ("analyzing", "completed") else None,
        ),
        report=report,
        actions=[action for action, states in ACTION_STATES.items() if state in states],
        cause=Problem(**_problem_keys(change)) if change.get("code") else None,
        wells=[
            WellStatus(
                well=well,
                fields_total=len(keys),
                stored=[key.field for key in keys if key in stored],
                analyzed=[key.field for key in keys if key in analyzed],
            )
            for well, keys in wells.items()
        ],
        flagged_fields=[
            FlaggedField(**key._asdict(), attempt=entry["attempt"], flags=entry["flags"])
            for key, entry in landings.items()
            if entry["flags"] and key in stored
        ],
        failed_fields=[FailedField(**key._asdict(), error=error) for key, error in failed.items()],
        faults=[_fault(entry) for entry in entries if _is_fault(entry)][-_MAX_FAULTS:],
        report_error=report_error,
        journal_length=len(entries),
    )


def _analysis_outcomes(
    run: RunFolder, stored: set[FieldKey]
) -> tuple[set[FieldKey], dict[FieldKey, str]]:
    version = AnalysisVersion.latest(run)
    standing = version.standing()
    failed = {key: version.failure(key, digest) or "" for key, digest in standing.failed.items()}
    return standing.analyzed.keys() & stored, {key: failed[key] for key in failed if key in stored}


def _report_state(entries: Sequence[Entry], state: State) -> tuple[ReportState, str | None]:
    """A `report` entry says how many entries that report covers. Later ones may outdate it."""
    reports = [entry for entry in entries if entry["event"] == "report"]
    if state not in ("analyzing", "completed", "cancelled"):
        return "none", None
    if reports:
        covered, error = reports[-1]["covers"], reports[-1]["error"]
    else:  # it may have been completed with no daemon, as by an import
        ends = [i for i, entry in enumerate(entries) if entry.get("state") == "completed"]
        covered, error = ends[0] if ends else 0, None
    if any(map(_outdates_report, entries[covered:])):
        return "due", None
    return "failed" if error else "ready", error


def _outdates_report(entry: Entry) -> bool:
    if entry["event"] == "state":
        return entry["state"] in ("analyzing", "cancelled")
    return entry["event"] in ("field", "plate_map", "review", "report_requested")


def _is_fault(entry: Entry) -> bool:
    if entry["event"] == "pressure":
        return entry["name"] not in ("vented", "link_restored")
    return bool(entry["event"] == "fault")


def _fault(entry: Entry) -> Fault:
    place = {key: entry.get(key) for key in ("well", "field")}
    of_pressure = entry["event"] == "pressure"
    return Fault(time=entry["time"], of_pressure=of_pressure, **place, **_problem_keys(entry))


def _problem_keys(entry: Entry) -> Entry:
    return {
        "code": entry.get("code") or entry["name"],
        "message": entry.get("message") or "",
        "remedy": entry.get("remedy") or "",
    }
