"""Trains both presets alike, and scores them beside the shipped model. It needs a GPU.

`python -m tests.benchmarks.presets DIR` keeps the models in DIR, which must hold none yet.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from analysis.network.model_file import SHIPPED_WEIGHTS, Architecture
from analysis.training import workflows
from analysis.training.fitting import MODEL_FILE
from analysis.training.recipe import Recipe
from analysis.training.simulated.stream import Simulation
from analysis.worker.models import use_threads
from tests.benchmarks import network_simulated, real_close_ups
from tests.benchmarks.table import Row, print_rows
from tests.support.close_ups import photographs

PRESETS = ("paper", "fast")
TRAPS_AN_EPOCH = 120
SCORED_TRAPS = 200
RECIPE = Recipe(
    epochs=60,
    batch_size=32,
    optimizer="muon",
    learning_rate=1.5e-3,
    weight_decay=0.05,
    schedule="decay",
    window_um=380,
    segment_all=True,
    outline_weight=2,
)
"""That of the shipped model, but shorter, and with the published batch size."""


def train(preset, folder, recipe):
    source, progress = Simulation(TRAPS_AN_EPOCH, photographs(kept_apart=False)), []
    started_s, architecture = time.monotonic(), Architecture.of_preset(preset)
    workflows.train(source, folder / preset, architecture, recipe, on_progress=progress.append)
    minutes = (time.monotonic() - started_s) / 60
    return [Row(f"Training `{preset}`", f"{progress[-1].steps} steps in {minutes:.1f} min")]


def score(name, model, rows_for):
    threadpool_limits(1, "blas")  # every core has a process of its own
    use_threads(1)
    return [replace(row, what=f"{name}: {row.what}") for row in rows_for(model=model)]


def measure(folder, recipe):
    models = {preset: folder / preset / MODEL_FILE for preset in PRESETS}
    scorers = [real_close_ups.measure] + [
        partial(network_simulated.accuracy_rows, *each, traps=SCORED_TRAPS)
        for each in network_simulated.SETS
    ]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for rows in pool.map(partial(train, folder=folder, recipe=recipe), PRESETS):
            yield from rows
        named = {**models, "shipped": SHIPPED_WEIGHTS}.items()
        for task in [pool.submit(score, *each, scorer) for scorer in scorers for each in named]:
            yield from task.result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--epochs", type=int, default=RECIPE.epochs)
    given = parser.parse_args()
    print_rows(measure(given.folder, RECIPE.model_copy(update={"epochs": given.epochs})))
