"""Outlines and heads of the real close-ups that were kept apart from development."""

import numpy as np
from scipy.stats import spearmanr

from analysis.measurement.body import measure_body
from analysis.measurement.masks import keep_body
from analysis.measurement.prediction import find_body
from analysis.measurement.straightening import Midline
from analysis.network.segmenter import Segmenter
from analysis.training.metrics import dice
from tests.benchmarks.table import Row, print_rows
from tests.support.close_ups import PIXEL_UM, SLIT_UM, in_trap, photographs, slit_depth_um


def outline_rows(title, traps, answers, found):
    def scores(masks):
        overlaps = [dice(mask, trap.mask) for mask, trap in zip(masks, traps, strict=True)]
        return np.array(overlaps), sum(slit_depth_um(mask) > SLIT_UM for mask in masks)

    overlaps, slits = scores([each.mask for each in found])
    raw, raw_slits = scores([keep_body(each.probability > 0.5, PIXEL_UM)[0] for each in answers])
    bodies = [measure_body(each.mask, PIXEL_UM) for each in found]
    true_um = [measure_body(trap.mask, PIXEL_UM).length_um for trap in traps]
    error = np.median(np.abs(np.divide([body.length_um for body in bodies], true_um) - 1))
    heads = sum(Midline(b.line).head_end == t.head_end for b, t in zip(bodies, traps, strict=True))
    ranking, count = spearmanr([each.confidence for each in found], overlaps)[0], len(traps)
    overlap = overlaps.mean()
    return [
        Row(
            f"{title}: mean Dice",
            f"{overlap:.4f}",
            f"≥ {raw.mean():.4f}, the network's own",
            overlap >= raw.mean(),
        ),
        Row(
            f"{title}: masks with a slit",
            f"{slits} (the network's own: {raw_slits})",
            "≤ 1 in 50",
            slits <= count / 50,
        ),
        Row(f"{title}: median length error", f"{error:.2%}", "≤ 3 %", error <= 0.03),
        Row(f"{title}: heads right", f"{heads} of {count}", "≥ 95 %", heads >= 0.95 * count),
        Row(
            f"{title}: rank correlation of confidence with Dice",
            f"{ranking:.2f}",
            "> 0",
            ranking > 0,
        ),
    ]


def measure(model=None) -> list[Row]:
    segmenter, worms = Segmenter.load(model), photographs(kept_apart=True)
    rows = []
    for pressed, walls in enumerate(("loose", "pressing")):
        traps = [in_trap(worm, pressed) for worm in worms]
        stacks = [np.stack([trap.counts()] * 3) for trap in traps]
        answers = segmenter.predict(stacks, PIXEL_UM, always_decode=True)
        found = [find_body(a.probability, a.trap_class, a.confidence, PIXEL_UM) for a in answers]
        rows += outline_rows(f"{len(traps)} real worms, {walls} walls", traps, answers, found)
    return rows


if __name__ == "__main__":
    print_rows(measure())
