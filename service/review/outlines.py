"""The model's outline as a polygon that a person can bend."""

import numpy as np
from numpy.typing import NDArray

from analysis.measurement.masks import Mask, outline_of

_LONGEST_STEP_PX = 6.0
_STRAIGHT_ON_COSINE = 0.9


def editable_outline(mask: Mask) -> NDArray[np.float64]:
    """A step of the pixel staircase has two corners, too close to grab. Its middle replaces them.

    Tips, where the outline turns back, keep every corner: they decide the length.
    """
    corners = outline_of(mask)
    sides = np.roll(corners, -1, axis=0) - corners
    lengths = np.maximum(np.hypot(*sides.T), 1e-6)
    directions = sides / lengths[:, None]
    goes_on = np.sum(np.roll(directions, 1, axis=0) * np.roll(directions, -1, axis=0), axis=1)
    is_shortest = (lengths < np.roll(lengths, 1)) & (lengths <= np.roll(lengths, -1))
    is_step = is_shortest & (lengths < _LONGEST_STEP_PX) & (goes_on > _STRAIGHT_ON_COSINE)
    return np.asarray((corners + is_step[:, None] * sides / 2)[~np.roll(is_step, 1)])
