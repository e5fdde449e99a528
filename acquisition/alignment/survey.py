"""Visits the fiducials, and proves that axes and slices are what the rig file says."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from acquisition.alignment.fiducial import Fiducial, Match, focus_index
from acquisition.alignment.pictures import Picture, working_factor, working_picture
from acquisition.alignment.pose import RESEAT_CHIP, ChipPose
from acquisition.alignment.route import (
    COARSE_STEP_UM,
    FINE_OFFSETS_UM,
    FINE_STEP_UM,
    survey_route,
)
from acquisition.config.calibration import Calibration, Xyz
from acquisition.config.chip import Chip
from acquisition.devices.microscope import Microscope
from acquisition.errors import DeviceError, InputError

_MAX_SWEEPS = 8
_CENTERED_WITHIN_UM = 100.0
_PROBE_MOVE_UM = (140.0, 60.0, 0.0)  # unequal, so that swapped axes show as well as mirrored ones
_PROBE_TOLERANCE_UM = 10.0
_SEARCH_STEPS = ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))
_MAX_TRIGGER_ERROR_UM = FINE_STEP_UM / 4

Retry = Callable[[Callable[[], None]], None]
"""Runs a step again after a passing device fault."""


class Survey:
    def __init__(
        self, microscope: Microscope, chip: Chip, calibration: Calibration, exposure_ms: float
    ) -> None:
        self._microscope, self._rig, self._chip = microscope, microscope.rig, chip
        self._exposure_ms = exposure_ms
        self._pixel_to_stage_um = np.multiply(
            calibration.pixel_to_stage_um, working_factor(self._rig.camera)
        )
        self._look = calibration.fiducial_picture
        self.pose = ChipPose(chip, calibration)
        self.is_done = False

    def align(self, wells: Iterable[str], retry: Retry) -> None:
        if self._rig.alignment.mode == "fiducials":
            for index, well in enumerate(survey_route(self._chip, wells)):
                retry(partial(self._measure, well, prove_rig=index == 0))
            self.pose.check(self._rig.alignment)
        self.is_done = True

    def refresh(self, well: str) -> None:
        """Follows a well that has drifted since the survey. The fit's rotation and tilt stay."""
        if self._rig.alignment.mode == "fiducials":
            self.pose.shift_to(well, self._locate(well, Fiducial.load(self._look)))

    def _measure(self, well: str, *, prove_rig: bool = False) -> None:
        fiducial = Fiducial.load(self._look)
        found_um = self._locate(well, fiducial)
        if prove_rig:
            self._prove_orientation(found_um, fiducial)
            found_um = self._prove_z_trigger(found_um, fiducial)
        self.pose.add(well, found_um)

    def _locate(self, well: str, fiducial: Fiducial) -> Xyz:
        at_um, searched = self.pose.fiducial_um(well), False
        for _ in range(_MAX_SWEEPS):
            pictures = self._sweep(at_um, FINE_OFFSETS_UM)
            match = fiducial.find(pictures[len(pictures) // 2])
            if match.score < self._rig.alignment.min_match:
                if searched:
                    break
                at_um, searched = self._search(well, at_um, fiducial), True
                continue
            index = focus_index(pictures, match.region)
            found_um = self._stage_um(at_um, match, FINE_OFFSETS_UM[0] + index * FINE_STEP_UM)
            centered = math.dist(found_um[:2], at_um[:2]) < _CENTERED_WITHIN_UM
            if centered and 0 < index < len(pictures) - 1:
                return found_um
            # Beyond the sweep's end, focus is at least that far again.
            overshoot_um = 0.0 if 0 < index < len(pictures) - 1 else found_um[2] - at_um[2]
            at_um = (found_um[0], found_um[1], found_um[2] + overshoot_um / 2)
        raise DeviceError(
            "focus_not_found", f"The fiducial of {well} came to no clear focus.", RESEAT_CHIP
        )

    def _search(self, well: str, around_um: Xyz, fiducial: Fiducial) -> Xyz:
        """Sweeps Z widely, in this view and then in the eight around it."""
        settings, camera = self._rig.alignment, self._rig.camera
        reach = math.ceil(settings.focus_search_um / COARSE_STEP_UM)
        offsets_um = [
            step * COARSE_STEP_UM
            for step in range(-reach, reach + 1)
            if self._can_reach(z=around_um[2] + step * COARSE_STEP_UM)
        ]
        overlap_px = 1.2 * settings.fiducial_size_um / camera.pixel_size_um
        stride_px = (np.array(camera.frame_px) - overlap_px) / working_factor(camera)
        for step in _SEARCH_STEPS:
            x_um, y_um = (around_um[:2] + self._pixel_to_stage_um @ (stride_px * step)).tolist()
            if not self._can_reach(x=x_um, y=y_um):
                continue
            at_um = (x_um, y_um, around_um[2])
            matches = [fiducial.find(picture) for picture in self._sweep(at_um, offsets_um)]
            best = int(np.argmax([match.score for match in matches]))
            if matches[best].score >= settings.min_match:
                return self._stage_um(at_um, matches[best], offsets_um[best])
        raise DeviceError(
            "fiducial_not_found", f"No fiducial was found near that of {well}.", RESEAT_CHIP
        )

    def _prove_orientation(self, fiducial_um: Xyz, fiducial: Fiducial) -> None:
        x_um, y_um, z_um = np.add(fiducial_um, _PROBE_MOVE_UM).tolist()
        [picture] = self._sweep((x_um, y_um, z_um), [0.0])
        if fiducial.appears_flipped(picture):
            raise DeviceError(
                "chip_turned",
                "The fiducial appears turned or mirrored, so wells would get the wrong names.",
                RESEAT_CHIP,
            )
        seen_um = self._stage_um((x_um, y_um, z_um), fiducial.find(picture), 0.0)
        if math.dist(seen_um, fiducial_um) > _PROBE_TOLERANCE_UM:
            raise DeviceError(
                "axes_changed",
                "The picture does not follow the stage as it did at calibration.",
                "Check the objective and the camera's mounting, then calibrate again.",
            )

    def _prove_z_trigger(self, fiducial_um: Xyz, fiducial: Fiducial) -> Xyz:
        """Z's read-back cannot show which edge triggers it, but focus must not depend on that."""
        if not self._microscope.sequences(len(FINE_OFFSETS_UM)):
            return fiducial_um

        def focus_um(*, stepped: bool) -> float:
            pictures = self._sweep(fiducial_um, FINE_OFFSETS_UM, stepped=stepped)
            index = focus_index(pictures, fiducial.find(pictures[len(pictures) // 2]).region)
            return fiducial_um[2] + FINE_OFFSETS_UM[0] + index * FINE_STEP_UM

        stages, true_um = self._microscope.stages, focus_um(stepped=True)
        for edge in dict.fromkeys((stages.z_trigger_edge, "exposure_end", "exposure_start")):
            stages.z_trigger_edge = edge
            if abs(focus_um(stepped=False) - true_um) <= _MAX_TRIGGER_ERROR_UM:
                return fiducial_um[0], fiducial_um[1], true_um
        stages.z_trigger_edge = self._rig.stage.z_trigger_edge
        raise DeviceError(
            "z_trigger_wrong",
            "Triggered slices do not lie where stepped ones do: Z moves while the light is on.",
            "Strobe the light, or set `strobed = false` for the channel in the rig file.",
        )

    def _sweep(
        self, at_um: Xyz, offsets_um: Sequence[float], *, stepped: bool = False
    ) -> list[Picture]:
        slices_um = [at_um[2] + offset_um for offset_um in offsets_um]
        pictures: list[Picture] = []
        self._microscope.go_to((*at_um[:2], slices_um[0]), "brightfield", self._exposure_ms)
        self._microscope.take_stack(
            slices_um,
            lambda frame: pictures.append(working_picture(frame.pixels, self._rig.camera)),
            stepped=stepped,
        )
        return pictures

    def _stage_um(self, at_um: Xyz, match: Match, z_offset_um: float) -> Xyz:
        x_um, y_um = (at_um[:2] + self._pixel_to_stage_um @ match.offset_px).tolist()
        return x_um, y_um, at_um[2] + z_offset_um

    def _can_reach(self, **positions_um: float) -> bool:
        try:
            self._microscope.stages.check_limits(**positions_um)
        except InputError:
            return False
        return True
