"""A body's centre line: the skeleton's longest path, smoothed and carried to the tips."""

from dataclasses import dataclass
from math import ceil

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from skimage.morphology import skeletonize

from analysis.measurement.masks import Mask, bounding_box

Points = NDArray[np.float64]

_WORKING_RADIUS_PX = 10
"""Thinning costs the cube of the scale, so wider bodies are thinned on a coarser grid."""
_SMOOTHING_PX = 7.0
_TIP_STEP_PX = 0.25


@dataclass(frozen=True)
class CenterLine:
    points: Points
    """(row, column) from tip to tip, in the mask's pixels."""
    radii_px: Points
    """The body's half width at each point."""
    longest_branch_px: float
    """How far the skeleton strays from this line."""

    @property
    def along_px(self) -> Points:
        return _arc_lengths(self.points)

    @property
    def length_px(self) -> float:
        return float(self.along_px[-1])


def trace_center_line(mask: Mask) -> CenterLine:
    """Of a mask that holds one body."""
    box = bounding_box(mask)
    body = np.pad(mask[box], 1).view(np.uint8)
    depth = cv2.distanceTransform(body, cv2.DIST_L2, cv2.DIST_MASK_5)
    factor = max(1, int(depth.max() / _WORKING_RADIUS_PX))
    path, branch_px = _longest_path(skeletonize(_coarsen(body, factor)))
    path = _smooth(path) * factor + (factor - 1) / 2
    radii_px = ndimage.map_coordinates(depth, path.T, order=1).astype(float)

    # Within a body's width of an end, a skeleton veers towards whichever corner sticks out.
    along_px = _arc_lengths(path)
    room_px = np.minimum(along_px, along_px[-1] - along_px)
    steady = np.flatnonzero(room_px >= 1.5 * radii_px + 2 * factor)
    if len(steady) > 1:
        trunk = slice(steady[0], steady[-1] + 1)
        path, radii_px = path[trunk], radii_px[trunk]
        back = min(4, len(path) - 1)
        headings = path[0] - path[back], path[-1] - path[-1 - back]
    else:  # a blob: measured along its longest axis
        pixels = np.argwhere(body)
        axis = np.linalg.eigh(np.cov(pixels.T, bias=True))[1][:, -1]
        path, radii_px, headings = pixels.mean(axis=0)[None], depth.max()[None], (-axis, axis)
    first, last = (_tip(body, path[end], headings[end], radii_px[end]) for end in (0, -1))
    points = np.vstack([first, path, last]) + np.array([box[0].start, box[1].start]) - 1
    return CenterLine(points, np.pad(radii_px, 1), branch_px * factor)


def _arc_lengths(points: Points) -> Points:
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])


def _coarsen(body: NDArray[np.uint8], factor: int) -> Mask:
    """A block counts if any of it is body, so that a thin tail stays in one piece."""
    spread = cv2.dilate(body, np.ones((factor, factor), np.uint8), anchor=(0, 0))
    return np.asarray(spread[::factor, ::factor] > 0)


def _longest_path(skeleton: Mask) -> tuple[Points, float]:
    pixels = np.argwhere(skeleton)
    numbers = np.full(np.add(skeleton.shape, 2), -1)
    numbers[1:-1, 1:-1][skeleton] = np.arange(len(pixels))
    steps = np.array([(0, 1), (1, -1), (1, 0), (1, 1)])
    neighbours = numbers[tuple((pixels[:, None] + steps + 1).transpose(2, 0, 1))]
    source, step = np.nonzero(neighbours >= 0)
    graph = sparse.csr_matrix(
        (np.hypot(*steps.T)[step], (source, neighbours[source, step])), shape=(len(pixels),) * 2
    )

    def farthest(starts: list[int]) -> tuple[int, float, NDArray[np.int32]]:
        distances, before, _ = csgraph.dijkstra(
            graph, directed=False, indices=starts, min_only=True, return_predecessors=True
        )
        end = int(np.nan_to_num(distances, posinf=-1).argmax())
        return end, float(distances[end]), before

    start, _, _ = farthest([0])
    end, _, before = farthest([start])
    path = [end]
    while path[-1] != start:
        path.append(int(before[path[-1]]))
    return pixels[path].astype(float), farthest(path)[1]


def _smooth(path: Points) -> Points:
    """Removes the pixel staircase. What one blur takes from a bend, a second pass puts back."""
    margin = ceil(8 * _SMOOTHING_PX)
    padded = np.pad(path, ((margin, margin), (0, 0)), mode="reflect", reflect_type="odd")
    once = ndimage.gaussian_filter1d(padded, _SMOOTHING_PX, axis=0)
    restored = once + ndimage.gaussian_filter1d(padded - once, _SMOOTHING_PX, axis=0)
    return np.asarray(restored[margin:-margin])


def _tip(body: NDArray[np.uint8], start: Points, heading: Points, radius_px: float) -> Points:
    """Goes straight on until a narrow front, as wide as a tail may stray, has left the body."""
    heading = heading / max(float(np.hypot(*heading)), 1e-9)
    ahead_px = np.arange(0, 8 * radius_px + 60, _TIP_STEP_PX)
    across_px = np.linspace(-1, 1, 13) * max(0.4 * radius_px, 3.0)
    sideways = np.outer(across_px, (-heading[1], heading[0]))
    front = start + ahead_px[:, None, None] * heading + sideways
    cover = ndimage.map_coordinates(body, front.transpose(2, 0, 1), np.float32, order=1)
    inside = np.append(cover.max(axis=1) >= 0.4, False)
    return np.asarray(start + heading * (inside.argmin() - 0.5) * _TIP_STEP_PX)
