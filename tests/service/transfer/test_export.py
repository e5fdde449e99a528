import json
import shutil

import numpy as np
import ome_types
import pytest
import tifffile
from pandas import read_csv
from pandas.testing import assert_frame_equal

from acquisition.base.errors import NotFoundError
from acquisition.config.files import find_named
from acquisition.config.protocol_files import read_protocol
from acquisition.config.request import RunRequest
from acquisition.store.events import Deviated, Reviewed
from acquisition.store.run_folder import RunFolder
from acquisition.store.verify import verify_run
from analysis.image_files.provenance import carried_files
from analysis.results.decisions import record_decision
from analysis.worker.batch import analyze_run
from tests.support.measured_run import CONTROL, DOSED, EMPTY_TRAP
from tests.support.results import read_trap
from tests.support.runs import create_run, land_field, noise_frames
from tests.support.transfer import FRAME, KEYS, assert_same_pixels, damage, nemascope, noise_run


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def imported(tmp_path, *sources):
    printed = nemascope("import", *sources, "--data", tmp_path / "imported")
    return RunFolder(tmp_path / printed.splitlines()[-1])


def test_a_field_has_its_axes_units_and_mask(results, out):
    assert "2 images and 2 masks" in nemascope("export", results.run.path, "--out", out)
    path, field = out / f"{results.run.record.id}_A1-0.ome.tif", results.run.open_field(KEYS[0])
    with tifffile.TiffFile(path) as tiff:
        assert tiff.series[0].axes == "TCZYX"
        pixels = tiff.asarray()
        described = ome_types.from_xml(tiff.ome_metadata).images[0].pixels
    assert np.array_equal(pixels[0, 0], field.read("brightfield", 0))
    assert np.array_equal(pixels[1, 1], field.read("gfp"))
    assert not pixels[0, 1].any()
    assert (described.physical_size_x, described.physical_size_x_unit.value) == (1.7, "µm")
    assert (described.physical_size_z, described.time_increment) == (6, 1)
    assert [channel.name for channel in described.channels] == ["Brightfield", "GFP"]
    mask = tifffile.imread(str(path).replace(".ome", ".mask.ome"))
    assert np.array_equal(mask, results.field_labels("A1", 0))
    assert mask.max() == 8


def test_channels_with_slices_of_their_own_survive_the_round_trip(tmp_path, out):
    protocol = read_protocol(find_named("protocols", "screen"))
    run = create_run(tmp_path / "data", protocol=protocol, state="completed")
    land_field(run, KEYS[0], frames := noise_frames(protocol))
    nemascope("export", run.path, "--out", out)
    described = ome_types.from_tiff(next(out.iterdir())).images[0].pixels
    assert [(plane.the_t, plane.the_c, plane.the_z) for plane in described.planes] == list(frames)
    assert described.channels[1].color.as_rgb_tuple() == (0, 255, 0)
    assert_same_pixels(run, imported(tmp_path, out))


def test_a_lab_s_acceptance_limits_travel_with_an_export_and_its_ports_do_not(tmp_path, out):
    limits = {"acceptance": {"vehicle_length_um": [600, 900]}}
    run = create_run(tmp_path / "data", state="completed", rig=limits | {"ix3": {"port": "COM5"}})
    land_field(run, KEYS[0], noise_frames(run.record.protocol))
    nemascope("export", run.path, "--out", out)
    assert imported(tmp_path, out).record.rig == limits


def test_traps_are_cropped_as_they_were_measured(results, out):
    nemascope("export", results.run.path, "--out", out, "--per", "trap", "--wells", "a01")
    assert len(list(out.iterdir())) == 16
    stem = out / f"{results.run.record.id}_A1-0_trap"
    pixels, mask = (tifffile.imread(f"{stem}2{end}.ome.tif") for end in ("", ".mask"))
    assert np.array_equal(pixels[1, 1, 0], read_trap(results, "A1", 0, 2, "gfp", z=0))
    assert np.array_equal(mask > 0, results.mask("A1", 0, 2))
    assert not tifffile.imread(f"{stem}{EMPTY_TRAP}.mask.ome.tif").any()
    assert "nemascope segment" in nemascope("import", out, "--data", out / "data", fails=True)


def test_segment_takes_an_exported_trap(results, out):
    nemascope("export", results.run.path, "--out", out, "--per", "trap", "--wells", "A1")
    trap = out / f"{results.run.record.id}_A1-0_trap2.ome.tif"
    nemascope("segment", trap, "--pixel-size-um", 1.7, "--out", out)
    assert read_csv(out / "worms.csv")["length_um"][0] == pytest.approx(1100, rel=0.02)


def test_traps_are_exported_before_any_analysis_too(results, out):
    shutil.rmtree(results.folder.parent)
    printed = nemascope("export", results.run.path, "--out", out, "--per", "trap")
    assert "16 images and 0 masks" in printed


