"""On many cores, `analyze` shares a run's fields between processes."""

import multiprocessing
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from threadpoolctl import ThreadpoolController

from analysis.worker import batch, models
from analysis.worker.batch import analyze_run
from analysis.worker.processes import process_count, run_in_processes
from tests.support.daemon import eventually
from tests.support.results import worms_csv

IN_ANOTHER_PROCESS = partial(run_in_processes, processes=1, cores_each=1)


@pytest.mark.parametrize(
    ("cores", "fields", "free_gb", "processes"),
    [(2, 120, 20, 1), (16, 120, 60, 4), (64, 120, 500, 4), (16, 5, 60, 1), (16, 120, 7, 2)],
)
def test_the_processes_fit_the_cores_the_work_and_the_memory(cores, fields, free_gb, processes):
    assert process_count(cores, fields, free_gb * 10**9) == processes


def test_the_tables_are_the_same_from_another_process_and_after_its_death(
    unanalyzed, tmp_path, monkeypatch, caplog
):
    copy, others = shutil.copytree(unanalyzed.path, tmp_path / "copy"), _children()
    with ThreadPoolExecutor(1) as pool:
        task = pool.submit(analyze_run, copy, runner=IN_ANOTHER_PROCESS)
        eventually(lambda: _children() - others).pop().kill()
        from_here = task.result()
    assert "goes on in one process" in caplog.text
    assert len(from_here.worms()) == 16

    monkeypatch.setattr(batch, "try_field", lambda *_: pytest.fail("This process did the work."))
    from_there = analyze_run(unanalyzed.path, runner=IN_ANOTHER_PROCESS)
    assert worms_csv(from_there) == worms_csv(from_here)


def _children():
    return set(multiprocessing.active_children())


def test_small_matrices_do_not_keep_every_core_spinning():
    openblas = ThreadpoolController().select(internal_api="openblas")
    if not len(openblas):
        pytest.skip("NumPy uses another BLAS here.")
    with openblas.limit(limits=2):
        models._keep_openblas_on_one_thread.cache_clear()
        models.load_model(None)
        assert {library["num_threads"] for library in openblas.info()} == {1}
