"""A worm in three dimensions, as refractive index and absorption, and a close-up of it.

It shares no code with the worms that the network learns from. Nothing here paints an outline,
a halo or a shadow: they come from diffraction.
"""

import cv2
import numpy as np
from scipy import ndimage
from scipy.interpolate import PchipInterpolator

from acquisition.config.chip import TrapGeometry
from tests.support.real_worms import PIXEL_UM, place_in_trap
from tests.support.wave_optics import brightfield

_SHAPE, _GRID_UM, _SLICES = (256, 2304), 0.585, 14
_X_UM, _Y_UM = (
    ((np.arange(size) - (size - 1) / 2) * _GRID_UM).astype(np.float32) for size in _SHAPE[::-1]
)
_SEED_FAMILY = 314_159


class Phantom:
    def __init__(self, rng):
        self.rng, uniform = rng, rng.uniform
        self.length_um = uniform(750, 1230)
        self.radius_um = self.length_um / uniform(15, 22) / 2
        self.slice_um = 2 * self.radius_um / _SLICES
        along = _X_UM / self.length_um + 0.5
        head = {0: 0, 0.003: 0.2, 0.012: 0.32, 0.05: 0.52, 0.14: 0.74, 0.3: 0.94, 0.5: 1, 0.7: 0.95}
        tail = {0.82: 0.78, 0.9: uniform(0.45, 0.6), 0.94: uniform(0.2, 0.36)}
        girths = head | tail | {0.97: uniform(0.07, 0.16), 1: 0.025}
        girth = PchipInterpolator(list(girths), list(girths.values()), extrapolate=False)(along)
        girth = np.nan_to_num(girth).astype(np.float32)
        self.radii_um = self.radius_um * girth * (1 + 0.015 * self._wave(20))
        self.y_um = _Y_UM[:, None] - uniform(0.3, 2.5) * self._wave(50)
        self.mask = np.abs(self.y_um) < self.radii_um

        # The gut makes room for the gonads, and turns half a circle around them.
        beside = np.clip(10 * (along - 0.2), 0, 1) * np.clip(10 * (0.84 - along), 0, 1)
        ends = np.sqrt(np.clip(80 * (along - 0.135), 0, 1) * np.clip(20 * (0.9 - along), 0, 1))
        share = (0.75 - uniform(0.15, 0.35) * beside) * (1 + 0.08 * self._wave(12)) * ends
        turn = uniform(0, 6.3) + np.pi * np.clip(3.3 * (along - 0.35), 0, 1) + 0.25 * self._wave(40)
        offset_um = (0.88 - share) * self.radii_um * beside
        self.gut = share * self.radii_um, offset_um * np.cos(turn), offset_um * np.sin(turn)
        self.lumen = np.minimum(self.gut[0], uniform(2, 4)), self.gut[1] + 1.5 * self._wave(12)
        bulbs = sum(
            size * np.exp(-np.minimum(((along - place) / 0.013) ** 2, 20))
            for size, place in ((0.17, 0.07), (0.3, 0.122))
        )
        self.pharynx_um = self.radius_um * (0.15 + bulbs) * ((along > 0.008) & (along < 0.137))
        self.eggs = self._place_eggs()

        # A worm in buffer is about 0.03 above it. Lower values give the faintest outlines.
        self.tissue = 0.005 * 8 ** rng.random()
        self.unevenness = self.tissue * uniform(0.08, 0.3)
        self.fat, self.pigment = uniform(0.03, 0.08), uniform(0.002, 0.025)
        self.lawn = float(rng.choice([0, 0.3, 1])) * uniform(0.005, 0.03)

    def slices(self):
        for number in range(_SLICES):
            z_um = (number + 0.5) * self.slice_um - self.radius_um
            body = self._tube(z_um, self.radii_um)
            inner = self._tube(z_um, np.maximum(self.radii_um - 1.2, 0))
            gut = self._tube(z_um, *self.gut) - self._tube(z_um, *self.lumen, self.gut[2])
            droplets = np.clip(2 * (self._noise(self.rng.uniform(0.6, 1.1)) - 0.7), 0, 1)
            cells = self._noise(1.3) + 0.7 * self._noise(0.8, 8) - 2 * (self._noise(2.2) > 1.5)
            index = self.tissue * (1.4 * body - 0.4 * inner) + self.unevenness * inner * cells
            index += 0.3 * self.tissue * self._tube(z_um, self.pharynx_um)
            index -= 0.7 * self.tissue * self._tube(z_um, np.minimum(self.pharynx_um, 1))
            index += self.fat * droplets * gut
            absorption = 0.0006 * body + self.pigment * gut * (0.5 + 1.5 * droplets)
            for egg in self.eggs:
                self._add_egg(index, absorption, z_um, egg, droplets)
            if number % 5 == 0:
                self._add_dirt(index, absorption)
            yield index, absorption

    def _wave(self, scale_um):
        wave = ndimage.gaussian_filter1d(self.rng.standard_normal(len(_X_UM)), scale_um / _GRID_UM)
        return (wave / wave.std()).astype(np.float32)

    def _noise(self, grain_um, stretch=1):
        white, sigma_px = self.rng.standard_normal(_SHAPE, np.float32), grain_um / _GRID_UM
        noise = cv2.GaussianBlur(white, (0, 0), sigma_px * stretch, sigmaY=sigma_px)
        return noise / noise.std()

    def _tube(self, z_um, radii_um, center_y_um=0, center_z_um=0):
        """The share of this slice's depth that a tube along the worm fills."""
        half_um = np.sqrt(np.maximum(radii_um**2 - (self.y_um - center_y_um) ** 2, 0))
        top_um = np.minimum(center_z_um + half_um, z_um + self.slice_um / 2)
        bottom_um = np.maximum(center_z_um - half_um, z_um - self.slice_um / 2)
        return np.maximum(top_um - bottom_um, 0) / self.slice_um

    def _place_eggs(self):
        """The x, y, z and angle of those in the womb, and of laid ones that touch the body."""
        rng, radius_um = self.rng, self.radius_um
        reach = np.array([0.14 * self.length_um, 0.4 * radius_um, 0.3 * radius_um, 0.8])
        eggs = list(reach * rng.uniform(-1, 1, (rng.integers(12) * (self.length_um > 850), 4)))
        for x_um in self.length_um * rng.uniform(-0.52, 0.52, rng.integers(3)):
            y_um = rng.choice([-1, 1]) * (np.interp(x_um, _X_UM, self.radii_um) + 17)
            eggs.append([x_um, y_um, 14 - radius_um, rng.uniform(-0.7, 0.7)])
        return eggs

    def _add_egg(self, index, absorption, z_um, egg, droplets):
        x_um, y_um, center_z_um, angle = egg
        near = np.s_[:, slice(*np.searchsorted(_X_UM, [x_um - 30, x_um + 30]))]
        turned = (_X_UM[near[1]] - x_um + 1j * (self.y_um[near] - y_um)) * np.exp(1j * angle)
        reach = (turned.real / 25) ** 2 + (turned.imag**2 + (z_um - center_z_um) ** 2) / 14**2
        inside = np.clip(8 * (1 - reach), 0, 1)
        index[near] += inside * (self.tissue + 0.006 + 0.02 * droplets[near] - index[near])
        absorption[near] += inside * (0.004 - absorption[near])

    def _add_dirt(self, index, absorption):
        bacteria = np.clip(self._noise(0.7, 1.5) - 0.6, 0, 1) * np.maximum(0.5 + self._noise(25), 0)
        lumps = self._noise(self.rng.uniform(2, 7)) + 0.25 * self._noise(1)
        debris = np.clip(6 * (lumps - 3.1), 0, 1)
        index += ~self.mask * (self.lawn * bacteria + 0.05 * debris)
        absorption += ~self.mask * self.rng.uniform(0, 0.15) * debris


