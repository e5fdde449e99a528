"""Stages, light and camera together: go somewhere, take a stack."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pymmcore_plus import CMMCorePlus

from acquisition.clock import Clock
from acquisition.config.calibration import Xyz
from acquisition.config.protocol import Channel
from acquisition.config.rig import Rig
from acquisition.devices.calls import DeviceCalls
from acquisition.devices.camera import Camera
from acquisition.devices.ix3 import Ix3
from acquisition.devices.light_path import LightPath
from acquisition.devices.stages import Stages
from acquisition.store.records import Pixels


@dataclass(frozen=True)
class Frame:
    z_index: int
    pixels: Pixels
    arrived_s: float
    z_measured_um: float | None = None
    camera_number: int | None = None


class Microscope:
    def __init__(self, core: CMMCorePlus, ix3: Ix3 | None, rig: Rig, clock: Clock) -> None:
        self.rig, self.clock = rig, clock
        self.calls = DeviceCalls(clock)
        self.stages = Stages(core, rig.stage, self.calls)
        self.light = LightPath(core, ix3, rig, self.calls)
        self._camera = Camera(core, rig.camera, self.calls)
        self._channel: Channel = "brightfield"

    def go_to(self, target_um: Xyz, channel: Channel, exposure_ms: float) -> None:
        """Overlaps the move, the cube and the exposure change, and returns when all are done."""
        # The cube is awaited last, so that the stage settles while it still turns.
        with self._switching_to(channel), self.stages.moving_to(target_um):
            self._camera.set_exposure(exposure_ms)

    def select(self, channel: Channel, exposure_ms: float) -> None:
        with self._switching_to(channel):
            self._camera.set_exposure(exposure_ms)

    def sequences(self, slices: int) -> bool:
        """Whether a stack in the present channel is triggered by the camera."""
        return self.rig.sequences_z(self._channel) and self.stages.can_sequence(slices)

    def take_stack(
        self,
        slices_um: Sequence[float],
        on_frame: Callable[[Frame], None],
        not_before_s: float = 0.0,
        *,
        stepped: bool = False,
    ) -> float:
        """Returns the time at which it started. If it raises, none of its frames can be trusted."""
        for z_um in (min(slices_um), max(slices_um)):
            self.stages.check_limits(z=z_um)
        self.stages.move_z(slices_um[0])
        if stepped or not self.sequences(len(slices_um)):
            return self._take_stepped(slices_um, on_frame, not_before_s)
        z_indices = iter(range(len(slices_um)))

        def pass_on(pixels: Pixels, number: int | None) -> None:
            on_frame(Frame(next(z_indices), pixels, self.clock.now_s(), camera_number=number))

        with self.stages.z_sequence(slices_um):
            started_s = self._start_at(not_before_s)
            with self.light.lit(self._channel):
                self._camera.sequence(len(slices_um), pass_on)
        return started_s

    def snap(self) -> Pixels:
        with self.light.lit(self._channel):
            return self._camera.snap()

    @contextmanager
    def _switching_to(self, channel: Channel) -> Iterator[None]:
        self.light.start_switch(channel)
        try:
            yield
        finally:
            self.light.finish_switch()
        self._channel = channel

    def _take_stepped(
        self, slices_um: Sequence[float], on_frame: Callable[[Frame], None], not_before_s: float
    ) -> float:
        started_s = self._start_at(not_before_s)
        with self.light.lit(self._channel):
            for index, z_um in enumerate(slices_um):
                self.stages.move_z(z_um)
                measured_um = self.stages.z_um()
                on_frame(Frame(index, self._camera.snap(), self.clock.now_s(), measured_um))
        return started_s

    def _start_at(self, time_s: float) -> float:
        self.calls.sleep_until(time_s)
        return self.clock.now_s()
