import json
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
import yaozarrs
import zarr
from ome_zarr_models.v05.image_label import ImageLabel

from acquisition.base.errors import InputError, NotFoundError, StoreError
from acquisition.config.plate_map import PlateMapEntry
from analysis.notebook import open_run
from analysis.results import RunResults
from tests.support.fields import SMALL, analyze_by_truth, camera_affine, land_scene, photograph
from tests.support.measured_run import CONTROL, CUT_TRAP, DOSED, EMPTY_TRAP, scenes
from tests.support.results import worms_csv

MEASURES = ["length_um", "area_um2", "volume_um3", "fluorescence_total_per_um2"]


def test_every_trap_has_a_row_and_only_whole_worms_are_measured(results):
    worms = results.worms().set_index(["well", "trap"])
    assert len(worms) == 16
    for trap, name in ((EMPTY_TRAP, "empty"), (CUT_TRAP, "partial")):
        assert worms.loc[("A1", trap), "class"] == name
        assert worms.loc[("A1", trap), [*MEASURES, "fluorescence_mean"]].isna().all()
    for (well, trap), row in worms[worms["class"] == "full"].iterrows():
        truth = scenes()[well, 0].worms[trap]
        assert row["length_um"] == pytest.approx(truth.length_um, rel=0.01)
        assert row["area_um2"] == pytest.approx(truth.area_um2, rel=0.02)
        assert 30 <= row["volume_um3"] / row["area_um2"] <= 60
        assert row["flags"] == ("blurred" if well == "A2" else "")
    assert set(worms["model"]) == {"truth"}
    assert not worms["model_evaluated_on_rig"].any()
    assert re.search(r"A1,0,1,empty,+0.99,", worms_csv(results))


def test_fluorescence_follows_the_current_controls_without_pixels(results):
    for key in scenes():
        results.run.remove_pixels(key)
    worms, threshold = results.worms(), results.granule_thresholds()["gfp"]
    control, dosed = worms.groupby("well")["fluorescence_total_per_um2"].mean()
    assert dosed / control == pytest.approx(1.6, rel=0.08)
    assert worms["fluorescence_mean"].min() > threshold
    per_um = worms["fluorescence_mean"] / worms["length_um"]
    np.testing.assert_allclose(worms["fluorescence_per_um"], per_um)

    results.run.replace_plate_map([PlateMapEntry(well="A2", compound="DMSO", control=True)], "ann")
    assert results.granule_thresholds()["gfp"] > 1.3 * threshold
    results.run.replace_plate_map([PlateMapEntry(well="A2", compound="x", dose=1)], "ann")
    assert results.worms()["fluorescence_mean"].isna().all()


def test_a_run_opens_before_any_analysis(unanalyzed):
    results = RunResults.open(unanalyzed.path)
    assert (results.model, results.analyzed_fields(), results.failed_fields()) == (None, [], {})
    assert worms_csv(results).startswith("\ufeffwell,field,trap,class,length_um,")
    assert results.worms().empty
    analyze_by_truth(unanalyzed, scenes())
    assert (results.model.name, results.analyzed_fields()) == ("truth", [CONTROL, DOSED])


def test_a_retaken_field_has_no_rows_until_it_is_analysed_again(results):
    land_scene(results.run, CONTROL, scenes()[DOSED], attempt=2)
    assert results.analyzed_fields() == [DOSED]
    assert set(results.worms()["well"]) == {"A2"}
    analyze_by_truth(results.run, {CONTROL: scenes()[DOSED]}, version=results._version)
    assert len(results.worms()) == 16
    assert results.worms()["length_um"].max() < 710

    results.run.withdraw(DOSED)
    assert set(results.worms()["well"]) == {"A1"}
    with pytest.raises(NotFoundError):
        results.thumbnail_png(*DOSED, 0)


def test_a_new_analysis_leaves_the_old_one(results):
    before = worms_csv(results)
    analyze_by_truth(results.run, scenes(), "later")
    assert RunResults.open(results.run.path).model.name == "later"
    assert worms_csv(RunResults.open(results.run.path, 1)) == before
    with pytest.raises(NotFoundError, match="1, 2"):
        RunResults.open(results.run.path, 3)

    results.run.remove_pixels(DOSED)
    with pytest.raises(NotFoundError, match="removed"):
        analyze_by_truth(results.run, scenes(), "latest")


