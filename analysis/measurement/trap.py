"""Holds what is known about one trap, from the network or from a person's correction."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from acquisition.base.strict import StrictModel
from acquisition.config.channels import Channel
from analysis.measurement.crops import TrapCrop
from analysis.measurement.fluorescence import Histogram
from analysis.measurement.masks import Mask
from analysis.measurement.straightening import HeadEnd
from analysis.network.model_file import TrapClass

_FORMAT_1_MEASURES = ("length_um", "area_um2", "volume_um3", "fluorescence_total_per_um2")


class TrapRecord(StrictModel):
    """Holds the part of a trap's result that is stored as JSON."""

    trap: int
    crop: TrapCrop
    focus_z: int | None = None
    trap_class: TrapClass | None = None
    """None where the picture does not show the trap, or shows neither its walls nor a worm."""
    confidence: float | None = None
    head_end: HeadEnd | None = None
    measures: dict[str, float] = {}
    """The endpoints' values by column. What was not measured is absent."""
    flags: tuple[str, ...] = ()

    @classmethod
    def of_picture(cls, shape: tuple[int, ...], pixel_size_um: float) -> Self:
        """Returns the blank record of a trap that fills a picture and belongs to no field."""
        return cls(trap=0, crop=TrapCrop.of_picture(shape, pixel_size_um))

    @property
    def length_um(self) -> float | None:
        return self.measures.get("length_um")

    @property
    def area_um2(self) -> float | None:
        return self.measures.get("area_um2")

    @model_validator(mode="before")
    @classmethod
    def _gather_measures(cls, given: Any) -> Any:
        """Format 1 stores each of its four measures under a key of its own."""
        if not isinstance(given, dict) or "measures" in given:
            return given
        measures = {name: given[name] for name in _FORMAT_1_MEASURES if given.get(name) is not None}
        rest = {name: value for name, value in given.items() if name not in _FORMAT_1_MEASURES}
        return rest | {"measures": measures}


@dataclass(frozen=True)
class MeasuredTrap:
    """Holds a trap's record, with the arrays that are stored beside it."""

    record: TrapRecord
    mask: Mask | None = None
    histograms: Mapping[Channel, Histogram] = field(default_factory=dict)
    preview: NDArray[np.uint8] | None = None
    profiles: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """Values along the body from the nose on, by the name of the matching endpoint."""

    def updated(self, *flags: str, **values: object) -> "MeasuredTrap":
        """Returns a copy with these flags added, and these fields of its record replaced."""
        merged = tuple(dict.fromkeys((*self.record.flags, *flags)))
        return replace(self, record=self.record.model_copy(update={**values, "flags": merged}))
