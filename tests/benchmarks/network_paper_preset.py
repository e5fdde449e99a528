"""The `paper` preset learns with the published optimiser, and runs on a full-size trap."""

import tempfile
import time
from pathlib import Path

import numpy as np

from analysis.network.model_file import Architecture, ModelRecord
from analysis.network.segmenter import Segmenter
from analysis.network.unet import WormNet
from analysis.training.examples import Example
from analysis.training.fitting import TrainingData, fit
from analysis.training.recipe import Recipe
from tests.benchmarks.table import Row, print_rows
from tests.support.simulated_traps import held_out_trap


def measure() -> list[Row]:
    architecture = Architecture.of_preset("paper")
    traps = [held_out_trap(number, 0.425, trap_class="full") for number in range(4)]
    examples = [Example.of(trap.stack, trap.mask, "full", 0.425, architecture) for trap in traps]
    # Short windows and small batches, so that a CPU can do it.
    recipe = Recipe(epochs=10, batch_size=2, window_um=150)
    losses = {}
    with tempfile.TemporaryDirectory() as scratch:
        model = fit(
            WormNet(architecture),
            ModelRecord(name="paper", architecture=architecture),
            TrainingData("4 simulated traps", lambda epoch: examples),
            recipe,
            Path(scratch),
            on_progress=lambda progress: losses.update({progress.epoch: progress.loss}),
        )
        segmenter = Segmenter.load(model, "cpu")
    start_s = time.process_time()
    segmenter.predict([traps[0].stack], 0.425, always_decode=True)
    cpu_s = time.process_time() - start_s
    first, last = np.mean([losses[1], losses[2]]), np.mean([losses[9], losses[10]])
    return [
        Row(
            "`paper` preset, loss over 20 steps",
            f"{first:.3f} to {last:.3f}",
            "falls",
            last < first,
        ),
        Row("`paper` preset, one full-size trap", f"{cpu_s:.1f} CPU-s"),
    ]


if __name__ == "__main__":
    print_rows(measure())
