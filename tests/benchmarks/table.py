"""The rows that benchmarks report, and how they are printed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None
    baseline: str = ""


def print_rows(rows):
    verdicts = {True: "met", False: "MISSED", None: ""}
    print("| What | Measured | Baseline | Target | |\n|---|---|---|---|---|")
    for row in rows:
        cells = [row.what, row.measured, row.baseline, row.target, verdicts[row.met]]
        print(f"| {' | '.join(cells)} |", flush=True)
