"""Reads what studies and control charts need of each run, again only when its folder changes."""

import logging
import os
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from acquisition.base.errors import NemascopeError
from acquisition.base.stamps import combined_stamp
from acquisition.base.strict import StrictModel
from acquisition.config.acceptance import AcceptanceLimits
from acquisition.config.plate_map import PlateMapEntry
from acquisition.store import events as ev
from acquisition.store.journal import JOURNAL_NAME
from acquisition.store.run_folder import find_run_dir
from analysis.report.chips import ChipData, ChipSummary, ChipWells, read_chip
from analysis.report.control_charts import ChipControls, control_charts, each_chip_once
from analysis.report.findings import statistics_software
from analysis.results.run_results import RunResults
from analysis.results.versions import AnalysisVersion
from analysis.statistics.control_chart import ControlChart
from service.daemon.catalog import Catalog
from service.studies.cache import ResultCache, digest_of

log = logging.getLogger(__name__)

_CHANGES_TO_RESULTS = (
    ev.FieldLanded,
    ev.FieldWithdrawn,
    ev.PlateMapReplaced,
    ev.CultureReplaced,
    ev.Reviewed,
    ev.Decided,
)


class ChipMark(StrictModel):
    """A value that changes with a chip's results, but not with a new release of nemascope."""

    mark: str
    last_changed_unix_s: float


class _StoredChip(StrictModel):
    """A chip's summary and its table of wells, in the form in which they are cached."""

    summary: ChipSummary
    plate_map: tuple[PlateMapEntry, ...]
    wells: list[str]
    columns: dict[str, list[float | None]]


class ChipReader:
    """Reads runs as the chips of a study, and caches what it reads until the run changes."""

    def __init__(self, data_dir: Path, catalog: Catalog, cache: ResultCache) -> None:
        self._data_dir, self._catalog, self._cache = data_dir, catalog, cache
        self.software = str(statistics_software())

    def stamp(self, run_id: str) -> str:
        """Returns a stamp that changes when the journal does, or any analysis gains a field."""
        folder = f"{self._data_dir}{os.sep}{run_id}{os.sep}"  # Path would take most of the time
        paths = [folder + JOURNAL_NAME]
        with suppress(OSError):
            for entry in sorted(os.scandir(folder + "analysis"), key=lambda entry: entry.name):
                paths += [entry.path, f"{entry.path}{os.sep}fields"] * entry.name.isdecimal()
        return combined_stamp(paths)

    def mark(self, run_id: str) -> ChipMark:
        def compute() -> ChipMark:
            results = self._open(run_id)
            events = results.run.journal.whole_history().events
            times = [each.time for each in events if isinstance(each, _CHANGES_TO_RESULTS)]
            mark = f"{len(times)} {results.version} {len(results.analyzed_fields())}"
            if results.model is not None:
                times.append(AnalysisVersion(results.run, results.version).record.created_at)
            latest = max(times, default=results.run.record.created_at)
            return ChipMark(mark=mark, last_changed_unix_s=latest.timestamp())

        return self._cache.get(f"mark {run_id}", self.stamp(run_id), ChipMark, compute)

    def whole(self, run_id: str, number: int, limits: AcceptanceLimits | None) -> ChipData:
        """Reads every worm, as a report needs."""
        return read_chip(self._open(run_id), number, limits)

    def wells(self, run_id: str, number: int, limits: AcceptanceLimits | None) -> ChipWells:
        """Returns a chip's summary and the numeric columns of its wells, from the cache."""

        def compute() -> _StoredChip:
            chip = self.whole(run_id, 1, limits)
            numbers = chip.wells.select_dtypes("number").astype(float)
            return _StoredChip(
                summary=chip.summary,
                plate_map=chip.plate_map,
                wells=chip.wells["well"].tolist(),
                columns={
                    str(name): [None if np.isnan(value) else value for value in column]
                    for name, column in numbers.items()
                },
            )

        key, stamp = f"wells {run_id} {digest_of(limits)}", self.stamp(run_id) + self.software
        stored = self._cache.get(key, stamp, _StoredChip, compute)
        values = np.array(list(stored.columns.values()), dtype=float).T
        wells = pd.DataFrame(values, columns=list(stored.columns)).assign(well=stored.wells)
        summary = stored.summary.model_copy(update={"number": number})
        return ChipWells(summary, stored.plate_map, wells)

    def control_charts(
        self, rig: str | None = None, since: date | None = None, preferred: Collection[str] = ()
    ) -> list[ControlChart]:
        """Charts the completed runs of one rig, or those of each rig separately.

        A chip that was exported and imported again is charted once, as its run in `preferred`.
        """
        self._catalog.rescan_if_changed()
        chips = []
        for run in self._catalog.summaries():
            if run.state != "completed" or (since and run.created_at.astimezone().date() < since):
                continue
            self._cache.check_open()
            try:
                chips.append(self._controls(run.id))
            except NemascopeError as error:
                log.warning("Left out of the control chart: %s", error, extra={"run": run.id})
        chips = each_chip_once(chips, preferred)
        rigs = [rig] if rig else sorted({chip.rig for chip in chips})
        by_rig = ([chip for chip in chips if chip.rig == name] for name in rigs)
        return [chart for own in by_rig for chart in control_charts(own)]

    def _controls(self, run_id: str) -> ChipControls:
        return self._cache.get(
            f"controls {run_id}",
            self.stamp(run_id) + self.software,
            ChipControls,
            lambda: ChipControls.of(self.wells(run_id, 1, None).summary),
        )

    def _open(self, run_id: str) -> RunResults:
        self._cache.check_open()
        return RunResults.open(find_run_dir(self._data_dir, run_id))
