"""Pictures, the gallery, and changes to single worms."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from acquisition.store.records import FieldKey
from analysis.measurement.masks import fill_outline
from analysis.results.run_results import RunResults
from analysis.training.metrics import dice
from analysis.worker.batch import analyze_run
from tests.support.daemon import problem
from tests.support.labelling import as_person, rectangle, trap_path, whole_worms
from tests.support.results import read_trap
from tests.support.tiffs import write_ome
from tests.support.transfer import nemascope


def picture(daemon, path, **query):
    response = daemon.http.get(path, params=query)
    assert response.is_success, response.text
    return cv2.imdecode(np.frombuffer(response.content, np.uint8), cv2.IMREAD_GRAYSCALE)


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def gallery_row(daemon, path):
    _, _, run_id, _, well, _, field, _, trap = path.split("/")
    rows = daemon.get(f"/runs/{run_id}/wells/{well}/worms")
    return next(row for row in rows if (row["field"], row["trap"]) == (int(field), int(trap)))


def test_a_slice_is_the_stored_slice_that_was_asked_for(daemon, run_id):
    results, path = RunResults.open(daemon.data_dir / run_id), whole_worms(daemon, run_id)[0]
    place = ("A1", *map(int, path.split("/")[-3::2]))
    views = [("brightfield", 0), ("brightfield", 1), ("gfp", 1)]
    stored = [read_trap(results, *place, channel, z=z) for channel, z in views]
    for index, (channel, z) in enumerate(views):
        shown = picture(daemon, f"{path}/slice", channel=channel, z=z)
        assert np.argmax([likeness(shown, plane) for plane in stored]) == index
        assert likeness(shown, stored[index]) > 0.98


def test_imported_stacks_show_every_slice_and_channel_that_they_have(daemon, run_id, tmp_path):
    stack = RunResults.open(daemon.data_dir / run_id).run.open_field(FieldKey("A1", 0))
    channels = np.stack([stack.read("brightfield"), stack.read("gfp")])
    write_ome(tmp_path / "A1_0.ome.tif", channels, "CZYX", ("BF", "GFP"))
    write_ome(tmp_path / "A1_1.ome.tif", channels[0], "ZYX")
    printed = nemascope("import", tmp_path, "--data", daemon.data_dir, "--pixel-size-um", 1.7)
    imported = analyze_run(Path(printed.splitlines()[-1])).run
    assert daemon.get(path := trap_path(imported.record.id, "A1", 0, 0))["slices"] == 3
    assert picture(daemon, f"{path}/thumbnail", channel="gfp").any()


def test_a_fields_picture_and_outlines_are_its_pixels_and_masks(daemon, run_id):
    results, path = RunResults.open(daemon.data_dir / run_id), f"/runs/{run_id}/wells/A1/fields/1"
    plane = results.run.open_field(FieldKey("A1", 1)).read("brightfield", z=1)
    assert likeness(picture(daemon, f"{path}/picture", width_px=2000), plane) > 0.98
    assert picture(daemon, f"{path}/picture", width_px=120, turned=True).shape == (120, 70)

    labels = results.field_labels("A1", 1)
    outlined = [trap for trap in daemon.get(f"{path}/outlines")["traps"] if trap["points"]]
    assert [trap["trap"] + 1 for trap in outlined] == np.unique(labels)[1:].tolist() != []
    for trap in outlined:
        assert dice(fill_outline(trap["points"], labels.shape), labels == trap["trap"] + 1) > 0.95


@pytest.mark.parametrize(
    ("rest", "status", "code"),
    [
        ("B1/worms", 404, "unknown_well"),
        ("A1/fields/2/picture", 404, "field_missing"),
        ("A1/fields/-1/outlines", 404, "not_analyzed"),
        ("A1/fields/0/picture?width_px=99999", 422, "invalid_request"),
        ("A1/fields/0/traps/8", 404, "unknown_trap"),
        ("A1/fields/0/traps/-1/thumbnail", 404, "unknown_trap"),
        ("A1/fields/0/traps/0/slice?z=3", 404, "not_acquired"),
        ("A1/fields/0/traps/0/slice?t=1", 404, "not_acquired"),
    ],
)
def test_what_does_not_exist_is_named(daemon, run_id, rest, status, code):
    assert problem(daemon.http.get(f"/runs/{run_id}/wells/{rest}"), status)["code"] == code


def test_an_exclusion_needs_a_reason_reaches_the_report_and_can_be_undone(daemon, run_id):
    path = whole_worms(daemon, run_id)[1]
    before = gallery_row(daemon, path)
    blank = daemon.http.post(f"{path}/exclude", json={"reason": " "})
    assert problem(blank, 422)["code"] == "bad_reason"

    daemon.http.post(f"{path}/exclude", json={"reason": "burst"}, headers=as_person("Ana"))
    changes = {"fate": "excluded", "excluded_by": "Ana", "exclusion_reason": "burst"}
    assert gallery_row(daemon, path) == before | changes
    daemon.wait_for(run_id, lambda run: run["report"] == "ready")
    assert "burst" in (daemon.data_dir / run_id / "analysis/1/worms.csv").read_text("utf-8")

    daemon.http.post(f"{path}/restore")
    assert gallery_row(daemon, path) == before


def test_a_correction_measures_the_polygon_and_keeps_the_models_answer(daemon, run_id):
    path = trap_path(run_id, "A1", 1, 4)
    before = daemon.get(path)
    after = daemon.post(f"{path}/correct", rectangle(300, 800) | {"reason": "tail cut off"})
    assert after["measures"]["area_um2"] == pytest.approx(500 * 20 * 1.7**2)
    assert after["model"] == before["model"]
    assert gallery_row(daemon, path)["length_um"] == pytest.approx(500 * 1.7, rel=0.03)
    changes = [e for e in daemon.get(f"/runs/{run_id}/journal") if e.get("change") == "correct"]
    assert [change["reason"] for change in changes] == ["tail cut off"]


@pytest.mark.parametrize("corners", [0, 1, 2])
def test_a_full_worm_without_a_polygon_is_refused(daemon, run_id, corners):
    drawing = {"trap_class": "full", "points": rectangle(300, 800)["points"][:corners]}
    response = daemon.http.post(f"{trap_path(run_id, 'A1', 0, 0)}/correct", json=drawing)
    assert problem(response, 422)["code"] == "bad_mask"
