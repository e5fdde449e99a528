"""Times the analysis: in a batch, live, and as the console reads it. Needs 14 GB of disk."""

import multiprocessing
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import torch

from acquisition.config.protocol import Protocol
from acquisition.store.formats import dump_sealed
from acquisition.store.records import Plane
from analysis.measurement.body import measure_body
from analysis.measurement.masks import keep_body
from analysis.network.model_file import Architecture
from analysis.network.segmenter import Segmenter
from analysis.network.unet import WormNet
from analysis.results import RunResults
from analysis.results.versions import AnalysisVersion
from analysis.worker.field_analysis import analyze_field
from analysis.worker.live import serve_jobs
from analysis.worker.messages import FieldDone, Watch
from analysis.worker.models import load_model, usable_cores, use_threads
from tests.benchmarks.against_release import release_rows
from tests.benchmarks.table import Row, print_rows
from tests.benchmarks.timing import analyze_s, seconds
from tests.support.fields import FULL, SMALL
from tests.support.results import read_trap
from tests.support.runs import CHIP, create_run, land_field
from tests.support.shapes import drawn_shape
from tests.support.stored_chip import FIRST, repeat_first_field, store_first_field

COLD_FIELDS, WARM_FIELDS = 10, 40


class Replay:
    """Gives the network's first answer again, so that what remains is everything else."""

    def __init__(self):
        self.info, self.crops, self.answers = load_model(None).info, None, None

    def predict(self, crops, pixel_size_um):
        self.crops = crops
        self.answers = self.answers or load_model(None).predict(crops, pixel_size_um)
        return self.answers


def cpu_besides_network_s(run, replay):
    use_threads(1)
    versions = [AnalysisVersion.create(run, replay.info, None) for _ in range(4)]
    times_s = [
        seconds(lambda v=version: analyze_field(v, FIRST, replay), time.process_time)
        for version in versions
    ]
    shutil.rmtree(run.path / "analysis")
    return float(np.median(times_s[1:]))


def paper_network_s(crops):
    """Times an untrained `paper` network, which is as fast as a trained one."""
    use_threads(usable_cores())
    network = WormNet(Architecture.of_preset("paper"))
    paper = Segmenter(network, load_model(None).info, load_model(None).device, torch.float32)
    paper.predict([crops[0][..., :256]], FULL[1], always_decode=True)
    return seconds(lambda: paper.predict(crops[:1], FULL[1], always_decode=True)) * len(crops)


def batch_rows(run):
    replay = Replay()
    other_s = cpu_besides_network_s(run, replay)
    baseline_s = paper_network_s(replay.crops) + other_s / usable_cores()
    cold = hasattr(os, "posix_fadvise")
    for path in run.plate_folder.rglob("c.*") if cold else ():
        with path.open("rb") as file:
            os.fsync(file.fileno())  # pages that are not yet written would stay in the cache
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    field_s, cpu_s = (total_s / COLD_FIELDS for total_s in analyze_s(run))
    return [
        Row("Full-size field, besides the network", f"{other_s:.2f} CPU s", "1.5", other_s < 1.5),
        Row(
            f"`analyze`, {COLD_FIELDS} full-size fields, {'cold' if cold else 'warm'} disk, "
            "start-up and report included",
            f"{field_s:.2f} s a field ({baseline_s / field_s:.0f}x), {cpu_s:.1f} CPU s",
            "2 s, and 10x",
            field_s <= min(2, baseline_s / 10),
            f"{baseline_s:.1f} s (`paper`, fp32)",
        ),
    ]


