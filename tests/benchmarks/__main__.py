"""Prints the table of figures: `python -m tests.benchmarks [NAME...]`. Use a quiet machine."""

import subprocess
import sys
from pathlib import Path


def main(names):
    every = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    failed = []
    for name in names or [name for name in every if name != "table"]:
        print(f"\n### {name}\n", flush=True)
        # A process each, so that none inherits another's caches, threads or memory.
        if subprocess.run([sys.executable, "-m", f"{__package__}.{name}"]).returncode:
            failed.append(name)
    return f"Failed to run: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
