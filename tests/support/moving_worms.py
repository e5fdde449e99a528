"""Time-lapses in which a worm's picture is warped by known amounts inside a trap that stays put."""

from dataclasses import dataclass

import cv2
import numpy as np

HEAD_SHARE = 0.15
GAITS = ("slide", "stretch", "bend", "head")


@dataclass(frozen=True)
class Film:
    frames: np.ndarray
    """TYX counts, 1 s apart. The last shows the worm where its mask is."""
    body_um_per_s: float
    head_um_per_s: float


def _displacement_px(gait, along):
    """(x, y) for a movement of 1, at each place from the nose (0) to the tail's tip (1)."""
    along, still = along.clip(0, 1), np.zeros_like(along)
    return {
        "slide": (still + 1, still),
        "stretch": (np.cos(np.pi * along), still),
        "bend": (0.9 * np.cos(0.5 * np.pi * along), 0.45 * np.sin(3 * np.pi * along)),
        "head": (still, (1 - along / 0.22).clip(0) ** 1.5),
    }[gait]


def specks(mask, head_left, pixel_um, rng):
    """The light that passes two grainy specks, 10 to 50 µm long, over the worm's first 190 µm."""
    columns, darkness = np.flatnonzero(mask.any(axis=0)), np.zeros(mask.shape, np.float32)
    for _ in range(2):
        back_px = round(rng.uniform(17, 190) / pixel_um)
        x = int(columns[0] + back_px if head_left else columns[-1] - back_px)
        y = round(np.flatnonzero(mask[:, x]).mean() + rng.uniform(-13, 13) / pixel_um)
        radii = np.rint(rng.uniform((7, 4), (25, 15)) / pixel_um).astype(int).tolist()
        cv2.ellipse(
            darkness, (x, y), radii, rng.uniform(-30, 30), 0, 360, rng.uniform(0.1, 0.3), -1
        )
    grain = cv2.GaussianBlur(rng.standard_normal(mask.shape, np.float32), (0, 0), 1.7 / pixel_um)
    return 1 - cv2.GaussianBlur(darkness * (1 + 2 * grain), (0, 0), 1 / pixel_um)


def film(light, empty, mask, head_left, pixel_um, gait, step_um, seed=0, drift_um=(0.0, 0.0)):
    """`light` shows the worm in the trap, and `empty` the trap alone.

    From frame to frame, the part that moves most goes `step_um` one way or the other. The lamp
    flickers by 5 %, each frame has its own shot noise, and the stage drifts by `drift_um` a frame.
    """
    rng, (rows, columns) = np.random.default_rng(seed), np.indices(mask.shape, np.float32)
    first, last = np.flatnonzero(mask.any(axis=0))[[0, -1]]
    x = np.arange(mask.shape[1], dtype=float)
    along = (x - first if head_left else last - x) / (last - first)
    dx, dy = (step_um / pixel_um * part for part in _displacement_px(gait, along))
    outside_um = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5) * pixel_um
    worm, frames = 1 + (light / empty - 1) * (2 - outside_um / 4).clip(0, 1), []
    for t, phase in enumerate((0, 1, 0, -1, 0) if gait in ("head", "bend") else (2, 1, 2, 1, 0)):
        source_x = np.interp(x, x + phase * dx, x)
        source_y = rows - phase * np.interp(source_x, x, dy).astype(np.float32)
        source_x = np.broadcast_to(source_x, mask.shape).astype(np.float32)
        moved = cv2.remap(worm, source_x, source_y, cv2.INTER_CUBIC, borderValue=1) * empty
        drift_x, drift_y = (float((4 - t) * each / pixel_um) for each in drift_um)
        seen = cv2.remap(
            moved, columns - drift_x, rows - drift_y, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE
        )
        counts = 5000 * rng.uniform(0.95, 1.05) * seen.clip(0)
        frames.append(100 + counts + np.sqrt(counts) * rng.standard_normal(mask.shape, np.float32))
    speeds = np.hypot(dx, dy) * pixel_um
    body, head = (speeds[(along >= 0) & (along <= share)].mean() for share in (1, HEAD_SHARE))
    return Film(np.array(frames).clip(0).astype(np.uint16), body, head)
