"""Finds where each joint of a worm's centre line has gone from one picture to the next.

A coarse search gives each part of the body a step that agrees with its neighbours' steps. The whole
body is then bent onto the next picture, first on a coarse copy and then to a fraction of a pixel.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from analysis.measurement.bending import Body, Picture, Places, between

REACH_UM = (75.0, 65.0)
"""How far a part is sought, along the trap and across it."""

_COARSER = 3
_STRETCH_COST, _SHEAR_COST = 4.0, 1.5
"""What it costs to stretch a part, or to shear it, by its own length. 1 is an e-fold mismatch."""
_LEAST_MISMATCH = 0.01
"""Pictures that differ by this share of the light match as well as any."""
_SPECK_PX, _SPECK_FADING = 11, 0.4
"""The size of the largest speck in the coarse copy, and the share of it that the search ignores."""
_CLEAR_SDS = 3.0
_WORSE_THAN_NOISE = 3.0
"""Noise alone stays below this many times its variance over the whole trap."""
_SD_PER_MEDIAN = 1.48
"""The SD of normal noise over the median of its size."""
_GRAIN_PX = 21
_FULL_CONTRAST = 0.05
"""Anything darker counts no more than this, so that one egg cannot outweigh the body."""
_POOR_MATCH = 0.5
"""Where the body's grain correlates less than this, the worm was lost or is too noisy."""


@dataclass(frozen=True)
class Frame:
    """Holds the logarithm of a worm's picture, and a coarse copy of it."""

    fine: Picture
    coarse: Picture

    @classmethod
    def of(cls, fine: Picture) -> "Frame":
        smooth = cv2.blur(fine, (_COARSER + 2,) * 2)
        return cls(fine, np.ascontiguousarray(smooth[::_COARSER, ::_COARSER], np.float32))


def follow(
    now: Frame, then: Frame, joints: Places, radii_px: NDArray[Any], pixel_size_um: float
) -> Places | None:
    """Returns each joint's step, or None if the worm is not found again."""
    coarse_joints, coarse_radii = joints / _COARSER, radii_px / _COARSER
    faded = _fade_what_stays(now.coarse, then.coarse)
    steps = _search(*faded, coarse_joints, coarse_radii, pixel_size_um * _COARSER)
    pose = np.stack([steps.real, steps.imag, np.zeros(len(steps))])
    pose = Body(now.coarse, coarse_joints, coarse_radii, pose).fit(then.coarse) * _COARSER
    body = Body(now.fine, joints, radii_px, pose)
    pose = body.fit(then.fine)
    found, if_still = (body.straighten(then.fine, each) for each in (pose, 0 * pose))
    if _grain_correlation(body.strip, found, body.inside) < _POOR_MATCH:
        return None
    # A faint part finds chance matches. It has moved only if staying put is clearly worse than its
    # match, or than noise, since debris that shows through the body spoils even the right match.
    best, still = (body.mismatch_near_joints(each) for each in (found, if_still))
    noise = (_SD_PER_MEDIAN * np.median(abs(now.fine[::4, ::8] - then.fine[::4, ::8]))) ** 2
    clearly = 1 + _CLEAR_SDS * body.mismatch_scatter
    has_moved = still > np.minimum(clearly * best, _WORSE_THAN_NOISE * noise)
    return np.where(has_moved, pose[0] + 1j * pose[1], 0)


def _grain_correlation(first: Picture, second: Picture, inside: Picture) -> float:
    """Compares the grain alone, since a worm that has slid too far still covers its old shape."""
    a, b = (
        np.tanh((strip - cv2.blur(strip, (_GRAIN_PX, 1))) / _FULL_CONTRAST) * inside
        for strip in (first, second)
    )
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9))


def _fade_what_stays(now: Picture, then: Picture) -> tuple[Picture, Picture]:
    """Weakens the detail that both pictures show in one place, such as an egg under a pale head.

    Some of it is kept, since it is also the detail by which a still worm is found.
    """
    first, second = (each - cv2.blur(each, (_SPECK_PX,) * 2) for each in (now, then))
    shared = np.clip(0, np.minimum(first, second), np.maximum(first, second))
    fading = np.asarray(_SPECK_FADING * shared, np.float32)
    return now - fading, then - fading


def _search(
    now: Picture, then: Picture, joints: Places, radii_px: NDArray[Any], pixel_size_um: float
) -> Places:
    """Returns each joint's step to about a pixel, by trying every step for each part."""
    reach = np.rint(np.divide(REACH_UM, pixel_size_um)).astype(int)
    parts, middles = np.diff(joints), np.round(between(joints))
    halves = np.ceil([abs(parts.real) / 2, abs(parts.imag) / 2 + between(radii_px)]).astype(int)
    costs = []
    for middle, size in zip(middles.tolist(), 2 * halves.T + 1, strict=True):
        area = cv2.getRectSubPix(then, (size + 2 * reach).tolist(), (middle.real, middle.imag))
        part = cv2.getRectSubPix(now, size.tolist(), (middle.real, middle.imag))
        costs.append(cv2.matchTemplate(area, part, cv2.TM_SQDIFF) / part.size)
    mismatches = np.log(np.maximum(costs, 0) + _LEAST_MISMATCH**2)
    steps = _cheapest_chain(mismatches, max(abs(parts).mean(), 1)) - complex(*reach)
    return between(np.r_[2 * steps[0] - steps[1], steps, 2 * steps[-1] - steps[-2]])


def _cheapest_chain(costs: NDArray[Any], part_px: float) -> Places:
    """Picks a place in each part's costs by Viterbi's method, so that neighbours differ little."""
    places = np.arange(max(costs.shape[1:]), dtype=np.float32)
    strains = (np.subtract.outer(places, places) / np.float32(part_px)) ** 2
    _, rows, columns = costs.shape
    along, across = _STRETCH_COST * strains[:columns, :columns], _SHEAR_COST * strains[:rows, :rows]
    totals = [costs[0]]
    for cost in costs[1:]:
        best = (totals[-1][:, None] + across[:, :, None]).min(axis=0)
        totals.append(cost + (best.T[:, :, None] + along[:, None]).min(axis=0))
    chain, strain = [], 0
    for total in reversed(totals):
        row, column = divmod(int((total + strain).argmin()), total.shape[1])
        chain.append(complex(column, row))
        strain = across[row][:, None] + along[column]
    return np.array(chain[::-1])
