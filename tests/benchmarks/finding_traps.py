"""Real worms in chips that no chip file describes, through `import` and `analyze` with no option.

`python -m tests.benchmarks.finding_traps [FIELDS]`. The seeds played no part in any tuning.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.table import Row, print_rows
from tests.support import close_ups
from tests.support.foreign_fields import (
    WALLS,
    draw_foreign_field,
    import_and_analyze,
    measured_lengths_um,
)
from tests.support.runs import CHIP

FIELDS = 60
_FIRST_SEED = 70_000
_FIELDS_AT_ONCE = 6
_PIXEL_UM = 0.425


def measure(count=FIELDS) -> list[Row]:
    if not close_ups.FOLDER.is_dir():
        return [Row("Finding traps", f"not run: {close_ups.FOLDER} is absent")]
    photographs = close_ups.photographs(kept_apart=True)
    errors = {walls: [] for walls in WALLS}
    missed = invented = 0
    for first in range(0, count, _FIELDS_AT_ONCE):
        seeds = range(_FIRST_SEED + first, _FIRST_SEED + min(first + _FIELDS_AT_ONCE, count))
        kinds = {
            well: (seed, WALLS[seed % 3]) for well, seed in zip(CHIP.wells, seeds, strict=False)
        }
        fields = {
            well: draw_foreign_field(
                seed, photographs, walls, _PIXEL_UM, filled=(0.9, 0.5)[seed % 2]
            )
            for well, (seed, walls) in kinds.items()
        }
        with tempfile.TemporaryDirectory() as scratch:
            results = import_and_analyze(Path(scratch), {f"{w}_0": f for w, f in fields.items()})
            for well, field in fields.items():
                true_um = [worm.length_um for worm in field.worms if worm.whole]
                found_um = measured_lengths_um(field, results, well, 0)
                errors[kinds[well][1]] += list(np.abs(found_um / true_um - 1))
                traps = results.field_result(well, 0).record.traps
                classes = [
                    [t.trap_class for t in traps if worm.lies_in(t.crop)]
                    for worm in field.worms
                    if worm.whole
                ]
                missed += sum(seen not in (["full"], ["partial"]) for seen in classes)
                invented += sum(
                    t.trap_class == "full" and not any(w.lies_in(t.crop) for w in field.worms)
                    for t in traps
                )
    errors["all"] = [error for walls in WALLS for error in errors[walls]]
    return [
        Row(
            f"Whole worms in no trap, or in an empty one ({count} fields)",
            str(missed),
            "0",
            missed == 0,
        ),
        Row("Worms measured where there is none", str(invented), "0", invented == 0),
        *(row for walls, values in errors.items() for row in _length_rows(walls, np.array(values))),
    ]


def _length_rows(walls, errors):
    measured = errors[~np.isnan(errors)]
    share, (median, high) = len(measured) / len(errors), np.percentile(measured, (50, 95))
    return [
        Row(
            f"Whole worms measured, walls: {walls}",
            f"{len(measured)} of {len(errors)}",
            "95 %",
            share >= 0.95,
        ),
        Row(
            f"Median length error, walls: {walls}",
            f"{median:.1%} (95th percentile {high:.1%})",
            "3 %",
            median < 0.03,
        ),
    ]


if __name__ == "__main__":
    print_rows(measure(*map(int, sys.argv[1:])))
