"""Cleans masks, and turns them into outlines and back.

An outline's (x, y) count from the picture's top left corner: the first pixel spans 0 to 1.
"""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Mask = NDArray[np.bool_]

SMALLEST_BODY_UM2 = 3500.0
"""A laid egg covers about 1,200, a hatchling up to 2,700, and an L4 over 5,000."""
_LARGEST_HOLE_UM2 = 2500.0
"""A pale gonad can leave a hole. A larger one is the inside of a coil."""
_OUTLINE_TOLERANCE_PX = 0.6


def bounding_box(mask: Mask) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def with_margin(mask: Mask, margin_px: float) -> Mask:
    """Grows a mask by this much along its rows and along its columns."""
    side = 2 * round(margin_px) + 1
    return np.asarray(cv2.dilate(mask.astype(np.uint8), np.ones((side, side), np.uint8)) > 0)


def keep_body(foreground: Mask, pixel_size_um: float) -> tuple[Mask | None, bool]:
    """Returns the largest object if it can be a worm, and whether a second one can be too."""
    if not foreground.any():
        return None, False
    box = bounding_box(foreground)
    _, objects, stats, _ = cv2.connectedComponentsWithStats(foreground[box].astype(np.uint8))
    areas_um2 = stats[1:, cv2.CC_STAT_AREA] * pixel_size_um**2
    if areas_um2.max() < SMALLEST_BODY_UM2:
        return None, False
    body = (objects == areas_um2.argmax() + 1).astype(np.uint8)
    contours, hierarchy = cv2.findContours(body, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for contour, parent in zip(contours, hierarchy[0, :, 3], strict=True):
        if parent >= 0 and cv2.contourArea(contour) * pixel_size_um**2 < _LARGEST_HOLE_UM2:
            cv2.fillPoly(body, [contour], (1,))
    mask = np.zeros(foreground.shape, bool)
    mask[box] = body
    return mask, bool(np.count_nonzero(areas_um2 >= SMALLEST_BODY_UM2) > 1)


def border_pixels(mask: Mask) -> NDArray[np.int32]:
    """Returns the (column, row) of each corner of the largest object's outer border."""
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(max(contours, key=cv2.contourArea)[:, 0], np.int32)


def outline_of(mask: Mask) -> NDArray[np.float64]:
    """Returns a polygon of few points that runs between the body's pixels and the background's."""
    rows, columns = bounding_box(mask)
    doubled = np.pad(mask[rows, columns].repeat(2, axis=0).repeat(2, axis=1), (0, 1))
    # On this grid of pixel centres, sides and corners, the border is the pixels' own edge.
    edges = cv2.dilate(doubled.view(np.uint8), np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(edges, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    border = max(contours, key=len)[:, 0] / 2
    rounded = np.mean([np.roll(border, shift, axis=0) for shift in range(-2, 3)], axis=0)
    corners = cv2.approxPolyDP(rounded.astype(np.float32), _OUTLINE_TOLERANCE_PX, closed=True)
    return np.asarray(corners[:, 0] + np.array([columns.start, rows.start]), float)


def fill_outline(points: ArrayLike, shape: tuple[int, int]) -> Mask:
    """Marks the pixels whose centres a polygon encloses. OpenCV would add half a pixel around."""
    return np.asarray(winding_numbers(points, shape) != 0)


def winding_numbers(points: ArrayLike, shape: tuple[int, int]) -> NDArray[np.int16]:
    """Counts how often a polygon goes round each pixel's centre, with a sign for the direction."""
    start = np.asarray(points, float).reshape(-1, 2)
    (x0, y0), (x1, y1) = start.T, np.roll(start, -1, axis=0).T
    centers = np.arange(shape[0])[:, None] + 0.5
    rows, sides = np.nonzero((y0 <= centers) != (y1 <= centers))
    x = x0[sides] + (rows + 0.5 - y0[sides]) * (x1 - x0)[sides] / (y1 - y0)[sides]
    winding = np.zeros((shape[0], shape[1] + 1), np.int16)
    columns = np.clip(np.ceil(x - 0.5), 0, shape[1]).astype(int)
    np.add.at(winding, (rows, columns), np.where(y1 > y0, 1, -1)[sides])
    return np.asarray(winding.cumsum(axis=1, dtype=np.int16)[:, :-1])
