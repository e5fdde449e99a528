"""A study's life over REST, the command line and the Python API, on one daemon."""

import shutil
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest

import nemascope
from acquisition.store.run_folder import RunFolder
from tests.support.campaign import screen_chips, screen_map
from tests.support.commands import output_of
from tests.support.daemon import problem
from tests.support.dose_studies import TRUE_EC10

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1" / "data"


@pytest.fixture(scope="module")
def chips(shared_daemon):
    return screen_chips(shared_daemon.data_dir, "Thimerosal")


@pytest.fixture
def studies(daemon):
    with closing(nemascope.Client(daemon.url)) as client:
        yield client.studies


def correct_map(daemon, run_id, factor):
    """Not over REST, since the worker lacks the model that these chips name."""
    run = RunFolder(daemon.data_dir / run_id)
    run.replace_plate_map(screen_map("Thimerosal", factor), "Ben", f"doses times {factor}")


def ec10(daemon, path, **query):
    [toxicant, _] = daemon.get(f"{path}/summary.json", **query)["compounds"]
    return toxicant["endpoints"]["length_um"]["ec10"]["estimate"]


def test_runs_are_found_by_what_they_hold(daemon, chips, studies):
    def found(**conditions):
        return [run["id"] for run in studies.find_runs(**conditions)][::-1]

    tomorrow = date.today() + timedelta(days=1)
    assert found(compound="thimerosal") == found(cas="115-09-3", strain="n2") == chips
    assert found(compound="Thimerosal", operator="ana", until=tomorrow) == chips
    assert found(chip_label="thimerosal-2") == found(text="thimer w2") == chips[1:2]
    assert found(compound="Thimer") == found(compound="Thimerosal", since=tomorrow) == []
    assert found(compound="Thimerosal", strain="CB4856") == []
    assert problem(daemon.http.get("/runs?cas=mercury"), 422)["code"] == "bad_cas_number"
    assert output_of("find", "--cas", "115-09-3", "--ids", "--url", daemon.url).split() == chips
    [chart] = daemon.get("/control-charts", rig="Thimerosal rig")
    assert [point["passed"] for point in chart["points"]] == [True, True, False]


def test_a_draft_follows_its_chips_and_an_approved_study_is_frozen(
    daemon, chips, studies, tmp_path
):
    study = studies.create("../Hg µ", chips[:1])["id"]
    path, url = f"/studies/{study}", ["--url", daemon.url]
    added = ["--add", ",".join(chips[1:]), "--name", "Mercury", "--reason", "more chips"]
    printed = output_of("studies", "edit", study, *added, *url)
    assert "Thimerosal 3 failed, and is left out. Vehicle size" in printed
    first, second = studies.results(study)["ranking"]
    assert (first["rank"], first["label"], first["acceptance"]) == (1, "Thimerosal", "1 left out")
    assert (second["rank"], second["counts"]["batches"]) == (None, 2)
    assert (before := ec10(daemon, path)) == pytest.approx(TRUE_EC10, rel=0.2)
    table = daemon.http.get(f"{path}/ranking.csv")
    assert table.headers["content-disposition"] == 'attachment; filename="Mercury-ranking.csv"'
    assert "1,Thimerosal,N2,DMSO,115-09-3,active" in table.text

    seen = studies.results(study)["fingerprint"]
    for run_id in chips:
        correct_map(daemon, run_id, 10)
    assert ec10(daemon, path) == pytest.approx(10 * before, rel=1e-3)
    assert ec10(daemon, path, revision=2) == before
    assert "This is revision 2" in daemon.http.get(f"{path}/report?revision=2").text
    with pytest.raises(nemascope.NemascopeError, match="has changed since you saw"):
        studies.approve(study, "Ana", "Reviewed", seen)
    nameless = daemon.http.post(f"{path}/approve", json={"statement": "Reviewed"})
    assert problem(nameless, 422)["code"] == "name_needed"

    shown = output_of("studies", "show", "mercury", *url).split()[-1]
    approval = "--by", "Ana", "--statement", "OK", "--fingerprint", shown
    printed = output_of("studies", "approve", "mercury", *approval, *url)
    correct_map(daemon, chips[0], 1)
    approved = daemon.get(path)
    assert [chip["has_changed"] for chip in approved["chips"]] == [True, False, False]
    assert ec10(daemon, path) == pytest.approx(10 * before, rel=1e-3)
    page = daemon.http.get(f"{path}/report").text
    assert "changed since this report was approved: Thimerosal 1." in page
    assert "<h1>Mercury</h1>" in page and "doses times 10" in page
    assert problem(daemon.http.patch(path, json={"reason": "x", "name": "y"}), 409)
    assert problem(daemon.http.delete(f"{path}?reason=x"), 409)["code"] == "study_approved"

    output_of("studies", "download", "Mercury", "--out", package := tmp_path / "p.zip", *url)
    digest = approved["revisions"][-1]["manifest_sha256"]
    assert digest in printed and digest in output_of("verify", package)
    assert "agree with the study's" in output_of("recompute", package)
    assert f"runs/{chips[0]}/journal.jsonl" in zipfile.ZipFile(package).namelist()
    trail = nemascope.open_study(package).audit_trail().set_index("subject")
    assert trail.loc["study name", ["old", "new", "reason"]].tolist() == [
        *("../Hg µ", "Mercury", "more chips")
    ]
    assert trail.iloc[-1][["actor", "old", "new"]].tolist() == ["Ana", "draft", "approved"]

    studies.reopen(study, "chip 1 was right at first")
    for run_id in chips[1:]:
        correct_map(daemon, run_id, 1)
    assert ec10(daemon, path) == before
    again = studies.download(study, "package.zip", tmp_path / "again.zip", revision=4)
    assert again.read_bytes() == package.read_bytes()


