"""Visits the fiducials, and proves that axes and slices are what the rig file says."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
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


def _fine_offset_um(index: float) -> float:
    return FINE_OFFSETS_UM[0] + index * FINE_STEP_UM


def _axes_changed() -> DeviceError:
    return DeviceError(
        "axes_changed",
        "The picture does not follow the stage as it did at calibration.",
        "Check the objective, the camera's mounting and the stage's axes, then calibrate again.",
    )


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

    def approaching(self, wells: Iterable[str]) -> AbstractContextManager[None]:
        """The body runs while the stage travels to where `align` begins."""
        if self._rig.alignment.mode != "fiducials":
            return nullcontext()
        first = survey_route(self._chip, wells)[0]
        return self._microscope.stages.moving_to(self.pose.fiducial_um(first))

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
        found_um = self._locate(well, fiducial, stepped=prove_rig)
        if prove_rig:
            self._prove_orientation(found_um, fiducial)
            self._prove_z_trigger(found_um, fiducial)
        self.pose.add(well, found_um)

    def _locate(self, well: str, fiducial: Fiducial, *, stepped: bool = False) -> Xyz:
        at_um, searched, centered = self.pose.fiducial_um(well), False, True
        for _ in range(_MAX_SWEEPS):
            pictures = self._sweep(at_um, FINE_OFFSETS_UM, stepped=stepped)
            match = fiducial.find(pictures[len(pictures) // 2])
            if match.score < self._rig.alignment.min_match:
                if searched:
                    break
                at_um, searched = self._search(well, at_um, fiducial), True
                continue
            index = focus_index(pictures, match.region)
            x_um, y_um, z_um = self._stage_um(at_um, match, _fine_offset_um(index))
            centered = math.dist((x_um, y_um), at_um[:2]) < _CENTERED_WITHIN_UM
            in_sweep = 0 < index < len(pictures) - 1
            if centered and in_sweep:
                return x_um, y_um, z_um
            # Focus lies beyond the sweep's end, so the next one is centred a little past it.
            at_um = (x_um, y_um, z_um if in_sweep else z_um + _fine_offset_um(index) / 2)
        if not centered or match.score < self._rig.alignment.min_match:
            raise _axes_changed()  # moving towards the fiducial did not bring it closer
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
            raise _axes_changed()

    def _prove_z_trigger(self, fiducial_um: Xyz, fiducial: Fiducial) -> None:
        """Z's read-back cannot show which edge triggers it. Focus found by stepping can."""
        if not self._microscope.sequences(len(FINE_OFFSETS_UM)):
            return
        stages = self._microscope.stages
        for edge in dict.fromkeys((stages.z_trigger_edge, "exposure_end", "exposure_start")):
            stages.z_trigger_edge = edge
            pictures = self._sweep(fiducial_um, FINE_OFFSETS_UM)
            index = focus_index(pictures, fiducial.find(pictures[len(pictures) // 2]).region)
            if abs(_fine_offset_um(index)) <= _MAX_TRIGGER_ERROR_UM:
                return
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
