"""Python devices that a Micro-Manager `.cfg` loads, each a face of the one world."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from itertools import count
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pymmcore_plus.experimental.unicore import (
    CameraDevice,
    GenericDevice,
    ShutterDevice,
    StageDevice,
    XYStageDevice,
)

from acquisition.config.protocol import Channel
from acquisition.simulator import mechanics
from acquisition.simulator.world import CUBES, World

loading_world: ContextVar[World] = ContextVar("loading_world")
"""A `.cfg` can pass nothing to a constructor, so the world is set here while it loads."""

_LATE_SHUTTER_S = 0.2
_SILENCE_S = 1.5
_PIEZO_LIST_LENGTH = 50


class _InWorld:
    def __init__(self) -> None:
        self._world = loading_world.get()
        self._now_s = self._world.clock.now_s
        self._strikes = self._world.faults.strikes
        super().__init__()


class _NeverHomed:
    """Homing or zeroing a stage would void its limits, so the controller never asks for it."""

    def _refuse(self) -> None:
        raise NotImplementedError("the simulated stages cannot be homed, zeroed or stopped")

    home = stop = set_origin = set_origin_x = set_origin_y = _refuse


class Camera(_InWorld, CameraDevice):
    """A rolling-shutter camera that triggers the piezo, and loses frames as PVCAM does."""

    _exposure_ms = 10.0

    def get_exposure(self) -> float:
        return self._exposure_ms

    def set_exposure(self, exposure: float) -> None:
        self._world.clock.sleep(mechanics.EXPOSURE_CHANGE_S)
        self._exposure_ms = exposure

    def shape(self) -> tuple[int, int]:
        return self._world.sensor.shape

    def dtype(self) -> DTypeLike:
        return np.uint16

    def start_sequence(
        self, n: int | None, get_buffer: Callable[[Sequence[int], DTypeLike], NDArray[Any]]
    ) -> Iterator[Mapping[str, Any]]:
        """The sensor keeps its own time: if drawing falls behind, frames only arrive late."""
        world, is_snap = self._world, n == 1
        first_s = self._now_s() + (0.0 if is_snap else mechanics.SEQUENCE_START_S)
        period_s = self._exposure_ms / 1000 + mechanics.READOUT_S
        world.start_stack()
        lost = {2} if not is_snap and self._strikes("frame_gap") else set()
        unpulsed = {1} if not is_snap and self._strikes("missed_z_pulse") else set()
        stops_at = 2 if not is_snap and self._strikes("short_stack") else None
        if self._strikes("camera_silent"):
            time.sleep(_SILENCE_S)
            return
        for number in count(1) if n is None else range(1, n + len(lost) + 1):
            if number == stops_at:
                return
            start_s = first_s + (number - 1) * period_s
            frame = None if number in lost else get_buffer(self.shape(), self.dtype())
            self._expose(start_s, frame, pulses=number not in unpulsed)
            if number == n and self._strikes("extra_z_pulse"):
                world.piezo.pulse(start_s + period_s)
            world.clock.sleep_until(start_s + period_s)
            if frame is not None:
                yield {"PVCAM-FrameNr": number}

    def _expose(self, start_s: float, frame: NDArray[np.uint16] | None, *, pulses: bool) -> None:
        world, piezo = self._world, self._world.piezo
        pulse_leads = world.settings.z_trigger_edge == "exposure_start"
        if pulses and pulse_leads:
            piezo.pulse(start_s - mechanics.READOUT_S)
        z_span_um = 0.0
        if piezo.armed and not world.settings.light_strobed:
            z_span_um = piezo.entries_um[piezo.pulses % len(piezo.entries_um)]
            z_span_um -= piezo.motion.target[0]
        if frame is not None:
            world.expose(start_s, self._exposure_ms, z_span_um, frame)
        if pulses and not pulse_leads:
            piezo.pulse(start_s + self._exposure_ms / 1000)


class XYStage(_InWorld, _NeverHomed, XYStageDevice):
    _reports_idle_early = False

    def set_position_um(self, x: float, y: float) -> None:
        if self._strikes("driver_hang"):
            self._world.hung_driver_returns.wait()
        if self._strikes("xy_error"):
            raise RuntimeError("the stage controller reports an error")
        self._reports_idle_early = self._strikes("xy_idle_early")
        self._world.move_stage(x, y - 200.0 * self._strikes("xy_stops_short"))

    def get_position_um(self) -> tuple[float, float]:
        x_um, y_um = self._world.stage.at(self._now_s()).tolist()
        return x_um, y_um

    def busy(self) -> bool:
        return not self._reports_idle_early and self._now_s() < self._world.stage.end_s


class Piezo(_InWorld, _NeverHomed, StageDevice):
    def set_position_um(self, val: float) -> None:
        self._world.piezo.move(self._now_s(), val)
        self._world.state["z_um"] = val

    def get_position_um(self) -> float:
        return float(self._world.piezo.motion.at(self._now_s())[0])

    def get_sequence_max_length(self) -> int:
        return _PIEZO_LIST_LENGTH

    def send_sequence(self, sequence: tuple[float, ...]) -> None:
        self._world.piezo.entries_um = sequence

    def start_sequence(self) -> None:
        self._world.piezo.armed, self._world.piezo.pulses = True, 0

    def stop_sequence(self) -> None:
        self._world.piezo.armed = False


class Turret(_InWorld, GenericDevice):
    def __init__(self) -> None:
        super().__init__()
        self.register_property(
            "Cube",
            getter=Turret._cube,
            setter=Turret._turn,
            allowed_values=CUBES,
            property_type=str,
        )

    def busy(self) -> bool:
        return self._now_s() < self._world.turret.end_s

    def _cube(self) -> Channel:
        return CUBES[int(self._world.turret.target[0])]

    def _turn(self, cube: Channel) -> None:
        if not self._strikes("turret_stuck"):
            turret = self._world.turret
            self._world.turret = turret.then(self._now_s(), mechanics.TURRET_S, CUBES.index(cube))


class _Lamp(_InWorld, ShutterDevice):
    """It reports what it was told, not whether light comes out."""

    channel: ClassVar[Channel]

    def get_open(self) -> bool:
        return bool(self._world.state[self.channel])

    def set_open(self, open: bool) -> None:
        world = self._world
        if open:
            delay_s = _LATE_SHUTTER_S * self._strikes("late_shutter")
            world.lit_from_s[self.channel] = self._now_s() + delay_s
            gain = 30.0 if self._strikes("lamp_too_bright") else 1.0
            world.lamp_gain[self.channel] = 0.0 if self._strikes("lamp_dead") else gain
        world.state[self.channel] = open


class BrightfieldLamp(_Lamp):
    channel = "brightfield"


class GfpLamp(_Lamp):
    channel = "gfp"
