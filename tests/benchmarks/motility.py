"""Measures the motility of real worms whose photographs are warped by known amounts.

Eight traps make a field, and share its drift. `python -m tests.benchmarks.motility SEED` draws
other gaits, drifts and noise.
"""

import sys
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np

from analysis.measurement.body import measure_body
from analysis.measurement.drift import find_drift
from analysis.measurement.movement import PARTS, part_speeds
from analysis.measurement.prediction import find_body
from analysis.measurement.straightening import Midline
from analysis.measurement.time_lapse import binned
from analysis.worker.models import load_model
from tests.benchmarks.table import Row, print_rows
from tests.support.close_ups import PIXEL_UM, in_trap, photographs
from tests.support.moving_worms import GAITS, HEAD_SHARE, film, specks

STEPS_UM = (0, 2, 5, 15, 50)
DRIFT_UM = 1.8
TRAPS_PER_FIELD = 8
# The frames that are used, and the outlined one among them. `screen` outlines its first.
PROTOCOLS = {"five frames": ([0, 1, 2, 3, 4], 4), "two frames": ([4, 3], 0)}


def outline(segmenter, trap):
    """Returns the model's mask and its centre line, binned as the analysis bins them."""
    [answer] = segmenter.predict([np.stack([trap.counts()] * 3)], PIXEL_UM, always_decode=True)
    mask = find_body(answer.probability, answer.trap_class, answer.confidence, PIXEL_UM).mask
    points = Midline(measure_body(mask, PIXEL_UM).line).points(np.linspace(0, 1, PARTS + 1))
    return binned(mask * np.uint8(255), 2) > 127, points / 2 - 0.25


def under_specks(trap, rng):
    passed = specks(trap.mask, trap.head_end == "left", PIXEL_UM, rng)
    return replace(trap, light=trap.light * passed, empty=trap.empty * passed)


def film_field(traps, gaits, step_um, rng):
    turn = rng.uniform(0, 2 * np.pi)
    drift_um = DRIFT_UM * np.cos(turn), DRIFT_UM * np.sin(turn)
    return [
        film(t.light, t.empty, t.mask, t.head_end == "left", PIXEL_UM, gait, step_um, rng, drift_um)
        for t, gait in zip(traps, gaits, strict=True)
    ]


def measure_field(films, outlines, used, outlined):
    """Returns each worm's measured and true speeds of body and head, and the CPU time taken."""
    frames = [np.array([binned(frame, 2) for frame in each.frames[used]]) for each in films]
    started_s, times_s, speeds = time.process_time(), np.arange(len(used), dtype=float), []
    masks = [mask for mask, _ in outlines]
    drift_um = find_drift(list(zip(frames, masks, strict=True)), outlined, 2 * PIXEL_UM)
    for made, own, (mask, points) in zip(films, frames, outlines, strict=True):
        found = part_speeds(own, times_s, outlined, mask, points, drift_um, 2 * PIXEL_UM)
        found = np.full(PARTS, np.nan) if found is None else found
        head = found[: round(HEAD_SHARE * PARTS)]
        speeds.append([(found.mean(), made.body_um_per_s), (head.mean(), made.head_um_per_s)])
    return speeds, time.process_time() - started_s


def accuracy_rows(title, speeds):
    speeds = np.array(speeds)
    still = speeds[speeds[:, 0, 1] == 0, :, 0].max()
    rows = [Row(f"{title}: still worms, highest", f"{still:.2f} µm/s", "< 1 µm/s", bool(still < 1))]
    for part, (found, true) in zip(("body", "head"), speeds.transpose(1, 2, 0), strict=True):
        errors = np.abs(found[true >= 1.99] / true[true >= 1.99] - 1)
        within = int(np.sum(errors <= 0.15))
        text = f"{within} of {len(errors)} films; {np.isnan(errors).sum()} lost; "
        text += f"median error {np.nanmedian(errors):.1%}, worst {np.nanmax(errors):.0%}"
        what = f"{title}: {part}, 2 to 50 µm/s, within 15 %"
        rows.append(Row(what, text, "all", within == len(errors)))
    return rows


def measure(seed=2027) -> list[Row]:
    return [row for specked in (False, True) for row in scene_rows(seed, specked)]


def scene_rows(seed, specked):
    segmenter, worms = load_model(None), photographs(kept_apart=True)
    rng, speeds, cpu_s = np.random.default_rng(seed), defaultdict(list), defaultdict(list)
    # A pressed worm cannot go sideways.
    for pressed, gaits in enumerate((GAITS, GAITS[:2])):
        for first in range(0, len(worms), TRAPS_PER_FIELD):
            traps = [in_trap(worm, pressed) for worm in worms[first : first + TRAPS_PER_FIELD]]
            traps = [under_specks(trap, rng) if specked else trap for trap in traps]
            outlines = [outline(segmenter, trap) for trap in traps]
            for step_um in STEPS_UM:
                films = film_field(
                    traps, rng.permutation(np.resize(gaits, len(traps))), step_um, rng
                )
                for name, protocol in PROTOCOLS.items():
                    found, taken_s = measure_field(films, outlines, *protocol)
                    speeds[name] += found
                    cpu_s[name].append(taken_s)
    rows = []
    for name in PROTOCOLS:
        title = f"Motility from {name}" + (", two specks on the head" if specked else "")
        rows += accuracy_rows(title, speeds[name])
        rows.append(Row(f"Tracking a field of {name}", f"{np.median(cpu_s[name]):.2f} CPU-s"))
    return rows


if __name__ == "__main__":
    print_rows(measure(*map(int, sys.argv[1:])))
