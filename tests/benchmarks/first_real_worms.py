"""Takes an unfamiliar full-size chip of real worms from `calibrate` through REST to its report.

python -m tests.benchmarks.first_real_worms [SEED]

The photographs show no fluorescence, so each field is one brightfield stack. The clock skips its
waits, and each field's pixels are deleted once they are analysed.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from acquisition.simulator.dosing import demo_plate_map
from acquisition.store.run_folder import RunFolder
from analysis.results.run_results import RunResults
from service.client import is_at_rest
from tests.benchmarks.table import Row, print_rows
from tests.benchmarks.timing import calibrate_s
from tests.support import first_day
from tests.support.close_ups import copy_photographs, photographs
from tests.support.daemon import DaemonProcess, eventually, write_rig
from tests.support.truth import true_worms

_RIG = """
disk_must_hold_run = false
simulator = {{ unfamiliar = {seed}, clock = "virtual", chip.worm_photographs = '{photographs}' }}
"""
_PROTOCOL = {"name": "brightfield", "z_stack": {"slices": 10, "step_um": 6}}


def _follow(daemon, run):
    removed = set()

    def has_ended():
        for key in set(RunResults.open(run.path).analyzed_fields()) - removed:
            run.remove_pixels(key)
            removed.add(key)
        return is_at_rest(status := daemon.get(f"/runs/{run.record.id}")) and status

    status = eventually(has_ended, timeout_s=7200, every_s=2)
    assert status["state"] == "completed", status
    assert "EC10" in daemon.http.get(f"/runs/{run.record.id}/report").text


def _is_in_picture(worm, record):
    sides_um = [
        np.dot(record.pixel_to_well_um[0], (column, record.layout.height_px / 2, 1))
        for column in (0, record.layout.width_px - 1)
    ]
    return min(sides_um) < worm.x_range_um[0] and worm.x_range_um[1] < max(sides_um)


def _rows(run, data_dir):
    records = {key: run.field_record(key) for key in run.record.planned_fields}
    truth = true_worms(data_dir, records, run.record.chip)
    whole = {
        at: worm for at, worm in truth.items() if worm and _is_in_picture(worm, records[at[:2]])
    }
    worms = RunResults.open(run.path).worms().set_index(["well", "field", "trap"])
    lengths_um = worms["length_um"].dropna().to_dict()
    errors = np.abs([lengths_um[at] / whole[at].length_um - 1 for at in whole.keys() & lengths_um])
    share, others = len(errors) / len(whole), len(lengths_um.keys() - whole.keys())
    return [
        Row(
            f"Whole worms that were measured, in {len(records)} fields",
            f"{len(errors)} of {len(whole)} ({share:.1%}); {others} other traps have a length",
            "95 %",
            share >= 0.95,
        ),
        Row(
            "Length error against their masks",
            f"median {np.median(errors):.1%}, 95th percentile {np.quantile(errors, 0.95):.1%}",
            "median 3 %",
            np.median(errors) < 0.03,
        ),
    ]


def measure(seed=9200) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        worms = copy_photographs(photographs(kept_apart=True), Path(folder) / "worms")
        rig_file = write_rig(folder, _RIG.format(seed=seed, photographs=worms), base="sim")
        calibrate_s(rig_file, Path(folder) / "data")
        chip = first_day.chip_on_stage(rig_file).chip
        request = {"name": "real worms", "chip": "lab-chip", "a1_confirmed": True}
        request["plate_map"] = [entry.model_dump() for entry in demo_plate_map(chip)]
        with DaemonProcess(folder, rig_file) as daemon:
            run = RunFolder(Path(daemon.post("/runs", request | {"protocol": _PROTOCOL})["path"]))
            _follow(daemon, run)
        return _rows(run, daemon.data_dir)


if __name__ == "__main__":
    print_rows(measure(*map(int, sys.argv[1:])))
