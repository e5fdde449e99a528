"""The rig's process: the only one that talks to devices."""

import faulthandler
import gc
import logging
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from acquisition.config.rig import Rig
from acquisition.errors import NemascopeError
from service.daemon.rig_messages import Call, NotOpened, Pulse, Reply

if TYPE_CHECKING:
    from acquisition.run.instrument import Instrument

log = logging.getLogger(__name__)

OPENING_DEADLINE_S = 120.0
CLOSING_DEADLINE_S = 20.0
_PULSE_S = 0.25


def _exit_after(deadline_s: float) -> None:
    """Unless called again first. It works even while a hung driver holds the interpreter's lock,
    which matters once there is no parent left to kill this process."""
    faulthandler.dump_traceback_later(deadline_s, exit=True)


class RigOwner:
    def __init__(self, orders: Connection, news: Connection) -> None:
        self._orders, self._news = orders, news
        self._sending = threading.Lock()
        self._changed = threading.Event()
        self._leaving = False

    def serve(self, rig: Rig, data_dir: Path) -> None:
        """Until the parent closes `orders` or dies, or this process is asked to end."""
        _exit_after(2 * OPENING_DEADLINE_S)
        from acquisition.run.opening import open_instrument

        if self._orders.poll():  # nothing is sent before the first pulse, so it has closed
            return
        signal.signal(signal.SIGTERM, self._on_signal)
        if sys.platform != "win32":
            signal.signal(signal.SIGHUP, self._on_signal)
        try:
            instrument = open_instrument(rig, data_dir)
        except NemascopeError as error:
            self._send(NotOpened(error))
            return
        gc.freeze()  # or a full collection of all that was imported could delay a stack
        try:
            instrument.on_change = self._changed.set
            threading.Thread(target=self._take_calls, args=(instrument,), daemon=True).start()
            while not self._leaving:
                _exit_after(2 * rig.call_deadline_s + CLOSING_DEADLINE_S)
                self._changed.clear()
                self._pulse(instrument)
                self._changed.wait(_PULSE_S)
        finally:
            _exit_after(CLOSING_DEADLINE_S)
            instrument.close()

    def _on_signal(self, *_: object) -> None:
        self._leaving = True

    def _take_calls(self, instrument: "Instrument") -> None:
        with suppress(EOFError, OSError):
            while True:  # a thread for each, so that a slow call never delays a cancel
                call = self._orders.recv()
                threading.Thread(target=self._answer, args=(instrument, call), daemon=True).start()
        self._leaving = True
        self._changed.set()

    def _answer(self, instrument: "Instrument", call: Call) -> None:
        try:
            reply = Reply(call.number, getattr(instrument, call.method)(**call.arguments))
        except NemascopeError as error:
            reply = Reply(call.number, error=error)
        except Exception as error:
            log.exception("The rig failed at %s", call.method)
            unforeseen = NemascopeError(
                "internal_error", f"The rig failed at {call.method}: {error!r}.", "See the log."
            )
            reply = Reply(call.number, error=unforeseen)
        self._pulse(instrument)  # first, so that the caller sees what its call did
        self._send(reply)

    def _pulse(self, instrument: "Instrument") -> None:
        # Taken under the lock, so that an older snapshot never follows a newer.
        with self._sending, suppress(OSError):
            self._news.send(Pulse(instrument.snapshot()))

    def _send(self, message: object) -> None:
        with self._sending, suppress(OSError):
            self._news.send(message)