def close_up(number):
    """One plane and its mask, through a 4x to 10x objective, in a trap that fits closely."""
    rng = np.random.default_rng([_SEED_FAMILY, number])
    worm, aperture = Phantom(rng), rng.uniform(0.12, 0.33)
    condenser = min(aperture * rng.uniform(0.35, 0.9), 0.2)
    defocus_um = rng.normal(0, 8)
    light = brightfield(worm.slices(), _GRID_UM, worm.slice_um, aperture, condenser, defocus_um)

    binning = _GRID_UM / rng.uniform(0.7, 2.4)
    seen = cv2.resize(light, None, fx=binning, fy=binning, interpolation=cv2.INTER_AREA)
    seen += rng.uniform(0, 0.2)  # stray light
    seen += rng.uniform(0.003, 0.02) * rng.standard_normal(seen.shape, np.float32)
    size = [round(side * _GRID_UM / PIXEL_UM) for side in _SHAPE[::-1]]
    strip = cv2.resize(seen, size, interpolation=cv2.INTER_CUBIC)
    body = cv2.resize(worm.mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0.5
    width_um, taper_um = 2 * worm.radius_um + rng.uniform(0, 25), rng.uniform(0, 20)
    trap = TrapGeometry(
        length_um=3000,
        pitch_um=150,
        entrance_width_um=width_um + taper_um,
        exit_width_um=width_um - taper_um,
    )
    facing = np.s_[:, :: rng.choice([-1, 1])]
    return place_in_trap(rng, strip[facing], body[facing], trap)
