"""Working the microscope by hand between runs: looking, jogging and teaching."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from acquisition.alignment.pictures import to_display, working_picture
from acquisition.alignment.teaching import Teaching, load_calibration
from acquisition.config.calibration import Calibration, Xyz
from acquisition.config.protocol import Channel, Gfp, Protocol
from acquisition.devices.microscope import Microscope
from acquisition.errors import ConflictError, InputError
from acquisition.run.preflight import resolve_chip
from acquisition.run.status import StagePosition

TeachPoint = Literal["a1", "last_well"]
_EXPOSURES_MS = Protocol(gfp=Gfp()).exposures_ms


class Setup:
    def __init__(self, microscope: Microscope, state_folder: Path) -> None:
        self._microscope, self._state_folder = microscope, state_folder
        self._teaching: Teaching | None = None
        self.calibration = load_calibration(microscope.rig, state_folder)

    def required_calibration(self) -> Calibration:
        if self.calibration is None:
            raise InputError(
                "not_calibrated", "The rig is not calibrated.", "Run `nemascope calibrate`."
            )
        return self.calibration

    def position(self) -> StagePosition:
        x_um, y_um, z_um = self._microscope.stages.position_um()
        return StagePosition(x_um=x_um, y_um=y_um, z_um=z_um)

    def move_to(self, target_um: Xyz) -> StagePosition:
        self._microscope.go_to(target_um, "brightfield", _EXPOSURES_MS["brightfield"])
        return self.position()

    def jog(self, dx_um: float, dy_um: float, dz_um: float) -> StagePosition:
        x_um, y_um, z_um = self._microscope.stages.position_um()
        return self.move_to((x_um + dx_um, y_um + dy_um, z_um + dz_um))

    def live_picture(self, channel: Channel) -> NDArray[np.uint8]:
        if channel not in self._microscope.rig.channels:
            raise InputError("unknown_channel", f"The rig has no {channel} channel.")
        self._microscope.select(channel, _EXPOSURES_MS[channel])
        return to_display(working_picture(self._microscope.snap(), self._microscope.rig.camera))

    def teach(self, point: TeachPoint) -> str:
        rig = self._microscope.rig
        chip = resolve_chip(rig, None)
        if point == "a1":
            self._teaching = Teaching(self._microscope, chip)
            return (
                f"A1 is taught, and a pixel measures {self._teaching.pixel_size_um:.4f} µm. "
                f"Now centre and focus the fiducial of {chip.wells[-1]}."
            )
        if self._teaching is None:
            raise ConflictError("a1_not_taught", "A1 has not been taught.", "Teach it first.")
        self._teaching.finish(self._state_folder)
        self._teaching, self.calibration = None, load_calibration(rig, self._state_folder)
        return "The calibration is stored."