def live_rows(run):
    """Fields are put back one at a time, by the rename that lands them."""
    shutil.rmtree(run.path / "analysis")
    keys = run.landed_fields()
    for key in keys:
        run.withdraw(key)
    context = multiprocessing.get_context("spawn")
    (jobs_out, jobs), (events, events_in) = context.Pipe(False), context.Pipe(False)
    worker = context.Process(target=serve_jobs, args=(jobs_out, events_in), daemon=True)
    worker.start()
    events.recv()
    jobs.send(Watch(run.path))
    results, delays_s, spans_s, peak_bytes = RunResults.open(run.path), [], [], 0
    for number, key in enumerate(keys):
        time.sleep(0.5 + 0.007 * number)  # out of step with the worker's polling
        landed_s = time.time()
        run.admit(key, next(run.path.glob(f"superseded/{key}-*")))
        while not (events.poll(0.02) and isinstance(events.recv(), FieldDone)):
            peak_bytes = max(peak_bytes, psutil.Process(worker.pid).memory_info().rss)
        record = results.field_result(*key).record
        delays_s.append(record.started_at.timestamp() - landed_s)
        spans_s.append((record.finished_at - record.started_at).total_seconds())
    jobs.close()
    worker.join()
    delay_ms, span_s, peak_gb = 1000 * max(delays_s), np.median(spans_s), peak_bytes / 1e9
    return [
        Row("Landing to the worker's start, worst", f"{delay_ms:.0f} ms", "200", delay_ms < 200),
        Row("Live worker, a full-size field", f"{span_s:.1f} s", "6.2 (imaging)", span_s < 6.2),
        Row("Live worker's peak memory", f"{peak_gb:.2f} GB", "1.5", peak_gb < 1.5),
    ]


def console_rows(run):
    results = RunResults.open(run.path)
    slice_ms = 1000 * max(
        seconds(lambda z=z: read_trap(results, *FIRST, 3, z=z)) for z in range(10)
    )
    worms = [(*key, trap) for key in results.analyzed_fields()[:5] for trap in range(8)]
    gallery_s = seconds(lambda: [results.thumbnail_png(*worm) for worm in worms])

    # The same result under every field of a whole chip, whose pixels are tiny.
    plate_map, source = run.record.plate_map, results.field_result(*FIRST).folder
    chip = create_run(run.path.parent, CHIP.wells, Protocol(), plate_map=plate_map)
    version = AnalysisVersion.create(chip, results.model, None)
    for key in chip.record.planned_fields:
        digest = land_field(chip, key, {Plane(0, 0, 0): np.ones((8, 8), np.uint16)}).digest
        folder = shutil.copytree(source, version.result_folder(key, digest))
        record = results.field_result(*FIRST).record.model_copy(update=key._asdict())
        (folder / "result.json").write_bytes(dump_sealed(record))
    first_ms, *later_ms = (1000 * seconds(RunResults(version).worms) for _ in range(8))
    return [
        Row("One slice of a full-size trap, worst", f"{slice_ms:.0f} ms", "150", slice_ms < 150),
        Row("40 thumbnails", f"{gallery_s:.2f} s", "1", gallery_s < 1),
        Row("Table of 960 worms", f"{np.median(later_ms):.0f} ms; {first_ms:.0f} ms at first"),
    ]


def length_row(pixel_size_um, count=300):
    rng, errors = np.random.default_rng(903), []
    for ends in ["flat", "round", "worm"] * (count // 3):
        length_um, pose = rng.uniform(500, 1300), rng.uniform((0, -4, 0), (360, 4, 0.7))
        shape = drawn_shape(length_um, length_um / 40, *pose, ends, pixel_size_um)
        found_um = measure_body(keep_body(shape, pixel_size_um)[0], pixel_size_um).length_um
        errors.append(100 * abs(found_um / length_um - 1))
    return Row(
        f"Length error, {count} drawn shapes at {pixel_size_um} µm a pixel",
        f"median {np.median(errors):.2f} %, worst {max(errors):.2f} %",
        "0.5 %",
        max(errors) <= 0.5,
    )


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small_s = cpu_besides_network_s(store_first_field(folder, SMALL)[0], Replay())
        yield Row(
            "Binned field, besides the network", f"{small_s:.2f} CPU s", "0.15", small_s < 0.15
        )
        run, truth = store_first_field(folder, FULL)
        yield from release_rows(run, truth, folder, WARM_FIELDS)
        repeat_first_field(run, COLD_FIELDS, shutil.copyfile)
        for rows_of in (batch_rows, live_rows, console_rows):
            yield from rows_of(run)
    yield from (length_row(FULL[1]), length_row(SMALL[1]))


if __name__ == "__main__":
    print_rows(measure())
