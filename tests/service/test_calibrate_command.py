"""`nemascope calibrate`, with a person at the keyboard and without one."""

import cv2
import pytest

from acquisition.base.errors import InputError
from acquisition.calibration.store import CalibrationStore
from acquisition.config.rig import load_rig, state_folder
from acquisition.run.setup_steps import MoveTo
from tests.support import first_day
from tests.support.commands import invoke
from tests.support.daemon import write_rig
from tests.support.rigs import open_bench


def calibrate(rig, data_dir, *options, typed=None):
    result = invoke("calibrate", "--rig", rig, "--data", data_dir, *options, input=typed)
    return result, CalibrationStore(load_rig(rig), state_folder(data_dir))


def test_with_both_positions_it_asks_nothing_and_finds_the_reference_chip(tmp_path):
    mounted = first_day.chip_on_stage("sim-small")
    a1_um, last_um = first_day.rough_positions_um(mounted)
    result, store = calibrate("sim-small", tmp_path, "--a1", *a1_um, "--last-well", *last_um)
    assert (result.exit_code, "stored" in result.output) == (0, True)
    assert max(first_day.geometry_errors_um(store.chip(), mounted.chip).values()) < 4
    assert (store.chip().fields_per_well, store.chip().field_center_x_um) == (5, 1945)


def test_it_asks_for_what_no_picture_shows_and_asks_again_after_a_slip(tmp_path):
    rig = write_rig(tmp_path, 'chip = "lab-chip"\n' + first_day.SMALL_CHIP_TOML)
    a1_um, last_um = first_day.rough_positions_um(first_day.chip_on_stage(rig))
    with open_bench(tmp_path, rig) as bench:  # the person has moved the stage to A1
        bench.controller.set_up(MoveTo(a1_um))
    result, store = calibrate(
        rig, tmp_path, "--last-well", *last_um, typed="2\n3\nn\ny\ny\n80\nhigh\n80 µm; 40.5\n"
    )
    assert result.output.count("view.png") == 2
    assert cv2.imread(str(state_folder(tmp_path) / "view.png")).std() > 0
    assert "2 section(s)" in result.output
    assert "not a list of trap heights" in result.output
    assert store.chip().trap.heights_um == (80, 40.5)


@pytest.mark.parametrize("options", [("--chip", "../up"), ("--rows", "27"), ("--heights", "90,-3")])
def test_bad_answers_are_refused_before_the_rig_is_opened(tmp_path, options):
    with pytest.raises(InputError):
        calibrate("sim-small", tmp_path, "--a1", 0, 0, 0, "--last-well", 0, 0, 0, *options)
    assert not list(tmp_path.iterdir())
