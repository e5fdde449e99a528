"""The shipped model on simulated traps whose seeds and looks were kept out of training."""

import time

import numpy as np

from analysis.labels.reader import LabelledTrap
from analysis.measurement.body import measure_body
from analysis.network.model_file import SHIPPED_WEIGHTS
from analysis.network.segmenter import Segmenter
from analysis.training.evaluation.evaluate import evaluate
from tests.benchmarks.table import Row, print_rows
from tests.support.simulated_traps import CHIP, VIEW_UM, held_out_trap

TRAPS = 500
SETS = [
    ("reference look, 0.425 µm/px", 0.425, 0),
    ("reference look, 1.7 µm/px", 1.7, 0),
    ("random looks, 0.85 µm/px", 0.85, 1),
]
"""Each has a title, a pixel size in µm, and the spread of its looks."""


class HeldOutTraps:
    def __init__(self, pixel_size_um, spread, count):
        self.pixel_size_um, self.spread, self.count = pixel_size_um, spread, count
        self.label_over_true_length = {}

    def traps(self, planes):
        for number in range(self.count):
            trap = held_out_trap(number, self.pixel_size_um, self.spread)
            if trap.length_um:
                label_um = measure_body(trap.mask, self.pixel_size_um).length_um
                self.label_over_true_length[str(number)] = label_um / trap.length_um
            x_um = VIEW_UM[0] + self.pixel_size_um * (np.arange(trap.mask.shape[1]) + 0.5)
            yield LabelledTrap(
                identity=str(number),
                planes=trap.stack,
                pixel_size_um=self.pixel_size_um,
                trap_class=trap.trap_class,
                mask=trap.mask if trap.length_um else None,
                labeller="simulator",
                rig_name="",
                heights_um=CHIP.trap.height_um_at(x_um),
            )


def accuracy_rows(title, pixel_size_um, spread, model=SHIPPED_WEIGHTS, traps=TRAPS):
    source = HeldOutTraps(pixel_size_um, spread, traps)
    evaluation = evaluate(source, [model])
    scores, worms = evaluation.summary.models[0], evaluation.tables[0].dropna(subset="dice")
    errors = (worms["length_ratio"] * worms["trap"].map(source.label_over_true_length) - 1).abs()
    dice, f1, volume = scores.mean_dice, scores.weighted_f1, scores.median_volume_error
    length = f"{errors.median():.2%} (95th percentile {errors.quantile(0.95):.2%})"
    what = f"Network, {traps} simulated traps, {title}"
    return [
        Row(f"{what}: mean Dice", f"{dice:.4f}", "≥ 0.985", dice >= 0.985),
        Row(f"{what}: weighted F1", f"{f1:.4f}", "≥ 0.99", f1 >= 0.99),
        Row(f"{what}: median length error", length, "≤ 1 %", errors.median() <= 0.01),
        Row(f"{what}: median volume error", f"{volume:.2%}", "≤ 3 %", volume <= 0.03),
    ]


def speed_row():
    segmenter = Segmenter.load(device="cpu")
    crops = [held_out_trap(number, 0.425, trap_class="full").stack for number in range(8)]
    times_s = []
    for _ in range(4):
        start_s = time.process_time()
        segmenter.predict(crops, 0.425, always_decode=True)
        times_s.append(time.process_time() - start_s)
    cpu_s = np.median(times_s[1:])
    return Row("Network, 8 full-size traps", f"{cpu_s:.2f} CPU-s", "≤ 1 CPU-s", cpu_s <= 1)


def measure() -> list[Row]:
    return [*(row for each in SETS for row in accuracy_rows(*each)), speed_row()]


if __name__ == "__main__":
    print_rows(measure())
