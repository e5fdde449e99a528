"""Brightfield imaging by diffraction: light is carried through a specimen slice by slice."""

import numpy as np
from scipy import fft

_WAVELENGTH_UM = 0.55
_WATER_INDEX = 1.33
_SOURCE_POINTS = 10
_GOLDEN_ANGLE = 2.4


def brightfield(slices, pixel_um, slice_um, aperture, condenser_aperture, defocus_um):
    """Each slice is its refractive index above water's, and its absorption per µm.

    With no defocus, the middle slice is sharp. Empty water gives 1.
    """
    screens = [
        np.exp(((2j * np.pi / _WAVELENGTH_UM) * index - absorption / 2) * slice_um).astype("c8")
        for index, absorption in slices
    ]
    shape = screens[0].shape
    squared = fft.fftfreq(shape[0], pixel_um)[:, None] ** 2 + fft.fftfreq(shape[1], pixel_um) ** 2

    def travel(distance_um):
        phase = -np.pi * _WAVELENGTH_UM / _WATER_INDEX * squared * distance_um
        return np.exp(1j * phase).astype("c8")

    step = travel(slice_um)
    pupil = travel(defocus_um - slice_um * len(screens) / 2)
    pupil *= squared < (aperture / _WAVELENGTH_UM) ** 2
    intensity = np.zeros(shape, np.float32)
    # The condenser's points are incoherent, so their intensities add.
    for point in range(_SOURCE_POINTS):
        tilt = condenser_aperture * np.sqrt((point + 0.5) / _SOURCE_POINTS) / _WAVELENGTH_UM
        direction = np.array([np.sin(point * _GOLDEN_ANGLE), np.cos(point * _GOLDEN_ANGLE)])
        spectrum = np.zeros(shape, "c8")
        spectrum[tuple(np.rint(tilt * direction * shape * pixel_um).astype(int))] = spectrum.size
        for screen in screens:
            spectrum = fft.fft2(fft.ifft2(spectrum) * screen) * step
        intensity += np.abs(fft.ifft2(spectrum * pupil)) ** 2
    return intensity / _SOURCE_POINTS
