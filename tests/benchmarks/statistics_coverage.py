"""Error rates over simulated five-chip studies, beside pooling the wells as if from one chip."""

import numpy as np

from analysis.statistics.comparisons import compare_with_control
from analysis.statistics.dose_response import analyze_doses, level_chips
from tests.benchmarks.table import Row, print_rows
from tests.support.dose_studies import DUPLICATES, SINGLES, TRIPLICATES, TRUE_EC10, draw_study

STUDIES = 1000
BASELINE_STUDIES = 200
SCENARIOS = {
    "like chips": {},
    "chips differ in size (SD 8 %)": {"size_sd": 0.08},
    "chips differ in size (8 %) and potency (15 %)": {"size_sd": 0.08, "potency_sd": 0.15},
}


def covers(doses, responses, chips=None):
    ec10 = analyze_doses(doses, responses, "falls_to_zero", chips).ec10
    low, high = ec10.ci95
    return ec10.estimate is not None and (low or 0) <= TRUE_EC10 <= (high or np.inf)


def has_loael(doses, responses, chips):
    level = level_chips(doses, responses, chips)
    groups = {dose: level[doses == dose] for dose in np.unique(doses)}
    return compare_with_control(groups).loael is not None


def measure() -> list[Row]:
    rng = np.random.default_rng(0)
    rows = []
    for name, variation in SCENARIOS.items():
        studies = [draw_study(rng, **variation) for _ in range(STUDIES)]
        share = np.mean([covers(*study) for study in studies])
        pooled = np.mean([covers(*study[:2]) for study in studies[:BASELINE_STUDIES]])
        met = bool(0.93 <= share <= 0.97)
        rows.append(
            Row(f"EC10 coverage, {name}", f"{share:.1%}", "93-97 %", met, f"{pooled:.1%} pooled")
        )
    for name, variation in list(SCENARIOS.items())[:2]:
        for wells, layout in enumerate([SINGLES, DUPLICATES, TRIPLICATES], start=1):
            studies = [draw_study(rng, layout, harmless=True, **variation) for _ in range(STUDIES)]
            share = np.mean([has_loael(*study) for study in studies])
            what = f"LOAEL for a harmless compound, {name}, wells per dose and chip: {wells}"
            rows.append(Row(what, f"{share:.1%}", "about 5 % at most", bool(share <= 0.06)))
    return rows


if __name__ == "__main__":
    print_rows(measure())
