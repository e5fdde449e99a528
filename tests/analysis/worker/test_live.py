import multiprocessing
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import pandas as pd
import pytest

from analysis.results import RunResults
from analysis.results.versions import claim_analysis
from analysis.worker.live import serve_jobs
from analysis.worker.messages import FieldDone, FieldStarted, Finish, Finished, Ready, Watch
from analysis.worker.watched_run import MAX_TRIES
from tests.support.fields import land_scene
from tests.support.measured_run import CONTROL, DOSED, renamed_model, scenes
from tests.support.runs import create_run


class Link:
    def __init__(self, jobs, events):
        self.send, self._events = jobs.send, events

    def next(self):
        assert self._events.poll(120)
        return self._events.recv()

    def until_finished(self, count=1):
        seen = [self.next()]
        while sum(isinstance(event, Finished) for event in seen) < count:
            seen.append(self.next())
        return [event for event in seen if not isinstance(event, FieldStarted)]


@contextmanager
def worker():
    (jobs_out, jobs_in), (events_out, events_in) = (multiprocessing.Pipe(False) for _ in "12")
    thread = threading.Thread(target=serve_jobs, args=(jobs_out, events_in), daemon=True)
    thread.start()
    with jobs_in:
        link = Link(jobs_in, events_out)
        assert isinstance(link.next(), Ready)
        yield link
    thread.join(120)
    assert not thread.is_alive()


def test_fields_are_analysed_on_watch_on_landing_and_after_a_retake(unanalyzed):
    path, results = unanalyzed.path, RunResults.open(unanalyzed.path)
    unanalyzed.withdraw(DOSED)
    with worker() as link:
        link.send(Watch(path))
        assert [link.next(), link.next()] == [FieldStarted(path, CONTROL), FieldDone(path, CONTROL)]
        assert len(results.worms()) == 8
        for attempt in (2, 3):
            land_scene(unanalyzed, DOSED, scenes()[DOSED], attempt=attempt)
            assert [link.next(), link.next()] == [FieldStarted(path, DOSED), FieldDone(path, DOSED)]
        link.send(Finish(path))
        assert link.next() == Finished(path)
        assert (results.folder / "report.html").is_file()

        results.exclude(*DOSED, 0, "ann", "burst")
        link.send(Finish(path))
        assert link.next() == Finished(path)
    worms = pd.read_csv(results.folder / "worms.csv")
    assert (len(worms), worms["excluded_by"].count()) == (16, 1)
    assert worms["length_um"][8:].median() == pytest.approx(700, rel=0.02)


def test_a_damaged_field_blocks_neither_its_run_nor_another(unanalyzed, tmp_path):
    other, missing = shutil.copytree(unanalyzed.path, tmp_path / "other"), tmp_path / "missing"
    next(unanalyzed.field_folder(CONTROL).glob("0/c.1.1.*")).write_bytes(b"torn")
    with worker() as link:
        for path in (missing, unanalyzed.path, other):
            link.send(Finish(path))
        errors = {e.run_dir: e.error for e in link.until_finished(3) if isinstance(e, Finished)}
    assert "not a run" in errors.pop(missing)
    assert errors == {unanalyzed.path: None, other: None}
    results = RunResults.open(unanalyzed.path)
    assert results.analyzed_fields() == [DOSED]
    assert "Could not read" in results.failed_fields()[CONTROL]
    failed = results.worms()[:8]
    assert (set(failed["flags"]), failed["class"].count()) == ({"analysis_failed"}, 0)
    assert RunResults.open(other).analyzed_fields() == [CONTROL, DOSED]


def test_a_field_that_keeps_killing_the_process_is_given_up(unanalyzed):
    script = (
        "import os, sys; from pathlib import Path;"
        "from analysis.worker import field_analysis, messages, watched_run;"
        "field_analysis.read_field_crops = lambda *_: os._exit(9);"
        "watched_run.WatchedRun(messages.Watch(Path(sys.argv[1])), print).step()"
    )
    assert subprocess.run([sys.executable, "-c", script, unanalyzed.path]).returncode == 9
    (tries,) = unanalyzed.path.glob("analysis/1/fields/*.tries")
    tries.write_bytes(tries.read_bytes() * MAX_TRIES)
    with worker() as link:
        link.send(Finish(unanalyzed.path))
        given_up, *rest = link.until_finished()
    assert "stopped 3 times" in given_up.error
    assert rest == [FieldDone(unanalyzed.path, DOSED), Finished(unanalyzed.path)]
    assert list(RunResults.open(unanalyzed.path).failed_fields()) == [CONTROL]


def test_an_analysis_goes_on_with_its_own_model_unless_a_new_one_is_asked_for(unanalyzed, tmp_path):
    path, lab_model = unanalyzed.path, renamed_model(tmp_path, "lab")
    unanalyzed.withdraw(DOSED)

    def finish(watch):
        with worker() as link:
            link.send(watch)
            link.send(Finish(path))
            assert link.until_finished()[-1] == Finished(path)
        results = RunResults.open(path)
        return results.version, results.model.name == "lab", len(results.analyzed_fields())

    assert finish(Watch(path, lab_model)) == (1, True, 1)
    land_scene(unanalyzed, DOSED, scenes()[DOSED])
    assert finish(Watch(path)) == (1, True, 2)
    lab_model.unlink()
    assert finish(Watch(path)) == (1, True, 2)
    unanalyzed.withdraw(DOSED)
    land_scene(unanalyzed, DOSED, scenes()[DOSED], attempt=2)
    assert finish(Watch(path)) == (2, False, 2)
    assert finish(Watch(path, new_version=True)) == (3, False, 2)


def test_a_run_that_was_cancelled_before_its_first_field_is_summed_up(tmp_path):
    run = create_run(tmp_path, state="cancelled")
    with worker() as link:
        link.send(Finish(run.path))
        assert link.next() == Finished(run.path)
    assert pd.read_csv(run.path / "analysis/1/worms.csv").empty


def test_the_worker_waits_while_a_command_has_the_run(results, tmp_path):
    other = shutil.copytree(results.run.path, tmp_path / "other")
    claim = claim_analysis(results.run)
    with worker() as link:
        link.send(Finish(results.run.path))
        link.send(Finish(other))
        assert link.next() == Finished(other)
        claim.release()
        assert link.next() == Finished(results.run.path)
