"""The CSV files beside a report."""

from typing import Any

import pandas as pd

from analysis.report.findings import Findings
from analysis.statistics.endpoints import ENDPOINTS

_TIDY_COLUMNS = ["chip", "run_id", "well", "compound", "dose", "unit", "role"]
_ESTIMATE_COLUMNS = [
    *("compound", "unit", "endpoint", "parameter"),
    *("estimate", "ci95_low", "ci95_high", "extrapolated", "note"),
]


def report_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    wells = _stacked(findings, "wells")
    return {
        "wells.csv": wells if len(findings.chips) > 1 else findings.chips[0].wells,
        "traps.csv": _stacked(findings, "worms"),
        "tidy.csv": _tidy(wells),
        "estimates.csv": _estimates(findings),
        "prism.csv": _prism(findings),
    }


def _stacked(findings: Findings, table: str) -> pd.DataFrame:
    tables = {(c.summary.number, c.summary.run_id): getattr(c, table) for c in findings.chips}
    stacked = pd.concat(tables, names=["chip", "run_id", None])
    return pd.DataFrame(stacked.reset_index(["chip", "run_id"]).reset_index(drop=True))


def _tidy(wells: pd.DataFrame) -> pd.DataFrame:
    """A row for each well and endpoint."""
    parts = [
        wells[_TIDY_COLUMNS].assign(
            endpoint=each.column,
            **{name: wells[f"{each.column}_{name}"] for name in ("mean", "sd", "n")},
        )
        for each in ENDPOINTS
    ]
    tidy = pd.concat(parts).sort_index(kind="stable")
    return tidy[tidy["n"] > 0]


def _estimates(findings: Findings) -> pd.DataFrame:
    rows: list[list[Any]] = []
    for compound in findings.summary.compounds:
        for column, result in compound.endpoints.items():
            about = [compound.compound, compound.unit, column]
            for name, each in (("EC10", result.ec10), ("EC50", result.ec50)):
                note = each.reason or each.outside
                rows.append([*about, name, each.estimate, *each.ci95, each.extrapolated, note])
            rows.append([*about, "LOAEL", result.loael, None, None, False, result.loael_note])
    return pd.DataFrame(rows, columns=_ESTIMATE_COLUMNS)


def _prism(findings: Findings) -> pd.DataFrame:
    """An XY table: doses down the side, and the same number of subcolumns for every data set."""
    data_sets = {
        f"{compound.compound} ({compound.unit or 'no unit'}) {column}": {
            group.dose: group.values for group in result.groups
        }
        for compound in findings.summary.compounds
        for column, result in compound.endpoints.items()
    }
    doses = sorted({dose for groups in data_sets.values() for dose in groups})
    width = max((len(v) for groups in data_sets.values() for v in groups.values()), default=0)
    columns: dict[str, list[float | None]] = {"dose": list(doses)}
    for title, groups in data_sets.items():
        padded = [[*groups.get(dose, []), *[None] * width] for dose in doses]
        columns |= {f"{title} {n + 1}": [row[n] for row in padded] for n in range(width)}
    return pd.DataFrame(columns, dtype=float)
