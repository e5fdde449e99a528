"""The chip's offset, rotation and tilt, fitted to the fiducials measured so far."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from acquisition.config.calibration import Calibration, Xyz
from acquisition.config.chip import Chip
from acquisition.config.rig import AlignmentSettings
from acquisition.errors import DeviceError
from acquisition.store.records import Affine

RESEAT_CHIP = "Seat the chip with A1 where it was taught, then resume; or calibrate again."


class ChipPose:
    """With no fiducial measured it is the calibrated, nominal pose."""

    def __init__(self, chip: Chip, calibration: Calibration) -> None:
        self._chip, self._calibration = chip, calibration
        self._measured_um: dict[str, NDArray[np.float64]] = {}
        self.pixel_size_um = calibration.pixel_size_um
        self._rotation_rad = 0.0
        self._nominal_axes = np.vstack([calibration.chip_to_stage, [0.0, 0.0]])
        self._axes = self._nominal_axes  # takes a chip step (x, y) to a stage step (x, y, z)
        self._a1_um = np.array(calibration.a1_fiducial_um)

    def add(self, well: str, fiducial_um: Xyz) -> None:
        self._measured_um[well] = np.array(fiducial_um)
        on_chip = np.array([self._chip.well_origin_um(well) for well in self._measured_um])
        on_stage = np.array(list(self._measured_um.values()))
        chip_steps, stage_steps = on_chip - on_chip.mean(0), on_stage - on_stage.mean(0)
        nominal_steps = chip_steps @ self._nominal_axes[:2].T
        self._rotation_rad = float(
            np.angle(np.vdot(nominal_steps @ [1, 1j], stage_steps[:, :2] @ [1, 1j]))
        )
        cos, sin = np.cos(self._rotation_rad), np.sin(self._rotation_rad)
        slopes = np.linalg.lstsq(chip_steps, stage_steps[:, 2], rcond=1e-6)[0]
        self._axes = np.vstack([[[cos, -sin], [sin, cos]] @ self._nominal_axes[:2], slopes])
        self._a1_um = on_stage.mean(0) - self._axes @ on_chip.mean(0)

    def shift_to(self, well: str, fiducial_um: Xyz) -> None:
        """The chip is rigid: where one fiducial has moved, they all have."""
        shift_um = np.subtract(fiducial_um, self.fiducial_um(well))
        self._a1_um = self._a1_um + shift_um
        self._measured_um = {name: at_um + shift_um for name, at_um in self._measured_um.items()}

    def fiducial_um(self, well: str) -> Xyz:
        """As measured, or else as predicted."""
        x_um, y_um, z_um = self._measured_um.get(well, self._fitted_um(well)).tolist()
        return x_um, y_um, z_um

    def field_um(self, well: str, field: int) -> Xyz:
        step_um = self._chip.field_center_um(field) - self._chip.fiducial_um
        x_um, y_um, z_um = (self.fiducial_um(well) + self._axes @ step_um).tolist()
        return x_um, y_um, z_um

    def pixel_to_well_um(self, well: str, stage_xy_um: tuple[float, float]) -> Affine:
        to_chip = self._axes[:2].T
        scale = to_chip @ self._calibration.pixel_to_stage_um
        from_fiducial_um = to_chip @ np.subtract(stage_xy_um, self.fiducial_um(well)[:2])
        center_px = (np.array(self._calibration.frame_px) - 1) / 2
        origin_um = from_fiducial_um + self._chip.fiducial_um - scale @ center_px
        x_row, y_row = np.column_stack([scale, origin_um]).tolist()
        return tuple(x_row), tuple(y_row)

    def summary(self) -> dict[str, Any]:
        extent_um = self._chip.well_origin_um(self._chip.wells[-1])
        shift_um = self._a1_um - self._calibration.a1_fiducial_um
        offset_um = shift_um + (self._axes - self._nominal_axes) @ extent_um / 2
        return {
            "offset_um": offset_um.round(1).tolist(),
            "rotation_deg": round(float(np.degrees(self._rotation_rad)), 4),
            "tilt_um": round(float(abs(self._axes[2]) @ extent_um), 1),
            "residuals_um": {
                well: (measured_um - self._fitted_um(well)).round(1).tolist()
                for well, measured_um in self._measured_um.items()
            },
        }

    def check(self, settings: AlignmentSettings) -> None:
        summary = self.summary()
        residuals_um = np.array(list(summary["residuals_um"].values()))
        figures = [
            ("offset", np.hypot(*summary["offset_um"][:2]), settings.max_offset_um, "µm"),
            ("rotation", abs(summary["rotation_deg"]), settings.max_rotation_deg, "°"),
            ("XY residual", np.hypot(*residuals_um.T[:2]).max(), settings.max_xy_residual_um, "µm"),
            ("Z residual", abs(residuals_um[:, 2]).max(), settings.max_z_residual_um, "µm"),
        ]
        if excesses := [
            f"{name} {value:.1f} {unit} (at most {limit:g})"
            for name, value, limit, unit in figures
            if value > limit
        ]:
            raise DeviceError(
                "alignment_poor", f"The fiducials fit poorly: {'; '.join(excesses)}.", RESEAT_CHIP
            )

    def _fitted_um(self, well: str) -> NDArray[np.float64]:
        return np.asarray(self._a1_um + self._axes @ self._chip.well_origin_um(well))
