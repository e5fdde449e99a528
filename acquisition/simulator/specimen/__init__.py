"""Draws worms in traps, for the simulated camera and for training."""

from acquisition.simulator.specimen.appearance import Appearance
from acquisition.simulator.specimen.picture import TrapPicture, defocus_sigma_um, render_trap
from acquisition.simulator.specimen.worm import Build, Worm, lodge_worm, pose_worm

__all__ = [
    "Appearance",
    "Build",
    "TrapPicture",
    "Worm",
    "defocus_sigma_um",
    "lodge_worm",
    "pose_worm",
    "render_trap",
]
