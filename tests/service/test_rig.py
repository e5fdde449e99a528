"""Setting the rig up, and watching the daemon."""

import sys

import cv2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.daemon import eventually, problem


def test_the_rig_says_what_it_offers(daemon):
    rig = daemon.get("/rig")
    assert rig["default_chip"] in rig["chips"]
    assert rig["protocols"]["standard"]["time_lapse"] == {"stacks": 5, "interval_s": 1.0}
    assert (rig["snapshot"]["rig"], rig["problem"]) == ("sim-small", None)


def test_jogging_moves_the_stage_within_its_limits(daemon):
    start = daemon.post("/rig/go-to-a1")
    moved = daemon.post("/rig/jog", {"dx_um": 120, "dz_um": -6})
    assert moved == pytest.approx(start | {"x_um": start["x_um"] + 120, "z_um": start["z_um"] - 6})
    assert not daemon.http.post("/rig/jog", json={"dz_um": 5000}).is_success
    assert daemon.get("/rig/position") == moved


@pytest.mark.parametrize(("kind", "signature"), [("jpeg", b"\xff\xd8"), ("png", b"\x89PNG")])
def test_the_live_picture_shows_the_chip(daemon, kind, signature):
    daemon.post("/rig/go-to-a1")
    response = daemon.http.get("/rig/picture", params={"format": kind})
    assert response.headers["content-type"] == f"image/{kind}"
    assert response.content.startswith(signature)
    assert (
        np.ptp(cv2.imdecode(np.frombuffer(response.content, np.uint8), cv2.IMREAD_GRAYSCALE)) > 30
    )


def test_an_unknown_point_cannot_be_taught(daemon):
    assert (
        "last_well" in problem(daemon.http.post("/rig/teach", json={"point": "b2"}), 422)["detail"]
    )


def test_metrics_follow_the_runs(daemon, finished_run):
    families = text_string_to_metric_families(daemon.http.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["nemascope_rig_ready",] == 1
    assert values["nemascope_runs", "completed"] >= 1
    assert values["nemascope_fields_stored",] >= finished_run["progress"]["fields_stored"]
    assert values["nemascope_memory_bytes", "rig"] > 10e6


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_each_process_loads_only_its_own_libraries(daemon, finished_run):
    daemon.http.get(f"/runs/{finished_run['id']}/curves").raise_for_status()
    eventually(lambda: daemon.get("/health")["worker_device"])
    processes = daemon.processes()
    loaded = {
        name: {lib for lib in ("libtorch", "_pymmcore") for m in p.memory_maps() if lib in m.path}
        for name, p in processes.items()
    }
    assert loaded == {"api": set(), "rig": {"_pymmcore"}, "worker": {"libtorch"}}
    assert processes["worker"].nice() == min(processes["rig"].nice() + 15, 19)


def test_polls_are_answered_while_the_rig_process_is_frozen(daemon, finished_run):
    rig = daemon.processes()["rig"]
    rig.suspend()
    try:
        assert daemon.get(f"/runs/{finished_run['id']}")["state"] == "completed"
        assert daemon.get("/rig")["snapshot"] and daemon.get("/runs")
    finally:
        rig.resume()
    assert daemon.processes()["rig"] == rig
