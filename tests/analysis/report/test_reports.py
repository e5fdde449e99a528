import csv
import shutil
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest

from acquisition.base.errors import InputError
from acquisition.config.plate_map import PlateMapEntry
from acquisition.config.request import RunRequest
from acquisition.store.events import PressureNoted
from analysis.endpoints import SIZE
from analysis.report import provisional_curves, write_chip_report
from analysis.results.run_results import RunResults
from tests.support.analyzed_runs import MODEL, analyzed_run, dose_map
from tests.support.dose_studies import TRUE_EC10, analyze_doses
from tests.support.reports import Report, study, write_study
from tests.support.results import worms_csv
from tests.support.runs import create_run

DOSES = [0, 0, 1, 2, 4, 8, 16]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chips")
    return [analyzed_run(folder, DOSES, seed, size=0.9 + seed / 10) for seed in range(3)]


@pytest.fixture
def chips(originals, tmp_path):
    paths = [shutil.copytree(each.run.path, tmp_path / each.run.record.id) for each in originals]
    return [RunResults.open(path) for path in paths]


def test_a_study_recovers_the_curve_and_accounts_for_every_trap(chips, tmp_path):
    report = study(chips, tmp_path)
    ec10 = report.length()["ec10"]
    assert ec10["estimate"] == pytest.approx(TRUE_EC10, rel=0.15)
    assert f"EC10 {ec10['estimate']:.2f} µM" in report.text
    assert [group["n"] for group in report.length()["groups"]] == [6, 3, 3, 3, 3, 3]
    assert report.length()["loael"] in (1, 2, 4)
    for chip, summary in zip(chips, report.summary["chips"], strict=True):
        assert sum(summary["traps"].values()) == 960
        assert sha256(worms_csv(chip).encode()).hexdigest() in report.text
    assert len(report.page.select("polygon.band")) >= 3
    assert MODEL.sha256 in report.text
    sources = [tag["src"] for tag in report.page.select("[src]")]
    assert len(sources) == 6
    assert all(source.startswith("data:image/png") for source in sources)
    assert not report.page.select("script, [href]")


def test_the_tables_reproduce_the_report(chips, tmp_path):
    report = study(chips, tmp_path)
    tidy = pd.read_csv(report.folder / "tidy.csv").query("endpoint == 'length_um'")
    again = analyze_doses(tidy.dose, tidy["mean"], SIZE, tidy.chip)
    assert again.ec10.ci95 == pytest.approx(report.length()["ec10"]["ci95"], rel=1e-4)
    prism = pd.read_csv(report.folder / "prism.csv", index_col="dose").filter(like="length_um")
    assert list(prism.mean(axis=1)) == pytest.approx([g["mean"] for g in report.length()["groups"]])
    traps = pd.read_csv(report.folder / "traps.csv").query("fate == 'measured'")
    assert list(traps.groupby(["chip", "well"]).length_um.mean()) == pytest.approx(
        list(tidy["mean"])
    )
    estimates = pd.read_csv(report.folder / "estimates.csv")
    assert estimates.estimate[0] == pytest.approx(again.ec10.estimate, rel=1e-4)


def test_units_and_spellings_are_reconciled_between_chips(chips, tmp_path):
    before = study(chips, tmp_path).length()
    chips[1].run.replace_plate_map(dose_map(np.multiply(DOSES, 1000), "mehg", "NM"), "Ana")
    assert study(chips, tmp_path).length() == before
    chips[1].run.replace_plate_map(dose_map(DOSES, unit="mg/L"), "Ana")
    report = study(chips, tmp_path)
    assert (report.length(0)["chips"], report.length(1)["chips"]) == (2, 1)
    assert "cannot be converted" in report.notices


def test_compounds_share_the_vehicle_but_no_other_control(chips):
    entries = [
        PlateMapEntry(well="A1", compound="DMSO", dose=0.2, unit="%", control=True),
        PlateMapEntry(well="A2", compound="M9", dose=0, role="untreated"),
        PlateMapEntry(well="A3", compound="Cd", dose=1),
        PlateMapEntry(well="A4", compound="Hg", dose=2),
        PlateMapEntry(well="A5", compound="Hg", dose=50, role="positive"),
    ]
    chips[0].run.replace_plate_map(entries, "Ana")
    report = Report(write_chip_report(chips[0]))
    counts = [{g["dose"]: g["n"] for g in report.length(index)["groups"]} for index in (0, 1)]
    assert counts == [{0: 1, 1: 1}, {0: 1, 2: 1}]
    assert "not on the plate map and so in no curve: A6, B1" in report.notices
    assert "too few doses" in report.text


