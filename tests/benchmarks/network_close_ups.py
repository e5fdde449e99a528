"""The shipped model on close-ups computed by wave optics, a renderer that it never learnt from."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from analysis.network.model_file import SHIPPED_WEIGHTS
from analysis.training.evaluation.evaluate import evaluate
from analysis.training.label_sources import LabelSources
from tests.benchmarks.network_real_worms import accuracy_rows, threshold_scores, write_traps
from tests.benchmarks.table import Row, print_rows
from tests.support.real_worms import PIXEL_UM
from tests.support.worm_phantom import close_up

WORMS = 100


def measure() -> list[Row]:
    with ThreadPoolExecutor(2) as pool:
        traps = list(pool.map(close_up, range(WORMS)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "traps"
        write_traps(folder, dict(enumerate(traps)))
        summary = evaluate(LabelSources((folder,), PIXEL_UM), [SHIPPED_WEIGHTS]).summary
    title = f"Network, {WORMS} wave-optics close-ups"
    return accuracy_rows(title, summary.models[0], 0.9, *threshold_scores(traps, traps))


if __name__ == "__main__":
    print_rows(measure())
