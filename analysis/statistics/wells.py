"""From traps to wells: the fate of each trap, and each well's mean, SD and n."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from acquisition.config.chip import Chip, well_indices
from acquisition.config.plate_map import PlateMapEntry
from analysis.statistics.endpoints import ENDPOINTS
from analysis.statistics.hill import Floats

FATES = ("measured", "partial", "empty", "fenced_out", "excluded", "unmeasurable")
"""Each trap that was imaged has exactly one. "unmeasurable" is where the analysis failed."""
FENCED_COLUMNS = ("length_um", "fluorescence_mean")


def tukey_fences(values: Floats) -> tuple[float, float]:
    """1.5 interquartile ranges beyond the quartiles, as Prism defines those."""
    low, high = np.percentile(values, [25, 75], method="weibull")
    return float(low - 1.5 * (high - low)), float(high + 1.5 * (high - low))


def trap_fates(worms: pd.DataFrame) -> "pd.Series[str]":
    """Both fences are set on the same worms, and a worm outside either leaves every endpoint."""
    table = worms.reindex(columns=["well", "class", "excluded_by", *FENCED_COLUMNS])
    fates = table["class"].astype(object).fillna("unmeasurable").to_numpy(dtype=object, copy=True)
    whole = fates == "full"
    fates[whole] = "measured"
    fates[whole & table["length_um"].isna().to_numpy()] = "unmeasurable"
    fates[(table["excluded_by"].notna() & (table["excluded_by"] != "")).to_numpy()] = "excluded"
    candidates, wells = fates == "measured", table["well"].to_numpy(dtype=object)
    for column in FENCED_COLUMNS:
        values = table[column].to_numpy(dtype=float, na_value=np.nan)
        present = candidates & ~np.isnan(values)
        for well in set(wells[present]):
            members = present & (wells == well)
            low, high = tukey_fences(values[members])
            fates[members & ((values < low) | (values > high))] = "fenced_out"
    return pd.Series(fates, index=worms.index, dtype=str)


def summarize_wells(
    worms: pd.DataFrame, plate_map: Sequence[PlateMapEntry] | None, chip: Chip | None = None
) -> pd.DataFrame:
    """A row for each well that was imaged or is on the map. With `chip` it adds `not_imaged`."""
    entries = {entry.well: entry for entry in plate_map or ()}
    worms = worms.reset_index(drop=True)
    fates = trap_fates(worms).to_numpy(dtype=object)
    trap_wells = worms.reindex(columns=["well"])["well"].to_numpy(dtype=object)
    wells = sorted({*trap_wells, *entries}, key=well_indices)

    columns: dict[str, pd.Series] = {"well": pd.Series(wells, dtype=str)}
    for name in ("compound", "dose", "unit", "role"):
        details = [getattr(entries.get(well), name, None) for well in wells]
        columns[name] = pd.Series(details, dtype=float if name == "dose" else object)
    inside = trap_wells[:, None] == np.array(wells, dtype=object)
    columns["traps_imaged"] = pd.Series(inside.sum(axis=0))
    for fate in FATES:
        columns[fate] = pd.Series(inside[fates == fate].sum(axis=0))
    if chip is not None:
        columns["not_imaged"] = (
            chip.fields_per_well * chip.traps_per_field - columns["traps_imaged"]
        )

    kept = fates == "measured"
    values = worms.reindex(columns=[each.column for each in ENDPOINTS])[kept].astype(float)
    grouped = values.groupby(trap_wells[kept])
    means, sds = grouped.mean().reindex(wells), grouped.std().reindex(wells)
    counts = grouped.count().reindex(wells, fill_value=0)
    for name in values.columns:
        for suffix, table in (("mean", means), ("sd", sds), ("n", counts)):
            columns[f"{name}_{suffix}"] = table[name].reset_index(drop=True)
    return pd.DataFrame(columns)
