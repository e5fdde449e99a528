"""Loads a rig's Micro-Manager configuration, and compares it with the rig file."""

import mm_test_adapters
import pymmcore
from pymmcore_plus import CMMCorePlus, configure_logging
from pymmcore_plus.experimental.unicore import UniMMCore

from acquisition.config.rig import Rig
from acquisition.errors import DeviceError


def load_core(rig: Rig) -> CMMCorePlus:
    configure_logging(file=None, stderr_level="ERROR")
    demo_adapters = rig.mm_adapters == "demo"
    adapters = mm_test_adapters.device_adapter_path() if demo_adapters else rig.mm_adapters
    try:
        # Plain CMMCorePlus would skip Python devices without a word.
        has_python_devices = b"#py " in rig.mm_config.read_bytes()
        core_type = UniMMCore if has_python_devices else CMMCorePlus
        core = core_type(mm_path=str(adapters) if adapters else None)
        # Nothing listens for events, and one that arrives as Python exits aborts the process.
        pymmcore.CMMCore.registerCallback(core, None)
        core.loadSystemConfiguration(rig.mm_config)
        core.setAutoShutter(False)  # it can stay shut on a repeated sequence
    except Exception as error:  # MMCore and its adapters raise many built-in types
        raise DeviceError(
            "config_failed",
            f"Micro-Manager could not load {rig.mm_config}: {error}",
            "Check that the devices are on, that no other program has them open, and that "
            "Micro-Manager with device interface 75 is installed.",
        ) from error
    return core


def mismatches(core: CMMCorePlus, rig: Rig) -> list[str]:
    """What the rig file expects and the loaded configuration lacks."""
    roles = {
        "Camera": core.getCameraDevice(),
        "XYStage": core.getXYStageDevice(),
        "Focus": core.getFocusDevice(),
    }
    found = [
        f"The configuration sets no Core {role}." for role, label in roles.items() if not label
    ]
    frame_px = (core.getImageWidth(), core.getImageHeight())
    if roles["Camera"] and frame_px != rig.camera.frame_px:
        found.append(
            f"The camera's frames are {frame_px}; camera.frame_px is {rig.camera.frame_px}."
        )
    if roles["Focus"] and rig.stage.triggered_z and not core.isStageSequenceable(roles["Focus"]):
        found.append("stage.triggered_z is set, but the focus device takes no sequence.")
    for name, channel in rig.channels.items():
        if channel.shutter and channel.shutter not in core.getLoadedDevices():
            found.append(f"There is no device {channel.shutter!r} for channels.{name}.shutter.")
        if channel.preset and not core.isConfigDefined(*channel.preset):
            found.append(f"There is no preset {channel.preset} for channels.{name}.preset.")
    return found
