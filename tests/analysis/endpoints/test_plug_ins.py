import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nemascope
from acquisition.config.protocol import Protocol
from acquisition.store.records import FieldKey
from analysis.endpoints import STANDARD_ENDPOINTS, endpoints_for
from analysis.endpoints.registry import installed_plug_ins
from analysis.report import write_chip_report
from analysis.results import RunResults
from analysis.statistics.family import family_size
from analysis.worker.batch import analyze_run
from tests.support.analyzed_runs import dose_map
from tests.support.fields import analyze_by_truth, draw_scene, land_scene
from tests.support.measured_run import CONTROL, scenes
from tests.support.reports import Report
from tests.support.runs import CHIP, create_run

DOCS = Path(__file__).parents[3] / "docs"
EXAMPLE = DOCS / "examples" / "darkness"
DECLARATION = """
from nemascope import Endpoint
def declare(column, measure, **more):
    return Endpoint(column=column, label=column, unit="", adverse="rise", measure=measure, **more)
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of installed packages that only this test sees."""
    (folder := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(folder)
    yield folder
    installed_plug_ins.cache_clear()
    sys.modules.pop("lab_endpoints", None)


def look_again():
    importlib.invalidate_caches()
    sys.path_importer_cache.clear()
    sys.modules.pop("lab_endpoints", None)
    installed_plug_ins.cache_clear()


def install(site, **endpoints):
    lines = "".join(f"{name} = {source}\n" for name, source in endpoints.items())
    (site / "lab_endpoints.py").write_text(DECLARATION + lines)
    shutil.rmtree(site / "__pycache__", ignore_errors=True)
    (info := site / "lab-1.dist-info").mkdir(exist_ok=True)
    (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
    entries = "".join(f"{name} = lab_endpoints:{name}\n" for name in endpoints)
    (info / "entry_points.txt").write_text(f"[nemascope.endpoints]\n{entries}")
    look_again()


def test_the_documented_plug_in_gives_a_column_and_a_curve(site, tmp_path):
    for file in ("nemascope_darkness.py", "pyproject.toml"):
        assert (EXAMPLE / file).read_text() in (DOCS / "endpoints.md").read_text(encoding="utf-8")
    source = shutil.copytree(EXAMPLE, tmp_path / "darkness")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", site]
    subprocess.run([*pip, *offline, source], check=True)
    darkness = "__import__('nemascope_darkness').darkness"
    install(site, paleness=f'declare("paleness", lambda w: 1 / {darkness}(w), needs="brightfield")')

    doses, scene = [0, 0, 1, 2, 4, 8], draw_scene(0, (600, 650, *[None] * 6))
    protocol, plate_map = Protocol(fields_per_well=1), dose_map(doses)
    run = create_run(tmp_path, CHIP.wells[: len(doses)], protocol, plate_map=plate_map)
    opaque = scene.transmission.copy()
    for number, (key, dose) in enumerate(zip(run.record.planned_fields, doses, strict=True)):
        paleness = (1 + 0.005 * number) / (1 + dose / 6)
        scene.transmission = np.where(scene.mask > 0.5, opaque**paleness, opaque)
        land_scene(run, key, scene, best_z=0)
    version = analyze_by_truth(run, dict.fromkeys(run.record.planned_fields, scene))

    shutil.rmtree(site)  # the run's folder is enough for the tables and the report
    look_again()
    report = Report(write_chip_report(RunResults(version)))
    darkness = report.table("worms").groupby("well", sort=False)["darkness_percent"].mean()
    assert darkness.iloc[1:].is_monotonic_decreasing
    assert report.page.select_one('svg[aria-label="Darkness against dose"] polyline')
    assert (
        0.5
        < report.summary["compounds"][0]["endpoints"]["darkness_percent"]["ec10"]["estimate"]
        < 1.5
    )
    rise_by_half = report.summary["compounds"][0]["endpoints"]["paleness"]["ec50"]["estimate"]
    table = report.page.find("th", string="10 % change").find_parent("table")
    ec50_cell = table.find("th", string="paleness").find_next_siblings("td")[-4]
    assert float(ec50_cell.text) == pytest.approx(rise_by_half, rel=0.01)


def test_a_faulty_plug_in_spoils_only_its_own_column(site, results):
    before = results.worms()
    install(
        site,
        a_raises='declare("a", lambda worm: 1 / (worm.body.length_um > 1020))',
        b_writes='declare("b", lambda worm: worm.mask.fill(0))',
        c_returns_text='declare("c", lambda worm: "long")',
        d_takes_a_name='declare("length_um", lambda worm: 1)',
        e_is_no_endpoint="42",
        f_works='declare("f", lambda worm: worm.fluorescence.max(), needs="fluorescence")',
    )
    again = RunResults(analyze_by_truth(results.run, scenes()))
    worms = again.worms()
    columns = [column for column in before if column != "flags"]
    assert worms[columns].equals(before[columns])
    whole = worms[worms["class"] == "full"]
    assert whole["a"].notna().equals(whole["length_um"] > 1020)
    assert whole["flags"].str.contains("a_failed").equals(whole["a"].isna())
    assert whole[["b", "c"]].isna().all(axis=None)
    assert whole["f"].gt(0).all()
    notices = Report(write_chip_report(again)).notices
    for cause in ("a failed on 11", "length_um is already taken", "is not a nemascope.Endpoint"):
        assert cause in notices


def test_a_changed_endpoint_is_measured_again_also_on_corrected_worms(site, unanalyzed):
    shutil.rmtree(unanalyzed.field_folder(FieldKey("A2", 0)))
    install(site, value='declare("value", lambda worm: 1)')
    first = analyze_run(unanalyzed.path)
    first.correct(*CONTROL, 0, "full", first.mask(*CONTROL, 0), "Ana", "outline")
    assert analyze_run(unanalyzed.path).version == 1

    install(site, value='declare("value", lambda worm: 2, version=2)')
    second = analyze_run(unanalyzed.path)
    assert second.version == 2
    assert "corrected" in second.worms()["flags"][0]
    for results in (first, second):
        assert set(results.worms().query("`class` == 'full'")["value"]) == {results.version}


@pytest.mark.parametrize("channels", [[], ["gfp"], ["mcherry"], ["gfp", "mcherry", "dapi"]])
def test_the_headline_keeps_its_error_rate_however_many_endpoints_there_are(channels):
    tested = [each for each in endpoints_for(channels) if each.channel in (None, *channels)]
    assert sum(1 / family_size(each, tested) for each in tested if each.in_headline) <= 1 + 1e-9
    assert family_size(STANDARD_ENDPOINTS[0], tested) == 8
    assert len({each.column for each in tested}) == len(tested)


def test_the_public_names_load_no_network():
    code = (
        "import sys, nemascope; assert 'numpy' not in sys.modules; from nemascope import *;"
        "assert not {'torch', 'pymmcore'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=DOCS.parent)
    with pytest.raises(nemascope.NemascopeError, match="nowhere"):
        nemascope.open_run("nowhere")
