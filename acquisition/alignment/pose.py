"""The chip's offset, rotation, tilt and bow, fitted to the landmarks measured so far."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acquisition.base.errors import DeviceError
from acquisition.config.calibration import Calibration, Xyz, as_xyz
from acquisition.config.chip import Chip
from acquisition.config.rig import AlignmentSettings
from acquisition.store.records import Affine

Vector = NDArray[np.float64]

RESEAT_CHIP = "Seat the chip with A1 where it was taught, then resume; or calibrate again."
_MIN_WELLS_TO_FIT_BOW = 4  # along one axis; three would fit their own noise
_SPREAD_UM = 10_000.0  # brings the terms of the focus surface to like sizes


def furthest_from_place_um(chip: Chip, settings: AlignmentSettings) -> float:
    """Returns how far an outer well moves if the chip is shifted and turned to the limits."""
    arm_um = np.hypot(*chip.well_origin_um(chip.wells[-1])) / 2
    return float(settings.max_offset_um + arm_um * np.radians(settings.max_rotation_deg))


class ChipPose:
    """Says where each point of the chip lies on the stage.

    It starts from the calibrated pose, and is fitted anew with each landmark.
    """

    def __init__(self, chip: Chip, calibration: Calibration) -> None:
        self._chip, self._calibration = chip, calibration
        self._measured_um: dict[str, Vector] = {}
        self.pixel_size_um = calibration.pixel_size_um
        self._rotation_rad = 0.0
        self._middle_um = chip.well_origin_um(chip.wells[-1]) / 2 + chip.fiducial_um
        self.axes = np.array(calibration.chip_to_stage)
        """Takes a step on the chip to the step of the stage that follows it."""
        self._focus_terms_um = np.zeros(4)
        # The fit passes through this pair: a point on the chip, and its stage position.
        self._anchor_um = np.array(chip.fiducial_um), np.array(calibration.a1_fiducial_um)
        if calibration.center_um:
            self._anchor_um = self._middle_um, np.array(calibration.center_um)
        self._nominal_center_um = self.center_um

    @property
    def center_um(self) -> Xyz:
        """Returns the stage position that lies midway between the outer wells' fiducials."""
        return as_xyz(self._fitted_um(self._middle_um))

    @property
    def measured_wells(self) -> list[str]:
        """Lists the wells in the order in which they were first measured."""
        return list(self._measured_um)

    def has_measured(self, well: str) -> bool:
        return well in self._measured_um

    def add(self, well: str, landmark_um: Xyz) -> None:
        self._measured_um[well] = np.array(landmark_um)
        on_chip = np.array([self._landmark_on_chip_um(well) for well in self._measured_um])
        on_stage = np.array(list(self._measured_um.values()))
        chip_steps, stage_steps = on_chip - on_chip.mean(0), on_stage - on_stage.mean(0)
        nominal_axes = np.array(self._calibration.chip_to_stage)
        nominal_steps = chip_steps @ nominal_axes.T
        self._rotation_rad = float(
            np.angle(np.vdot(nominal_steps @ [1, 1j], stage_steps[:, :2] @ [1, 1j]))
        )
        cos, sin = np.cos(self._rotation_rad), np.sin(self._rotation_rad)
        self.axes = [[cos, -sin], [sin, cos]] @ nominal_axes

        origins_um = np.array([self._chip.well_origin_um(well) for well in self._measured_um])
        bows = [len(set(along_axis)) >= _MIN_WELLS_TO_FIT_BOW for along_axis in origins_um.T]
        terms = self._focus_terms(on_chip) * [True, True, *bows]
        spread_terms = terms - terms.mean(0)
        self._focus_terms_um = np.linalg.lstsq(spread_terms, stage_steps[:, 2], rcond=0.01)[0]
        bow_um = (self._focus_terms(on_chip.mean(0)) - terms.mean(0)) @ self._focus_terms_um
        self._anchor_um = on_chip.mean(0), on_stage.mean(0) + np.array([0, 0, bow_um])

    def shift_to(self, well: str, landmark_um: Xyz) -> None:
        """Moves every landmark with the one that was measured again, since the chip is rigid."""
        shift_um = np.subtract(landmark_um, self.landmark_um(well))
        self._anchor_um = self._anchor_um[0], self._anchor_um[1] + shift_um
        self._measured_um = {name: at_um + shift_um for name, at_um in self._measured_um.items()}

    def stage_um(self, well: str, in_well_um: ArrayLike) -> Xyz:
        """Returns the stage position that shows a point of a well, by that well's landmark."""
        on_chip_um = self._chip.well_origin_um(well) + np.asarray(in_well_um)
        return as_xyz(self._fitted_um(on_chip_um) + self._residual_um(well))

    def landmark_um(self, well: str) -> Xyz:
        """Returns where a well's landmark was measured, or else where it is predicted."""
        return self.stage_um(well, self._chip.landmark_um(well))

    def field_um(self, well: str, field: int) -> Xyz:
        return self.stage_um(well, self._chip.field_center_um(field))

    def pixel_to_well_um(self, well: str, stage_xy_um: tuple[float, float]) -> Affine:
        scale = self.axes.T @ self._calibration.pixel_to_stage_um
        center_um = self.axes.T @ np.subtract(stage_xy_um, self.stage_um(well, (0, 0))[:2])
        center_px = (np.array(self._calibration.frame_px) - 1) / 2
        x_row, y_row = np.column_stack([scale, center_um - scale @ center_px]).tolist()
        return tuple(x_row), tuple(y_row)

    def summary(self) -> dict[str, Any]:
        extent_um = abs(self._chip.well_origin_um(self._chip.wells[-1]))
        return {
            "offset_um": np.subtract(self.center_um, self._nominal_center_um).round(1).tolist(),
            "rotation_deg": round(float(np.degrees(self._rotation_rad)), 4),
            "tilt_um": round(float(abs(self._focus_terms_um[:2]) @ extent_um / _SPREAD_UM), 1),
            "residuals_um": {
                well: self._residual_um(well).round(1).tolist() for well in self._measured_um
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
                "alignment_poor", f"The wells fit poorly: {'; '.join(excesses)}.", RESEAT_CHIP
            )

    def _landmark_on_chip_um(self, well: str) -> Vector:
        return self._chip.well_origin_um(well) + self._chip.landmark_um(well)

    def _residual_um(self, well: str) -> Vector:
        """Returns how far a well lies off the fit. Until it is measured, the nearest one tells."""
        if not self._measured_um:
            return np.zeros(3)
        if well not in self._measured_um:
            chip = self._chip
            middle_um = chip.well_origin_um(well) + chip.field_center_um(chip.fields_per_well // 2)
            well = min(
                self._measured_um,
                key=lambda other: math.dist(self._landmark_on_chip_um(other), middle_um),
            )
        return self._measured_um[well] - self._fitted_um(self._landmark_on_chip_um(well))

    def _fitted_um(self, on_chip_um: Vector) -> Vector:
        anchor_on_chip_um, anchor_on_stage_um = self._anchor_um
        rise = self._focus_terms(on_chip_um) - self._focus_terms(anchor_on_chip_um)
        step_um = [*self.axes @ (on_chip_um - anchor_on_chip_um), rise @ self._focus_terms_um]
        return np.asarray(anchor_on_stage_um + step_um)

    def _focus_terms(self, on_chip_um: Vector) -> Vector:
        """Returns x, y, x² and y², measured from the chip's middle."""
        from_middle = (on_chip_um - self._middle_um) / _SPREAD_UM
        return np.concatenate([from_middle, from_middle**2], axis=-1)
