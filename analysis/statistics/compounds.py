"""Sorts the wells of one chip or of several into a dose series for each compound."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.platemap.reader import compound_key
from analysis.platemap.units import common_unit, convert, unit_kind, unit_named
from analysis.statistics.dose_response import DoseResponse, analyze_doses
from analysis.statistics.endpoints import Endpoint


@dataclass(frozen=True)
class DoseSeries:
    compound: str
    unit: str | None
    wells: pd.DataFrame
    """Its dosed wells in that unit, and at dose 0 the vehicle wells of the chips that carry it."""

    def analyze(self, endpoint: Endpoint, chip: int | None = None) -> DoseResponse:
        wells = self.wells if chip is None else self.wells[self.wells["chip"] == chip]
        means = wells[f"{endpoint.column}_mean"]
        return analyze_doses(wells["dose"], means, endpoint.bottom, wells["chip"])


def is_vehicle(wells: pd.DataFrame) -> "pd.Series[bool]":
    return (wells["role"] == "vehicle") | ((wells["role"] == "treated") & (wells["dose"] == 0))


def dose_series(chips: Sequence[pd.DataFrame]) -> list[DoseSeries]:
    """From each chip's `summarize_wells`. The chips are numbered from 1.

    Doses in units that cannot be converted, such as µM and mg/L, form separate series.
    """
    wells = pd.concat(
        [table.assign(chip=number) for number, table in enumerate(chips, start=1)],
        ignore_index=True,
    )
    vehicle = wells[is_vehicle(wells)].assign(dose=0.0)
    dosed = wells[(wells["role"] == "treated") & (wells["dose"] > 0)]
    units = [(unit_named(u) or u or None) if isinstance(u, str) else None for u in dosed["unit"]]
    members: dict[object, dict[int, str | None]] = defaultdict(dict)
    for index, name, unit in zip(dosed.index, dosed["compound"], units, strict=True):
        members[compound_key(name), unit_kind(unit)][index] = unit
    found = []
    for given in members.values():
        own, unit = dosed.loc[list(given)], common_unit(given.values())
        doses = [convert(*pair, unit) for pair in zip(own["dose"], given.values(), strict=True)]
        own = own.assign(dose=np.array(doses, dtype=float))
        both = pd.concat([vehicle[vehicle["chip"].isin(own["chip"])], own]).sort_index()
        found.append(DoseSeries(own["compound"].iloc[0], unit, both))
    return found
