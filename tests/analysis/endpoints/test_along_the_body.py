"""Motility, width and fluorescence along the body, measured from a stored field."""

from functools import cache

import numpy as np
import pytest

import nemascope
from acquisition.config.protocol import Gfp, Protocol, TimeLapse
from acquisition.simulator.specimen import Appearance, lodge_worm, render_trap
from acquisition.store.records import FieldKey, Plane
from analysis.endpoints import endpoints_for
from analysis.endpoints.measuring import measure_trap
from analysis.measurement.crops import TrapCrop
from analysis.measurement.light import LightCorrection
from analysis.measurement.pictures import FieldPictures
from analysis.measurement.prediction import Finding
from analysis.measurement.trap import MeasuredTrap, TrapRecord
from tests.support.measured_run import CONTROL, DOSED, EMPTY_TRAP, scenes
from tests.support.moving_worms import film, specks
from tests.support.runs import CHIP, create_run, land_field

PIXEL_UM, KEY = 0.85, FieldKey("A1", 0)


@cache
def drawn():
    worm = lodge_worm(np.random.default_rng(3), CHIP.trap, 700, center_x_um=900)
    full, empty = (
        render_trap(CHIP.trap, worms, Appearance(), (200, 1700), PIXEL_UM, 1)
        for worms in ([worm], [])
    )
    return worm, full.transmission, empty.transmission, full.mask > 0.5


def measured(folder, frames, fluorescence, mirrored=False, interval_s=1.0):
    """The camera's picture has a margin above the trap, and may be turned by half a circle."""
    mask, lapse = drawn()[3], TimeLapse(stacks=len(frames), interval_s=interval_s)
    run = create_run(folder, protocol=Protocol(time_lapse=lapse, gfp=Gfp()))
    planes = {Plane(t, 0, 0): frame for t, frame in enumerate(frames)}
    planes[Plane(len(frames) - 1, 1, 0)] = fluorescence.astype(np.uint16)
    step = -1 if mirrored else 1
    planes = {at: np.pad(p[::step, ::step], ((13, 0), (0, 0)), "edge") for at, p in planes.items()}
    land_field(run, KEY, planes, PIXEL_UM)
    height, width = mask.shape
    crop = TrapCrop(
        crop_to_image=((step, 0, mirrored * (width - 1)), (0, step, 13 + mirrored * (height - 1))),
        shape=mask.shape,
        image_shape=(height + 13, width),
        pixel_size_um=PIXEL_UM,
        start_x_um=200,
    )
    pictures = FieldPictures(run.open_field(KEY), LightCorrection())
    blank, found = MeasuredTrap(TrapRecord(trap=0, crop=crop)), Finding("full", mask, 1.0)
    return measure_trap(blank, found, endpoints_for(["gfp"]), None, pictures).record


@pytest.mark.parametrize(
    ("gait", "step_um", "interval_s"),
    [("slide", 0, 1), ("slide", 2, 1), ("stretch", 12, 0.5), ("bend", 50, 1), ("head", 50, 1)],
)
def test_motility_is_the_speed_against_the_trap(tmp_path, gait, step_um, interval_s):
    worm, light, empty, mask = drawn()
    head_left = worm.x_um[0] < worm.x_um[-1]
    made = film(light, empty, mask, head_left, PIXEL_UM, gait, step_um, drift_um=(1.5, -1))
    record = measured(tmp_path, made.frames, mask, gait == "bend", interval_s)
    found = [record.measures[f"{part}motility_um_per_s"] for part in ("", "head_")]
    true = np.array([made.body_um_per_s, made.head_um_per_s]) / interval_s
    assert found == pytest.approx(true, rel=0.15, abs=0.2)
    assert record.measures["moving"] == ("moved" in record.flags) == (step_um > 0)


@pytest.mark.parametrize("step_um", [5, 15, 50])
def test_specks_that_stay_put_do_not_hold_a_pale_head_back(tmp_path, step_um):
    worm, light, empty, mask = drawn()
    head_left = worm.x_um[0] < worm.x_um[-1]
    passed = specks(mask, head_left, PIXEL_UM, np.random.default_rng(2))
    made = film(light * passed, empty * passed, mask, head_left, PIXEL_UM, "stretch", step_um)
    found = measured(tmp_path, made.frames, mask).measures["head_motility_um_per_s"]
    assert found == pytest.approx(made.head_um_per_s, rel=0.15)


def test_specks_that_float_past_do_not_move_a_still_worm(tmp_path):
    worm, light, empty, mask = drawn()
    head_left = worm.x_um[0] < worm.x_um[-1]
    passed = specks(mask, head_left, PIXEL_UM, np.random.default_rng(2))
    frames = film(light, empty, mask, head_left, PIXEL_UM, "slide", 0).frames
    frames = [(f * np.roll(passed, 4 * t, 1)).astype(np.uint16) for t, f in enumerate(frames)]
    assert measured(tmp_path, frames, mask).measures["moving"] == 0


def test_a_worm_that_has_gone_has_no_speed(tmp_path):
    _, light, empty, mask = drawn()
    frames = np.random.default_rng(0).poisson(5000 * np.array([empty, light])).astype(np.uint16)
    assert not {"motility_um_per_s", "moving"} & set(measured(tmp_path, frames, mask).measures)


def test_fluorescence_is_placed_from_the_head_to_the_tail(tmp_path):
    worm, light, _, mask = drawn()
    x_um = 200 + PIXEL_UM * np.arange(mask.shape[1])
    order = np.argsort(worm.x_um)
    third = np.interp(x_um, worm.x_um[order], 2.999 * worm.along_um[order] / 700).astype(int)
    counts = 100 + mask * np.array([900, 300, 100])[third]
    record = measured(tmp_path, [(5000 * light).astype(np.uint16)], counts)
    found = [
        record.measures[f"fluorescence_{part}_per_um2"] for part in ("front", "middle", "rear")
    ]
    assert np.multiply(found, PIXEL_UM**2) == pytest.approx([900, 300, 100], rel=0.04)


def test_width_stage_and_head_reach_the_table_and_the_profile(results):
    run = nemascope.open_run(results.run.path)
    worms = run.worms().query("`class` == 'full'")
    for row in worms.itertuples():
        truth = scenes()[FieldKey(row.well, row.field)].worms[row.trap]
        profile = run.profile(row.well, row.field, row.trap)
        true_um = 2 * np.interp(
            profile.index * truth.length_um, truth.along_um, truth.half_width_um
        )
        assert np.median(np.abs(profile["width_um"] - true_um)) < 1
        assert row.width_um == pytest.approx(true_um[20:30].mean(), rel=0.03)
        assert row.head_end == ("left" if truth.x_um[0] < truth.x_um[-1] else "right")
        assert row.stage == {CONTROL.well: "adult", DOSED.well: "L4"}[row.well]
        mean = np.average(profile["fluorescence_total_per_um2"], weights=profile["width_um"])
        assert mean == pytest.approx(row.fluorescence_total_per_um2, rel=0.03)
    assert run.profile(*CONTROL, EMPTY_TRAP).empty
