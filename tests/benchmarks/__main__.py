"""Prints every figure of docs/figures.md, or those named: `python -m tests.benchmarks [NAME...]`.

Use a quiet machine. On 2 cores the whole takes two hours with AVX2, and less with AVX-512.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

UNTIMED = [
    *("kills", "first_day", "hazards", "five_chips", "campaign", "soak", "first_real_worms"),
    *("alignment", "finding_traps"),
]
"""These check accuracy and endurance, so they may share the cores. The longest come first."""
TIMED = [
    *("chip", "analyze", "writer", "polling", "console", "cancel", "demo", "before_venting"),
    *("transfer", "study_report", "waits", "tenfold", "large_study"),
]


def _run(name):
    """In a process of its own, so that none inherits another's caches, threads or memory."""
    started_s, command = time.monotonic(), [sys.executable, "-m", f"{__package__}.{name}"]
    ended = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return name, ended, (time.monotonic() - started_s) / 60


def _outcomes(names):
    with ThreadPoolExecutor(os.cpu_count() + 1) as pool:  # each also waits for the disk
        shared = [pool.submit(_run, name) for name in names if name in UNTIMED]
        yield from (each.result() for each in as_completed(shared))
    yield from (_run(name) for name in names if name not in UNTIMED)


def main(names):
    failed = []
    for name, ended, minutes in _outcomes(names or UNTIMED + TIMED):
        print(f"\n### {name} ({minutes:.1f} min)\n\n{ended.stdout}", end="", flush=True)
        if ended.returncode:
            failed.append(name)
    return f"Failed to run: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
