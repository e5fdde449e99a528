"""Learns a rig's calibration from two fiducials that the operator has centred."""

import uuid
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acquisition.alignment.fiducial import Fiducial
from acquisition.alignment.pictures import Picture, working_factor, working_picture
from acquisition.config.calibration import Calibration, Xyz
from acquisition.config.chip import Chip
from acquisition.config.protocol import Brightfield
from acquisition.config.rig import Rig
from acquisition.devices.microscope import Microscope
from acquisition.errors import InputError
from acquisition.store.durable import storing, write_file

_PROBE_FRACTION_OF_VIEW = 0.2
_MAX_SKEW = 0.02
_MAX_CAMERA_TURN_DEG = 1.0
_SPAN_TOLERANCE = 0.06  # allows for a chip that lies a degree or two off the stage's axes


def _calibration_file(rig: Rig, state_folder: Path) -> Path:
    return state_folder / f"{rig.name}.calibration.json"


def load_calibration(rig: Rig, state_folder: Path) -> Calibration | None:
    path = _calibration_file(rig, state_folder)
    if not path.exists():
        return rig.calibration
    taught = Calibration.model_validate_json(path.read_bytes())
    picture = taught.fiducial_picture and state_folder / taught.fiducial_picture
    return taught.model_copy(update={"fiducial_picture": picture})


class Teaching:
    """Made at A1's fiducial, finished at the last well's. Nothing is stored until then."""

    def __init__(self, microscope: Microscope, chip: Chip) -> None:
        self._microscope, self._rig, self._chip = microscope, microscope.rig, chip
        camera = self._rig.camera
        self._a1_um = microscope.stages.position_um()
        side_px = self._rig.alignment.fiducial_size_um / camera.pixel_size_um
        self._fiducial = Fiducial.from_center_of(
            self._picture_at(self._a1_um), round(side_px / working_factor(camera))
        )
        self._pixel_to_stage_um = self._measure_axes()

    @property
    def pixel_size_um(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self._pixel_to_stage_um))))

    def finish(self, state_folder: Path) -> Calibration:
        last_um = self._microscope.stages.position_um()
        span_um = np.subtract(last_um, self._a1_um)[:2]
        span_um += self._pixel_to_stage_um @ self._offset_px_at(last_um)
        # Traps run along the picture's rows, so the chip's axes are the camera's but for sign.
        camera_axes = np.round(self._pixel_to_stage_um / self.pixel_size_um)
        seen_um = span_um @ camera_axes
        expected_um = self._chip.well_origin_um(last_well := self._chip.wells[-1])
        if abs(abs(seen_um) - expected_um).max() > _SPAN_TOLERANCE * expected_um.max():
            raise InputError(
                "wrong_well",
                f"This fiducial lies {abs(seen_um).round().tolist()} µm from A1's along the "
                f"picture's axes, and {last_well}'s lies {expected_um.tolist()} µm from it.",
                f"Centre {last_well}'s. The traps must run along the picture's long side.",
            )
        calibration = Calibration(
            frame_px=self._rig.camera.frame_px,
            pixel_to_stage_um=self._pixel_to_stage_um.tolist(),
            chip_to_stage=(camera_axes * np.copysign(1, seen_um)).tolist(),
            a1_fiducial_um=self._a1_um,
            # A new name each time, so that a calibration never meets another one's picture.
            fiducial_picture=Path(f"fiducial-{uuid.uuid4().hex[:8]}.png"),
        )
        assert calibration.fiducial_picture is not None
        with storing("the calibration"):
            self._fiducial.save(state_folder / calibration.fiducial_picture)
            write_file(_calibration_file(self._rig, state_folder), calibration.model_dump_json())
        return calibration

    def _measure_axes(self) -> NDArray[np.float64]:
        camera = self._rig.camera
        probe_um = _PROBE_FRACTION_OF_VIEW * min(camera.frame_px) * camera.pixel_size_um
        shifts_px = []
        for move_um in np.eye(3)[:2] * probe_um:
            before, after = (self._a1_um + sign * move_um for sign in (-1, 1))
            shifts_px.append(self._offset_px_at(tuple(before)) - self._offset_px_at(tuple(after)))
        self._picture_at(self._a1_um)
        stage_to_pixel = np.column_stack(shifts_px) / (2 * probe_um)
        larger, smaller = np.linalg.svd(stage_to_pixel, compute_uv=False)
        if not smaller > (1 - _MAX_SKEW) * larger:
            raise InputError(
                "axes_skewed",
                "The picture does not move equally with the stage's two axes.",
                "Check the stage's step sizes, and that the chip is clamped.",
            )
        turn_deg = np.degrees(np.arcsin(abs(stage_to_pixel[:, 0]).min() / larger))
        if turn_deg > _MAX_CAMERA_TURN_DEG:
            raise InputError(
                "camera_turned",
                f"The camera is turned {turn_deg:.1f}° from the stage's axes.",
                f"Turn it to within {_MAX_CAMERA_TURN_DEG:g}°, or traps leave the view.",
            )
        return np.asarray(np.linalg.inv(stage_to_pixel), dtype=np.float64)

    def _offset_px_at(self, position_um: Xyz) -> NDArray[np.float64]:
        match = self._fiducial.find(self._picture_at(position_um))
        if match.score < self._rig.alignment.min_match:
            raise InputError(
                "no_fiducial", "The fiducial is not in view.", "Centre it, and focus on it."
            )
        return match.offset_px * working_factor(self._rig.camera)

    def _picture_at(self, position_um: Xyz) -> Picture:
        self._microscope.go_to(position_um, "brightfield", Brightfield().exposure_ms)
        return working_picture(self._microscope.snap(), self._rig.camera)
