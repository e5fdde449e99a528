"""The numbers of a report. `Summary` is what `summary.json` holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from acquisition.config.loading import StrictModel
from acquisition.store.journal import utc_now
from acquisition.store.run_folder import software_versions
from analysis.report.chips import ChipData, ChipSummary
from analysis.report.notices import notices_for
from analysis.statistics.compounds import DoseSeries, dose_series
from analysis.statistics.dose_response import DoseResponse
from analysis.statistics.effective_doses import EffectiveDose
from analysis.statistics.endpoints import ENDPOINTS, LENGTH

_PACKAGES = ("nemascope", "numpy", "scipy", "pandas")


class CompoundResult(StrictModel):
    compound: str
    unit: str | None
    endpoints: dict[str, DoseResponse]
    """Those that were measured, by their column in `worms.csv`."""
    length_ec10_by_chip: dict[int, EffectiveDose]
    """Empty unless several chips carry the compound."""


class Summary(StrictModel):
    format_version: int = 1
    written_at: datetime
    software: dict[str, str]
    notices: list[str]
    compounds: list[CompoundResult]
    chips: list[ChipSummary]


@dataclass(frozen=True)
class Findings:
    summary: Summary
    chips: Sequence[ChipData]
    series: list[DoseSeries]
    """In the order of `summary.compounds`."""


def find(chips: Sequence[ChipData]) -> Findings:
    series = dose_series([chip.wells for chip in chips])
    summary = Summary(
        written_at=utc_now(),
        software=software_versions(_PACKAGES),
        notices=notices_for(chips, series),
        compounds=[_analyze(each) for each in series],
        chips=[chip.summary for chip in chips],
    )
    return Findings(summary, chips, series)


def _analyze(series: DoseSeries) -> CompoundResult:
    dosed = series.wells[series.wells["dose"] > 0]
    measured = [each for each in ENDPOINTS if dosed[f"{each.column}_mean"].notna().any()]
    chips = sorted(set(dosed["chip"]))
    return CompoundResult(
        compound=series.compound,
        unit=series.unit,
        endpoints={each.column: series.analyze(each) for each in measured},
        length_ec10_by_chip={
            chip: series.analyze(LENGTH, chip).ec10 for chip in chips if len(chips) > 1
        },
    )
