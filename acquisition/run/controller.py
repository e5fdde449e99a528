"""Runs one chip at a time, and carries out the actions that people take on a run."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from acquisition.base.durable import require_folder
from acquisition.base.errors import ConflictError, DeviceError, InputError, NemascopeError
from acquisition.base.problems import Problem
from acquisition.config.request import RunRequest
from acquisition.config.rig import Rig, state_folder
from acquisition.pressure.gasket import Gasket
from acquisition.run import resume_checks
from acquisition.run.chip_run import ChipRun
from acquisition.run.memory import RigMemory
from acquisition.run.mount_tracker import MountTracker
from acquisition.run.open_devices import OpenDevices
from acquisition.run.run_log import RunLog
from acquisition.run.setup import RigSetup
from acquisition.run.setup_steps import Outcome, SetupStep
from acquisition.run.status import RIG_STARTING, Preflight, RigSnapshot
from acquisition.store.events import Acted
from acquisition.store.journal import utc_now
from acquisition.store.records import SEQUENCE_NAME, FieldKey, RunRecord
from acquisition.store.run_folder import RunFolder, new_run_id, software_versions
from acquisition.store.states import ON_RIG_STATES, Action, check_action

_CANCEL_WAIT_S = 1.2  # leaves time to vent within 2 s, even if a driver has hung
_CLOSE_WAIT_S = 10.0
_MICROSCOPE_WAIT_S = 15.0  # for a jog or a picture, but not for a whole calibration


@dataclass(frozen=True)
class _Opened:
    """The parts of the rig that exist only once the microscope has opened."""

    devices: OpenDevices
    setup: RigSetup


class RunController:
    """The rig's entry point for every action. It is thread-safe, and actions return promptly.

    It begins with the gasket alone, which is enough to show the pressure, to enforce its limits,
    and to cancel and vent. The other actions are refused until `attach` brings the microscope.
    """

    def __init__(self, rig: Rig, gasket: Gasket, data_dir: Path, resources: ExitStack) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self.why_closed: Problem = RIG_STARTING
        self.mounts = MountTracker(gasket, data_dir, lambda: self.on_change())
        self._rig, self._gasket, self._data_dir = rig, gasket, data_dir
        self._software = software_versions()
        self._actions, self._microscope_lock = threading.Lock(), threading.Lock()
        self._opened: _Opened | None = None
        self._latest: ChipRun | None = None
        self._memory = RigMemory(state_folder(data_dir))
        self.mounts.start(self._memory)
        resources.callback(self.mounts.close)
        if self.mounts.mounted:
            self.mounts.mounted.interrupt()
        self._resources = resources.pop_all()

    def attach(self, devices: OpenDevices) -> None:
        self._opened = _Opened(devices, RigSetup(devices.microscope, devices.state_folder))
        self.on_change()

    @property
    def devices(self) -> OpenDevices:
        return self._require_open().devices

    def snapshot(self) -> RigSnapshot:
        latest, opened = self._latest, self._opened
        stalled_s = opened.devices.microscope.calls.stalled_s if opened else 0.0
        return RigSnapshot(
            rig=self._rig.name,
            simulated=self._rig.simulated,
            problem=None if opened else self.why_closed,
            run=latest.snapshot() if latest and latest.log.state in ON_RIG_STATES else None,
            chip_held_for=self.mounts.held_for,
            mounted_run=self._gasket.run_id,
            may_vent=self.mounts.may_vent,
            pressure=self._gasket.snapshot(),
            stalled_s=max(stalled_s, self._gasket.stalled_s),
            calibrated=opened is None or opened.setup.is_calibrated,
        )

    def preflight(self, request: RunRequest) -> Preflight:
        plan = self._plan(request)
        if obstacle := self.mounts.obstacle():
            return plan.model_copy(update={"problems": (obstacle, *plan.problems)})
        return plan

    def start(self, request: RunRequest, actor: str, idempotency_key: str | None = None) -> str:
        plan, setup = self._plan(request), self._require_open().setup
        if plan.problems:
            raise InputError.joined(plan.problems)
        with self._reserving_idle_rig(), self._actions:
            self.mounts.require_free()
            record = RunRecord(
                **plan.model_dump(include={"protocol", "chip", "wells", "plate_map"}),
                transmitted_channels=self._rig.transmitted_channels,
                id=new_run_id(),
                created_at=utc_now(),
                request=request,
                rig_name=self._rig.name,
                simulated=self._rig.simulated,
                rig=setup.settings_for_record(plan),
                software=self._software,
                idempotency_key=idempotency_key,
            )
            files = {SEQUENCE_NAME: record.protocol.sequence_file(), **setup.files_for_record(plan)}
            self.devices.mount_chip_for(record)

            def create() -> RunLog:
                run = RunFolder.create(self._data_dir, record, "loading", files)
                return RunLog(run.path, self.mounts.on_change)

            log = self.mounts.mount(record.id, create)
            log.append(Acted(action="start", actor=actor))
            self._latest = self._new_chip_run(log, record)
            self._latest.work()
        self.on_change()
        return record.id

    def pause(self, run_id: str, actor: str) -> None:
        with self._acting("pause", run_id) as log:
            self._chip_run(log).pause_requested = True
            log.append(Acted(action="pause", actor=actor))

    def load(self, run_id: str, actor: str, cycles: int) -> None:
        with self._acting("load", run_id) as log:
            self._chip_run(log).loader.add_cycles(cycles)
            log.append(Acted(action="load", actor=actor, cycles=cycles))

    def resume(
        self,
        run_id: str,
        actor: str,
        load_again: bool = False,
        a1_confirmed: bool = False,
        chip_label: str | None = None,
    ) -> None:
        with self._reserving_microscope(), self._acting("resume", run_id) as log:
            asked = Acted(
                action="resume", actor=actor, load_again=load_again, chip_label=chip_label
            )
            self._continue_run(self._chip_run(log), asked, [], a1_confirmed)

    def retake(
        self,
        run_id: str,
        actor: str,
        fields: Sequence[FieldKey] | None = None,
        load_again: bool = False,
        a1_confirmed: bool = False,
        chip_label: str | None = None,
    ) -> None:
        """Images planned fields again, by default the flagged ones, and then any missing ones."""
        with self._reserving_microscope(), self._acting("retake", run_id) as log:
            chip_run = self._chip_run(log)
            keys = list(fields or chip_run.flagged_fields)
            asked = Acted(
                action="retake", actor=actor, load_again=load_again, chip_label=chip_label
            )
            self._continue_run(chip_run, asked, keys, a1_confirmed)

    def release(self, run_id: str, actor: str) -> None:
        with self._acting("release", run_id) as log:
            self._chip_run(log).release(actor)

    def cancel(self, run_id: str, actor: str) -> None:
        with self._acting("cancel", run_id) as log:
            log.append(Acted(action="cancel", actor=actor))
            if self._latest and self._latest.log is log:
                self._latest.stop(_CANCEL_WAIT_S)
            self.mounts.vent_for_cancel(log)
            with suppress(NemascopeError):  # a crash may have left a field unlisted
                if not (self._latest and self._latest.log is log):
                    RunFolder(log.run_dir).tidy()
            check_action("cancel", log.state)  # it may have finished meanwhile
            log.change_state("cancelled")

    def vent(self, actor: str) -> None:
        """Releases left-over pressure. It is refused while that holds a run's worms."""
        with self._actions:
            self.mounts.vent_by_hand(actor)

    def set_up(self, step: SetupStep[Outcome]) -> Outcome:
        """Works the microscope by hand, or calibrates it. It is refused during a run."""
        setup = self._require_open().setup
        with self._reserving_idle_rig():
            if self.mounts.mounted and self._gasket.snapshot().is_released:
                self.mounts.unmount()  # the gasket may have been opened for another chip
            return setup.perform(step)

    def close(self) -> None:
        """Turns the light off and closes the devices. The worms stay held."""
        with self._actions, self._resources:
            if self._latest:
                self._latest.stop(_CLOSE_WAIT_S)
            if self.mounts.mounted:
                self.mounts.mounted.interrupt()

    def _plan(self, request: RunRequest) -> Preflight:
        require_folder(state_folder(self._data_dir))
        brightest = self._memory.now.peak_counts_per_ms
        return self._require_open().setup.preflight(request, self._data_dir, brightest)

    def _continue_run(
        self, chip_run: ChipRun, asked: Acted, retakes: list[FieldKey], a1_confirmed: bool
    ) -> None:
        log, record = chip_run.log, chip_run.record
        if is_remounted := log is not self.mounts.mounted:
            self.mounts.require_free()
            self._require_idle()
        if is_remounted or asked.chip_label is not None:
            resume_checks.check_chip_label(record, asked.chip_label)
        if is_remounted:
            self.mounts.unmount()  # whatever follows, the last run's chip has been taken off
            self._require_open().setup.check_orientation(record.chip, a1_confirmed)
        chip_run.wait_until_idle()
        chip_run.check_stored_fields()
        wells = {key.well for key in (*chip_run.fields_to_image, *retakes)}
        is_lost = is_remounted or resume_checks.worms_may_have_moved(
            log.history, self._gasket.hold_intact
        )
        if wells and is_lost:
            resume_checks.check_may_load_again(asked.load_again)
        log.append(asked.model_copy(update={"fields": tuple(map(str, retakes))}))
        if wells and is_lost:
            chip_run.load_again(wells, asked.actor)
        log.flush()
        if is_remounted:
            self.devices.mount_chip_for(record)
            self.mounts.mount(record.id, lambda: log)
        self._latest = chip_run
        chip_run.work()

    @contextmanager
    def _acting(self, action: Action, run_id: str) -> Iterator[RunLog]:
        """Gives the run's log to one action at a time, if the run's state allows that action."""
        with self._actions:
            log = self.mounts.log_of(run_id)
            try:
                if not (self._latest and self._latest.log is log):
                    log.interrupt()  # whatever its journal says, nothing here is driving it
                check_action(action, log.state)
                yield log
            finally:
                self.mounts.keep_until_written(log)
        self.on_change()

    def _chip_run(self, log: RunLog) -> ChipRun:
        if self._latest and self._latest.log is log:
            return self._latest
        self._require_open()
        self.mounts.repair_and_back_up(log)
        return self._new_chip_run(log, RunFolder(log.run_dir).record)

    def _new_chip_run(self, log: RunLog, record: RunRecord) -> ChipRun:
        microscope, setup = self.devices.microscope, self._require_open().setup
        return ChipRun(log, record, microscope, self.mounts, setup, self._memory)

    @contextmanager
    def _reserving_microscope(self) -> Iterator[None]:
        if not self._microscope_lock.acquire(timeout=_MICROSCOPE_WAIT_S):
            raise ConflictError("rig_busy", "The rig is being set up.", "Wait for that to finish.")
        try:
            yield
        finally:
            self._microscope_lock.release()

    @contextmanager
    def _reserving_idle_rig(self) -> Iterator[None]:
        with self._reserving_microscope():
            with self._actions:
                if self._latest and self._latest.log.state in ON_RIG_STATES:
                    self.mounts.require_free()
                self._require_idle()
                self.devices.microscope.calls.stop.clear()
            yield

    def _require_open(self) -> _Opened:
        if self._opened is None:
            raise DeviceError.joined([self.why_closed])
        return self._opened

    def _require_idle(self) -> None:
        if self._latest and not self._latest.wait_until_idle(_CANCEL_WAIT_S):
            raise ConflictError(
                "rig_busy", "The last run is still stopping.", "Try again in a few seconds."
            )
