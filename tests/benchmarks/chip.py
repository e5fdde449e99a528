"""A whole chip on `sim`, at full size and in real time, through REST with the worker on.

python -m tests.benchmarks.chip [PROTOCOL [WELL...]]

Where the disk cannot hold the run, each field's pixels are deleted once verified and analysed.
"""

import multiprocessing
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from acquisition.simulator.dosing import demo_plate_map
from acquisition.store.run_folder import RunFolder
from acquisition.store.verify import field_problem
from analysis.results.run_results import RunResults
from service.client import is_at_rest
from tests.benchmarks.table import Row, print_rows
from tests.benchmarks.timing import real_time_daemon
from tests.support.runs import CHIP
from tests.support.truth import frame_errors, length_errors, logged_exposures, stack_intervals_s

_RIG = "disk_must_hold_run = false\nsimulator = { seed = 4200, log_exposures = true }"
_TARGETS_MIN = {"standard": 12.9, "screen": 5, "endpoint": 6}
_POLL_S = 0.25


def _inspect_fields(run_dir, deletes, notes):
    """Sends each field's landing time, bytes, files and damage, once it is analysed."""
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    run, seen = RunFolder(run_dir), {}
    while len(seen) < len(run.record.planned_fields):
        time.sleep(_POLL_S)
        for key in set(RunResults.open(run_dir).analyzed_fields()) - seen.keys():
            files = [path for path in run.field_folder(key).rglob("*") if path.is_file()]
            landed_s = run.field_folder(key).stat().st_ctime  # set by the rename
            size = sum(path.stat().st_size for path in files)
            seen[key] = landed_s, size, len(files), field_problem(run, key)
            if deletes:
                # The rig clears the drafts after its last field, and may delete these files first.
                with suppress(FileNotFoundError):
                    run.remove_pixels(key)
    notes.send(seen)


def _follow(daemon, run_id, pauses):
    """Returns each process's memory in GB, sampled for each count of stored fields."""
    processes, memory = daemon.processes(), {}
    while not is_at_rest(status := daemon.get(f"/runs/{run_id}")):
        stored = status["progress"]["fields_stored"]
        if pauses and stored == 1 and stored not in memory:
            daemon.post(f"/runs/{run_id}/pause")
            daemon.wait_for(run_id, "paused")
            time.sleep(2.3)
            daemon.post(f"/runs/{run_id}/resume")
        if status["state"] == "imaging":
            sizes_gb = {name: each.memory_info().rss / 1e9 for name, each in processes.items()}
            memory.setdefault(stored, []).append({"all": sum(sizes_gb.values()), **sizes_gb})
        time.sleep(_POLL_S)
    assert status["state"] == "completed", status
    return memory


def _state_time(run, state):
    entry = next(entry for entry in run.journal.entries("state") if entry["state"] == state)
    return datetime.fromisoformat(entry["time"])


def _time_rows(run, records, plan):
    name, whole = run.record.protocol.name, len(records) == 120
    last_frame = max(r.started_at + timedelta(seconds=r.frames[-1].time_s) for r in records)
    taken_s = (last_frame - _state_time(run, "aligning")).total_seconds()
    aligning_s = (_state_time(run, "imaging") - _state_time(run, "aligning")).total_seconds()
    report_s = (_state_time(run, "completed") - last_frame).total_seconds()
    error = plan["imaging_s"] / taken_s - 1
    timed = [
        Row(
            f"`{name}`, {len(records)} fields, from alignment to the last frame",
            f"{taken_s / 60:.2f} min, {aligning_s:.0f} s of it aligning",
            f"{_TARGETS_MIN[name]} min",
            taken_s <= 60 * _TARGETS_MIN[name],
            "published 30 min; floor 12.5 min" if name == "standard" else "",
        ),
        Row("Preflight's time", f"{error:+.1%}", "5 %", abs(error) <= 0.05),
    ]
    report = Row("Last frame to report", f"{report_s:.1f} s", "5 s", report_s <= 5, "35 min")
    return [*(timed if whole else []), report]


