"""Takes one run through its states, from loading to the vent."""

import logging
import threading
from collections.abc import Callable

from acquisition.alignment.survey import Survey
from acquisition.base.errors import ConflictError, NemascopeError, StoreError
from acquisition.base.problems import Problem
from acquisition.devices.calls import Stopped
from acquisition.devices.microscope import Microscope
from acquisition.planning.plan import in_travel_order
from acquisition.run import disk_check
from acquisition.run.imaging_pass import ImagingPass
from acquisition.run.loading import Loader
from acquisition.run.memory import RigMemory
from acquisition.run.mount_tracker import MountTracker
from acquisition.run.retrying import Retrier
from acquisition.run.run_log import RunLog
from acquisition.run.setup import RigSetup
from acquisition.run.status import RunSnapshot
from acquisition.run.time_left import time_left_s
from acquisition.store.events import LOADED_AGAIN, Acted, Aligned, Deviated, Loaded
from acquisition.store.records import FieldKey, FieldRecord, RunRecord
from acquisition.store.run_folder import RunFolder
from acquisition.store.states import WORKING_STATES, State

logger = logging.getLogger(__name__)

_ROUNDS_FOR_DAMAGE = 2


class _Paused(BaseException):
    """Unwinds the run's thread for a pause. It is no Exception, so no handler can swallow it."""


