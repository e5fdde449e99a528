"""Follows a worm through a time-lapse, and finds how fast each part of it moves against its trap.

Pictures are compared in logarithms, in which a flickering lamp adds a constant and the trap adds
a picture that does not change. Both are taken off, so that only the worm is left to be matched.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from analysis.measurement.bending import Picture, Places, between
from analysis.measurement.drift import Drift, steps_from
from analysis.measurement.empty_trap import without_worm
from analysis.measurement.masks import Mask, border_pixels, bounding_box, with_margin
from analysis.measurement.tracking import REACH_UM, Frame, follow

WORKING_PIXEL_UM = 1.7
"""Finer pictures are binned to this, which lowers their noise and loses none of the gut's grain."""
PARTS = 20

_HALO_UM = 5.0
"""How far outside its outline a worm still bends the light."""
_BLUR_PX = 0.8
_LIKELY_DRIFT_UM = 2.5
_NOISE_UM = 0.6
"""A part whose steps are shorter than this on average is still."""


def part_speeds(
    frames: NDArray[Any],
    times_s: NDArray[np.float64],
    outlined: int,
    mask: Mask,
    points: NDArray[np.float64],
    drift_um: Drift,
    pixel_size_um: float,
) -> NDArray[np.float64] | None:
    """Returns the mean speed of each part in µm/s, or None if the body could not be followed.

    `frames` is TYX of a whole trap. `mask` and `points` show the worm in frame `outlined`. The
    points are the (column, row) at which the parts begin and end, in order along the centre line.
    """
    body, reach_px = bounding_box(mask)[1], round(len(frames) * REACH_UM[0] / pixel_size_um)
    near = slice(max(body.start - reach_px, 0), body.stop + reach_px)
    frames, mask = frames[..., near], mask[:, near]
    worm = _worm_alone(frames, outlined, mask, drift_um, pixel_size_um)
    joints = _tip_to_tip(points @ (1, 1j) - near.start, mask)
    radii_px = _depths_px(mask, joints) + _HALO_UM / pixel_size_um

    places, path_um = {outlined: joints}, np.zeros(len(joints) - 1)
    for now, then in steps_from(outlined, len(frames)):
        if (steps := follow(worm[now], worm[then], places[now], radii_px, pixel_size_um)) is None:
            return None
        places[then], is_unknown = places[now] + steps, np.isnan(drift_um[now] + drift_um[then])
        path_um += _lengths(between(steps) * pixel_size_um, is_unknown)
    return np.where(path_um < _NOISE_UM * (len(frames) - 1), 0, path_um / np.ptp(times_s))


def _worm_alone(
    frames: NDArray[Any], outlined: int, mask: Mask, drift_um: Drift, pixel_size_um: float
) -> list[Frame]:
    """Returns each frame's logarithm without the drift, the lamp's flicker and the trap."""
    numbers, known = np.arange(len(frames)), ~np.isnan(drift_um)
    filled_um = [np.interp(numbers, numbers[known[:, n]], drift_um[known[:, n], n]) for n in (0, 1)]
    shifts_px = np.transpose(filled_um) / pixel_size_um
    light = [_steady_log(*each) for each in zip(frames, shifts_px, strict=True)]
    covered = with_margin(mask, _HALO_UM / pixel_size_um)
    trap = without_worm(light[outlined], covered, pixel_size_um)
    flicker = [np.median(each[::4, ::8] - light[outlined][::4, ::8]) for each in light]
    return [Frame.of(each - trap - level) for each, level in zip(light, flicker, strict=True)]


def _depths_px(mask: Mask, joints: Places) -> NDArray[Any]:
    depth_px = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    pixels = np.rint([joints.imag, joints.real]).astype(int)
    return np.asarray(depth_px.take(np.ravel_multi_index(tuple(pixels), mask.shape, "clip")))


def _tip_to_tip(joints: Places, mask: Mask) -> Places:
    """Spreads the joints out to the outline's ends. A centre line stops short of a hooked nose."""
    outline, joints = border_pixels(mask) @ (1, 1j), joints.copy()
    for tip, inner in ((0, 1), (-1, -2)):
        part = joints[tip] - joints[inner]
        beyond = (outline - joints[tip]) / part
        joints[tip] += part * beyond.real[abs(beyond) < 0.5].max(initial=0)
    along = np.r_[0, abs(np.diff(joints)).cumsum()]
    return np.asarray(np.interp(np.linspace(0, along[-1], len(joints)), along, joints))


def _lengths(steps_um: Places, drift_is_unknown: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Along an axis with no landmark, a small step of the whole worm is taken for drift."""
    axes = np.column_stack([steps_um.real, steps_um.imag])
    if drift_is_unknown.any():
        shared = np.median(axes, axis=0)
        axes -= shared * (drift_is_unknown & (abs(shared) <= _LIKELY_DRIFT_UM))
    return np.asarray(np.hypot(*axes.T))


def _steady_log(frame: NDArray[Any], shift_px: NDArray[np.float64]) -> Picture:
    smooth = cv2.GaussianBlur(frame.astype(np.float32), (5, 5), _BLUR_PX)
    middle = (np.array(frame.shape[::-1]) - 1) / 2 + shift_px
    return np.log(np.maximum(cv2.getRectSubPix(smooth, frame.shape[::-1], middle.tolist()), 1))
