"""Measures fluorescence. Each worm keeps a histogram, since the threshold awaits the controls."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.measurement.masks import Mask, with_margin

Histogram = NDArray[np.uint32]
"""Two rows: each count value that occurs, rising, and how many pixels have it."""

BRIGHTEST_SHARE = 0.05
_HIGHEST_COUNT = (1 << 16) - 1
_HALO_UM = 20.0
_SAMPLE_SPACING_UM = 3.0
_SATURATED_SHARE = 0.005
_RANGE_TOPS = {((1 << bits) - 1) << shift for bits in range(8, 17) for shift in (0, 16 - bits)}
"""The highest counts of cameras with 8 to 16 bits, stored in the low or the high bits of 16."""


def histogram_of(counts: NDArray[Any]) -> Histogram:
    """Returns the histogram of the rounded counts. Corrected ones can exceed 16 bits."""
    pixels = np.bincount(np.rint(counts).clip(0).astype(np.intp))
    values = np.flatnonzero(pixels)
    return np.stack([values, pixels[values]]).astype(np.uint32)


def is_saturated(raw_counts: NDArray[np.uint16], saturation_counts: int | None) -> bool:
    """Tells whether too many of a body's pixels are at the top of the camera's range."""
    level, highest = saturation_counts or _HIGHEST_COUNT, int(raw_counts.max())
    # Many files do not give the bit depth. Counts that end at the top of a range give it away.
    if highest in _RANGE_TOPS:
        level = min(level, highest)
    return bool(np.mean(raw_counts >= level) > _SATURATED_SHARE)


def background_beside(projection: NDArray[Any], mask: Mask, pixel_size_um: float) -> float | None:
    """Returns the median alongside the body, clear of its out-of-focus light."""
    step = max(1, round(_SAMPLE_SPACING_UM / pixel_size_um))
    sample, body = projection[::step, ::step], mask[::step, ::step]
    near = with_margin(body, _HALO_UM / (step * pixel_size_um))
    beside = sample[~near & near.any(axis=0)]
    return float(np.median(beside)) if len(beside) else None


def brightness_threshold(controls: Iterable[Histogram]) -> int | None:
    """Returns the count above which the brightest 5 % of the control worms' pixels lie."""
    histograms = list(controls)
    highest = max((values.max(initial=0) for values, _ in histograms), default=0)
    pooled = np.zeros(int(highest) + 1, np.int64)
    for values, pixels in histograms:
        pooled[values] += pixels
    up_to = pooled.cumsum()
    return int(np.searchsorted(up_to, (1 - BRIGHTEST_SHARE) * up_to[-1])) if up_to[-1] else None


def mean_above(histogram: Histogram, threshold: int) -> float | None:
    values, pixels = histogram[:, histogram[0].searchsorted(np.uint32(threshold), side="right") :]
    return float(values.astype(float) @ pixels / pixels.sum()) if len(values) else None
