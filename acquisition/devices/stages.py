"""The XY and Z stages. Every move is checked against the limits, and confirmed by reading back."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pymmcore_plus import CMMCorePlus

from acquisition.config.calibration import Xyz
from acquisition.config.rig import StageSettings
from acquisition.devices.calls import DeviceCalls
from acquisition.errors import DeviceError, InputError

_SEQUENCE_END_TIMEOUT_S = 0.3


class Stages:
    def __init__(self, core: CMMCorePlus, settings: StageSettings, calls: DeviceCalls) -> None:
        self._core, self._settings, self._calls = core, settings, calls
        self._xy, self._z = core.getXYStageDevice(), core.getFocusDevice()
        self.z_trigger_edge = settings.z_trigger_edge

    def position_um(self) -> Xyz:
        with self._calls.doing("stage_failed", "read the stage's position"):
            x_um, y_um = self._core.getXYPosition(self._xy)
            return x_um, y_um, self._core.getPosition(self._z)

    def z_um(self) -> float:
        with self._calls.doing("stage_failed", "read the focus position"):
            return self._core.getPosition(self._z)

    def check_limits(self, **positions_um: float) -> None:
        for axis, position_um in positions_um.items():
            if (limits_um := self._settings.limits_um[axis]) is None:
                raise InputError(
                    "no_stage_limits",
                    f"The rig has no {axis.upper()} limits, so it will not move.",
                    f"Enter stage.{axis}_limits_um in the rig file.",
                )
            if not limits_um[0] <= position_um <= limits_um[1]:
                raise InputError(
                    "outside_stage_limits",
                    f"{axis.upper()} = {position_um:.0f} µm is outside the limits, "
                    f"{limits_um[0]:.0f} to {limits_um[1]:.0f} µm.",
                    "Seat the chip, or correct the limits in the rig file.",
                )

    @contextmanager
    def moving_to(self, target_um: Xyz) -> Iterator[None]:
        """The body runs while the stages travel. On leaving it they have arrived and settled."""
        x_um, y_um, z_um = target_um
        self.check_limits(x=x_um, y=y_um, z=z_um)
        calls, settings = self._calls, self._settings
        calls.check_stop()
        distance_um = math.dist(self.position_um()[:2], (x_um, y_um))
        moves_xy = distance_um > settings.xy_tolerance_um
        what = f"move the stage to ({x_um:.0f}, {y_um:.0f}) µm"
        if moves_xy:
            with calls.doing("xy_move_failed", what):
                self._core.setXYPosition(self._xy, x_um, y_um)
        z_settled_s = self._send_z(z_um)
        yield
        self._await_z(z_um, z_settled_s)

        def arrived() -> bool:
            # Some stages report idle while they still travel.
            return not self._core.deviceBusy(self._xy) and (
                math.dist(self._core.getXYPosition(self._xy), (x_um, y_um))
                <= settings.xy_tolerance_um
            )

        if moves_xy:
            timeout_s = settings.travel_s(distance_um) + settings.timeout_s
            calls.wait_for(arrived, timeout_s, "xy_move_failed", what)
            calls.sleep(settings.xy_settle_ms / 1000)

    def move_z(self, z_um: float) -> None:
        self.check_limits(z=z_um)
        self._await_z(z_um, self._send_z(z_um))

    def can_sequence(self, slices: int) -> bool:
        with self._calls.doing("stage_failed", "ask whether Z takes a sequence"):
            return self._core.isStageSequenceable(self._z) and (
                1 < slices <= self._core.getStageSequenceMaxLength(self._z)
            )

    @contextmanager
    def z_sequence(self, slices_um: Sequence[float]) -> Iterator[None]:
        """Arms Z afresh, for one stack. Z must already be at the first slice."""
        # The first pulse goes to the first entry. After an exposure, that is the next slice.
        lead = int(self.z_trigger_edge == "exposure_end")
        entries_um = [*slices_um[lead:], *slices_um[:lead]]
        with self._calls.doing("z_sequence_failed", "arm the Z sequence"):
            self._core.loadStageSequence(self._z, entries_um)
            self._core.startStageSequence(self._z)
        try:
            yield
            self._check_sequence_ended(entries_um)
        finally:
            with self._calls.doing("z_sequence_failed", "disarm the Z sequence"):
                self._core.stopStageSequence(self._z)

    def _send_z(self, z_um: float) -> float:
        """Returns the time by which it will have settled."""
        # A read-back is noisy, so it decides only whether to wait; the move is always sent.
        moves = abs(self.z_um() - z_um) > self._settings.z_tolerance_um / 4
        with self._calls.doing("z_move_failed", f"move the focus to {z_um:.1f} µm"):
            self._core.setPosition(self._z, z_um)
        return self._calls.clock.now_s() + moves * self._settings.z_settle_ms / 1000

    def _await_z(self, z_um: float, settled_s: float) -> None:
        self._calls.sleep_until(settled_s)
        self._calls.wait_for(
            lambda: not self._core.deviceBusy(self._z) and self._z_is_at(z_um),
            self._settings.timeout_s,
            "z_move_failed",
            f"reach focus position {z_um:.1f} µm",
        )

    def _check_sequence_ended(self, entries_um: Sequence[float]) -> None:
        try:
            # The camera may send one pulse more, after its last frame, and the list then wraps.
            self._calls.wait_for(
                lambda: self._z_is_at(entries_um[-1]) or self._z_is_at(entries_um[0]),
                _SEQUENCE_END_TIMEOUT_S,
                "z_sequence_failed",
                "finish the Z sequence",
            )
        except DeviceError as error:
            raise DeviceError(
                error.code,
                "Z did not follow the camera's triggers, so slices lie at the wrong depth.",
                "Check the trigger cable, or set stage.triggered_z = false.",
            ) from error

    def _z_is_at(self, z_um: float) -> bool:
        return abs(self._core.getPosition(self._z) - z_um) <= self._settings.z_tolerance_um
