"""How results are put into words, the same in reports and on the command line."""

from math import floor, log10

from analysis.statistics.dose_response import DoseResponse
from analysis.statistics.effective_doses import EffectiveDose

MISSING = "–"


def number(value: float | None, digits: int = 3) -> str:
    """To `digits` significant figures, but with every digit before the point."""
    if value is None or value != value:
        return MISSING
    if value == 0:
        return "0"
    power = floor(log10(abs(float(f"{value:.{digits}g}"))))
    text = f"{value:,.{max(digits - 1 - power, 0)}f}" if -5 < power < 8 else f"{value:.{digits}g}"
    return text.replace(",", "\u202f")


def mean_with_error(mean: float, error: float | None) -> str:
    """Both to the decimal place of the error's second figure."""
    if error is None or not error > 1e-6 * abs(mean):
        return number(mean, 4)
    places = 1 - floor(log10(error))
    texts = (f"{round(value, places):,.{max(places, 0)}f}" for value in (mean, error))
    return " ± ".join(texts).replace(",", "\u202f")


def dose(value: float, unit: str | None = None) -> str:
    return f"{value:g} {unit or ''}".strip()


def p_value(p: float | None) -> str:
    if p is None:
        return MISSING
    if p < 1e-4:
        return "< 0.0001"
    return f"{p:.4f}" if 0.045 < p < 0.055 else number(p, 2)


def interval(effective: EffectiveDose) -> str:
    """Empty where the estimate is not printed as a number."""
    if effective.estimate is None or effective.extrapolated:
        return ""
    return " to ".join("no limit" if limit is None else number(limit) for limit in effective.ci95)


def estimate(effective: EffectiveDose, unit: str | None = None) -> str:
    """An extrapolated number is never printed."""
    if effective.estimate is None:
        return "not estimable"
    return effective.outside or f"{number(effective.estimate)} {unit or ''}".strip()


def effective_dose(effective: EffectiveDose, unit: str | None = None) -> str:
    text = effective.reason or estimate(effective, unit)
    return f"{text} (95 % CI {limits})" if (limits := interval(effective)) else text


def loael(result: DoseResponse, unit: str | None = None) -> str:
    if result.loael is not None:
        return dose(result.loael, unit)
    return "not estimable" if result.welch_anova.p is None else "none"
