"""The measurements that get a dose-response analysis."""

from dataclasses import dataclass

from analysis.statistics.effective_doses import Bottom


@dataclass(frozen=True)
class Endpoint:
    column: str
    """In `worms.csv`."""
    label: str
    unit: str
    bottom: Bottom


LENGTH = Endpoint("length_um", "Length", "µm", "falls_to_zero")
ENDPOINTS = (
    LENGTH,
    Endpoint("area_um2", "Area", "µm²", "falls_to_zero"),
    Endpoint("volume_um3", "Volume", "µm³", "falls_to_zero"),
    Endpoint("fluorescence_total_per_um2", "Total autofluorescence", "counts/µm²", "free"),
    Endpoint("fluorescence_mean", "Granule intensity", "counts", "free"),
    Endpoint("fluorescence_per_um", "Granule intensity per length", "counts/µm", "free"),
    Endpoint("fluorescence_per_um2", "Granule intensity per area", "counts/µm²", "free"),
)
