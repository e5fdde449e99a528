"""A GPU that fails costs time, and never a field's result. Its faults are injected on the CPU."""

import multiprocessing
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tifffile
import torch

from analysis.labels.reader import LabelledTrap
from analysis.network.gpu_error import GpuError
from analysis.network.model_file import SHIPPED_WEIGHTS, read_model_info
from analysis.network.segmenter import Segmenter
from analysis.network.storage import choose_device, load_network
from analysis.results import RunResults
from analysis.segment import segment_files
from analysis.training.evaluation.evaluate import evaluate
from analysis.worker import models
from analysis.worker.batch import analyze_run
from analysis.worker.live import serve_jobs
from analysis.worker.messages import GpuFailed, WarmingUpGpu
from service.cli.rig import _gpu_check
from service.daemon import worker_link
from tests.support.faulty_gpu import finish_through, pretend_gpu, run_faulty_worker, spoil_context
from tests.support.measured_run import CONTROL, DOSED
from tests.support.simulated_traps import held_out_trap

CROPS = list(np.random.default_rng(0).integers(900, 1100, (11, 3, 48, 128)))
REASON = "The GPU could not be used: CUDA error: an illegal memory access was encountered."


@pytest.fixture(autouse=True)
def no_shared_models(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(models, "_load", lambda path, _: Segmenter.load(path))


def test_a_batch_that_does_not_fit_is_halved_and_gives_the_same_answers(monkeypatch):
    expected, sizes, room = Segmenter.load(device="cpu").predict(CROPS, 3.4, True), [], 3

    def allocate(size):
        sizes.append(size)
        if size > room:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.")

    pretend_gpu(monkeypatch.setattr, allocate)
    segmenter = Segmenter.load()
    for answer, wanted in zip(segmenter.predict(CROPS, 3.4, True), expected, strict=True):
        assert np.allclose(answer.probability, wanted.probability, atol=0.01)
    assert sizes == [8, 4, 2, 2, 2, 2, 2, 1]
    room = 0
    with pytest.raises(GpuError, match="out of memory"):
        segmenter.predict(CROPS, 3.4)


def test_one_lasting_thread_drives_the_gpu_whichever_threads_ask(monkeypatch):
    drivers = set()
    pretend_gpu(monkeypatch.setattr, lambda _: drivers.add(threading.current_thread()))
    segmenter = Segmenter.load()
    for _ in range(2):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(segmenter.predict, [CROPS[:2]] * 2, [3.4] * 2))
    assert len(drivers) == 1


def test_the_paper_network_takes_one_trap_at_a_time(monkeypatch):
    pretend_gpu(monkeypatch.setattr, (sizes := []).append)
    shipped = Segmenter.load()
    info = shipped.info.model_copy(update={"preset": "paper"})
    Segmenter(load_network(SHIPPED_WEIGHTS)[0], info, shipped.device).predict(CROPS[:3], 3.4)
    assert sizes == [1, 1, 1]


def test_a_batch_stays_on_its_device_and_is_not_waited_for_until_its_end():
    """A tensor on `meta` has no values, so it can neither be read nor mixed with the CPU's."""
    network, decoded = load_network(SHIPPED_WEIGHTS)[0], []
    network.head.register_forward_hook(lambda _, __, logits: decoded.append(logits))
    segmenter = Segmenter(network, read_model_info(SHIPPED_WEIGHTS), torch.device("meta"))
    with pytest.raises(GpuError, match="copy out of meta"):
        segmenter.predict([crop.astype(np.uint16) for crop in CROPS], 3.4)
    assert [(len(logits), logits.device.type) for logits in decoded] == [(8, "meta")]


def test_segment_and_evaluate_send_batches_and_a_bad_file_spoils_none(tmp_path, monkeypatch):
    traps = [held_out_trap(n, 3.4, trap_class="partial" if n == 1 else "full") for n in range(4)]
    images = [tmp_path / f"{number}.tif" for number in range(5)]
    planes = [trap.stack[1] for trap in traps]
    # Slightly different sizes share a batch, since the network's input is the same.
    pictures = [planes[0], planes[1][1:], np.ones((400, 400), np.uint16), *planes[2:]]
    for image, picture in zip(images, pictures, strict=True):
        tifffile.imwrite(image, picture)
    labels = [
        LabelledTrap(str(n), t.stack, 3.4, t.trap_class, t.mask, "model", "sim")
        for n, t in enumerate(traps)
    ]
    source = SimpleNamespace(traps=lambda _: iter(labels))

    def tables(out):
        assert list(segment_files(images, 3.4, out, Segmenter.load())) == [images[2]]
        return pd.read_csv(out / "worms.csv"), evaluate(source, [SHIPPED_WEIGHTS]).tables[0]

    singly = tables(tmp_path / "singly")
    pretend_gpu(monkeypatch.setattr, (sizes := []).append)
    for batched, expected in zip(tables(tmp_path / "batched"), singly, strict=True):
        pd.testing.assert_frame_equal(batched, expected, rtol=0.01)
    assert sizes == [4, 3, 1]


def test_analyze_stops_with_a_remedy_that_works_and_blames_no_field(unanalyzed, monkeypatch):
    pretend_gpu(monkeypatch.setattr, spoil_context)
    with pytest.raises(GpuError, match="CUDA_VISIBLE_DEVICES to -1"):
        analyze_run(unanalyzed.path)
    assert RunResults.open(unanalyzed.path).failed_fields() == {}
    assert (_gpu_check().ok, _gpu_check().detail) == (False, REASON)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    Segmenter.load().warm_up()


def test_a_gpu_that_cannot_be_opened_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "zeros", lambda *_, device: spoil_context(1))
    with pytest.raises(GpuError, match=REASON):
        choose_device()


def test_a_worker_whose_warm_up_fails_is_never_ready(monkeypatch):
    pretend_gpu(monkeypatch.setattr, spoil_context)
    ours, theirs = multiprocessing.Pipe()
    serve_jobs(theirs, theirs)
    assert (ours.recv(), ours.recv(), ours.poll()) == (WarmingUpGpu(), GpuFailed(REASON), False)


def test_the_worker_restarts_and_then_finishes_on_the_cpu(unanalyzed, tmp_path, monkeypatch):
    monkeypatch.setattr(worker_link, "run_worker", run_faulty_worker)
    link = worker_link.WorkerLink(tmp_path, lambda _: None)
    outcome, devices = finish_through(link, unanalyzed, SHIPPED_WEIGHTS)
    assert (outcome.error, devices, link.restarts) == (None, ["cuda", "cpu"], 2)
    assert "Analysis now runs on the CPU" in link.gpu_warning.message
    assert RunResults.open(unanalyzed.path).analyzed_fields() == [CONTROL, DOSED]


def test_doctor_names_a_driver_that_hangs(monkeypatch):
    def hang(command, timeout, **_):
        raise subprocess.TimeoutExpired(command, timeout)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(subprocess, "run", hang)
    check = _gpu_check()
    assert not check.ok and "driver did not answer" in check.detail
