"""`nemascope demo` as a new user runs it: time, memory and disk."""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.benchmarks.table import Row, print_rows
from tests.support.daemon import NEMASCOPE


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        started_s, peak_bytes = time.perf_counter(), 0
        demo = psutil.Popen([*NEMASCOPE, "demo", "--data", folder], stdout=subprocess.DEVNULL)
        while demo.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [demo, *demo.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in family))
            time.sleep(0.2)
        taken_s = time.perf_counter() - started_s
        assert demo.returncode == 0
        disk_bytes = sum(path.stat().st_size for path in Path(folder).rglob("*"))
    return [
        Row(
            "`nemascope demo`, 24 wells",
            f"{taken_s:.0f} s, {peak_bytes / 1e9:.1f} GB memory, {disk_bytes / 1e9:.1f} GB disk",
            "2 min, 3 GB",
            taken_s <= 120 and max(peak_bytes, disk_bytes) <= 3e9,
        )
    ]


if __name__ == "__main__":
    print_rows(measure())
