"""Computes a draft study's results from its chips as they are now, reusing all that it can."""

from collections.abc import Sequence
from typing import TypeVar

import pandas as pd

from acquisition.base.errors import ConflictError, NotFoundError
from acquisition.base.strict import StrictModel
from acquisition.config.culture import Culture
from analysis.platemap.identity import LookAlike, look_alikes, mapped_compounds
from analysis.report.chips import ChipWells
from analysis.report.control_charts import history_checks
from analysis.report.findings import Findings, find, pool
from analysis.report.pooling import check_poolable
from analysis.report.study_header import StudyHeader
from analysis.statistics.acceptance import Check
from analysis.statistics.benchmark_doses import BenchmarkTask, benchmark_tasks
from analysis.statistics.compounds import CompoundResult, DoseSeries
from analysis.statistics.ranking import RankedCompound
from service.records.studies import StudyRecord
from service.studies.cache import ResultCache, digest_of
from service.studies.chips import ChipReader

Chip = TypeVar("Chip", bound=ChipWells)


class StudyChip(StrictModel):
    """One chip of a study, with the acceptance checks that it failed."""

    run_id: str
    name: str
    chip_id: str | None
    culture: Culture
    failed_checks: list[Check]
    counts: bool
    """Whether it enters the estimates: it passed, or a person included it."""


class StudyResults(StrictModel):
    """A study's ranking of its compounds, and the chips that it rests on."""

    fingerprint: str
    """It changes with anything that would change the report."""
    ranking: list[RankedCompound]
    chips: list[StudyChip]
    look_alikes: list[LookAlike]


class Computed(StrictModel):
    """The results, with what the benchmark doses are to be computed from."""

    results: StudyResults
    tasks: list[BenchmarkTask]
    marks: dict[str, str]
    checks: dict[str, Check]


class Calculator:
    """Pools a study's chips, and fits again only the compounds whose wells have changed."""

    def __init__(self, chips: ChipReader, cache: ResultCache) -> None:
        self._chips, self._cache = chips, cache

    def current(self, study: StudyRecord) -> Computed:
        checks = self._history_checks(study)
        stamps = [self._chips.stamp(run_id) for run_id in study.runs]
        settings = digest_of(study.runs, study.limits, checks, self._chips.software)
        computed = self._cache.get(
            f"study {study.id} results",
            digest_of(settings, stamps),
            Computed,
            lambda: self._compute(study, settings, checks),
        )
        # Every edit is on the audit trail, which the report shows, but few need new estimates.
        fingerprint = digest_of(computed.results.fingerprint, len(study.audit))
        results = computed.results.model_copy(update={"fingerprint": fingerprint})
        return computed.model_copy(update={"results": results})

    def findings(self, study: StudyRecord, computed: Computed, header: StudyHeader) -> Findings:
        """Reads every worm again, for a report, but takes the estimates from the cache."""
        chips = [
            self._chips.whole(run_id, number, study.limits)
            for number, run_id in enumerate(study.runs, 1)
        ]
        judged = _judged(chips, computed.checks)
        return find(judged, header, lambda series: self._analyze(study, series))

    def poolable_chips(self, study: StudyRecord) -> list[ChipWells]:
        """Raises an error that names the chip if the runs cannot be pooled."""
        chips = [
            self._chips.wells(run_id, number, study.limits)
            for number, run_id in enumerate(study.runs, 1)
        ]
        check_poolable(chips)
        return chips

    def marks(self, study: StudyRecord) -> dict[str, str]:
        return {run_id: self._chips.mark(run_id).mark for run_id in study.runs}

    def _compute(self, study: StudyRecord, settings: str, checks: dict[str, Check]) -> Computed:
        try:
            marks = self.marks(study)  # first, so that a change during the reading shows later
            chips = _judged(self.poolable_chips(study), checks)
        except NotFoundError as error:
            raise ConflictError(
                "chip_missing",
                f"The study cannot follow its chips. {error.message}",
                "Restore that run to the data folder, or remove it from the study.",
            ) from error
        pooled = pool(chips, True, lambda series: self._analyze(study, series))
        pairs = zip(pooled.series, pooled.compounds, strict=True)
        ends = [chip.summary.is_complete for chip in chips]
        results = StudyResults(
            fingerprint=digest_of(settings, marks, ends),
            ranking=pooled.ranking,
            chips=[_describe(chip) for chip in chips],
            look_alikes=look_alikes(c for chip in chips for c in mapped_compounds(chip.plate_map)),
        )
        tasks = [task for pair in pairs for task in benchmark_tasks(*pair)]
        return Computed(results=results, tasks=tasks, marks=marks, checks=checks)

    def _analyze(self, study: StudyRecord, series: DoseSeries) -> CompoundResult:
        """Analyses one compound, through the cache.

        The stamp leaves out the chips' numbers, which shift when another chip is removed.
        """
        about, wells = series.about, series.wells
        order, batches = (pd.factorize(wells[name])[0] for name in ("chip", "batch"))
        measures = [f"{e.column}_{part}" for e in series.endpoints for part in ("mean", "n")]
        values = wells[["dose", "block", "traps_imaged", *measures]].to_numpy(float).tolist()
        names = (about.compound, about.strain, about.solvent, about.unit, about.details)
        declared = [each.model_dump_json() for each in series.endpoints]
        groups = (order.tolist(), batches.tolist(), [series.light.get(n) for n in series.chips])
        stamp = digest_of(names, declared, groups, values, self._chips.software)
        key = f"study {study.id} compound {about.label}"
        result = self._cache.get(key, stamp, CompoundResult, series.analyze)
        by_chip = dict(zip(series.chips, result.length_ec10_by_chip.values(), strict=False))
        return result.model_copy(update={"length_ec10_by_chip": by_chip})

    def _history_checks(self, study: StudyRecord) -> dict[str, Check]:
        if not study.judge_by_history:
            return {}
        return history_checks(self._chips.control_charts(preferred=set(study.runs)), study.runs)


def _judged(chips: Sequence[Chip], checks: dict[str, Check]) -> list[Chip]:
    return [chip.with_check(checks[chip.summary.run_id]) if checks else chip for chip in chips]


def _describe(chip: ChipWells) -> StudyChip:
    own = chip.summary
    return StudyChip(
        run_id=own.run_id,
        name=own.name,
        chip_id=own.chip_id,
        culture=own.culture,
        failed_checks=[check for check in own.acceptance.checks if check.outcome == "fail"],
        counts=own.counts,
    )
