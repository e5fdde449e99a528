"""What the benchmarks time things with, and on."""

import subprocess
import time
from contextlib import contextmanager
from statistics import median

from tests.support.daemon import NEMASCOPE, DaemonProcess, eventually, write_rig


def seconds(action, clock=time.perf_counter):
    started_s = clock()
    action()
    return clock() - started_s


def command_s(*arguments, repeats=1):
    """Of `nemascope`, start-up included."""

    def run():
        subprocess.run([*NEMASCOPE, *map(str, arguments)], check=True, capture_output=True)

    return median(seconds(run) for _ in range(repeats))


@contextmanager
def real_time_daemon(folder, settings="", cycles=12):
    """On `sim`, with its worker ready. Only loading, which is never timed, is cut short."""
    loading = f"pressure = {{ cycles = {cycles}, on_s = 1, off_s = 0.4 }}\n"
    with DaemonProcess(folder, write_rig(folder, loading + settings, base="sim")) as daemon:
        eventually(lambda: daemon.get("/health")["worker_device"])
        yield daemon
