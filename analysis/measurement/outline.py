"""Fits a worm's shape to the network's answer: a smooth centre line, with one width at each point.

The network loses pale gonads that reach the body's edge, and takes in debris that touches it. Both
show as a change of width that no worm has, so such stretches of an edge are drawn from the other
edge and from the width before and behind them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage

from analysis.measurement.masks import Mask, bounding_box

Curve = NDArray[np.float64]

_STEP_UM = 4.0
_CENTER_SCALE_UM, _TRUNK_WIDTH_SCALE_UM = 16.0, 85.0
"""The lengths below which the centre line and the trunk's width are smoothed."""
_FULL_SIZE_UM = 800.0
"""In a shorter worm, both of those shrink with its length."""
_TIP_SHARE = 0.33
"""Towards a tip, over this share of the length, the width may change ever faster."""
_INWARD_UM, _OUTWARD_UM = 1.1, 4.0
"""An edge that lies this far inside or outside the fit loses most of its weight."""
_EDGE_REACH_UM = 3.0
_SHARP_UM = 1.0
"""Where a worm's edges are more blurred than this, the inward tolerance and the reach grow too."""
_FINAL_SMOOTHING_UM = 3.0
_STEEPEST = 0.6
_ROUNDS = 12


def fit_outline(probability: NDArray[np.float32], rough: Mask, pixel_size_um: float) -> Mask:
    """Returns the fitted mask. `rough` is one worm along axis 1 that does not double back."""
    columns = bounding_box(rough)[1]
    probability = probability[:, columns]
    # Blurred edges scatter widely, and a fit that is too strict would follow the outermost.
    slack = max(_edge_blur_um(probability, pixel_size_um) / _SHARP_UM, 1)
    reach_px = max(1, round(slack * _EDGE_REACH_UM / pixel_size_um))
    edges_px, clarity = _find_edges(probability, rough[:, columns], reach_px)
    edges_um, x_um = edges_px * pixel_size_um, np.arange(edges_px.shape[1]) * pixel_size_um

    knots_um = np.linspace(0, x_um[-1], max(round(x_um[-1] / _STEP_UM), 4) + 1)
    knot_edges_um, knot_clarity = (_resampled(v, x_um, knots_um) for v in (edges_um, clarity))
    fit_um, weights = _robust_fit(knot_edges_um, knot_clarity, slack)
    fit_um, weights = (_resampled(v, knots_um, x_um) for v in (fit_um, weights))

    # Where an edge agrees with the fit, its finer detail is kept.
    detail_um = (edges_um - fit_um) * weights * (clarity > 0)
    sigma_px = _FINAL_SMOOTHING_UM / pixel_size_um
    top, bottom = (fit_um + ndimage.gaussian_filter1d(detail_um, sigma_px, axis=1)) / pixel_size_um
    rows = np.arange(len(rough))[:, None]
    mask = np.zeros(rough.shape, bool)
    # The middle row keeps a tail that is thinner than a pixel in one piece.
    mask[:, columns] = ((top < rows) & (rows < bottom)) | (rows == np.rint((top + bottom) / 2))
    return mask


def _edge_blur_um(probability: NDArray[np.float32], pixel_size_um: float) -> float:
    """Returns the doubt across one edge in the median column, which a local flaw does not move."""
    doubt_px = np.minimum(probability, 1 - probability).sum(axis=0)
    return float(np.median(doubt_px)) * pixel_size_um / 2


def _find_edges(
    probability: NDArray[np.float32], rough: Mask, reach_px: int
) -> tuple[Curve, Curve]:
    """Returns the rows of the upper and lower edge in each column, and how clear-cut each is."""
    padded, columns = np.pad(probability, ((1, 1), (0, 0))), np.arange(rough.shape[1])
    outermost = np.array([rough.argmax(axis=0), len(rough) - 1 - rough[::-1].argmax(axis=0)])
    outward = np.array([[-1], [1]])

    def beyond(steps: int) -> Curve:
        rows = np.clip(outermost + steps * outward + 1, 0, len(padded) - 1)
        return np.asarray(padded[rows, columns], float)

    to_half = (beyond(0) - 0.5) / np.maximum(beyond(0) - beyond(1), 1e-6)
    edges, seen = outermost + outward * to_half.clip(0, 1), rough.any(axis=0)
    clarity = (1 - 2 * beyond(reach_px + 1)).clip(0.1, 1) ** 2
    return _resampled(edges[:, seen], columns[seen], columns), clarity * seen


def _resampled(pair: Curve, given_at: NDArray[Any], wanted_at: NDArray[Any]) -> Curve:
    return np.array([np.interp(wanted_at, given_at, values) for values in pair])


def _robust_fit(edges_um: Curve, clarity: Curve, slack: float) -> tuple[Curve, Curve]:
    """Returns both edges, fitted by reweighted penalised least squares, and each point's weight.

    The unknowns alternate between the centre and the half width, so the equations are banded.
    """
    count = edges_um.shape[1]
    from_tip = np.minimum(np.arange(count), np.arange(count)[::-1]) / count
    trunk = np.clip(from_tip / _TIP_SHARE, 1e-3, 1)
    size = min(count * _STEP_UM / _FULL_SIZE_UM, 1)
    width_scale_um = size * _TRUNK_WIDTH_SCALE_UM * trunk[1:-1]
    center_scale_um = np.minimum(size * _CENTER_SCALE_UM, 2 * width_scale_um)
    stiffness = np.zeros((5, 2 * count))
    stiffness[::2, 0::2] = _bending_bands(center_scale_um)
    stiffness[::2, 1::2] = _bending_bands(width_scale_um)

    outward, agreement, slant = np.array([[-1], [1]]), np.ones_like(edges_um), np.ones(count)
    for _ in range(_ROUNDS):
        # The better edge always counts in full, or the fit could drift away from both.
        upper, lower = weights = clarity * agreement / agreement.max(axis=0) + 1e-4
        bands, (above, below) = stiffness.copy(), weights * edges_um
        bands[0, 0::2] += upper + lower
        bands[0, 1::2] += (upper + lower) * slant**2
        bands[1, 0::2] = (lower - upper) * slant
        sums = np.column_stack([above + below, (below - above) * slant])
        center, half_width = linalg.solveh_banded(bands, sums.ravel(), lower=True).reshape(-1, 2).T
        fit_um = center + outward * half_width * slant
        # A column cuts a slanting body over more than its width.
        slant = np.hypot(1, np.gradient(center, _STEP_UM).clip(-_STEEPEST, _STEEPEST))
        beyond_um = outward * (edges_um - fit_um)
        tolerance_um = np.where(beyond_um > 0, _OUTWARD_UM, slack * _INWARD_UM / trunk)
        agreement = 1 / (1 + (beyond_um / tolerance_um) ** 4)
    return fit_um, agreement


def _bending_bands(scale_um: Curve) -> Curve:
    """Returns the diagonal and the two bands below it of a penalty on second differences."""
    cost = (scale_um / _STEP_UM) ** 4
    return np.array([np.convolve(cost, taps) for taps in ([1, 4, 1], [-2, -2, 0], [1, 0, 0])])
