"""Recognises the fiducial by the picture that it was taught from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.alignment.pictures import Picture, sharpness, to_display
from acquisition.errors import InputError
from acquisition.store.durable import write_file

_FLIPS = (np.s_[::-1, :], np.s_[:, ::-1], np.s_[::-1, ::-1])
_SYMMETRIC_ABOVE_MATCH = 0.9
_MIN_CONTRAST = 0.02
_FLIP_MARGIN_PX = 12


@dataclass(frozen=True)
class Match:
    score: float
    offset_px: NDArray[np.float64]
    """(column, row) from the picture's centre."""
    region: tuple[slice, slice]


def vertex_offset(before: float, at: float, after: float) -> float:
    """Where the parabola through three equally spaced values turns, from the middle one."""
    curvature = before - 2 * at + after
    return (before - after) / (2 * curvature) if curvature else 0.0


def _correlate(picture: Picture, look: Picture) -> Match:
    scores = cv2.matchTemplate(picture, np.ascontiguousarray(look), cv2.TM_CCOEFF_NORMED)
    _, score, _, (column, row) = cv2.minMaxLoc(scores)
    corner = np.array([column, row], dtype=float)
    if 0 < column < scores.shape[1] - 1 and 0 < row < scores.shape[0] - 1:
        corner[0] += vertex_offset(*scores[row, column - 1 : column + 2])
        corner[1] += vertex_offset(*scores[row - 1 : row + 2, column])
    offset_px = corner + (np.array(look.shape) - picture.shape)[::-1] / 2
    return Match(
        score, offset_px, np.s_[row : row + look.shape[0], column : column + look.shape[1]]
    )


class Fiducial:
    def __init__(self, look: Picture) -> None:
        self._look = look

    @classmethod
    def from_center_of(cls, picture: Picture, side_px: int) -> "Fiducial":
        top, left = (max(1, (side - side_px) // 2) for side in picture.shape)
        look = picture[top:-top, left:-left]
        if look.std() < _MIN_CONTRAST * max(float(look.mean()), 100.0):
            raise InputError(
                "no_fiducial",
                "The middle of the picture is blank.",
                "Centre the fiducial, focus on it and check the light.",
            )
        return cls(look)

    @classmethod
    def load(cls, path: Path | None) -> "Fiducial":
        look = cv2.imdecode(np.fromfile(path, np.uint8), 0) if path and path.is_file() else None
        if look is None:
            raise InputError(
                "not_calibrated",
                "The rig has no picture of the fiducial.",
                "Run `nemascope calibrate`.",
            )
        return cls(look.astype(np.float32))

    def save(self, path: Path) -> None:
        write_file(path, cv2.imencode(".png", to_display(self._look))[1].tobytes())

    @property
    def proves_orientation(self) -> bool:
        """Whether it looks different when the chip is turned or mirrored."""
        # The margin allows for a fiducial that was not quite centred when it was taught.
        padded = np.pad(self._look, _FLIP_MARGIN_PX, constant_values=np.median(self._look))
        scores = [_correlate(padded, self._look[flip]).score for flip in _FLIPS]
        return max(scores) < _SYMMETRIC_ABOVE_MATCH

    def find(self, picture: Picture) -> Match:
        return _correlate(picture, self._look)

    def appears_flipped(self, picture: Picture) -> bool:
        flipped_score = max(_correlate(picture, self._look[flip]).score for flip in _FLIPS)
        return self.proves_orientation and flipped_score > self.find(picture).score


def focus_index(pictures: Sequence[Picture], region: tuple[slice, slice]) -> float:
    """The fractional index of best focus. It is 0 or the last index if focus lies beyond them."""
    energies = np.array([sharpness(picture[region]) for picture in pictures])
    best = int(energies.argmax())
    if best in (0, len(pictures) - 1) or not energies.all():
        return float(best)
    # An edge's energy falls as 1 / blur, and blur squared is a parabola in z.
    return best + vertex_offset(*energies[best - 1 : best + 2] ** -2.0)
