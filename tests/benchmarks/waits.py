"""Whatever else a user waits for, on a small input and a large one. These have no targets."""

import tempfile
from pathlib import Path

import numpy as np
import tifffile

from tests.benchmarks.table import Row, print_rows
from tests.benchmarks.timing import command_s, seconds
from tests.support.analyzed_runs import analyzed_run
from tests.support.daemon import DaemonProcess, eventually
from tests.support.dose_studies import TRIPLICATES, length_um
from tests.support.simulated_traps import held_out_trap

_ROUTES = ("worms.csv", "wells.csv", "curves", "report", "label-queue", "wells/A1/worms")


def _dose_table(folder, doses):
    responses = length_um(doses) * np.random.default_rng(77).normal(1, 0.03, len(doses))
    path = folder / f"{len(doses)}.csv"
    np.savetxt(path, np.c_[doses, responses], "%g", ",", header="dose,response", comments="")
    return path


def _labelled_traps(folder, count):
    (folder := folder / f"traps{count}").mkdir()
    for number in range(count):
        trap = held_out_trap(7000 + number, 0.425)
        tifffile.imwrite(folder / f"{number}.tif", trap.stack, photometric="minisblack")
        tifffile.imwrite(folder / f"{number}.mask.tif", trap.mask.astype(np.uint8))
    return folder


def _pair(what, small_s, large_s):
    return Row(what, f"{small_s:.2f} s; {large_s:.2f} s")


def _command_rows(folder):
    (plate_map := folder / "map.csv").write_text("MeHg (uM),1,2,3\nA,DMSO,1,2\nB,DMSO,1,2\n")
    many_doses = np.repeat(np.linspace(0, 12, 200), 50)
    tables = [_dose_table(folder, doses) for doses in (TRIPLICATES, many_doses)]
    sets = [_labelled_traps(folder, count) for count in (1, 50)]
    images = [[path for path in each.iterdir() if ".mask" not in path.name] for each in sets]
    options = ("--pixel-size-um", 0.425, "--out", folder / "out")
    return [
        Row("`platemap`", f"{command_s('platemap', plate_map):.2f} s"),
        _pair("`stats`, 24 rows; 10,000", *(command_s("stats", table) for table in tables)),
        _pair(
            "`segment`, 1 full-size trap; 50",
            *(command_s("segment", *files, *options) for files in images),
        ),
        _pair("`evaluate`, 1; 50", *(command_s("evaluate", each, *options) for each in sets)),
    ]


def _request_rows(folder):
    """Each is the first request of its kind for a run under way, so nothing is ready made."""
    with DaemonProcess(folder) as daemon:
        eventually(lambda: daemon.get("/health")["worker_device"])
        runs = [
            analyzed_run(daemon.data_dir, doses, 77, fields=5, state="interrupted").run.path.name
            for doses in (TRIPLICATES[:1], TRIPLICATES)
        ]

        def get_s(run_id, route):
            return seconds(lambda: daemon.http.get(f"/runs/{run_id}/{route}").raise_for_status())

        def preflight_s(wells):
            return seconds(lambda: daemon.post("/runs/preflight", {"name": "x", "wells": wells}))

        return [
            _pair("Preflight, 1 well; 24", preflight_s(["A1"]), preflight_s(None)),
            *(
                _pair(f"`GET {route}`, 1 well; 24", *(get_s(run_id, route) for run_id in runs))
                for route in _ROUTES
            ),
        ]


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [*_command_rows(Path(folder)), *_request_rows(Path(folder))]


if __name__ == "__main__":
    print_rows(measure())
