"""Optical densities that the specimen renderer does not draw, around a worm and inside it."""

import cv2
import numpy as np

from acquisition.simulator.specimen.texture import Distances, Grid, Plane, ramp, ridge


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def random_background(rng: np.random.Generator, grid: Grid, mask: Plane) -> Plane:
    """The density of a dirty chip, a lawn, or the surround that came with a pasted worm."""
    density = _mottle(rng, grid)
    if rng.random() < 0.3:  # tracks and scratches
        lines = grid.noise(rng, rng.uniform(30, 120), log_uniform(rng, 1, 8))
        patchy = ramp(grid.noise(rng, 120), 1.5)
        density += rng.normal(0, 0.1) * patchy * ridge(lines, rng.uniform(0.04, 0.25))
    columns = np.flatnonzero(mask.any(axis=0))
    if rng.random() < 0.5 and len(columns):
        softness_um = log_uniform(rng, 1, 25)
        if rng.random() < 0.5:
            outside = (mask < 0.5).astype(np.uint8)
            distance_um = cv2.distanceTransform(outside, cv2.DIST_L2, 3) * grid.pixel_um
            patch = ramp(log_uniform(rng, 4, 40) - distance_um.astype(np.float32), softness_um)
        else:
            left_um, right_um = grid.x_um[0, columns[[0, -1]]] + rng.uniform(5, 120, 2) * [-1, 1]
            along = ramp(np.minimum(grid.x_um - left_um, right_um - grid.x_um), softness_um)
            patch = along * ramp(rng.uniform(40, 90) - np.abs(grid.y_um), softness_um)
            patch = patch.astype(np.float32)
        density *= rng.choice([0, 1]) * (1 - patch)
        shading = log_uniform(rng, 0.01, 0.15) * grid.noise(rng, rng.uniform(80, 400), 3)
        density += patch * (_mottle(rng, grid) + shading + rng.laplace(0, 0.07))
    if rng.random() < 0.25:  # clumps, bubbles and neighbours that touch the worm
        clumps = grid.noise(rng, rng.uniform(25, 90)) + 0.2 * grid.noise(rng, 8.0)
        cover = ramp(clumps - rng.uniform(1.3, 2.2), log_uniform(rng, 0.1, 1)) * (1 - mask)
        grain = 1 + rng.uniform(0, 0.5) * grid.noise(rng, log_uniform(rng, 1.5, 8))
        density += log_uniform(rng, 0.05, 0.8) * cover * grain
    if rng.random() < 0.2:
        density += _shadow(rng, grid)
    return density * (1 - float(rng.uniform(0, 0.8)) * mask)


def random_markings(rng: np.random.Generator, grid: Grid) -> Plane:
    """Vacuoles, bands and cells, so that no one anatomy is taken for the sign of a worm."""
    cells = grid.noise(rng, log_uniform(rng, 4, 40), log_uniform(rng, 0.5, 3))
    patterns: list[Distances] = [cells / 2, ramp(cells - 1.2, 0.6), ridge(cells, 0.25)]
    pattern = patterns[rng.integers(3)]
    stretches = ramp(grid.noise(rng, 150), 1.5)
    return np.asarray(rng.normal(0, 0.3) * pattern * stretches, np.float32)


def _shadow(rng: np.random.Generator, grid: Grid) -> Plane:
    """The edge of a lawn, a well or a bubble, which runs by or across the worm."""
    past_um = 60 * grid.noise(rng, 300, 3) + rng.choice([-1, 1]) * grid.y_um - rng.uniform(20, 70)
    softness_um = log_uniform(rng, 3, 50)
    shape = ramp(past_um, softness_um) if rng.random() < 0.6 else ridge(past_um, softness_um / 2)
    return np.asarray(rng.normal(0.2, 0.4) * shape, np.float32)


def _mottle(rng: np.random.Generator, grid: Grid) -> Plane:
    stretch = log_uniform(rng, 1, 4) if rng.random() < 0.3 else 1.0
    fine = log_uniform(rng, 0.004, 0.12) * grid.noise(rng, log_uniform(rng, 1.2, 7), stretch)
    broad = grid.noise(rng, log_uniform(rng, 10, 120), stretch)
    if rng.random() < 0.4:
        fine *= ramp(broad, 1.5) * 1.5
    return fine + log_uniform(rng, 0.004, 0.12) * broad
