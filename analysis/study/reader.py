"""Opens a study from a notebook or a script. Its tables are data frames."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from acquisition.base.errors import NotFoundError, StoreError
from analysis.report.findings import Summary
from analysis.report.study_tables import StudySettings, study_tables
from analysis.report.tables import report_tables
from analysis.report.writing import find_study
from analysis.results.study_names import MANIFEST_NAME, SETTINGS_NAME
from analysis.study.files import StudyFiles
from analysis.study.package import check_package
from analysis.study.tables import read_table

_TABLES = ("traps", "wells", "compounds", "estimates", "ranking", "audit", "benchmark_doses")


class Study:
    """Gives the tables that lie beside a study's report, and its `summary.json` as `summary`."""

    def __init__(self, summary: Summary, tables: dict[str, pd.DataFrame]) -> None:
        self.summary, self._tables = summary, tables

    def __repr__(self) -> str:
        chips, compounds = len(self.summary.chips), len(self.summary.compounds)
        return f"<Study of {chips} runs and {compounds} compounds>"

    def worms(self) -> pd.DataFrame:
        return self._table("traps")

    def wells(self) -> pd.DataFrame:
        return self._table("wells")

    def compounds(self) -> pd.DataFrame:
        return self._table("compounds")

    def estimates(self) -> pd.DataFrame:
        return self._table("estimates")

    def ranking(self) -> pd.DataFrame:
        return self._table("ranking")

    def audit_trail(self) -> pd.DataFrame:
        return self._table("audit")

    def benchmark_doses(self) -> pd.DataFrame:
        """Returns the benchmark doses, which only a study that was written with them has."""
        return self._table("benchmark_doses")

    def _table(self, name: str) -> pd.DataFrame:
        if (table := self._tables.get(f"{name}.csv")) is None:
            raise NotFoundError("no_table", f"This study has no table {name}.csv.")
        return table.copy()


def open_study(source: Sequence[Path | str] | Path | str) -> Study:
    """Pools a list of run folders, or opens one written study: its folder or its zip file."""
    if isinstance(source, Path | str):
        return _open_written(StudyFiles(Path(source).expanduser()))
    findings = find_study([Path(each).expanduser() for each in source])
    return Study(findings.summary, report_tables(findings) | study_tables(findings.summary))


def _open_written(files: StudyFiles) -> Study:
    summary = files.read_record("summary.json", Summary)
    chips = files.read_record(SETTINGS_NAME, StudySettings).chips
    of_wells = {heading for chip in chips for well in chip.plate_map for heading in well.details}
    of_compounds = {heading for each in summary.compounds for heading in each.details}
    details = {"wells.csv": of_wells, "compounds.csv": of_compounds, "estimates.csv": of_compounds}
    wanted, present = {f"{table}.csv" for table in _TABLES}, set(files.names())
    tables = {n: read_table(n, files.read(n), details.get(n, ())) for n in wanted & present}
    if MANIFEST_NAME in present or (summary.study and summary.study.approval):
        _require_as_approved(files.path, {"summary.json", SETTINGS_NAME, *wanted})
    return Study(summary, tables)


def _require_as_approved(path: Path, names: set[str]) -> None:
    """Checks the files that were read, so that a notebook may be saved beside them."""
    if problems := check_package(path, only=names).problems:
        raise StoreError(
            "record_damaged",
            f"{path} is not the study that was approved. {' '.join(problems)}",
            "Download or unpack its package again.",
        )
