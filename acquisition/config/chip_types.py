"""Finds the chip file for a chip type."""

from pathlib import Path

from acquisition.base.errors import InputError
from acquisition.config.chip import Chip
from acquisition.config.files import find_named, name_of, read_toml
from acquisition.config.rig import Rig


def read_chip(rig: Rig, name: str | None = None, state_folder: Path | None = None) -> Chip:
    """Reads a chip type's file. The default is the type that the rig file names.

    A chip that was measured, in `state_folder`, comes before a file of the same name.
    """
    return read_chip_type(find_named("chips", name or rig.chip, rig.folder, state_folder))


def read_chip_type(path: Path) -> Chip:
    """Reads a rig's chip file, and refuses one whose `name` is not its own, as in a copy."""
    chip, own_name = read_toml(path, Chip), name_of(path)
    if chip.name.lower() != own_name.lower():
        raise InputError(
            "bad_settings",
            f'{path} has name = "{chip.name}", so it would use the calibration and the trap '
            "heights of that chip type.",
            f'Set name = "{own_name}" in it.',
        )
    return chip


def resolve_chip(rig: Rig, name: str | None, state_folder: Path | None = None) -> Chip:
    """Works like `read_chip`, and adds the rig's trap heights."""
    chip = read_chip(rig, name, state_folder)
    if (heights_um := rig.trap_heights_um.get(chip.name)) is None:
        return chip
    if len(heights_um) != len(chip.trap.steps_um) + 1:
        raise InputError(
            "bad_settings",
            f"trap_heights_um has {len(heights_um)} values for {chip.name}.",
            f"Give {len(chip.trap.steps_um) + 1}, one for each section.",
        )
    return chip.with_trap_heights(heights_um)
