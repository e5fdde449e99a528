"""Whether a chip's numbers can be relied on."""

from typing import Literal

import pandas as pd

from acquisition.config.loading import StrictModel
from analysis.statistics import wording
from analysis.statistics.compounds import dose_series, is_vehicle
from analysis.statistics.endpoints import ENDPOINTS, LENGTH

MAX_CONTROL_CV = 0.10
MIN_WORMS_PER_WELL = 10
MIN_SHARE_OF_CONTROL_WORMS = 0.7
_MAX_WELLS_LISTED = 8


class Check(StrictModel):
    name: str
    outcome: Literal["pass", "warning", "fail", "not judged"]
    detail: str


class Acceptance(StrictModel):
    control_cv: dict[str, float | None]
    """SD over mean of the vehicle wells' means, by endpoint."""
    checks: list[Check]


def judge_chip(wells: pd.DataFrame) -> Acceptance:
    """`wells` is from `summarize_wells`."""
    vehicle = wells[is_vehicle(wells)]
    cv = {each.column: _cv(vehicle[f"{each.column}_mean"].dropna()) for each in ENDPOINTS}
    imaged = wells[wells["traps_imaged"] > 0]
    checks = [_control_cv(cv[LENGTH.column]), _worm_count(imaged), _loss(imaged)]
    return Acceptance(control_cv=cv, checks=checks)


def _cv(means: "pd.Series[float]") -> float | None:
    return float(means.std() / means.mean()) if len(means) > 1 and means.mean() > 0 else None


def _control_cv(cv: float | None) -> Check:
    name = "Control CV"
    if cv is None:
        return Check(name=name, outcome="not judged", detail="Needs two measured vehicle wells.")
    detail = f"{cv * 100:.1f} % in length (limit {MAX_CONTROL_CV * 100:.0f} %)."
    return Check(name=name, outcome="pass" if cv <= MAX_CONTROL_CV else "fail", detail=detail)


def _worm_count(wells: pd.DataFrame) -> Check:
    name = "Worms per well"
    if wells.empty:
        return Check(name=name, outcome="not judged", detail="No well was analysed.")
    counts = wells["measured"]
    sparse = wells[counts < MIN_WORMS_PER_WELL]
    if sparse.empty:
        detail = f"{counts.min()} to {counts.max()} (at least {MIN_WORMS_PER_WELL})."
        return Check(name=name, outcome="pass", detail=detail)
    listed = ", ".join(
        f"{w} ({n})" for w, n in zip(sparse["well"], sparse["measured"], strict=True)
    )
    if len(sparse) > _MAX_WELLS_LISTED:
        listed = f"{len(sparse)} of {len(wells)} wells (the fewest is {counts.min()})"
    return Check(name=name, outcome="fail", detail=f"Fewer than {MIN_WORMS_PER_WELL} in {listed}.")


def _loss(wells: pd.DataFrame) -> Check:
    """Counts worms before the fences, as a share of the traps that could be analysed."""
    name = "Worm loss with dose"
    wells = wells.assign(
        worms=wells["measured"] + wells["fenced_out"],
        traps=wells["traps_imaged"] - wells["unmeasurable"],
    )
    losses, judged = [], False
    for series in dose_series([wells]):
        totals = series.wells.groupby("dose")[["worms", "traps"]].sum()
        filled = (totals["worms"] / totals["traps"]).dropna()
        if not (control := filled.get(0.0)):
            continue
        judged = True
        shares = filled / control
        # Loss at one middle dose is a loading accident; toxicity lasts to the top.
        lasting = shares[::-1].cummax() < MIN_SHARE_OF_CONTROL_WORMS
        if lost := [
            f"{shares[dose] * 100:.0f} % at {wording.dose(dose, series.unit)}"
            for dose in sorted(lasting.index[lasting])
        ]:
            losses.append(f"{series.compound}: {', '.join(lost)}")
    if losses:
        detail = (
            f"High doses hold fewer whole worms than the vehicle ({'; '.join(losses)}). "
            "The survivors bias the curve."
        )
        return Check(name=name, outcome="warning", detail=detail)
    if not judged:
        return Check(name=name, outcome="not judged", detail="Needs dosed and vehicle wells.")
    return Check(name=name, outcome="pass", detail="None at the highest dose.")
