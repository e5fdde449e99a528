"""Kills any or all of the three processes at seeded moments, and checks that no chip is lost.

python -m tests.benchmarks.kills [KILLS [SEED]]
"""

import csv
import math
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from acquisition.pressure.record import HoldFile
from acquisition.simulator.world import read_lasting_state
from acquisition.store.run_folder import RunFolder
from acquisition.store.states import ON_RIG_STATES
from acquisition.store.verify import verify_run
from tests.benchmarks.table import Row, print_rows
from tests.support.daemon import TINY_PROTOCOL, DaemonProcess, eventually, has_ended
from tests.support.plates import validate_plate

VICTIMS = [("rig",)] * 3 + [("worker",)] * 2 + [("api",), ("rig", "worker"), ("api", "rig")]
VICTIMS += [("api", "rig", "worker")] * 2
REQUEST = {
    "name": "kill campaign",
    "wells": ["A1", "B2", "C3"],
    "protocol": TINY_PROTOCOL | {"fields_per_well": 3},
}
_FIELDS = len(REQUEST["wells"]) * REQUEST["protocol"]["fields_per_well"]
# A kill waits for some steps of the run and then a moment, so that on any machine, however busy,
# kills fall in every state. A run has about 30 steps, and one with no step falls in a request.
_MOST_STEPS, _LONGEST_MOMENT_S = 12, 0.15


class Campaign:
    def __init__(self, daemon, seed):
        self.daemon, self._random = daemon, random.Random(seed)
        self.kills_by_state = Counter()
        self.runs = 0
        self._run_id, self._digests = None, {}

    def play(self, kills):
        """Raises at the first thing that is lost."""
        for _ in range(kills):
            self._kill_once(self._random.choice(VICTIMS))
            if self._steps_made() == math.inf:
                self._finish_run()
        self._finish_run()

    def _finish_run(self):
        self._drive()
        self.daemon.wait_for_rest(self._run_id)
        self._check_run()

    def _drive(self):
        """What a script would do, not knowing whether its last request arrived."""
        http = self.daemon.http
        started = http.post("/runs", json=REQUEST, headers={"Idempotency-Key": str(self.runs)})
        run = started.raise_for_status().json()
        assert self._run_id in (None, run["id"]), "the same key started a second run"
        self._run_id = run["id"]
        if run["state"] == "interrupted":
            http.post(f"/runs/{run['id']}/resume").raise_for_status()

    def _kill_once(self, victims):
        daemon = self.daemon
        if victims == ("worker",):  # otherwise it would mostly die while loading torch
            eventually(lambda: daemon.get("/health")["worker_device"])
        processes = daemon.processes()
        steps = self._steps_made() + self._random.randint(0, _MOST_STEPS)
        moment_s = self._random.uniform(0, _LONGEST_MOMENT_S)

        def kill():
            eventually(lambda: self._steps_made() >= steps, every_s=0.01)
            time.sleep(moment_s)
            for name in victims:
                with suppress(psutil.NoSuchProcess):
                    processes[name].kill()

        killer = threading.Thread(target=kill)
        killer.start()
        try:
            self._drive()
        except httpx.TransportError:
            assert "api" in victims
        except httpx.HTTPStatusError as error:
            assert error.response.status_code == 503, error.response.text
        killer.join()

        ending = processes.values() if "api" in victims else [processes[n] for n in victims]
        eventually(lambda: all(map(has_ended, ending)), "the processes to end")
        rig_died = victims != ("worker",)
        left_as = read_lasting_state(daemon.data_dir / "rig")
        vent_reason = HoldFile(daemon.data_dir / "rig" / "hold.json").read().vent_reason
        self._note_fields()
        if "api" in victims:
            daemon.start()
        dead = {process.pid for process in ending}
        eventually(lambda: dead.isdisjoint(p.pid for p in daemon.processes().values()))
        if rig_died:
            self._check_restart(left_as, vent_reason)

    def _steps_made(self):
        """Journal entries and analysed fields. Without end, once only the report is left."""
        data_dir = self.daemon.data_dir
        analysed = len(list(data_dir.glob("*/analysis/*/fields/[A-Z]*/")))
        if analysed == _FIELDS:
            return math.inf
        return analysed + sum(j.read_bytes().count(b"\n") for j in data_dir.glob("*/journal.jsonl"))

    def _note_fields(self):
        if self._run_id is None:
            self.kills_by_state["starting"] += 1
            return
        run = RunFolder.find(self.daemon.data_dir, self._run_id)
        states = [entry["state"] for entry in run.journal.entries("state")]
        self.kills_by_state[[state for state in states if state != "interrupted"][-1]] += 1
        digests = {key: run.field_record(key).digest for key in run.stored_fields()}
        assert self._digests.items() <= digests.items(), "a field was lost or imaged again"
        self._digests = digests

    def _check_restart(self, left_as, vent_reason):
        now = read_lasting_state(self.daemon.data_dir / "rig")
        assert not now["brightfield"] and not now["gfp"], "a lamp is on"
        wanted = {name: left_as[name] for name in ("x_um", "y_um", "z_um", "setpoint_kpa")}
        if vent_reason:  # the kill fell between the decision to vent and the command
            assert len(self._digests) == _FIELDS, f"an unfinished chip is to vent: {vent_reason}"
            wanted["setpoint_kpa"] = 0
        for name, value in wanted.items():
            assert now[name] == value, f"after the restart, {name} is {now[name]} and not {value}"
        assert ON_RIG_STATES.isdisjoint(run["state"] for run in self.daemon.get("/runs"))

    def _check_run(self):
        status = self.daemon.get(f"/runs/{self._run_id}")
        run = RunFolder(Path(status["path"]))
        planned = sorted(run.record.planned_fields)
        assert (status["state"], status["report"]) == ("completed", "ready"), status
        assert status["progress"]["fields_analyzed"] == len(planned), status
        assert [each["id"] for each in self.daemon.get("/runs")] == [self._run_id]
        assert sorted(verify_run(run).intact) == planned
        assert all(run.field_record(key).digest == seen for key, seen in self._digests.items())
        assert sorted((e["well"], e["field"]) for e in run.journal.entries("field")) == planned
        validate_plate(run)
        table = self.daemon.http.get(f"/runs/{run.path.name}/worms.csv").content
        rows = csv.DictReader(table.decode("utf-8-sig").splitlines())
        traps = range(run.record.chip.traps_per_field)
        counted = sorted((row["well"], int(row["field"]), int(row["trap"])) for row in rows)
        assert counted == [(*key, trap) for key in planned for trap in traps]
        assert read_lasting_state(self.daemon.data_dir / "rig")["setpoint_kpa"] == 0
        shutil.rmtree(run.path)
        self.runs, self._run_id, self._digests = self.runs + 1, None, {}


def measure(kills=200, seed=0) -> list[Row]:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, DaemonProcess(folder) as daemon:
        campaign = Campaign(daemon, seed)
        try:
            campaign.play(kills)
            outcome, met = f"all {campaign.runs} runs complete and intact", True
        except AssertionError as error:
            outcome, met = f"failed: {error!r}", False
    states = ", ".join(f"{count} {state}" for state, count in campaign.kills_by_state.most_common())
    measured = f"{outcome}; kills while {states}; {(time.monotonic() - started) / 60:.1f} min"
    return [Row(f"{kills} seeded kills", measured, "no field lost, repeated or damaged", met)]


if __name__ == "__main__":
    print_rows(measure(*map(int, sys.argv[1:])))
