"""The whole analysis of one compound and one endpoint, from one value per well."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acquisition.config.loading import StrictModel
from analysis.statistics.comparisons import (
    Comparison,
    WelchAnova,
    compare_with_control,
    shapiro_p,
)
from analysis.statistics.effective_doses import (
    Bottom,
    EffectiveDose,
    FittedCurve,
    estimate_effective_doses,
)
from analysis.statistics.hill import Floats


class DoseGroup(StrictModel):
    dose: float
    n: int
    mean: float
    sd: float | None
    sem: float | None
    shapiro_p: float | None
    values: list[float]


class DoseResponse(StrictModel):
    ec10: EffectiveDose
    ec50: EffectiveDose
    welch_anova: WelchAnova
    dunnett_t3: list[Comparison]
    loael: float | None
    loael_note: str | None
    """Why there is no LOAEL, or what qualifies it."""
    shapiro_residuals_p: float | None
    groups: list[DoseGroup]
    fit: FittedCurve | None
    chips: int


def analyze_doses(
    doses: ArrayLike, responses: ArrayLike, bottom: Bottom, chips: ArrayLike | None = None
) -> DoseResponse:
    """Dose 0 is the vehicle. `chips` names each well's chip; NaN responses are left out."""
    dose, response = np.asarray(doses, dtype=float), np.asarray(responses, dtype=float)
    chip = _chip_numbers(np.zeros(len(dose)) if chips is None else chips)
    response = level_chips(dose, response, chip)
    usable = ~np.isnan(response)
    dose, response, chip = dose[usable], response[usable], chip[usable]

    groups = {float(level): response[dose == level] for level in np.unique(dose)}
    effective = estimate_effective_doses(dose, response, chip, bottom)
    tests = compare_with_control(groups)
    residuals_p = None
    if tests.welch_anova.p is not None:
        residuals_p = shapiro_p(
            np.concatenate(
                [values - values.mean() for values in groups.values() if len(values) > 1]
            )
        )
    return DoseResponse(
        ec10=effective.ec10,
        ec50=effective.ec50,
        welch_anova=tests.welch_anova,
        dunnett_t3=tests.dunnett_t3,
        loael=tests.loael,
        loael_note=tests.loael_note,
        shapiro_residuals_p=residuals_p,
        groups=[_describe(level, values) for level, values in groups.items()],
        fit=effective.fit,
        chips=len(np.unique(chip)),
    )


def level_chips(doses: Floats, responses: Floats, chips: ArrayLike) -> Floats:
    """Scales each chip so that its vehicle mean is the mean over chips.

    A chip with no vehicle well cannot be compared with those that have one, and becomes NaN.
    """
    chip = _chip_numbers(chips)
    vehicle = (doses == 0) & ~np.isnan(responses)
    if not vehicle.any():
        return responses
    size = chip.max() + 1
    with np.errstate(invalid="ignore"):
        baselines = np.bincount(chip[vehicle], responses[vehicle], size) / np.bincount(
            chip[vehicle], minlength=size
        )
    common = np.nanmean(baselines)
    # A ratio to a baseline that is lost in its own scatter would magnify noise, or flip the sign.
    scatter = np.sqrt(np.mean((responses[vehicle] - baselines[chip[vehicle]]) ** 2))
    if np.nanmin(baselines) > 2 * scatter:
        return np.asarray(responses * (common / baselines[chip]))
    return np.asarray(responses + (common - baselines[chip]))


def _chip_numbers(chips: ArrayLike) -> NDArray[np.intp]:
    return np.unique(np.asarray(chips), return_inverse=True)[1]


def _describe(dose: float, values: Floats) -> DoseGroup:
    sd = float(values.std(ddof=1)) if len(values) > 1 else None
    return DoseGroup(
        dose=dose,
        n=len(values),
        mean=values.mean(),
        sd=sd,
        sem=None if sd is None else sd / len(values) ** 0.5,
        shapiro_p=shapiro_p(values),
        values=values.tolist(),
    )
