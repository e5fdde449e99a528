"""Makes a coarse map of a field's picture, in well coordinates, on which traps are sought.

Each row of the map is a short stretch of the traps' length, and its columns run across them.
"""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.measurement.time_lapse import binned

Values = NDArray[np.float32]
Microns = NDArray[np.float64]

_STEP_UM = 1.6
_STRETCH_UM = 40.0
_WALL_SIGMA_UM = 1.2
_GRAIN_UM = (3.0, 12.0)
_FAINTEST_EDGE_PER_UM = 0.001
"""As a share of the light. It keeps rounding errors in a picture without noise from counting."""


@dataclass(frozen=True)
class TrapMap:
    """Holds the layers of the map, and reads them along candidate centre lines."""

    edges: Values
    """The strength of edges, from 0 to 1. A faint wall counts nearly as much as a dark worm."""
    grain: Values
    """How much the light varies along the traps, as it does in a worm and not in a wall."""
    detail: Values
    """That variation itself, at full resolution, with the traps along axis 1."""
    shown: Values
    """1 where the picture covers the map."""
    x_um: Microns
    """Each row's distance from the picture's middle."""
    first_y_um: float
    step_um: float
    """The distance from one column to the next."""

    @classmethod
    def of(cls, plane: NDArray[Any], pixel_to_well_um: ArrayLike) -> Self:
        to_well = np.array(pixel_to_well_um, float)
        pixel_um = float(np.sqrt(abs(np.linalg.det(to_well[:, :2]))))
        binning = max(1, min(round(_STEP_UM / pixel_um), *plane.shape))
        step_um = binning * pixel_um
        # In logarithms, a wall is as clear in a dim corner as in the middle.
        light = np.log(np.maximum(binned(plane, binning), 1, dtype=np.float32))

        middle_um = to_well @ (*(np.array(plane.shape[::-1]) - 1) / 2, 1)
        size_um = np.abs(to_well[:, :2]) @ plane.shape[::-1]
        stretch = max(1, round(_STRETCH_UM / step_um))
        rows = max(1, int(size_um[0] / step_um / stretch))
        size = np.array([rows * stretch, max(3, round(size_um[1] / step_um))])
        corner_um = middle_um - (size - 1) / 2 * step_um
        to_pixel = np.linalg.inv(to_well[:, :2])
        origin = (to_pixel @ (corner_um - to_well[:, 2]) - (binning - 1) / 2) / binning
        matrix = np.column_stack([to_pixel * pixel_um, origin])

        def turned(picture: NDArray[Any], border: int) -> NDArray[Any]:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(picture, matrix, size.tolist(), flags=flags, borderMode=border)

        def by_stretch(picture: NDArray[Any]) -> Values:
            return np.ascontiguousarray(picture.reshape(-1, rows, stretch).mean(axis=2).T)

        shown = by_stretch(turned(np.ones_like(light), cv2.BORDER_CONSTANT)) > 0.99
        light = turned(light, cv2.BORDER_REPLICATE)
        profiles = cv2.GaussianBlur(by_stretch(light), (0, 1), max(_WALL_SIGMA_UM / step_um, 0.7))
        edges = np.abs(np.gradient(profiles, step_um, axis=1))
        clear_edge = max(4 * float(np.median(edges)), _FAINTEST_EDGE_PER_UM)
        fine, coarse = (cv2.GaussianBlur(light, (0, 1), um / step_um) for um in _GRAIN_UM)
        detail = np.asarray(fine - coarse, np.float32)
        return cls(
            edges=np.asarray(np.tanh(edges / clear_edge) * shown, np.float32),
            grain=by_stretch(np.abs(detail)) * shown,
            detail=detail,
            shown=shown.astype(np.float32),
            x_um=(np.arange(rows, dtype=float) - (rows - 1) / 2) * stretch * step_um,
            first_y_um=float(corner_um[1]),
            step_um=step_um,
        )

    @property
    def y_range_um(self) -> tuple[float, float]:
        return self.first_y_um, self.first_y_um + (self.edges.shape[1] - 1) * self.step_um

    @property
    def row_um(self) -> float:
        return float(self.step_um * self.detail.shape[1] / len(self.x_um))

    def rows_over(self, length_um: float) -> int:
        """Returns the odd number of rows that is nearest to this length."""
        return 2 * int(length_um / self.row_um / 2) + 1

    def strips(
        self, layer: Values, centers_um: Microns, slope: float, across_um: Microns
    ) -> Values:
        """Samples a layer beside parallel lines, by line, row and distance from the line."""
        beside = (slope * self.x_um[:, None] + across_um) / self.step_um
        rows = np.indices(beside.shape, np.float32)[0]
        middles = (centers_um - self.first_y_um) / self.step_um
        columns = (np.asarray(middle + beside, np.float32) for middle in middles)
        return np.stack([cv2.remap(layer, each, rows, cv2.INTER_LINEAR) for each in columns])