def test_a_draft_says_when_a_chip_is_gone_and_can_be_deleted(daemon, chips, studies, tmp_path):
    limits = {"vehicle_length_um": [600, 1500]}
    study = studies.create("gone", chips[1:], limits=limits, judge_by_history=True)["id"]
    assert [chip["counts"] for chip in studies.results(study)["chips"]] == [True, True]
    with pytest.raises(nemascope.NemascopeError, match=r'"Thimerosal 2" .* is given twice'):
        studies.edit(study, "again", add=chips[1:2])
    away = shutil.move(daemon.data_dir / chips[2], tmp_path)
    try:
        assert problem(daemon.http.get(f"/studies/{study}/report"), 409)["code"] == "chip_missing"
        assert daemon.http.get(f"/studies/{study}/report?revision=1").is_success
        studies.edit(study, "lost", remove=chips[2:])
        assert len(studies.results(study)["chips"]) == 1
    finally:
        shutil.move(away, daemon.data_dir)
    output_of("studies", "delete", "gone", "--reason", "a trial", "--url", daemon.url)
    assert study not in [each["id"] for each in studies.all()]
    assert studies.audit_trail(study)[-1]["new"] == "deleted"


def test_adding_a_chip_recomputes_only_its_own_compounds(daemon, chips, studies):
    def stored():
        with closing(sqlite3.connect(daemon.data_dir / "service" / "results.sqlite")) as cache:
            query = "SELECT key, rowid FROM results WHERE key LIKE ?"
            return set(cache.execute(query, [f"study {study} compound %"]))

    study = studies.create("growing", chips[:1])["id"]
    before, [other] = stored(), screen_chips(daemon.data_dir, "Arsenite", sizes=[1])
    studies.edit(study, "another compound", add=[other])
    assert {key.split()[-1] for key, _ in stored() - before} == {"Arsenite", "Sucrose"}


def test_benchmark_doses_are_computed_in_the_background_and_kept(daemon, studies):
    pytest.importorskip("pybmds")
    chips = screen_chips(daemon.data_dir, "Cadmium", sizes=(1, 1))
    for run_id in chips:  # with two doses, pybmds has few models to try
        RunFolder(daemon.data_dir / run_id).replace_plate_map(screen_map("Cadmium")[:4], "Ana")
    study = studies.create("doses", chips)["id"]
    assert daemon.post(f"/studies/{study}/benchmark-doses")["state"] == "running"
    with pytest.raises(nemascope.NemascopeError, match="Wait for the others"):
        studies.approve(study, "Ana", "too early")
    assert "Computed by pybmds" in output_of("studies", "bmd", study, "--url", daemon.url)
    studies.edit(study, "a change that needs no new dose", notes="For the client")
    assert daemon.get(f"/studies/{study}/benchmark-doses")["state"] == "done"
    assert "1 SD" in daemon.http.get(f"/studies/{study}/benchmark_doses.csv").text
    assert "<h2>Benchmark doses</h2>" in daemon.http.get(f"/studies/{study}/report").text
    assert "NLOPT" not in daemon.log_file.read_text()


def test_a_study_of_format_1_opens_whole(daemon, studies):
    shutil.copytree(RELEASED / "studies", daemon.data_dir / "studies", dirs_exist_ok=True)
    with closing(sqlite3.connect(daemon.data_dir / "service" / "records.sqlite")) as records:
        records.execute("ATTACH ? AS released", [str(RELEASED / "service" / "records.sqlite")])
        with records:
            records.execute("INSERT INTO studies SELECT * FROM released.studies")
    [folder] = (RELEASED / "studies").iterdir()
    study = daemon.get(path := f"/studies/{folder.name}")
    assert (study["name"], study["state"], len(study["runs"])) == ("MeHg", "snapshot", 2)
    for file in folder.iterdir():
        served = daemon.http.get(f"{path}/{file.name.removesuffix('.html')}")
        assert served.content == file.read_bytes()
    assert studies.reopen(folder.name, "to follow its chips")["state"] == "draft"
    assert daemon.get(f"{path}/summary.json", revision=1)["format_version"] == 1


def test_a_run_and_its_import_are_one_chip(daemon, studies, tmp_path):
    [original] = screen_chips(daemon.data_dir, "Lindane", sizes=[1])
    ids = [original]
    for _ in range(2):  # the second is an import of the first import
        source = daemon.data_dir / ids[-1]
        copy = Path(output_of("import", source, "--data", tmp_path).splitlines()[-1])
        shutil.copytree(source / "analysis", copy / "analysis", dirs_exist_ok=True)
        ids.append(shutil.move(copy, daemon.data_dir / copy.name).name)

    [chart] = daemon.get("/control-charts", rig="Lindane rig")
    assert [point["run_id"] for point in chart["points"]] == [original]
    for pair in (ids[:2], ids[1:], ids[::-2]):
        with pytest.raises(nemascope.NemascopeError, match="are the same chip"):
            studies.create("twice", pair)
    study = studies.create("once", ids[2:], judge_by_history=True)["id"]
    [chip] = daemon.get(f"/studies/{study}/summary.json")["chips"]
    assert chip["acceptance"]["checks"][-1]["detail"] == "Too few batches came before."