class ChipRun:
    """Loads, aligns and images one chip, in a thread that lives only while the rig is at work.

    What is done and what is left is always read from the journal, so a new process can go on from
    wherever the last one stopped.
    """

    def __init__(
        self,
        log: RunLog,
        record: RunRecord,
        microscope: Microscope,
        mounts: MountTracker,
        setup: RigSetup,
        memory: RigMemory,
    ) -> None:
        self.log, self.record, self.run = log, record, RunFolder(log.run_dir, record)
        self.loader = Loader(microscope, mounts.gasket, record)
        self.pause_requested = False
        self._microscope, self._mounts, self._setup = microscope, mounts, setup
        self._gasket, self._memory = mounts.gasket, memory
        self._retrier = Retrier(microscope, log)
        self._survey: Survey | None = None
        self._aligned_wells: set[str] = set()
        self._imaging: ImagingPass | None = None
        self._thread: threading.Thread | None = None

    @property
    def fields_to_image(self) -> list[FieldKey]:
        history = self.log.history
        missing = set(self.record.planned_fields) - history.landed.keys()
        # The pass under way will see to its own, and any that another left are taken again.
        unconfirmed = set() if self._imaging else history.unconfirmed
        return in_travel_order(missing | history.retakes | unconfirmed)

    @property
    def flagged_fields(self) -> list[FieldKey]:
        landed = self.log.history.landed
        return [key for key in self.record.planned_fields if key in landed and landed[key].flags]

    def work(self) -> None:
        """Starts the run's thread, which goes on from wherever the journal says that it got to."""
        self.wait_until_idle()
        # Only a pause that the operator asked for leaves the alignment to be trusted.
        if self.log.state != "paused" or self.log.cause is not None:
            self._survey = None
        state: State = "loading"
        if self.log.history.is_loaded:
            state = "imaging" if self._is_aligned() else "aligning"
        self.pause_requested = False
        self._microscope.calls.stop.clear()
        self.log.change_state(state)
        self._thread = threading.Thread(target=self._work, name="run", daemon=True)
        self._thread.start()

    def load_again(self, wells: set[str], actor: str) -> None:
        """Records that the hold was lost, so that the chip is loaded again for these wells."""
        ordered = tuple(well for well in self.record.wells if well in wells)
        message = f"The hold was lost, so the chip was loaded again for {', '.join(ordered)}."
        self.log.append(Deviated(code=LOADED_AGAIN, message=message, actor=actor, wells=ordered))
        self.loader = Loader(self._microscope, self._gasket, self.record)

    def check_stored_fields(self) -> None:
        """Repairs damaged records, and puts damaged fields back among those to image."""
        self._mounts.repair_and_back_up(self.log)
        self._mounts.report_trace_damage()
        disk_check.check_stored_fields(self.run, self.log)

    def release(self, actor: str) -> None:
        """Accepts the flagged fields and vents, unless a field is damaged or missing."""
        self.check_stored_fields()
        if missing := self.fields_to_image:
            raise ConflictError(
                "fields_missing",
                f"These fields are damaged or missing: {', '.join(map(str, missing))}.",
                "Retake them before the worms are released, or cancel the run.",
            )
        flagged = ", ".join(map(str, self.flagged_fields))
        self.log.append(Acted(action="release", actor=actor))
        message = f"The worms were released with fields still flagged: {flagged}."
        self.log.append(Deviated(code="flags_accepted", message=message, actor=actor))
        self._finish()

    def stop(self, timeout_s: float) -> None:
        """Ends the work and turns the light off, without changing the run's state."""
        if self.wait_until_idle(0):
            return  # someone may be using the microscope for set-up by now
        self._microscope.calls.stop.set()
        if not self.wait_until_idle(timeout_s):
            # Not in this thread, which has yet to vent: the light may share the hung driver.
            threading.Thread(target=self._turn_light_off, daemon=True).start()

    def wait_until_idle(self, timeout_s: float | None = None) -> bool:
        if self._thread:
            self._thread.join(timeout_s)
        return not (self._thread and self._thread.is_alive())

    def snapshot(self) -> RunSnapshot:
        imaging, state = self._imaging, self.log.state
        rig, cycles_left = self._microscope.rig, self.loader.cycles_total - self.loader.cycles_done
        return RunSnapshot(
            id=self.record.id,
            state=state,
            pause_requested=self.pause_requested and state in WORKING_STATES,
            current_field=imaging.current if imaging else None,
            fields_stored=len(self.log.history.landed),
            cycles_done=self.loader.cycles_done,
            cycles_total=self.loader.cycles_total,
            eta_s=time_left_s(rig, self.record, state, self.fields_to_image, cycles_left, imaging),
            cause=self.log.cause,
        )

    def _work(self) -> None:
        try:
            try:
                self._advance()
            finally:
                self._turn_light_off()
        except Stopped:
            pass
        except _Paused:
            self.log.change_state("paused")
        except NemascopeError as error:
            self._stop_for("paused", Problem.of(error))
        except Exception as error:
            logger.exception("Run %s failed", self.record.id)
            remedy = "Resume the run, and report this with the daemon's log."
            message = f"The run stopped on an unforeseen error: {error!r}."
            self._stop_for("failed", Problem(code="internal", message=message, remedy=remedy))

    def _stop_for(self, state: State, cause: Problem) -> None:
        self.log.append_fault(cause)
        if not self._microscope.calls.stop.is_set():
            self.log.change_state(state, cause)

    def _advance(self) -> None:
        self.check_stored_fields()
        if self.log.state == "loading":
            self._load()
        for _ in range(1 + _ROUNDS_FOR_DAMAGE):
            if not self._is_aligned():
                self._enter("aligning")
                self._align()
            self._enter("imaging")
            self._image()
            self.check_stored_fields()
            if not self.fields_to_image:
                break
        else:
            raise StoreError(
                "fields_keep_failing",
                "Fields keep getting damaged on the disk after they have been stored.",
                "Check the disk, and what other programs write to it. Then resume.",
            )
        self._microscope.calls.check_stop()
        if self.flagged_fields:
            self.log.change_state("holding")
        else:
            self._finish()

    def _finish(self) -> None:
        """Vents and hands the run to the analysis. Call it right after `check_stored_fields`."""
        self.log.flush()
        disk_check.check_run_record(self.run)
        self._gasket.vent("every field is stored")
        self._gasket.wait_until_released()
        self._mounts.close_trace()
        self.log.change_state("analyzing")

    def _enter(self, state: State) -> None:
        self._microscope.calls.check_stop()
        self.log.change_state(state)

    def _wells_to_image(self) -> set[str]:
        return {key.well for key in self.fields_to_image}

    def _is_aligned(self) -> bool:
        return self._survey is not None and self._wells_to_image() <= self._aligned_wells

    def _load(self) -> None:
        disk_check.withdraw_reloaded_wells(self.run, self.log)
        self._survey, loader = None, self.loader
        if not loader.load(
            self._setup.new_survey(self.record), self._retrier, lambda: self.pause_requested
        ):
            raise _Paused
        stopped_early = loader.cycles_done < loader.cycles_total
        self.log.append(Loaded(cycles=loader.cycles_done, stopped_early=stopped_early))
        self.log.flush()  # nothing may be imaged until this is on disk

    def _align(self) -> None:
        def unless_paused(step: Callable[[], None]) -> None:
            if self.pause_requested:
                raise _Paused
            self._retrier(step)

        self._survey, survey = None, self._setup.new_survey(self.record)
        if wells := self._wells_to_image():
            self._retrier(self._gasket.check)
            try:
                survey.align(wells, unless_paused)
            finally:
                self.log.append(Aligned(**survey.pose.summary()))
        self._survey, self._aligned_wells = survey, wells

    def _image(self) -> None:
        assert self._survey is not None
        if (since_s := self._gasket.held_since_unix_s) is not None:  # or else imaging stops at once
            disk_check.withdraw_earlier_holds(self.run, self.log, self._wells_to_image(), since_s)
        route = self.fields_to_image
        self._imaging = ImagingPass(
            self.run,
            self.log,
            self._microscope,
            self._gasket,
            self._survey,
            self._memory,
            self._on_landed,
        )
        pose = self._survey.pose
        wells_found = pose.measured_wells
        try:
            self._imaging.image(route, lambda: self.pause_requested)
        finally:
            self._imaging = None
            if pose.measured_wells != wells_found:
                self.log.append(Aligned(**pose.summary()))
        self.log.flush()
        if self.pause_requested and self.fields_to_image:
            raise _Paused

    def _on_landed(self, record: FieldRecord) -> None:
        self.log.catch_up()
        self._mounts.on_change()

    def _turn_light_off(self) -> None:
        try:
            self._microscope.light.turn_all_off()
        except NemascopeError as error:
            self.log.append_fault(error)