def _truth_rows(run, records, data_dir):
    exposures = logged_exposures(data_dir)
    wrong = [error for record in records for error in frame_errors(run, record, exposures)]
    late_ms = 1000 * np.concatenate([abs(stack_intervals_s(r, exposures) - 1) for r in records])
    errors = abs(length_errors(data_dir, RunResults.open(run.path).worms()))
    frames, retaken = sum(len(r.frames) for r in records), len(run.journal.entries("attempt"))
    rows = [
        Row(
            "Frames at the wrong time, place, channel or z",
            f"{len(wrong)} of {frames}; {retaken} fields retaken",
            "0",
            not wrong,
        ),
        Row(
            f"Length error against the truth, {len(errors)} worms",
            f"median {np.median(errors):.2%}, 95th percentile {np.quantile(errors, 0.95):.2%}",
            "median 2 %",
            np.median(errors) <= 0.02,
        ),
    ]
    if len(late_ms):
        measured = f"off by at most {late_ms.max():.1f} ms, of {len(late_ms)}"
        rows.append(Row("The 1 s cadence", measured, "20 ms", late_ms.max() <= 20))
    return rows


def _resource_rows(run, plan, memory, inspected, deleted):
    results = RunResults.open(run.path)
    waits_ms = [
        1000 * (results.field_result(*key).record.started_at.timestamp() - landed_s)
        for key, (landed_s, *_) in inspected.items()
    ]
    _, sizes, file_counts, problems = zip(*inspected.values(), strict=True)
    others = [
        path
        for path in run.path.rglob("*")
        if path.is_file() and not {"plate.ome.zarr", "removed"} & set(path.parts)
    ]
    used = sum(sizes) + sum(path.stat().st_size for path in others)
    files = sum(file_counts) + len(others) + (len(run.record.wells) + CHIP.rows + 1)
    peak_gb = max(sample["all"] for samples in memory.values() for sample in samples)
    rows = [
        Row(
            "From a field's landing to the worker's start",
            f"median {np.median(waits_ms):.0f} ms, at most {max(waits_ms):.0f} ms",
            "200 ms",
            max(waits_ms) <= 200,
        ),
        Row("Memory of the three processes", f"at most {peak_gb:.2f} GB", "6 GB", peak_gb < 6),
        Row(
            "Disk" + " (each field deleted once verified and analysed)" * deleted,
            f"{used / 1e9:.1f} GB in {files} files; {sum(map(bool, problems))} fields damaged",
            f"preflight's {plan['disk_needed_bytes'] / 1e9:.1f} GB; 10,000 files",
            used <= plan["disk_needed_bytes"] and files <= 10_000 and not any(problems),
        ),
    ]
    if len(inspected) == 120:
        early, late = (
            pd.DataFrame(each for n in range(end - 5, end) for each in memory.get(n, [])).median()
            for end in (13, 120)
        )
        measured = "; ".join(
            f"{name} {gb:.2f} and {late[name]:.2f} GB" for name, gb in early.items()
        )
        is_flat = late["all"] < 1.05 * early["all"]
        rows.append(Row("Memory at fields 10 and 120", measured, "5 % in all", is_flat))
    return rows


def run_chip(protocol="standard", *wells) -> list[Row]:
    """With `wells`, the run is also paused once."""
    plate_map = [entry.model_dump() for entry in demo_plate_map(CHIP)]
    request = {"name": "benchmark", "protocol": protocol, "plate_map": plate_map}
    request["wells"] = list(wells) or None
    with tempfile.TemporaryDirectory() as folder:
        with real_time_daemon(folder, _RIG, cycles=25) as daemon:
            plan = daemon.post("/runs/preflight", request)
            deletes = plan["disk_needed_bytes"] > shutil.disk_usage(folder).free
            run = RunFolder(Path((started := daemon.post("/runs", request))["path"]))
            spawn = multiprocessing.get_context("spawn")
            notes, sender = spawn.Pipe(duplex=False)
            inspector = spawn.Process(
                target=_inspect_fields, args=(run.path, deletes, sender), daemon=True
            )
            inspector.start()
            sender.close()
            memory = _follow(daemon, started["id"], pauses=bool(wells))
            inspected = notes.recv()
            inspector.join()
        records = [run.field_record(key) for key in run.record.planned_fields]
        return [
            *_time_rows(run, records, plan),
            *_truth_rows(run, records, daemon.data_dir),
            *_resource_rows(run, plan, memory, inspected, deletes),
        ]


def measure():
    for protocol in ("standard", "screen"):
        yield from run_chip(protocol)


if __name__ == "__main__":
    print_rows(run_chip(*sys.argv[1:]) if sys.argv[1:] else measure())
