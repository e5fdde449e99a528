"""Which fiducials a survey visits, and the sweeps that it takes there."""

from collections.abc import Iterable

from acquisition.config.chip import Chip, well_indices
from acquisition.run.plan import centered_offsets_um, in_travel_order
from acquisition.store.records import FieldKey

FINE_STEP_UM = 6.0
FINE_OFFSETS_UM = centered_offsets_um(5, FINE_STEP_UM)
COARSE_STEP_UM = 30.0


def survey_route(chip: Chip, wells: Iterable[str]) -> list[str]:
    """The wells, and neighbours enough to show tilt both ways. It ends where imaging begins."""
    places = {well_indices(well) for well in wells}
    row, column = min(places)
    other_row = row + 1 if row + 1 < chip.rows else max(row - 1, 0)
    other_column = column + 1 if column + 1 < chip.columns else max(column - 1, 0)
    places |= {(r, c) for r in (row, other_row) for c in (column, other_column)}
    keys = (FieldKey(chip.wells[r * chip.columns + c], 0) for r, c in places)
    return [key.well for key in reversed(in_travel_order(keys))]
