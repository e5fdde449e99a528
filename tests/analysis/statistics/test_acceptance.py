import pandas as pd
import pytest

from analysis.statistics.acceptance import judge_chip
from analysis.statistics.wells import summarize_wells
from tests.support.analyzed_runs import dose_map


@pytest.mark.parametrize(
    ("second_vehicle_um", "counts", "outcomes"),
    [
        (1020, [40, 40, 35, 30], ["pass", "pass", "pass"]),
        (1200, [40, 40, 35, 30], ["fail", "pass", "pass"]),
        (1020, [40, 40, 9, 40], ["pass", "fail", "pass"]),
        (1020, [40, 40, 35, 20], ["pass", "pass", "warning"]),
        (1020, [0, 0, 35, 20], ["not judged", "fail", "not judged"]),
    ],
)
def test_checks(second_vehicle_um, counts, outcomes):
    plate_map, lengths_um = dose_map([0, 0, 1, 2]), [1000, second_vehicle_um, 900, 800]
    traps = [
        (entry.well, "full", length_um) if trap < count else (entry.well, "empty", None)
        for entry, length_um, count in zip(plate_map, lengths_um, counts, strict=True)
        for trap in range(40)
    ]
    worms = pd.DataFrame(traps, columns=["well", "class", "length_um"])
    assert [c.outcome for c in judge_chip(summarize_wells(worms, plate_map)).checks] == outcomes
