"""Picks the slices that the network sees."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_FINEST_DETAIL_UM = 1.5


def detail_energy(plane: NDArray[Any]) -> NDArray[np.float32]:
    """Returns the squared Laplacian of the square root, whose shot noise is equal at any light."""
    laplacian = cv2.Laplacian(np.sqrt(plane, dtype=np.float32), cv2.CV_32F)
    return np.asarray(np.square(laplacian), np.float32)


def sharpest_slice(stack: NDArray[Any], pixel_size_um: float) -> int:
    """Returns an index into a ZYX stack. Fine pixels are binned first, to lower their noise."""
    scale = 1 / max(1, min(round(_FINEST_DETAIL_UM / pixel_size_um), *stack.shape[1:]))
    binned = (cv2.resize(p, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for p in stack)
    return int(np.argmax([detail_energy(plane).mean() for plane in binned]))


def slices_around(best: int, planes: int, slices: int) -> list[int]:
    """Picks `planes` slices centred on the best. Past an end of the stack, its last one repeats."""
    reach = planes // 2
    return [min(max(z, 0), slices - 1) for z in range(best - reach, best + reach + 1)]


def network_planes(
    stack: NDArray[Any], pixel_size_um: float, planes: int
) -> tuple[NDArray[Any], bool]:
    """Returns the slices around the sharpest of a trap that was cropped elsewhere.

    They have the trap along the last axis. The second value says whether that took a turn.
    """
    chosen = stack[slices_around(sharpest_slice(stack, pixel_size_um), planes, len(stack))]
    upright = stack.shape[1] > stack.shape[2]
    return np.ascontiguousarray(chosen.swapaxes(1, 2) if upright else chosen), upright
