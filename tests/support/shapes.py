"""Masks whose length is known."""

import numpy as np

from acquisition.simulator.specimen import Build
from analysis.measurement.masks import fill_outline


def drawn_shape(length_um, radius_um, degrees, turn, wiggle, ends, pixel_um):
    """A band around a curve that turns through `turn` radians and swings by `wiggle`."""
    along = np.linspace(0, 1, 2001)
    heading = np.radians(degrees) + turn * along + wiggle * np.sin(3 * np.pi * along)
    tangent = np.stack([np.cos(heading), np.sin(heading)], axis=1)
    line = np.vstack([[0, 0], np.cumsum(tangent[1:] + tangent[:-1], axis=0)]) * length_um / 4000
    to_end_um = np.minimum(along, 1 - along) * length_um
    half_width = {
        "flat": np.full_like(along, radius_um),
        "round": radius_um * np.sqrt(1 - (1 - np.minimum(to_end_um / radius_um, 1)) ** 2),
        "worm": Build().half_width_um(np.random.default_rng(0), along * length_um),
    }[ends]
    across = tangent[:, ::-1] * (-1, 1) * half_width[:, None]
    outline = np.vstack([line + across, (line - across)[::-1]]) / pixel_um
    outline -= outline.min(axis=0) - 5.3
    return fill_outline(outline, tuple(outline.max(axis=0)[::-1].astype(int) + 6))
