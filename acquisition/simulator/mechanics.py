"""Moving parts as functions of time, with the reference rig's timings. Never lower these."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SENSOR_PX = (5056, 2960)
SENSOR_PIXEL_UM = 0.425
READOUT_S = 0.0304
SEQUENCE_START_S = 0.1
EXPOSURE_CHANGE_S = 0.1
Z_STEP_S = 0.02
XY_SPEED_UM_PER_S = 7000.0
XY_RAMP_S = 0.075
XY_SETTLE_S = 0.05
TURRET_S = 0.4


@dataclass(frozen=True)
class Motion:
    origin: NDArray[np.float64]
    target: NDArray[np.float64]
    start_s: float = -math.inf
    end_s: float = -math.inf

    @classmethod
    def resting_at(cls, *position: float) -> "Motion":
        return cls(np.array(position), np.array(position))

    def at(self, time_s: float) -> NDArray[np.float64]:
        if time_s >= self.end_s:
            return self.target
        done = max(time_s - self.start_s, 0.0) / (self.end_s - self.start_s)
        return self.origin + done * (self.target - self.origin)

    def then(self, time_s: float, duration_s: float, *target: float) -> "Motion":
        if np.array_equal(self.target, target):
            return self
        return Motion(self.at(time_s), np.array(target), time_s, time_s + duration_s)


class Piezo:
    """When armed, each trigger pulse takes it to the next entry of a list that wraps."""

    def __init__(self, z_um: float) -> None:
        self.motion = Motion.resting_at(z_um)
        self.entries_um: tuple[float, ...] = ()
        self.armed = False
        self.pulses = 0

    def move(self, time_s: float, z_um: float) -> None:
        self.motion = self.motion.then(time_s, Z_STEP_S, z_um)

    def pulse(self, time_s: float) -> None:
        if self.armed:
            self.move(time_s, self.entries_um[self.pulses % len(self.entries_um)])
            self.pulses += 1
