"""Finds the wells of a run, and proves that axes and slices are what the rig file says."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial

import numpy as np

from acquisition.alignment.landmarks import Fiducial, Landmark, TrapCorner, load_look
from acquisition.alignment.pose import RESEAT_CHIP, ChipPose, furthest_from_place_um
from acquisition.alignment.viewer import Locator, Viewer, axes_changed
from acquisition.base.errors import DeviceError
from acquisition.config.calibration import Calibration, Xyz, as_xyz
from acquisition.config.channels import Channel
from acquisition.config.chip import Chip
from acquisition.config.rig import CameraSettings
from acquisition.devices.microscope import Microscope
from acquisition.devices.pictures import Picture, working_factor
from acquisition.devices.trigger_proof import prove_trigger
from acquisition.planning.route import passes_fiducial_last, survey_route
from acquisition.store.records import FieldKey

_PROBE_MOVE_UM = (140.0, 60.0, 0.0)  # unequal, so that swapped axes show as well as mirrored ones
_PROBE_TOLERANCE_UM = 10.0
_PREDICTED_WITHIN_UM = (5.0, 2.0)  # sideways, and in focus

Retry = Callable[[Callable[[], None]], None]
"""Runs a step again after a passing device fault."""


def trap_corner(
    look: Picture, chip: Chip, calibration: Calibration, camera: CameraSettings
) -> TrapCorner:
    to_next_trap_um = np.dot(calibration.chip_to_stage, (0, chip.trap.pitch_um))
    _, pitch_px = np.linalg.solve(calibration.pixel_to_stage_um, to_next_trap_um)
    return TrapCorner(look, float(pitch_px) / working_factor(camera))


class Survey:
    """Keeps the chip's pose: from a few wells before the first field, then from each on the way."""

    def __init__(
        self,
        microscope: Microscope,
        chip: Chip,
        calibration: Calibration,
        exposures_ms: Mapping[Channel, float],
    ) -> None:
        self._microscope, self._settings = microscope, microscope.rig.alignment
        self._chip, self._calibration, self._exposures_ms = chip, calibration, exposures_ms
        self._viewer = Viewer(microscope, exposures_ms["brightfield"])
        self._locator = Locator(self._viewer, calibration.pixel_to_stage_um)
        self.pose = ChipPose(chip, calibration)
        self.is_done = False
        self._is_regular = True
        """Whether every well since the first few has lain where the pose predicted."""

    def approaching(self, wells: Iterable[str]) -> AbstractContextManager[None]:
        """Runs the `with` block while the stage travels to where `align` begins."""
        if self._settings.mode != "fiducials":
            return nullcontext()
        first = survey_route(self._chip, wells)[0]
        return self._microscope.stages.moving_to(self.pose.landmark_um(first))

    def align(self, wells: Iterable[str], retry: Retry) -> None:
        if self._settings.mode == "fiducials":
            first, *others = survey_route(self._chip, wells)
            retry(partial(self._prove_rig, first))
            for well in others:
                retry(partial(self.measure, well))
        self.check()
        self.is_done = True

    def measure(self, well: str) -> None:
        self.pose.add(well, self._locate(well))

    def knows(self, well: str) -> bool:
        """Says whether nothing more is to be learnt of where the well lies."""
        return self._settings.mode != "fiducials" or self.pose.has_measured(well)

    def may_visit_last(self, keys: Sequence[FieldKey]) -> bool:
        """Says whether to image a well's fields by prediction, and find its fiducial on leaving.

        That saves a detour, and is allowed only on a chip whose wells have been predictable.
        """
        is_unknown = not self.knows(keys[0].well)
        return is_unknown and self._is_regular and passes_fiducial_last(self._chip, keys)

    def visit(self, well: str) -> bool:
        """Finds a well unless it is known, and returns whether it lay where it was predicted."""
        if self.knows(well):
            return True
        found_um, settings = self._locate(well), self._settings
        was_predicted = self._lies_within(well, found_um, *_PREDICTED_WITHIN_UM)
        self._is_regular &= was_predicted
        limits_um = settings.max_xy_residual_um, settings.max_z_residual_um
        earlier = self.pose.measured_wells
        if earlier and not self._lies_within(well, found_um, *limits_um):
            self.refresh(earlier[-1])  # the whole chip may have slipped since then
        self.pose.add(well, found_um)
        return was_predicted

    def check(self) -> None:
        """Raises unless the wells found so far fit one rigid chip that is seated in its place."""
        if self._settings.mode == "fiducials":
            self.pose.check(self._settings)

    def refresh(self, well: str) -> None:
        """Follows a well that has drifted since the survey. The fit's rotation and tilt stay."""
        if self._settings.mode == "fiducials":
            self.pose.shift_to(well, self._locate(well))

    @cached_property
    def _fiducial(self) -> Fiducial:
        return Fiducial(load_look(self._calibration.fiducial_picture), self._settings.min_match)

    @cached_property
    def _corner(self) -> TrapCorner:
        look = load_look(self._calibration.corner_picture)
        return trap_corner(look, self._chip, self._calibration, self._microscope.rig.camera)

    def _lies_within(self, well: str, found_um: Xyz, xy_um: float, z_um: float) -> bool:
        dx_um, dy_um, dz_um = np.subtract(found_um, self.pose.landmark_um(well))
        return bool(math.hypot(dx_um, dy_um) <= xy_um and abs(dz_um) <= z_um)

    def _locate(self, well: str) -> Xyz:
        landmark: Landmark = self._fiducial if self._chip.has_fiducial(well) else self._corner
        reach_um = furthest_from_place_um(self._chip, self._settings)
        return self._locator.locate(landmark, self.pose.landmark_um(well), well, reach_um)

    def _prove_rig(self, well: str) -> None:
        fiducial_um = self._locate(well)
        self._prove_orientation(fiducial_um)
        prove_trigger(self._microscope, fiducial_um, self._exposures_ms)
        self._viewer.stepped = False
        self.pose.add(well, fiducial_um)

    def _prove_orientation(self, fiducial_um: Xyz) -> None:
        probe_um = as_xyz(np.add(fiducial_um, _PROBE_MOVE_UM))
        picture = self._viewer.picture(probe_um)
        if self._fiducial.appears_flipped(picture):
            raise DeviceError(
                "chip_turned",
                "The fiducial appears turned or mirrored, so wells would get the wrong names.",
                RESEAT_CHIP,
            )
        seen_um = self._locator.moved(probe_um, self._fiducial.find(picture).offset_px)
        if math.dist(seen_um, fiducial_um) > _PROBE_TOLERANCE_UM:
            raise axes_changed()