@pytest.mark.parametrize("name", ["version.json", "result.json"])
def test_newer_and_damaged_records_are_refused_by_name(results, name):
    path = next(results.folder.rglob(name))
    path.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        RunResults.open(results.run.path).worms()
    path.write_text("{")
    with pytest.raises(StoreError, match=name):
        RunResults.open(results.run.path).worms()


def test_masks_are_an_ome_zarr_label_image_over_the_field(unanalyzed):
    scene = scenes()[DOSED]
    mirrored = camera_affine(scene, SMALL[0], mirror=(-1, -1))
    land_scene(unanalyzed, DOSED, scene, affine=mirrored)
    analyze_by_truth(unanalyzed, {DOSED: scene})
    results = RunResults.open(unanalyzed.path)
    folder = results.field_result(*DOSED).folder
    assert sum(path.is_file() for path in folder.rglob("*")) == 7

    masks = folder / "masks.ome.zarr"
    yaozarrs.validate_zarr_store(str(masks))
    group = zarr.open_group(masks, mode="r")
    ImageLabel.from_zarr(group)
    source = group.attrs["ome"]["image-label"]["source"]["image"]
    assert (masks / source).resolve() == unanalyzed.field_folder(DOSED).resolve()
    labels, truth = group["0"][0, 0, 0], photograph(scene, scene.mask, mirrored, SMALL[0]) > 0.5
    assert np.array_equal(labels, results.field_labels(*DOSED))
    assert np.mean(truth[labels > 0]) > 0.95
    assert np.nonzero(labels == 1)[0].min() > np.nonzero(labels == 8)[0].max()
    rows, columns = np.nonzero(labels == 3)
    outline = np.array(results.outline(*DOSED, 2, in_field=True))
    assert outline.min(axis=0) == pytest.approx([columns.min(), rows.min()], abs=1)


def test_thumbnails_show_the_outline_without_pixels(results):
    results.run.remove_pixels(CONTROL)

    def coloured_pixels(trap):
        png = np.frombuffer(results.thumbnail_png(*CONTROL, trap), np.uint8)
        return np.count_nonzero(np.ptp(cv2.imdecode(png, cv2.IMREAD_COLOR), axis=2))

    assert coloured_pixels(0) > 500
    assert coloured_pixels(EMPTY_TRAP) == 0
    assert results.outline(*CONTROL, EMPTY_TRAP) == []
    with pytest.raises(NotFoundError):
        results.thumbnail_png(*CONTROL, 8)


def test_reading_results_loads_neither_torch_nor_the_worker():
    script = (
        "import sys, analysis.labels.reader, analysis.notebook;"
        "print([name for name in sys.modules if name in ('torch', 'analysis.worker')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_the_notebook_api_gives_arrays_and_tables(results):
    run = open_run(str(results.run.path))
    assert run.fields() == [CONTROL, DOSED]
    assert run.field("a01", 0, "gfp").shape == (3, *run.labels("A1", 0).shape)
    fluorescence, mask = run.trap("A1", 0, 2, "gfp").max(axis=0), run.mask("A1", 0, 2)
    assert fluorescence[mask].mean() > 3 * fluorescence[~mask].mean()
    assert mask.sum() * run.pixel_size_um("A1", 0) ** 2 == pytest.approx(run.worms()["area_um2"][2])
    assert not run.mask("A1", 0, EMPTY_TRAP).any()
    assert run.wells()["length_um_mean"][1] == pytest.approx(700, rel=0.01)


def test_the_notebook_api_crops_traps_of_a_run_that_was_never_analysed(unanalyzed):
    assert open_run(unanalyzed.path).trap("A2", 0, 7, t=0).shape == (3, 88, 1264)


def test_a_viewer_finds_the_stored_masks_at_every_slice_and_time_point(results):
    layout = results.run.field_record(CONTROL).layout
    masks = results.field_result(*CONTROL).folder / "masks.ome.zarr" / "zarr.json"
    [levels] = json.loads(masks.read_bytes())["attributes"]["ome"]["multiscales"]
    for level in levels["datasets"]:
        scale, shift = level["coordinateTransformations"]
        times_s = layout.interval_s * np.arange(layout.shape[0])
        depths_um = layout.z_step_um * np.arange(layout.shape[2])
        # napari ignores the translation, and lays the labels' channel axis along the image's time.
        assert shift["translation"][:3] == [0, 0, 0]
        for axis, places in enumerate((times_s, times_s, depths_um)):
            assert not np.rint(places / scale["scale"][axis]).any()
