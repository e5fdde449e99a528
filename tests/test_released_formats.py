"""What a release stored opens, whole, in every later one. Never regenerate these fixtures."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from acquisition.store.journal import Journal
from acquisition.store.run_folder import RunFolder
from acquisition.store.verify import verify_run
from analysis.labels.reader import labelled_traps
from analysis.network.segmenter import Segmenter
from analysis.report import write_chip_report
from analysis.results.run_results import RunResults
from service.cli.main import app
from tests.support.plates import validate_plate
from tests.support.results import worms_csv

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture
def run(tmp_path):
    return RunFolder(shutil.copytree(FORMAT_1 / "run", tmp_path / "run"))


def test_its_pixels_and_record_are_whole(run):
    assert verify_run(run).intact == run.record.planned_fields
    assert list(validate_plate(run)) == ["A/1/0"]
    assert (run.journal.state(), run.plate_map()[0].role) == ("completed", "vehicle")


def test_a_journal_with_faults_a_restart_and_a_second_loading_is_understood():
    journal = Journal(FORMAT_1 / "eventful_journal.jsonl")
    history = journal.whole_history()
    assert journal.entries() == list(map(json.loads, journal.path.read_bytes().splitlines()))
    assert (history.state, history.report, history.retakes) == ("completed", "ready", set())
    attempts = {str(key): landing.attempt for key, landing in history.landed.items()}
    assert attempts == {"A1-0": 2, "A1-1": 4, "B1-0": 1, "B1-1": 1}


def test_its_analysis_and_review_give_the_same_table_and_a_report(run):
    results = RunResults.open(run.path)
    expected = pd.read_csv(FORMAT_1 / "expected_worms.csv")
    table = pd.read_csv(io.StringIO(worms_csv(results)))
    pd.testing.assert_frame_equal(table[expected.columns], expected)
    assert "debris on the tail" in write_chip_report(results).read_text(encoding="utf-8")


def test_its_label_and_a_stored_model_can_be_used(run):
    [labelled] = labelled_traps(run.path)
    assert labelled.mask.sum() == 4097
    segmenter = Segmenter.load(FORMAT_1 / "model.safetensors", "cpu")
    [prediction] = segmenter.predict([labelled.planes], 3.4, always_decode=True)
    assert np.mean(prediction.probability) == pytest.approx(0.4759, abs=1e-3)


def test_it_can_be_analysed_again_beside_its_first_analysis(run):
    model = FORMAT_1 / "model.safetensors"
    result = CliRunner().invoke(app, ["analyze", str(run.path), "--model", str(model)])
    assert result.exit_code == 0, result.output
    assert RunResults.open(run.path).versions() == [1, 2]
