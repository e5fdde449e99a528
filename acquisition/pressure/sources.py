"""Opens the pressure source that a rig file names."""

from typing import TYPE_CHECKING

from acquisition.config.pressure import AlicatSettings, RelaySettings, SourceSettings
from acquisition.errors import DeviceError, InputError, PressureError
from acquisition.pressure.alicat import Alicat
from acquisition.pressure.base import PressureSource
from acquisition.pressure.pump import Pump
from acquisition.pressure.relay import LcusRelay, NumatoRelay

if TYPE_CHECKING:
    from pymmcore import CMMCore

__all__ = ["PressureSource", "open_source"]


def open_source(settings: SourceSettings, core: "CMMCore | None" = None) -> PressureSource:
    """Leaves the pressure as it is: worms may be held from before a restart."""
    source: PressureSource
    try:
        if isinstance(settings, AlicatSettings):
            source = Alicat(settings)
        elif isinstance(settings, RelaySettings):
            source = (NumatoRelay if settings.board == "numato" else LcusRelay)(settings)
        elif core is None:
            raise InputError("no_core", "A pressure pump needs a Micro-Manager configuration.")
        else:
            source = Pump(settings, core)
        try:
            source.verify()
        except BaseException:
            source.close()
            raise
    except DeviceError as error:
        raise as_pressure_error(error) from error
    return source


def as_pressure_error(error: DeviceError) -> PressureError:
    code = error.code if isinstance(error, PressureError) else "pressure_link_lost"
    return PressureError(code, error.message, error.remedy)
