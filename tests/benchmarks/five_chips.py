"""Five simulated chips, from REST request to pooled report, against the simulator's true EC10.

python -m tests.benchmarks.five_chips [FIELDS_PER_WELL]
"""

import sys
import tempfile
import time

from acquisition.simulator.dosing import EC10_MICROMOLAR, demo_plate_map
from service.client import is_at_rest
from tests.benchmarks.table import Row, print_rows
from tests.support.daemon import DaemonProcess, eventually, write_rig
from tests.support.runs import CHIP


def measure(fields_per_well=2) -> list[Row]:
    protocol = {"fields_per_well": fields_per_well, "z_stack": {"slices": 5}, "gfp": {}}
    plate_map = [entry.model_dump() for entry in demo_plate_map(CHIP)]
    with (
        tempfile.TemporaryDirectory() as folder,
        DaemonProcess(folder, write_rig(folder, "simulator.seed = 5200")) as daemon,
    ):
        run_ids = []
        for _ in range(5):
            run_ids.append(daemon.start_run(wells=None, protocol=protocol, plate_map=plate_map))
            path = f"/runs/{run_ids[-1]}"
            eventually(lambda path=path: is_at_rest(daemon.get(path)), timeout_s=900, every_s=0.5)
        started_s = time.perf_counter()
        study = daemon.post("/studies", {"runs": run_ids})
        study_s = time.perf_counter() - started_s
        [compound] = daemon.get(f"/studies/{study['id']}/summary.json")["compounds"]
    ec10 = compound["endpoints"]["length_um"]["ec10"]
    error, (low, high) = ec10["estimate"] / EC10_MICROMOLAR - 1, ec10["ci95"]
    return [
        Row(
            f"Length EC10 of five `sim-small` chips, {fields_per_well} fields a well",
            f"{ec10['estimate']:.2f} µM ({low:.2f} to {high:.2f}), {error:+.1%}",
            "10 %",
            abs(error) <= 0.1,
            f"true {EC10_MICROMOLAR:.2f} µM",
        ),
        Row("Their pooled report, over REST", f"{study_s:.1f} s", "5 s", study_s <= 5),
    ]


if __name__ == "__main__":
    print_rows(measure(*map(int, sys.argv[1:])))
