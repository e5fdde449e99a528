"""Real worms from BBBC010, straightened, scaled up and laid in a trap."""

import csv

import cv2
import numpy as np
from scipy import ndimage
from skimage.graph import MCP_Geometric

from acquisition.config.chip import TrapGeometry
from acquisition.simulator.specimen import Appearance, render_trap

SOURCE_PIXEL_UM = 8.5
"""Assumed: it makes the typical worm, 120 px long, an adult of 1 mm."""
PIXEL_UM = 0.85
_SHAPE = (176, 2528)
_MARGIN_UM = 90
_TRAP = TrapGeometry(length_um=3000, pitch_um=150, entrance_width_um=125, exit_width_um=85)


def center_line(mask):
    """Rows and columns from tip to tip, smooth and evenly spaced, carried on past both tips."""
    depth = ndimage.distance_transform_edt(mask)
    tip = np.unravel_index(depth.argmax(), mask.shape)
    for _ in range(2):
        distance, _ = MCP_Geometric(np.where(mask, 1.0, -1)).find_costs([tip])
        start, tip = tip, np.unravel_index(np.nan_to_num(distance, posinf=0).argmax(), mask.shape)
    route = MCP_Geometric(np.where(mask, 1 / (depth**2 + 0.1), -1))
    route.find_costs([start])
    path = np.array(route.traceback(tip), float)
    path = np.pad(path, ((12, 12), (0, 0)), "reflect", reflect_type="odd")
    path = ndimage.gaussian_filter1d(path, 3.5, axis=0)[12:-12]
    ends = path[[0, -1]] - path[[4, -5]]
    ends *= _MARGIN_UM / SOURCE_PIXEL_UM / np.hypot(*ends.T)[:, None]
    path = np.vstack([path[0] + ends[0], path, path[-1] + ends[1]])
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(path, axis=0).T))])
    steps = np.arange(0, along[-1], PIXEL_UM / SOURCE_PIXEL_UM)
    return np.stack([np.interp(steps, along, axis) for axis in path.T])


def lay_in_trap(rng, picture, mask):
    """One plane and its mask."""
    line = center_line(mask)
    tangent = ndimage.gaussian_filter1d(np.gradient(line, axis=1), 15, axis=1)
    tangent /= np.hypot(*tangent)
    across = (np.arange(_SHAPE[0]) - (_SHAPE[0] - 1) / 2)[:, None] * PIXEL_UM / SOURCE_PIXEL_UM
    rows = (line[0] + across * tangent[1]).astype(np.float32)
    columns = (line[1] - across * tangent[0]).astype(np.float32)
    strip = cv2.remap(
        picture.astype(np.float32), columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    body = cv2.remap(mask.astype(np.float32), columns, rows, cv2.INTER_LINEAR) > 0.5
    return place_in_trap(rng, strip, body, _TRAP)


def place_in_trap(rng, strip, body, geometry):
    """A straight worm keeps its own surround, which fades into the trap's."""
    distance_um = ndimage.distance_transform_edt(~body) * PIXEL_UM
    own = np.clip((45 - distance_um) / 20, 0, 1)
    background = np.median(strip[(distance_um > 15) & (distance_um < 45)])

    left = rng.integers(50, _SHAPE[1] - strip.shape[1] - 50)
    place = np.s_[:, left : left + strip.shape[1]]
    light, truth = np.ones(_SHAPE, np.float32), np.zeros(_SHAPE, bool)
    light[place] += own * (strip / background - 1)
    truth[place] = body
    view_um = (500, 500 + _SHAPE[1] * PIXEL_UM)
    trap = render_trap(geometry, [], Appearance(), view_um, PIXEL_UM, int(rng.integers(2**31)))
    counts = rng.poisson(5000 * np.maximum(light * trap.transmission, 0))
    return counts.astype(np.uint16), truth


def isolated_worms(folder):
    """The well and number of each worm that touches no other."""
    with (folder / "worms.csv").open(newline="") as file:
        return [
            (row["well"], row["worm"]) for row in csv.DictReader(file) if row["isolated"] == "1"
        ]


def trapped_worm(folder, well, number):
    picture = cv2.imread(str(folder / "images" / f"{well}.png"), cv2.IMREAD_UNCHANGED)
    mask_file = folder / "masks_per_worm" / f"{well}_{number}.png"
    mask = cv2.imread(str(mask_file), cv2.IMREAD_GRAYSCALE) > 0
    return lay_in_trap(np.random.default_rng(list(f"{well}{number}".encode())), picture, mask)