@pytest.fixture
def reviewed(results):
    """It has a flat field that halves the counts, a correction and two kinds of exclusion."""
    shape = results.run.field_record(CONTROL).layout.shape[3:]
    (folder := results.run.path / "calibration").mkdir()
    tifffile.imwrite(folder / "flat.tif", np.full(shape, 2, np.float32))
    tifffile.imwrite(folder / "dark.tif", np.ones(shape, np.uint16))
    named = {"gfp": {"dark_picture": "dark.tif", "flat_picture": "flat.tif"}}
    (folder / "calibration.json").write_text(json.dumps({"light": named}))
    results.exclude(*CONTROL, 0, "Ana", "debris")
    results.correct(*CONTROL, 2, "full", results.mask(*CONTROL, 2), "Ana")
    record_decision(results.run, "exclude_well", "Ben", "mould", DOSED.well)
    return results.run


def test_export_then_import_gives_the_same_table_of_worms(reviewed, out, tmp_path):
    nemascope("export", reviewed.path, "--out", out)
    back = imported(tmp_path, *out.iterdir())
    assert_same_pixels(reviewed, back)
    assert back.plate_map() == reviewed.plate_map()
    again = analyze_run(back.path)
    assert_frame_equal(worms := again.worms(), analyze_run(reviewed.path).worms(), check_exact=True)
    assert worms["volume_um3"].notna().sum() >= 8
    assert again.method.flat_field_channels == ("gfp",)
    assert worms["excluded_by"].value_counts().to_dict() == {"Ben": 8, "Ana": 1}
    assert "corrected" in worms["flags"][2]
    for run in (back, imported(tmp_path, reviewed.path)):
        assert carried_files(run).items() >= carried_files(reviewed).items()
        assert verify_run(run).is_whole


def test_records_that_were_changed_or_left_behind_are_named(reviewed, out, tmp_path):
    nemascope("export", reviewed.path, "--out", out, "--wells", CONTROL.well)
    command = ("import", out, "--data", tmp_path / "imported")
    damage(next(out.glob("*.records/calibration/flat.tif")))
    assert "flat.tif no longer matches" in nemascope(*command, fails=True)
    shutil.rmtree(next(out.glob("*.records")))
    *_, note, path = nemascope(*command).splitlines()
    assert "without its dark and flat-field pictures" in note
    history = (back := RunFolder(tmp_path / path)).journal.history()
    assert history.of_kind(Deviated)[0].message == note
    assert [each.change for each in history.of_kind(Reviewed)] == ["exclude"]
    assert verify_run(back).is_whole
    damage(next(reviewed.path.glob("analysis/corrections/*/traps.npz")))
    printed = nemascope("export", reviewed.path, "--out", out, fails=True)
    assert "traps.npz is damaged or missing" in printed


def test_import_keeps_the_planes_acquired_and_what_a_report_must_show(tmp_path, out):
    request = RunRequest(name='<a & "µ">\x1b')
    run = noise_run(tmp_path / "data", keys=KEYS[1:3], request=request, simulated=True)
    run.journal.append(Deviated(code="flags_accepted", message="Kept blurred.", actor="Ana"))
    nemascope("export", run.path, "--out", out)
    for number, path in enumerate(sorted(out.iterdir())):
        path.rename(out / f"renamed {number}.tif")
    for source in (out, run.path):
        back = imported(tmp_path, source)
        assert_same_pixels(run, back)
        assert (back.record.request, back.record.simulated) == (request, True)
        assert back.journal.entries("deviation")[0]["message"] == "Kept blurred."
        assert verify_run(back).problems == {}
        with pytest.raises(NotFoundError):
            back.open_field(KEYS[1]).read("gfp", t=0)


def test_a_changed_export_or_a_mixture_is_refused(tmp_path, out):
    nemascope("export", noise_run(tmp_path / "data", keys=KEYS[:1]).path, "--out", out)
    (path,) = out.iterdir()
    tifffile.memmap(path)[0, 0, 0, 0, 0] ^= 1
    command = ("import", out, "--data", tmp_path / "imported")
    assert "cannot apply" in nemascope(*command, "--pixel-size-um", 2, fails=True)
    assert "no longer matches its checksums" in nemascope(*command, fails=True)
    nemascope("export", noise_run(tmp_path / "data", keys=KEYS[1:2]).path, "--out", out)
    assert "different runs" in nemascope(*command, fails=True)
    assert list((tmp_path / "imported").iterdir()) == []


def test_a_damaged_or_removed_field_is_named_and_leaves_no_file(tmp_path, out):
    run = noise_run(tmp_path / "data")
    damage(run.path / FRAME)
    run.remove_pixels(KEYS[2])
    printed = nemascope("export", run.path, "--out", out, fails=True)
    assert "B2-0 were removed" in printed
    assert str(run.field_folder(KEYS[1])) in printed
    assert sorted(path.name[-12:-8] for path in out.iterdir()) == ["A1-0", "B2-1"]
