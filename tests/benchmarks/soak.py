"""Many small runs in one daemon: memory, threads and handles must stay flat.

python -m tests.benchmarks.soak [RUNS]
"""

import sys
import tempfile
from statistics import median

from tests.benchmarks.table import Row, print_rows
from tests.support.daemon import DaemonProcess

# From the second fifth of the runs, once thread pools and caches have filled, to the last.
_ALLOWED_GROWTH = {"MB": 25, "threads": 2, "handles": 2}


def _usage(process):
    handles = process.num_handles() if sys.platform == "win32" else process.num_fds()
    return {
        "MB": process.memory_info().rss / 1e6,
        "threads": process.num_threads(),
        "handles": handles,
    }


def measure(runs=100) -> list[Row]:
    samples = []
    with tempfile.TemporaryDirectory() as folder, DaemonProcess(folder) as daemon:
        processes = daemon.processes()  # a restart would hide a leak, and makes these raise
        for _ in range(runs):
            run = daemon.wait_for_rest(daemon.start_run(wells=["A1", "B2"]))
            assert (run["state"], run["report"]) == ("completed", "ready"), run
            for download in ("report", "worms.csv", "wells", "journal", "pressure"):
                daemon.http.get(f"/runs/{run['id']}/{download}").raise_for_status()
            samples.append({name: _usage(process) for name, process in processes.items()})
    fifth, rows = runs // 5, []
    for name in processes:
        early, late = (
            {unit: median(sample[name][unit] for sample in part) for unit in _ALLOWED_GROWTH}
            for part in (samples[fifth : 2 * fifth], samples[-fifth:])
        )
        rows.append(
            Row(
                f"{runs} small runs, {name} process: second fifth to last fifth",
                ", ".join(f"{early[unit]:.0f} to {late[unit]:.0f} {unit}" for unit in early),
                "at most " + ", ".join(f"+{most} {unit}" for unit, most in _ALLOWED_GROWTH.items()),
                all(late[unit] - early[unit] <= most for unit, most in _ALLOWED_GROWTH.items()),
            )
        )
    return rows


if __name__ == "__main__":
    print_rows(measure(*map(int, sys.argv[1:])))