def test_an_exclusion_changes_the_numbers_and_is_on_the_record(chips):
    before = Report(write_chip_report(chips[0]))
    worm = pd.read_csv(before.folder / "traps.csv").query("fate == 'measured'").iloc[0]
    chips[0].exclude(worm.well, int(worm.field), int(worm.trap), "Ana", "burst")
    chips[0].run.journal.append(PressureNoted(name="leak", message="The chip leaks."))
    after = Report(write_chip_report(chips[0]))
    assert after.summary["chips"][0]["traps"]["excluded"] == 1
    assert after.length()["groups"][0]["mean"] != before.length()["groups"][0]["mean"]
    assert "Excluded: burst Ana" in after.text
    assert "The chip leaks." in after.text
    assert provisional_curves(chips[0])[0].ec10.estimate == after.length()["ec10"]["estimate"]


def test_typed_text_stays_text(tmp_path):
    typed = '=1+1"><b id="typed">{{ 7*7 }} %s'
    request = RunRequest(name=typed, operator=typed, chip_id=typed)
    results = analyzed_run(
        tmp_path, [0, 1], request=request, plate_map=dose_map([0, 1], typed, "<u>")
    )
    results.exclude("A1", 0, 0, typed, typed)
    report = Report(write_chip_report(results))
    assert report.page.h1.text == typed
    assert not report.page.select("#typed, u")
    for path in report.folder.glob("*.csv"):
        cells = [cell for row in csv.reader(path.read_text("utf-8").splitlines()) for cell in row]
        assert any(cell.startswith("'=1+1") for cell in cells)
        assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize(
    ("settings", "notice"),
    [
        ({"plate_map": None}, "no plate map"),
        ({"filled": 0}, "No whole worm"),
        ({"filled": 0, "plate_map": None}, "No whole worm"),
        ({"filled": [0, 0.9]}, "No vehicle well"),
        ({"fields": 1}, "in a vehicle well (at least 10)"),
        ({"state": "cancelled"}, "Not completed (cancelled)"),
        ({"simulated": True}, "Simulated run"),
        ({"rig_name": "ix73"}, "not been evaluated on labels from the rig ix73"),
    ],
)
def test_limits_are_stated(tmp_path, settings, notice):
    report = Report(write_chip_report(analyzed_run(tmp_path, [0, 4], **settings)))
    assert notice in report.notices
    assert not {"nan", "None"} & set(report.text.replace("None on", "").split())


def test_a_sound_chip_has_no_notice(tmp_path):
    assert Report(write_chip_report(analyzed_run(tmp_path, [0, 0, 4], filled=1))).notices == ""


@pytest.mark.parametrize("plate_map", [None, dose_map([0, 1])])
def test_a_run_with_nothing_imaged(tmp_path, plate_map):
    results = RunResults.open(create_run(tmp_path, state="cancelled", plate_map=plate_map).path)
    report = Report(write_chip_report(results))
    assert "0 of 2 fields" in report.notices
    assert report.summary["chips"][0]["traps"]["not_imaged"] == 960
    assert not any(curve.groups for curve in provisional_curves(results))


def test_reports_print_words_for_an_extrapolated_estimate(tmp_path):
    report = Report(write_chip_report(analyzed_run(tmp_path, [0, 5, 7, 10, 14])))
    assert report.length()["ec10"]["extrapolated"]
    assert "EC10 below the lowest dose" in report.text


def test_what_cannot_be_pooled_is_refused(chips, tmp_path):
    other_model = MODEL.model_copy(update={"sha256": "cd" * 32})
    misfits = {
        "repeated_run": RunResults.open(shutil.copytree(chips[0].run.path, tmp_path / "copy")),
        "mixed_models": analyzed_run(tmp_path, [0], fields=1, model=other_model),
        "simulated_with_real": analyzed_run(tmp_path, [0], fields=1, simulated=True),
        "no_plate_map": analyzed_run(tmp_path, [0], fields=1, plate_map=None),
        "not_analyzed": RunResults.open(create_run(tmp_path).path),
    }
    for code, misfit in misfits.items():
        with pytest.raises(InputError) as refusal:
            study([chips[0], misfit], tmp_path)
        assert refusal.value.code == code
    assert not (tmp_path / "study").exists()
    with pytest.raises(InputError, match="inside a run"):
        write_study([chips[1].run.path], chips[0].folder / "deeper")


def test_outlines_of_different_releases_are_not_pooled(chips, tmp_path, monkeypatch):
    monkeypatch.setattr("analysis.results.method.OUTLINE_VERSION", 1)
    with pytest.raises(InputError, match="draw outlines differently"):
        study([chips[0], analyzed_run(tmp_path, [0], fields=1)], tmp_path)


def test_one_chip_under_two_run_ids_is_pointed_out(tmp_path):
    request = RunRequest(name="a", chip_id="7")
    report = study([analyzed_run(tmp_path, [0, 4], request=request) for _ in range(2)], tmp_path)
    assert "one chip ID" in report.notices
    assert "identical measurements" in report.notices
