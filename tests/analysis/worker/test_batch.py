import dataclasses
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

from acquisition.base.errors import InputError
from acquisition.store.run_folder import RunFolder
from analysis.results import RunResults
from analysis.results.versions import claim_analysis
from analysis.worker.batch import analyze_run
from analysis.worker.cluster import cluster_runner
from service.cli.main import app
from tests.support.fields import land_scene
from tests.support.measured_run import CONTROL, DOSED, renamed_model, scenes
from tests.support.results import worms_csv


def analyze(*arguments):
    return CliRunner().invoke(app, ["analyze", *map(str, arguments)])


def field_files(run):
    files = (path for path in run.path.glob("analysis/*/fields/**/*") if path.is_file())
    return {path: path.stat().st_mtime_ns for path in files}


def test_analyze_skips_what_is_done_and_gives_each_model_a_version(unanalyzed, tmp_path):
    done = analyze(unanalyzed.path)
    assert (done.exit_code, "2 fields, 14 whole worms" in done.output) == (0, True)
    assert "not been evaluated" in done.output
    assert (unanalyzed.path / "analysis/1/report.html").is_file()
    first = field_files(unanalyzed)
    assert analyze(unanalyzed.path).exit_code == 0
    assert field_files(unanalyzed) == first

    assert analyze(unanalyzed.path, "--model", renamed_model(tmp_path, "lab")).exit_code == 0
    assert first.items() < field_files(unanalyzed).items()
    assert set(pd.read_csv(unanalyzed.path / "analysis/2/worms.csv")["model"]) == {"lab"}
    assert analyze(unanalyzed.path).exit_code == 0
    assert RunResults.open(unanalyzed.path).model.name != "lab"


def test_one_bad_run_or_field_stops_no_other_and_is_tried_again(unanalyzed, tmp_path):
    busy = RunFolder(shutil.copytree(unanalyzed.path, tmp_path / "busy"))
    record = unanalyzed.field_folder(CONTROL) / "zarr.json"
    record.rename(aside := tmp_path / "aside")
    claim = claim_analysis(busy)
    done = analyze(tmp_path / "nowhere", busy.path, unanalyzed.path)
    claim.release()
    assert done.exit_code == 1
    for cause in ("not a run folder", "being analysed", "field A1-0 was not analysed"):
        assert cause in done.output
    results = RunResults.open(unanalyzed.path)
    assert results.analyzed_fields() == [DOSED]

    aside.rename(record)
    assert analyze(unanalyzed.path).exit_code == 0
    assert (results.analyzed_fields(), results.failed_fields()) == ([CONTROL, DOSED], {})


def test_an_archived_run_is_analysed_where_it_lies(unanalyzed, tmp_path):
    archived = shutil.copytree(unanalyzed.path, tmp_path / "share" / unanalyzed.path.name)
    assert analyze(archived.as_uri(), "--scratch", tmp_path).exit_code == 0
    assert (archived / "analysis/1/report.html").is_file()
    assert worms_csv(RunResults.open(archived)) == worms_csv(analyze_run(unanalyzed.path))
    assert not list(tmp_path.glob("nemascope-*"))


def test_a_cluster_gives_the_local_tables_though_a_worker_is_killed(unanalyzed, tmp_path):
    distributed = pytest.importorskip("distributed")
    for key, scene in scenes().items():
        land_scene(unanalyzed, key._replace(field=1), dataclasses.replace(scene, field=1))
    local = analyze_run(shutil.copytree(unanalyzed.path, tmp_path / "local"))

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            worker_class=distributed.Nanny,
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path / "dask",
            **loopback,
        ) as cluster,
        ThreadPoolExecutor(1) as pool,
    ):
        command = pool.submit(analyze, unanalyzed.path, "--scheduler", cluster.scheduler_address)
        busy = []
        while not busy:
            assert not command.done(), command.result().output
            time.sleep(0.01)
            busy = [w.address for w in list(cluster.scheduler.workers.values()) if w.processing]
        (nanny,) = (n for n in cluster.workers.values() if n.worker_address == busy[0])
        psutil.Process(nanny.pid).kill()
        assert command.result().exit_code == 0

    assert len(local.worms()) == 32
    assert (unanalyzed.path / "analysis/1/worms.csv").read_bytes() == worms_csv(local).encode()


def test_an_address_that_is_no_scheduler_is_named():
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="tcp://HOST:PORT"), cluster_runner("nonsense://"):
        pass
