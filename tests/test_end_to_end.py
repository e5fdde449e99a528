"""From a REST request to the table of worms, against the simulator's truth."""

import io
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from acquisition.config.rig import load_rig
from acquisition.simulator.dosing import demo_plate_map
from acquisition.store.run_folder import RunFolder
from tests.support.daemon import DaemonProcess, write_rig
from tests.support.plates import validate_plate
from tests.support.runs import CHIP
from tests.support.truth import length_errors, true_worms

MIRRORED_CAMERA = """
simulator.camera_mirrored = "y"
calibration.pixel_to_stage_um = [[1.7, 0], [0, -1.7]]
calibration.fiducial_picture = "mirrored.png"
"""


def worm_table(daemon, run_id):
    return pd.read_csv(io.StringIO(daemon.http.get(f"/runs/{run_id}/worms.csv").text))


def mirrored_rig(folder):
    look = cv2.imread(str(load_rig("sim").calibration.fiducial_picture), 0)
    cv2.imwrite(str(folder / "mirrored.png"), look[::-1])
    return write_rig(folder, MIRRORED_CAMERA)


@pytest.mark.parametrize("make_rig", [write_rig, mirrored_rig])
def test_each_row_describes_the_worm_that_is_in_that_trap(tmp_path, make_rig):
    wells = ["A1", "A5", "B6"]  # adults, and stunted worms down to L4
    plate_map = [entry.model_dump() for entry in demo_plate_map(CHIP) if entry.well in wells]
    protocol = {"fields_per_well": 3, "z_stack": {"slices": 5}, "gfp": {}}
    with DaemonProcess(tmp_path, make_rig(tmp_path)) as daemon:
        run_id = daemon.start_run(wells=wells, protocol=protocol, plate_map=plate_map)
        run = RunFolder(Path(daemon.wait_for_rest(run_id)["path"]))
        worms = worm_table(daemon, run_id)
    truth = true_worms(daemon.data_dir, run.record.planned_fields)
    assert list(zip(worms["well"], worms["field"], worms["trap"], strict=True)) == list(truth)
    assert np.mean((worms["class"] == "empty") == [w is None for w in truth.values()]) > 0.97
    errors = length_errors(daemon.data_dir, worms)
    assert len(errors) > 0.75 * len(truth)
    assert np.median(abs(errors)) < 0.02
    assert np.quantile(abs(errors), 0.9) < 0.03
    glow = worms.groupby("well")["fluorescence_total_per_um2"].mean()
    assert glow["A1"] < glow["A5"] < glow["B6"]
    assert len(validate_plate(run)) == 9


def test_the_same_request_completes_on_micro_managers_demo_devices(tmp_path):
    with DaemonProcess(tmp_path, "mm-demo") as daemon:
        status = daemon.wait_for_rest(daemon.start_run(protocol="standard"))
        worms = worm_table(daemon, status["id"])
    assert (status["state"], status["progress"]["fields_analyzed"]) == ("completed", 5)
    assert len(worms) == 40
    assert worms["length_um"].isna().all()  # their pictures hold no worm
