import shutil

import pytest

from acquisition.base.errors import InputError, StoreError
from acquisition.config.files import find_named
from acquisition.config.protocol import Gfp, Protocol, TimeLapse, ZStack
from acquisition.config.request import RunRequest
from acquisition.config.rig import load_rig, state_folder
from acquisition.run.preflight import preflight
from tests.support.rigs import changed_rig


def check(tmp_path, rig=None, **request):
    rig = rig or load_rig("sim-small")
    return preflight(RunRequest(name="x", **request), rig, tmp_path)


def codes(problems):
    return [problem.code for problem in problems]


def test_the_default_plan_is_the_published_one(tmp_path):
    plan = check(tmp_path, load_rig("sim"))
    assert (plan.fields_total, plan.frames_total) == (120, 7200)
    assert plan.disk_needed_bytes > 7200 * 5056 * 2960 * 2


def test_every_problem_is_named_at_once(tmp_path):
    protocol = Protocol(
        fields_per_well=9, z_stack=ZStack(slices=40), time_lapse=TimeLapse(interval_s=0.5)
    )
    problems = check(tmp_path, wells=["A1", "E9", "x"], protocol=protocol).problems
    assert codes(problems) == ["unknown_well"] * 2 + ["impossible_protocol"] * 2
    for problem, named in zip(
        problems, ["E9", "'x'", "fields_per_well", "interval_s"], strict=True
    ):
        assert named in problem.message


@pytest.mark.parametrize(
    ("request_keys", "rig_changes", "code"),
    [
        ({"protocol": "../rigs/sim"}, {}, "unknown_protocol"),
        ({"chip": "other"}, {}, "unknown_chip"),
        ({}, {"stage": {"x_limits_um": (0, 30000)}}, "outside_stage_limits"),
        ({"protocol": Protocol(z_stack=ZStack(step_um=50))}, {}, "outside_stage_limits"),
        ({}, {"pressure": {"max_hold_s": 60}}, "hold_too_short"),
        ({}, {"trap_heights_um": {"vivochip-24x-4l": [50]}}, "bad_settings"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(tmp_path, request_keys, rig_changes, code):
    assert code in codes(check(tmp_path, changed_rig(**rig_changes), **request_keys).problems)


def test_a_small_disk_is_refused_with_numbers(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=2 * 10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    [problem] = check(tmp_path).problems
    assert "15.3 GB; 2.0 GB is free" in problem.message


def test_a_real_rig_has_no_default_pressure_limits_or_heights(tmp_path):
    plan = check(tmp_path, load_rig("ix73"), wells=["A1"])
    assert codes(plan.problems) == ["pressure_not_configured", "no_stage_limits", "not_calibrated"]
    assert codes(plan.warnings) == ["no_trap_heights"]


def test_a_measured_chip_wins_over_the_labs_file_in_any_letter_case(tmp_path):
    shipped = find_named("chips", "vivochip-24x-4l").read_text(encoding="utf-8")
    for path, pitch_um in (
        (tmp_path / "chips" / "vivoChip-24x-4L.toml", "8000"),
        (state_folder(tmp_path) / "chips" / "vivochip-24x-4l.toml", "8500"),
    ):
        path.parent.mkdir(parents=True)
        path.write_text(shipped.replace("9000", pitch_um), encoding="utf-8")
    plan = check(tmp_path, changed_rig(folder=tmp_path))
    assert (plan.chip.well_pitch_um, codes(plan.warnings)) == (8500, ["chip_file_unused"])


def test_a_copied_chip_file_that_keeps_the_old_name_is_refused(tmp_path):
    (tmp_path / "chips").mkdir()
    (tmp_path / "chips" / "wide.toml").write_bytes(
        find_named("chips", "vivochip-24x-4l").read_bytes()
    )
    [problem] = check(tmp_path, changed_rig(folder=tmp_path, chip="wide")).problems
    assert 'Set name = "wide"' in problem.remedy


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_data_disk_that_has_gone_is_named(bench, tmp_path_factory, leaves_mount_point):
    bench.data_dir.rename(tmp_path_factory.mktemp("away") / "disk")
    if leaves_mount_point:
        bench.data_dir.mkdir()
    for ask in (lambda: bench.controller.preflight(RunRequest(name="x")), bench.start):
        with pytest.raises(StoreError) as raised:
            ask()
        assert raised.value.code == "disk_gone"


def test_a_refused_request_moves_nothing(bench):
    before = bench.world.state.tolist()
    with pytest.raises(InputError, match="Z9"):
        bench.start(wells=["Z9"])
    assert bench.world.state.tolist() == before
    assert not list(bench.data_dir.glob("*/run.json"))


def test_the_estimates_match_a_run_and_its_brightness_warns_the_next(bench):
    protocol = Protocol(z_stack=ZStack(slices=5), time_lapse=TimeLapse(stacks=3), gfp=Gfp())
    request = RunRequest(name="x", wells=["A1", "B1", "A2"], protocol=protocol)
    plan, started_s = bench.controller.preflight(request), []
    bench.when(
        lambda run: run.state == "aligning", lambda _: started_s.append(bench.world.clock.now_s())
    )
    run = bench.start(request.wells, protocol)
    bench.settle()
    assert bench.world.exposures[-1].time_s - started_s[0] == pytest.approx(
        plan.imaging_s, rel=0.05
    )
    assert sum(path.stat().st_size for path in run.path.rglob("*")) < plan.disk_needed_bytes
    assert plan.warnings == ()
    long_gfp = RunRequest(name="x", protocol=Protocol(gfp=Gfp(exposure_ms=2000)))
    assert codes(bench.controller.preflight(long_gfp).warnings) == ["gfp_may_saturate"]
