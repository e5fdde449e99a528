"""The shipped model on real worms laid in a trap, before and after fine-tuning on other wells."""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import tifffile

from analysis.measurement.body import measure_body
from analysis.measurement.masks import keep_body
from analysis.network.model_file import SHIPPED_WEIGHTS
from analysis.training.evaluation.evaluate import evaluate
from analysis.training.label_sources import LabelSources
from analysis.training.metrics import dice
from analysis.training.workflows import finetune
from tests.benchmarks.table import Row, print_rows
from tests.support.real_worms import PIXEL_UM, isolated_worms, trapped_worm

BBBC010 = Path(__file__).parents[3] / "shared" / "reference" / "worms" / "bbbc010"
LABELLED_WORMS = 50


def write_traps(folder, traps):
    folder.mkdir()
    for name, (plane, mask) in traps.items():
        tifffile.imwrite(folder / f"{name}.tif", plane)
        tifffile.imwrite(folder / f"{name}.mask.tif", mask.astype(np.uint8))
    return list(traps.values())


def trapped(worms):
    return {f"{well}_{number}": trapped_worm(BBBC010, well, number) for well, number in worms}


def threshold_mask(plane, level):
    """What is darker than `level` times the background, less thin walls and with holes closed."""
    smooth = cv2.GaussianBlur(plane.astype(np.float32), (0, 0), 2)
    dark = (smooth < level * np.median(smooth[::4, ::4])).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))
    dark = cv2.morphologyEx(cv2.morphologyEx(dark, cv2.MORPH_OPEN, disc), cv2.MORPH_CLOSE, disc)
    body, _ = keep_body(dark > 0, PIXEL_UM)
    return np.zeros(plane.shape, bool) if body is None else body


def threshold_scores(labelled, tested):
    """Mean Dice and median length error, at the level that does best on the labelled worms."""
    level = max(
        np.arange(0.7, 1, 0.025),
        key=lambda level: sum(dice(threshold_mask(plane, level), mask) for plane, mask in labelled),
    )
    pairs = [(threshold_mask(plane, level), mask) for plane, mask in tested]
    ratios = [length_um(found) / length_um(mask) for found, mask in pairs]
    return np.mean([dice(*pair) for pair in pairs]), np.median(np.abs(np.subtract(ratios, 1)))


def length_um(mask):
    return measure_body(mask, PIXEL_UM).length_um if mask.any() else 0


def accuracy_rows(title, scores, least_dice, threshold_dice, threshold_error):
    return [
        Row(
            f"{title}: mean Dice",
            f"{scores.mean_dice:.4f}",
            f"> {least_dice:.3f}",
            scores.mean_dice > least_dice,
            f"threshold {threshold_dice:.4f}",
        ),
        Row(
            f"{title}: median length error",
            f"{scores.median_length_error:.2%} (median ratio {scores.median_length_ratio:.3f})",
            "≤ 3 %",
            scores.median_length_error <= 0.03,
            f"threshold {threshold_error:.2%}",
        ),
        Row(f"{title}: weighted F1", f"{scores.weighted_f1:.4f}"),
    ]


def measure() -> list[Row]:
    if not BBBC010.is_dir():
        return [Row("Network, real worms", "not run: BBBC010 is not beside this checkout")]
    worms = isolated_worms(BBBC010)
    labelled_wells = sorted({well for well, _ in worms})[::2]
    candidates = [worm for worm in worms if worm[0] in labelled_wells]
    chosen = np.random.default_rng(0).choice(len(candidates), LABELLED_WORMS, replace=False)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        labelled = write_traps(folder / "labelled", trapped(candidates[index] for index in chosen))
        tested = write_traps(
            folder / "tested", trapped(worm for worm in worms if worm not in candidates)
        )
        start_s = time.monotonic()
        adapted = finetune(LabelSources((folder / "labelled",), PIXEL_UM), folder / "adapted").model
        minutes = (time.monotonic() - start_s) / 60
        source = LabelSources((folder / "tested",), PIXEL_UM)
        summary = evaluate(source, [adapted, SHIPPED_WEIGHTS]).summary
    after, before = summary.models
    baseline, title = threshold_scores(labelled, tested), f"Network, {len(tested)} BBBC010 worms"
    return [
        *accuracy_rows(f"{title}, as shipped", before, 0.9, *baseline),
        *accuracy_rows(f"{title}, fine-tuned", after, baseline[0], *baseline),
        Row("Fine-tuned against shipped Dice", f"Wilcoxon p = {summary.comparison.wilcoxon_p:.1g}"),
        Row(
            f"Fine-tuning on {LABELLED_WORMS} traps", f"{minutes:.1f} min", "≤ 5 min", minutes <= 5
        ),
    ]


if __name__ == "__main__":
    print_rows(measure())
