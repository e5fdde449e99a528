"""Builds a rig's control charts from its chips, and judges a chip by them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from statistics import median
from typing import Self

from acquisition.base.strict import StrictModel
from acquisition.config.plate_map import name_key
from analysis.report.chips import ChipSummary
from analysis.statistics.acceptance import Check, ControlValue
from analysis.statistics.control_chart import ControlChart, ControlPoint, chart_control

_LEAST_LENGTH_DRIFT = 0.03
"""The smallest drift that is flagged, as a share of the vehicle's length."""
_LEAST_RESPONSE_DRIFT_PERCENT = 5.0


class ChipControls(StrictModel):
    """Holds the few facts about a chip that the control charts need."""

    run_id: str
    name: str
    rig: str
    imported: bool
    imaged_at: datetime | None
    batch: str | None
    passed: bool
    values: list[ControlValue]

    @classmethod
    def of(cls, chip: ChipSummary) -> Self:
        return cls(
            run_id=chip.run_id,
            name=chip.name,
            rig=chip.rig,
            imported=chip.imported,
            imaged_at=chip.imaged_at,
            batch=chip.culture.batch and name_key(chip.culture.batch),
            passed=not chip.acceptance.failed,
            values=chip.acceptance.controls,
        )


def each_chip_once(chips: Sequence[ChipControls], preferred: Collection[str]) -> list[ChipControls]:
    """Drops the imports that repeat another run, whose rig and moment of imaging they keep.

    Of the runs of one chip, that in `preferred` is kept, or else the original.
    """
    repeated = {(chip.rig, chip.imaged_at) for chip in chips if chip.imported}
    kept: dict[object, str] = {}
    for chip in sorted(
        chips, key=lambda c: (not c.values, c.run_id not in preferred, c.imported, c.run_id)
    ):
        imaging = (chip.rig, chip.imaged_at)
        kept.setdefault(imaging if imaging in repeated else chip.run_id, chip.run_id)
    run_ids = set(kept.values())
    return [chip for chip in chips if chip.run_id in run_ids]


def control_charts(chips: Sequence[ChipControls]) -> list[ControlChart]:
    """Returns a chart for each vehicle and for each positive control."""
    controls: dict[str, dict[str, list[tuple[ControlValue, ControlPoint]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for chip in chips:
        for each in chip.values if chip.imaged_at else ():
            about = chip.model_dump(include={"run_id", "name", "batch", "passed"})
            point = ControlPoint(**about, time=chip.imaged_at, value=each.value)
            controls[name_key(each.control)][each.measure].append((each, point))
    charts = []
    for measures in controls.values():
        # A positive control is followed in the first endpoint in which it usually responds.
        own = max(measures.values(), key=lambda own: 2 * sum(v.responds for v, _ in own) > len(own))
        first, points = own[0][0], [point for _, point in own]
        least = _LEAST_RESPONSE_DRIFT_PERCENT
        if first.unit != "%":
            least = _LEAST_LENGTH_DRIFT * median(point.value for point in points)
        charts.append(chart_control(f"{first.control}: {first.measure}", first.unit, points, least))
    return sorted(charts, key=lambda chart: (chart.unit == "%", chart.title))


def history_checks(charts: Sequence[ControlChart], run_ids: Sequence[str]) -> dict[str, Check]:
    """Judges each run by the limits that the batches before it had set."""
    judged, outside = set(), defaultdict(list)
    charted = {point.run_id for chart in charts for point in chart.points}
    for chart in charts:
        for point in chart.points:
            if point.limits is not None:
                judged.add(point.run_id)
            if point.limits is not None and point.is_outside:
                low, high = point.limits
                outside[point.run_id].append(
                    f"{chart.title} is {point.value:.0f} {chart.unit} (limits {low:.0f} and "
                    f"{high:.0f})."
                )

    def check(run_id: str) -> Check:
        if run_id in outside:
            return Check(name="History", outcome="fail", detail=" ".join(outside[run_id]))
        if run_id in judged:
            return Check(name="History", outcome="pass", detail="Its controls are as usual.")
        why = "Too few batches came before." if run_id in charted else "It is on no control chart."
        return Check(name="History", outcome="not judged", detail=why)

    return {run_id: check(run_id) for run_id in run_ids}
