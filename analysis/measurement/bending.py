"""Bends a worm's picture onto another by Lucas and Kanade's method.

The body is a chain of joints. Their places are complex numbers, column + 1j * row, so that they
are easily turned.
"""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.float32]
Places = NDArray[np.complex128]
Pose = NDArray[np.float64]
"""Three rows, in pixels: each joint's step in columns, its step in rows, and its tilt.

The tilt is how far the body's edge goes forwards when a cross section turns.
"""

_ROUNDS = 4
_BENDING_COST, _STRETCHING_COST, _TILTING_COST = 1.0, 0.02, 0.05
"""The weights of a smooth body against the pictures. They decide only where the body is faint."""
_PIXELS_PER_FREE_VALUE = 10
"""Neighbouring pixels of a blurred picture share their noise."""
_DOUBT_POWER = 4
"""How fast a pixel loses its weight where staying put matches it better than the pose does."""
_CLEAR_LEAD = 0.04
"""The pose must match the whole body this much better than staying put, on a scale of -1 to 1."""
_LEAST_VARIANCE = 1e-5


class Body:
    """Holds a worm straightened into a strip, and finds the pose in which another picture shows it.

    `guess` must be right to about the size of the picture's details.
    """

    def __init__(
        self, picture: Picture, joints: Places, radii_px: NDArray[Any], guess: Pose
    ) -> None:
        self._joints, self._guess = joints, guess
        self._radius_px = max(round(radii_px.max()), 1)
        self._part_px = max(round(abs(np.diff(joints)).mean()), 2)
        self._blend = _blend(len(joints), self._part_px)
        self._sideways = np.arange(-self._radius_px, self._radius_px + 1, dtype=np.float32)[:, None]
        self._normal = 1j * np.exp(1j * np.angle(_heading(joints)))
        self._ahead = _heading(joints + guess[0] + 1j * guess[1]) / self._part_px
        self._tilting = np.exp(1j * np.angle(self._ahead)) / self._radius_px
        reach_px = np.maximum(radii_px @ self._blend, 1)
        self.inside = (abs(self._sideways) <= reach_px).astype(np.float32)
        self.strip = self.straighten(picture, 0 * guess)

    def straighten(self, picture: Picture, pose: Pose) -> Picture:
        line, aside = self._joints + pose[0] + 1j * pose[1], self._normal + pose[2] * self._tilting
        at_joints = np.array([line.real, line.imag, aside.real, aside.imag], np.float32)
        x, y, dx, dy = at_joints @ self._blend
        columns, rows = x + self._sideways * dx, y + self._sideways * dy
        return np.asarray(cv2.remap(picture, columns, rows, cv2.INTER_LINEAR), np.float32)

    def fit(self, picture: Picture) -> Pose:
        """Returns the pose that matches best. A stretch that matches badly counts for less."""
        pose, blend, slopes = self._guess, self._blend, self._slopes()
        prior, share = _prior(len(blend)), _PIXELS_PER_FREE_VALUE / self.inside.sum(axis=0)
        error_if_still = self.strip - self.straighten(picture, 0 * pose)
        for _ in range(_ROUNDS):
            error = (self.strip - self.straighten(picture, pose)) * self.inside
            variance = cv2.blur(np.einsum("vs,vs->s", error, error)[None] * share, (9, 1))
            weighted = blend / (variance + _LEAST_VARIANCE)
            trusted = slopes * self._travels_with_body(error, error_if_still)
            products = np.einsum("ivs,jvs->ijs", trusted, slopes)
            blocks = (products[:, None] * weighted[:, None]).reshape(-1, blend.shape[1]) @ blend.T
            pull = (np.einsum("ivs,vs->is", trusted, error) @ weighted.T).ravel()
            step = np.linalg.solve(blocks.reshape(prior.shape) + prior, pull - prior @ pose.ravel())
            pose = pose + step.reshape(pose.shape)
        return pose

    def mismatch_near_joints(self, strip: Picture) -> NDArray[Any]:
        """Returns the mean squared difference from a strip, over the parts around each joint."""
        squares = (self.strip - strip) ** 2 * self.inside
        return np.asarray(self._sum_near_joints(squares) / self._sum_near_joints(self.inside))

    @property
    def mismatch_scatter(self) -> NDArray[Any]:
        """The share by which noise alone makes each of those mismatches vary, as an SD."""
        return np.asarray(np.sqrt(2 * _PIXELS_PER_FREE_VALUE / self._sum_near_joints(self.inside)))

    def _travels_with_body(self, error: Picture, error_if_still: Picture) -> Picture:
        """Returns weights near 0 on specks that show through the body and would hold it back.

        Unless the body itself moves, every pixel counts, or a passing speck would carry it along.
        """
        moved, still = (cv2.blur(each**2, (3, 3)) for each in (error, error_if_still))
        usual = np.median(moved[self.inside > 0]) + _LEAST_VARIANCE
        lead = np.average((still - moved) / (still + moved + 2 * usual), weights=self.inside)
        if lead < _CLEAR_LEAD:
            return np.asarray(self.inside)
        return np.asarray(np.minimum((still + usual) / (moved + usual), 1) ** _DOUBT_POWER)

    def _sum_near_joints(self, strip: Picture) -> NDArray[Any]:
        return np.convolve(self._blend @ strip.sum(axis=0), np.ones(3), "same")

    def _slopes(self) -> Picture:
        """Returns how the other picture's strip changes with each row of the pose."""
        along, across = (
            cv2.Sobel(self.strip, -1, n, 1 - n, ksize=1, scale=0.5) * self.inside for n in (1, 0)
        )
        # The strip's slopes are turned into the picture's by inverting the map between the two.
        ahead, aside = self._ahead, self._normal + self._guess[2] * self._tilting
        determinant = np.maximum((ahead.conj() * aside).imag, 0.2)
        inverse = [aside.imag, -ahead.imag, -aside.real, ahead.real, abs(aside) / self._radius_px]
        a, b, c, d, tilt = (inverse / determinant).astype(np.float32) @ self._blend
        by_tilt = tilt * along * self._sideways
        return np.stack([a * along + b * across, c * along + d * across, by_tilt])


def between(values: NDArray[Any]) -> NDArray[Any]:
    """Returns the mean of each two neighbours, as from joints to parts."""
    return np.asarray((values[:-1] + values[1:]) / 2)


def _heading(joints: Places) -> Places:
    parts = np.diff(joints)
    return np.concatenate([parts[:1], between(parts), parts[-1:]])


@cache
def _blend(joints: int, part_px: int) -> Picture:
    """Returns the matrix that interpolates from the joints to the strip's columns."""
    places = (np.arange(part_px * (joints - 1)) + 0.5) / part_px
    return np.maximum(1 - abs(places - np.arange(joints)[:, None]), 0).astype(np.float32)


@cache
def _prior(joints: int) -> NDArray[np.float64]:
    """Returns the quadratic cost of a pose."""
    same = np.eye(joints)
    stretch, bend = (np.diff(same, n, axis=0) for n in (1, 2))
    smooth = _BENDING_COST * bend.T @ bend + _STRETCHING_COST * stretch.T @ stretch + 1e-4 * same
    return np.kron(np.diag([1, 1, 0]), smooth) + np.kron(np.diag([0, 0, _TILTING_COST]), same)
