"""Labels through the API."""

import shutil

import pytest

from acquisition.store.run_folder import RunFolder
from analysis.labels.reader import labelled_traps
from tests.support.analyzed_runs import copy_as_another_run
from tests.support.daemon import problem
from tests.support.labelling import as_person, rectangle, save_label, trap_path


def get_as(daemon, person, path):
    return daemon.http.get(path, headers=as_person(person)).json()


def test_labellers_are_kept_apart_and_their_agreement_is_scored(daemon, run_id):
    first, second = trap_path(run_id, "A1", 0, 0), trap_path(run_id, "A1", 0, 1)
    worms = daemon.get(f"/runs/{run_id}/worms")
    save_label(daemon, first, rectangle(100, 500), "Ana")
    assert get_as(daemon, "Ben", f"{first}/label") is None
    save_label(daemon, first, rectangle(200, 600), "Ben")
    save_label(daemon, second, {"trap_class": "empty"}, "ana")
    save_label(daemon, second, {"trap_class": "partial"}, "Ben")

    assert get_as(daemon, "ana", f"{first}/label")["points"] == rectangle(100, 500)["points"]
    assert daemon.get(f"/runs/{run_id}/agreement") == [
        {
            "labellers": ["Ana", "Ben"],
            "traps": 2,
            "same_class_share": 0.5,
            "mean_dice": pytest.approx(0.75),
        }
    ]
    [listed] = [run for run in daemon.get("/labels") if run["id"] == run_id]
    assert (listed["traps"], listed["full_worms"]) == (2, 1)
    assert daemon.get(f"/runs/{run_id}/worms") == worms

    daemon.http.delete(f"{first}/label", headers=as_person("Ben"))
    assert get_as(daemon, "Ben", f"{first}/label") is None
    assert get_as(daemon, "Ana", f"{first}/label") is not None


def test_a_damaged_label_file_is_named_and_other_runs_are_still_listed(daemon, run_id):
    save_label(daemon, trap_path(run_id, "A1", 0, 0), rectangle(100, 500), "Ana")
    copy = copy_as_another_run(RunFolder(daemon.data_dir / run_id), daemon.data_dir, 1)
    (damaged := copy / "labels" / "torn" / "A1.json").parent.mkdir()
    damaged.write_text('{"format_version": 2, "lab')
    runs = {run["id"]: run for run in daemon.get("/labels")}
    shutil.rmtree(copy)
    assert (runs[run_id]["full_worms"], runs[run_id]["problem"]) == (1, None)
    assert runs[copy.name]["traps"] is None
    assert str(damaged) in runs[copy.name]["problem"]["message"]


def test_a_draft_is_offered_first_and_never_learnt_from(daemon, run_id):
    def queue():
        return get_as(daemon, "Cy", f"/runs/{run_id}/label-queue")

    def learnt():
        return [trap for trap in labelled_traps(daemon.data_dir / run_id) if trap.labeller == "Cy"]

    to_do = queue()["to_do"]
    confidences = [trap["confidence"] for trap in to_do]
    assert len(to_do) == 16
    assert confidences == sorted(confidences)

    path = trap_path(run_id, "A1", to_do[-1]["field"], to_do[-1]["trap"])
    save_label(daemon, path, rectangle(100, 500) | {"draft": True}, "Cy")
    assert queue()["to_do"] == [to_do[-1] | {"draft": True}, *to_do[:-1]]
    assert learnt() == []

    save_label(daemon, path, rectangle(100, 500), "Cy")
    assert queue()["to_do"] == to_do[:-1]
    assert [trap.mask.sum() for trap in learnt()] == [400 * 20]


def test_a_write_that_is_based_on_an_older_label_is_refused(daemon, run_id):
    path = trap_path(run_id, "A1", 1, 0)

    def write(method, based_on, drawing=None):
        options = {"json": drawing, "params": {"based_on": based_on}, "headers": as_person("Di")}
        return daemon.http.request(method, f"{path}/label", **options)

    unlabelled = daemon.get(path)["digest"]
    finished = write("PUT", unlabelled, rectangle(100, 500)).json()
    late_retry = write("PUT", unlabelled, {"trap_class": "partial", "draft": True})
    assert problem(late_retry, 409)["code"] == "label_changed"
    assert problem(write("DELETE", unlabelled), 409)["code"] == "label_changed"
    assert write("PUT", unlabelled, rectangle(100, 500)).json() == finished  # its answer was lost

    draft = write("PUT", finished["revision"], rectangle(100, 900) | {"draft": True}).json()
    assert draft["finished"]["points"] == finished["points"] != draft["points"]
    learnt = [trap for trap in labelled_traps(daemon.data_dir / run_id) if trap.labeller == "Di"]
    assert [trap.mask.sum() for trap in learnt] == [400 * 20]
    assert write("DELETE", draft["revision"]).status_code == 204
    assert get_as(daemon, "Di", f"{path}/label") is None


@pytest.mark.parametrize(
    ("corners", "cause"),
    [
        ([(100, 40), (300, 40), (500, 40)], "too little"),
        ([(100, 30), (600, 60), (600, 30), (100, 60)], "crosses itself"),
        ([(100, 30), (600, 30), (600, 60), (100, 60)] * 2, "crosses itself"),
    ],
)
def test_what_cannot_be_a_worms_outline_is_only_ever_a_draft(daemon, run_id, corners, cause):
    path = trap_path(run_id, "A1", 1, 1)
    drawing = {"trap_class": "full", "points": [{"x": x, "y": y, "z": 0} for x, y in corners]}
    assert cause in problem(daemon.http.put(f"{path}/label", json=drawing), 422)["detail"]
    assert cause in problem(daemon.http.post(f"{path}/correct", json=drawing), 422)["detail"]
    save_label(daemon, path, drawing | {"draft": True}, "Ed")
