"""Writes a report's files."""

from collections.abc import Sequence
from pathlib import Path

from acquisition.errors import InputError
from acquisition.store.durable import storing, write_file
from analysis.report.chips import ChipData, read_chip
from analysis.report.findings import find
from analysis.report.page import render_page
from analysis.report.tables import report_tables
from analysis.results.csv_text import csv_text
from analysis.results.run_results import RunResults

REPORT_NAME = "report.html"


def write_chip_report(results: RunResults) -> Path:
    """Into the analysis's own folder. Returns the page."""
    return _write([read_chip(results, 1)], results.folder)


def write_study(run_dirs: Sequence[Path | str], out_dir: Path | str) -> Path:
    """Pools the latest analysis of each run. Returns the page."""
    chips = [read_chip(RunResults.open(path), n) for n, path in enumerate(run_dirs, start=1)]
    _check_poolable(chips)
    if any((folder / "run.json").exists() for folder in Path(out_dir).resolve().parents[:2]):
        raise InputError(
            "bad_folder", f"{out_dir} is inside a run's own record.", "Choose another folder."
        )
    return _write(chips, Path(out_dir))


def _check_poolable(chips: Sequence[ChipData]) -> None:
    if not chips:
        raise InputError("no_runs", "A study needs at least one run.")
    first, seen = chips[0].summary, set()
    for chip in chips:
        own = chip.summary
        if own.run_id in seen:
            raise InputError(
                "repeated_run", f"Run {own.run_id} is given twice.", "Give each chip once."
            )
        seen.add(own.run_id)
        if own.model is None or first.model is None:
            raise InputError(
                "not_analyzed",
                f"Run {own.run_id} has not been analysed.",
                "Run `nemascope analyze` on it first.",
            )
        if not chip.plate_map:
            raise InputError(
                "no_plate_map", f"Run {own.run_id} has no plate map.", "Add one, or leave it out."
            )
        if own.model.sha256 != first.model.sha256:
            raise InputError(
                "mixed_models",
                f"Run {own.run_id} was measured by the model {own.model.name} "
                f"({own.model.sha256[:12]}), and run {first.run_id} by {first.model.name} "
                f"({first.model.sha256[:12]}).",
                "Run `nemascope analyze` on them with one model.",
            )
        if own.simulated != first.simulated:
            raise InputError(
                "simulated_with_real",
                f"Run {(own if own.simulated else first).run_id} is simulated, but not all are.",
                "Leave it out.",
            )


def _write(chips: Sequence[ChipData], folder: Path) -> Path:
    findings = find(chips)
    files = {name: csv_text(table) for name, table in report_tables(findings).items()}
    for name in ("estimates.csv", "prism.csv"):
        files[name] = "\ufeff" + files[name]  # without it Excel garbles µ
    files["summary.json"] = findings.summary.model_dump_json(indent=1)
    files[REPORT_NAME] = render_page(findings)  # last, so that its tables are there when it is
    with storing(folder):
        for name, text in files.items():
            write_file(folder / name, text)
    return folder / REPORT_NAME
