"""Corrects predicted centre lines on the walls in the picture.

A trap is mirror-symmetric about its centre line. That holds whatever the walls look like and
however wide the trap really is, so neither is assumed.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.config.chip import Chip
from acquisition.store.records import FieldRecord, Pixels
from analysis.measurement.crops import TrapCrop, locate_trap

_SEGMENT_UM = 60.0
_WALL_SIGMA_UM = 1.2
_REACH_PITCHES = 0.22
"""Short of a quarter, beyond which the ridge between two traps is the nearer axis of symmetry."""
_OWN_REACH_UM = 6.0
"""How far one trap may lie from where the others put it, as when the pixel size is a little off."""
_SLOPES = np.tan(np.radians(np.linspace(-1, 1, 41)))
_MIN_SYMMETRY = 0.3
_MIN_SEGMENTS = 4


def refine_traps(chip: Chip, record: FieldRecord, plane: Pixels) -> list[TrapCrop]:
    """The crop of every trap. Where no walls are seen, the prediction stands."""
    crops = [locate_trap(chip, record, trap) for trap in range(chip.traps_per_field)]
    pixel_um, (height, width) = record.layout.pixel_size_um, crops[0].shape
    segment_px = max(1, round(_SEGMENT_UM / pixel_um))
    shown = [trap for trap, crop in enumerate(crops) if crop.in_picture]
    if not shown or width < _MIN_SEGMENTS * segment_px:
        return crops

    symmetry = np.stack([_symmetry(crops[trap], plane, segment_px) for trap in shown])
    step_um, middle = pixel_um / 2, height - 1
    reach = round(_REACH_PITCHES * chip.trap.pitch_um / step_um)
    shifts = np.arange(-reach, reach + 1)
    segments = np.arange(symmetry.shape[1])
    along_um = ((segments + 0.5) * segment_px - width / 2) * pixel_um
    drift = np.rint(np.outer(_SLOPES, along_um) / step_um).astype(int)
    lines = np.clip(middle + drift[..., None] + shifts, 0, 2 * middle)
    scores = symmetry[:, segments[:, None], lines].mean(axis=2)  # trap, slope, shift

    # The traps share a slope exactly, but an offset only nearly.
    own_reach = round(_OWN_REACH_UM / step_um)
    window = np.ones((1, 2 * own_reach + 1), np.uint8)
    together = np.mean([cv2.dilate(score, window) for score in scores], axis=0)
    slope, shift = np.unravel_index(together.argmax(), together.shape)
    if together[slope, shift] < _MIN_SYMMETRY:
        return crops
    near = np.abs(shifts - shifts[shift]) <= own_reach
    offsets_um = shifts[near][scores[:, slope, near].argmax(axis=1)] * step_um
    return [
        locate_trap(chip, record, trap, np.interp(trap, shown, offsets_um), float(_SLOPES[slope]))
        for trap in range(len(crops))
    ]


def _symmetry(crop: TrapCrop, plane: Pixels, segment_px: int) -> NDArray[np.float32]:
    """For each segment and half row, how well the edges match their mirror image, up to 1."""
    height, segments = crop.shape[0], crop.shape[1] // segment_px
    pixels = crop.cut(plane, blend=False)[:, : segments * segment_px]
    profiles = pixels.reshape(height, segments, -1).mean(axis=2, dtype=np.float32).T
    sigma_px = max(_WALL_SIGMA_UM / crop.pixel_size_um, 0.7)
    smooth = cv2.GaussianBlur(profiles, (0, 1), sigma_px)
    edges = np.abs(np.gradient(smooth, axis=1))
    edges -= edges.mean(axis=1, keepdims=True)
    edges /= np.linalg.norm(edges, axis=1, keepdims=True) + 1e-6
    return np.asarray(np.fft.irfft(np.fft.rfft(edges, 2 * height) ** 2), np.float32)
