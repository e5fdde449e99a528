"""The safety rules: what each reading means for the worms, and when to vent unasked."""

import contextlib
import logging
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from acquisition.config.pressure import PressureSettings, PressureSnapshot
from acquisition.errors import DeviceError, PressureError
from acquisition.pressure.base import PressureSource, Reading
from acquisition.pressure.record import HoldRecord, read_record
from acquisition.pressure.sources import as_pressure_error
from acquisition.store.durable import write_file

logger = logging.getLogger(__name__)

VENTED_KPA = 0.5  # a sensor's zero drifts
LEAK_REMEDY = "Check the gasket's seal, the tubing and the air supply."
RELOAD_REMEDY = "Load again to image the remaining wells."


class Supervisor:
    """Not thread-safe, except for `snapshot` and `events`. `Gasket` holds the lock."""

    def __init__(
        self,
        source: PressureSource,
        settings: PressureSettings,
        state_file: Path,
        unix_s: Callable[[], float],
    ) -> None:
        self._source = source
        self._settings = settings
        self._state_file = state_file
        self._unix_s = unix_s
        self.record = self._saved = read_record(state_file)
        if self.record.state == "loading" and not self.record.target_kpa:
            self.record = HoldRecord()  # stopped in the OFF half of a cycle
        self.reading = Reading()
        self.events: deque[tuple[str, dict[str, Any]]] = deque()
        self.link_error: PressureError | None = None
        self.vented_by: PressureError | None = None
        """Why the gasket was vented unasked; stands until it is pressurised again."""
        self._conditions: dict[str, str] = {}
        """What is wrong now, by event name, so that each is reported once."""
        since_s = self.record.held_since_unix_s
        self._may_have_lost_power = since_s is not None and since_s < psutil.boot_time()

    def sample(self) -> None:
        """Reads the source and acts on what it says. A failed read is left in `link_error`."""
        try:
            reading = self._source.read()
            if self._is_over(reading) or self._is_below(reading, self._settings.lost_fraction):
                reading = self._source.read()  # one corrupted digit must not cost a chip
        except DeviceError as error:
            self._note_failure(error)
        else:
            self.reading, self.link_error = reading, None
            if self._conditions.pop("link_lost", None):
                self._report("link_restored", "The pressure source answers again.")
            self._watch_limit()
            self._watch_hold()
            self._watch_outside_pressure()
        self._watch_deadline()
        if self.record.vent_reason is not None and not self._is_unreachable():
            with contextlib.suppress(PressureError):  # it stays due, and is tried again
                self.vent(self.record.vent_reason)
        self._save()

    def pressurise(self, record: HoldRecord) -> None:
        """Saves first, so that a crash cannot leave pressure on with no deadline."""
        self.sample()
        if self.link_error is not None:
            raise self.link_error
        if self._is_over(self.reading) and self.vented_by is not None:
            raise self.vented_by
        if self.record.state in ("vented", "unknown"):
            self._call(self._source.verify)  # its units may have been changed on the panel
        self.commit(record)
        self.vented_by = None
        self._conditions.clear()
        self._call(lambda: self._source.set_kpa(record.target_kpa or 0.0))

    def relieve(self) -> None:
        """The OFF half of a loading cycle."""
        self._call(lambda: self._source.set_kpa(0.0))
        self._update(target_kpa=0.0, deadline_unix_s=None)

    def commit(self, record: HoldRecord) -> None:
        try:
            write_file(self._state_file, record.model_dump_json())
        except OSError as error:
            raise PressureError(
                "pressure_state_unwritable",
                f"The maximum hold could not be saved to {self._state_file}: {error}.",
                "Make room on that disk.",
            ) from error
        self.record = self._saved = record

    def vent(self, reason: str) -> None:
        was_pressurised = self.record.state != "vented" or self._is_pushing()
        self._update(held_since_unix_s=None, vent_reason=reason)
        self._call(lambda: self._source.set_kpa(0.0))
        self.record = HoldRecord()
        self.reading = Reading(self.reading.pressure_kpa, is_on=False)
        self._save()
        for name in ("leak", "hold_warning", "hold_lost", "hold_expired"):
            self._conditions.pop(name, None)
        if was_pressurised:
            self._report("vented", f"The gasket was vented: {reason}.", reason=reason)

    def hold_problem(self) -> PressureError | None:
        if problem := self.vented_by or self.link_error:
            return problem
        if self.record.state != "holding" or self.record.vent_reason is not None:
            return PressureError("not_holding", "The worms are not being held.", RELOAD_REMEDY)
        if message := self._conditions.get("leak"):
            return PressureError("pressure_low", message, LEAK_REMEDY)
        if self.record.held_since_unix_s is None:
            return PressureError("hold_lost", "Worms may have left their traps.", RELOAD_REMEDY)
        return None

    def snapshot(self) -> PressureSnapshot:
        record, reading, vented_by = self.record, self.reading, self.vented_by
        warnings = list(self._conditions.copy().values())
        if vented_by is not None and vented_by.message not in warnings:
            warnings.append(vented_by.message)
        if record.vent_reason is not None:
            warnings.append("The gasket is due to be vented, but the source has not obeyed yet.")
        deadline_s = record.deadline_unix_s
        return PressureSnapshot(
            state="unknown" if self.link_error or record.vent_reason is not None else record.state,
            pressure_kpa=reading.pressure_kpa,
            setpoint_kpa=record.target_kpa
            if reading.setpoint_kpa is None
            else reading.setpoint_kpa,
            hold_remaining_s=None if deadline_s is None else max(deadline_s - self._unix_s(), 0),
            hold_intact=record.held_since_unix_s is not None,
            warning=" ".join(warnings) or None,
        )

    def _watch_limit(self) -> None:
        if not self._is_over(self.reading):
            self._conditions.pop("overpressure", None)
            return
        message = (
            f"The pressure reached {self.reading.pressure_kpa:.1f} kPa, which is over the limit."
        )
        is_new = self._begin("overpressure", message)
        if is_new or self.reading.is_on:
            self.vented_by = PressureError(
                "overpressure", message, "Check the regulator and valve."
            )
            self._update(held_since_unix_s=None, vent_reason="overpressure")

    def _watch_hold(self) -> None:
        reading, tolerance = self.reading, self._settings.tolerance_fraction
        unconfirmed = self._may_have_lost_power and reading == Reading()
        self._may_have_lost_power = False
        if self.record.state != "holding" or self.record.vent_reason is not None:
            return
        if self._is_below(reading, 1 - tolerance):
            found = "off" if reading.pressure_kpa is None else f"{reading.pressure_kpa:.1f} kPa"
            self._begin("leak", f"The pressure is {found}, not {self.record.target_kpa:g} kPa.")
        elif not self._is_below(reading, 1 - 0.8 * tolerance):  # no chatter at the threshold
            self._conditions.pop("leak", None)
        if self.record.held_since_unix_s is not None and (
            unconfirmed or self._is_below(reading, self._settings.lost_fraction)
        ):
            self._update(held_since_unix_s=None)
            cause = "The valve may have lost power" if unconfirmed else "The pressure dropped"
            self._begin("hold_lost", f"{cause}, so worms may have left their traps.")

    def _watch_outside_pressure(self) -> None:
        """Pressure that no record explains, as from the front panel, gets a deadline too."""
        if self.record.target_kpa or self.record.vent_reason is not None:
            return
        if self._is_pushing() or (self.record.state == "unknown" and self.reading == Reading()):
            deadline_s = self.record.deadline_unix_s
            if deadline_s is None and self._settings.max_hold_s is not None:
                deadline_s = self._unix_s() + self._settings.max_hold_s
            self.record = HoldRecord(state="unknown", target_kpa=None, deadline_unix_s=deadline_s)
        elif self.record.state == "unknown":
            self.record = HoldRecord()
            self._conditions.pop("hold_warning", None)

    def _watch_deadline(self) -> None:
        if self.record.deadline_unix_s is None or self.record.vent_reason is not None:
            return
        left_s = self.record.deadline_unix_s - self._unix_s()
        lead_s = self._settings.hold_warning_s
        if left_s <= min(lead_s, (self._settings.max_hold_s or 2 * lead_s) / 2):
            message = "The maximum hold time is nearly over, and the gasket will then be vented."
            self._begin("hold_warning", message, remaining_s=max(left_s, 0))
        if left_s <= 0:
            message = "The maximum hold time is over."
            self._begin("hold_expired", message)
            self.vented_by = PressureError("hold_expired", message, RELOAD_REMEDY)
            self._update(held_since_unix_s=None, vent_reason="the maximum hold time is over")

    def _is_over(self, reading: Reading) -> bool:
        limit_kpa = self._settings.limit_kpa
        if reading.pressure_kpa is None:
            return False
        return reading.over_range or (limit_kpa is not None and reading.pressure_kpa > limit_kpa)

    def _is_below(self, reading: Reading, fraction_of_hold: float) -> bool:
        if self.record.state != "holding":
            return False
        if reading.pressure_kpa is None:
            return reading.is_on is False
        return reading.pressure_kpa < fraction_of_hold * (self.record.target_kpa or 0.0)

    def _is_pushing(self) -> bool:
        if self.reading.is_on is None:
            return (self.reading.pressure_kpa or 0.0) > VENTED_KPA
        return self.reading.is_on

    def _is_unreachable(self) -> bool:
        """A source with a broken sensor can still be told to vent."""
        return self.link_error is not None and self.link_error.code == "pressure_link_lost"

    def _call(self, action: Callable[[], None]) -> None:
        try:
            action()
        except DeviceError as error:
            if (failure := as_pressure_error(error)).code == "pressure_link_lost":
                self._note_failure(failure)
            raise failure from error

    def _note_failure(self, error: DeviceError) -> None:
        self.reading, self.link_error = Reading(), as_pressure_error(error)
        self._may_have_lost_power = True  # a USB relay is powered through its cable
        self._begin("link_lost", str(error))

    def _begin(self, name: str, message: str, **details: float) -> bool:
        if is_new := name not in self._conditions:
            self._report(name, message, **details)
        self._conditions[name] = message
        return is_new

    def _report(self, name: str, message: str, **details: object) -> None:
        pressure_kpa = self.reading.pressure_kpa
        self.events.append((name, {"message": message, "pressure_kpa": pressure_kpa, **details}))

    def _update(self, **changes: object) -> None:
        self.record = self.record.model_copy(update=changes)
        self._save()

    def _save(self) -> None:
        """A full disk must not stop a vent. The write is tried again at every sample."""
        if self.record == self._saved:
            return
        try:
            self.commit(self.record)
        except PressureError as error:
            if self._saved.held_since_unix_s is not None:
                logger.warning("%s", error)
                with contextlib.suppress(OSError):  # no record is better than a false "intact"
                    self._state_file.unlink()
                    self._saved = HoldRecord()
