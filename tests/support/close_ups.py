"""The real worms of the WorMe collection, straightened and laid between the walls of a trap."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from acquisition.config.chip import TrapGeometry
from acquisition.simulator.specimen import Appearance, render_trap
from acquisition.simulator.specimen.photographs import load_worm_photographs, lodge_photograph
from analysis.measurement.masks import bounding_box

FOLDER = Path(__file__).parents[3] / "shared" / "reference" / "worms" / "worme"
PIXEL_UM = 0.85
SLIT_UM = 3.0
_PHOTOGRAPH_PIXEL_UM = 1.17
_PHOTONS = 5000
_STARTING_AT_THE_HEAD = {
    *("48h_959_01", "48h_963_01", "48h_971_02", "48h_977_01", "72h_1717_03", "72h_1723_01"),
    *("72h_1725_03", "72h_1731_01", "72h_1731_02", "72h_1745_01", "72h_1749_02", "72h_1749_03"),
}
"""Model-labelled by pharynx and tail. The other straightened photographs start at the tail."""
_VIEW_UM = (550, 2450)


@dataclass(frozen=True)
class CloseUp:
    name: str
    light: np.ndarray
    """The share of the light that passes, without noise."""
    empty: np.ndarray
    """The same for the trap without the worm."""
    mask: np.ndarray
    head_end: str

    def counts(self, seed=0):
        return np.random.default_rng(seed).poisson(_PHOTONS * self.light).astype(np.uint16)


def photographs(folder=FOLDER, kept_apart=None):
    """Those of every second picture were kept apart from training and from development."""
    worms = load_worm_photographs(folder, _PHOTOGRAPH_PIXEL_UM)
    apart = sorted({worm.picture_file for worm in worms})[1::2]
    return [worm for worm in worms if kept_apart in (None, worm.picture_file in apart)]


def copy_photographs(worms, folder):
    """Makes a folder of these worms alone, as the simulator and `train` read it."""
    for worm in worms:
        for file in (worm.picture_file, worm.mask_file):
            (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / file.parent.name / file.name)
    return folder


def in_trap(photograph, pressed):
    """Between thin walls 120 µm apart, or squeezed to 92 % of its width by thick dark ones."""
    name = photograph.mask_file.stem
    rng = np.random.default_rng([*name.encode(), pressed])
    body_um = 2 * np.percentile(photograph.strip.half_width_um, 80)
    width_um = 0.92 * body_um if pressed else 120
    trap = TrapGeometry(
        length_um=3000, pitch_um=150, entrance_width_um=width_um, exit_width_um=width_um
    )
    look = replace(Appearance(), wall=0.9, wall_um=2.8) if pressed else Appearance()
    worm = lodge_photograph(rng, trap, photograph, center_x_um=1500)
    seed = int(rng.integers(2**31))
    picture = render_trap(trap, [worm], look, _VIEW_UM, PIXEL_UM, seed)
    empty = render_trap(trap, [], look, _VIEW_UM, PIXEL_UM, seed).transmission
    head_left = (name in _STARTING_AT_THE_HEAD) == (worm.x_um[0] < worm.x_um[-1])
    head_end = "left" if head_left else "right"
    return CloseUp(name, picture.transmission, empty, picture.mask > 0.5, head_end)


def slit_depth_um(mask, pixel_size_um=PIXEL_UM):
    """How deep the deepest hole, slit or notch is that a disc 30 µm across cannot enter."""
    radius = round(15 / pixel_size_um)
    body = np.pad(mask[bounding_box(mask)], radius + 2).view(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    closed = cv2.morphologyEx(body, cv2.MORPH_CLOSE, disc)
    depth_px = cv2.distanceTransform(closed, cv2.DIST_L2, cv2.DIST_MASK_5)
    return float(depth_px[closed > body].max(initial=0)) * pixel_size_um
