"""Length against dose from the fields analysed so far, for the console."""

from acquisition.config.loading import StrictModel
from analysis.results.run_results import RunResults
from analysis.statistics import wording
from analysis.statistics.compounds import dose_series
from analysis.statistics.dose_response import DoseGroup
from analysis.statistics.effective_doses import CurvePoint, EffectiveDose
from analysis.statistics.endpoints import LENGTH
from analysis.statistics.wells import summarize_wells


class ProvisionalCurve(StrictModel):
    compound: str
    unit: str | None
    endpoint: str
    groups: list[DoseGroup]
    """By rising dose, from the vehicle at 0. Each has its wells' means as `values`."""
    curve: list[CurvePoint]
    """Empty while there is no fit."""
    ec10: EffectiveDose
    ec10_text: str
    """As a report prints it: the estimate and its interval, or why there is none."""


def provisional_curves(results: RunResults) -> list[ProvisionalCurve]:
    """One for each compound on the plate map."""
    if not (plate_map := results.run.plate_map()):
        return []
    curves = []
    for series in dose_series([summarize_wells(results.worms(), plate_map)]):
        result = series.analyze(LENGTH)
        curves.append(
            ProvisionalCurve(
                compound=series.compound,
                unit=series.unit,
                endpoint=LENGTH.column,
                groups=result.groups,
                curve=result.fit.points if result.fit else [],
                ec10=result.ec10,
                ec10_text=wording.effective_dose(result.ec10, series.unit),
            )
        )
    return curves
