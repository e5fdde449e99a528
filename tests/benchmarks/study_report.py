"""How long reports take on full chips: 24 wells, 960 traps, seven endpoints."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from analysis.report import provisional_curves, write_chip_report
from tests.benchmarks.table import Row, print_rows
from tests.support.analyzed_runs import analyzed_run
from tests.support.dose_studies import TRIPLICATES


def timed(what, action, limit_s=None):
    def cpu_s():
        return sum(psutil.Process().cpu_times()[:4])

    cpu_before, before = cpu_s(), time.perf_counter()
    action()
    wall_s = time.perf_counter() - before
    measured = f"{wall_s:.2f} s ({cpu_s() - cpu_before:.2f} CPU-s)"
    return (
        Row(what, measured, f"{limit_s} s", wall_s <= limit_s) if limit_s else Row(what, measured)
    )


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        chips = [analyzed_run(Path(folder), TRIPLICATES, seed, fields=5) for seed in range(5)]
        command = [sys.executable, "-c", "from service.cli.main import main; main()", "study"]
        command += [*(chip.run.path for chip in chips), "--out", Path(folder) / "study"]
        write_chip_report(chips[0])
        return [
            timed(
                "`nemascope study` on five chips, with start-up",
                lambda: subprocess.run(command, check=True, capture_output=True),
                5,
            ),
            timed("One chip's report, warm", lambda: write_chip_report(chips[1]), 2),
            timed("The live dose curve", lambda: provisional_curves(chips[1])),
        ]


if __name__ == "__main__":
    print_rows(measure())
