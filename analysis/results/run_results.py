"""Reads one analysis of a run, with the changes that people have made in review."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from acquisition.base.errors import NotFoundError
from acquisition.config.channels import Channel
from acquisition.store.records import FieldKey, Pixels
from acquisition.store.run_folder import RunFolder
from analysis.endpoints import Endpoint
from analysis.measurement.masks import Mask, outline_of
from analysis.measurement.previews import outlined_png
from analysis.measurement.trap import TrapRecord
from analysis.network.model_file import ModelInfo, TrapClass
from analysis.results.corrections import store_correction
from analysis.results.decisions import read_decisions
from analysis.results.digests import field_digests
from analysis.results.field_result import FieldResult
from analysis.results.label_image import paint_labels
from analysis.results.method import Method
from analysis.results.review import (
    Review,
    read_review,
    record_change,
    result_in_force,
    worm_id,
)
from analysis.results.versions import AnalysisVersion, version_numbers
from analysis.results.worm_table import TrapRow, control_thresholds, worm_table


class RunResults:
    """Reads and reviews one analysis of a run.

    Every call looks at the folder afresh, so it can be polled while fields are being stored.
    """

    def __init__(self, version: AnalysisVersion) -> None:
        self._version = version
        self.run = version.run
        self.version = version.number
        self.folder = version.folder

    @classmethod
    def open(cls, run_dir: Path | str, version: int | None = None) -> Self:
        """Opens that analysis, or by default the one in force, even if it has yet to begin."""
        run = RunFolder(Path(run_dir))
        if version is None:
            return cls(AnalysisVersion.in_force(run))
        if version not in (numbers := version_numbers(run)):
            raise NotFoundError(
                "unknown_analysis",
                f"Run {run.record.id} has no analysis {version}.",
                f"It has: {', '.join(map(str, numbers)) or 'none'}.",
            )
        return cls(AnalysisVersion(run, version))

    @property
    def model(self) -> ModelInfo | None:
        """The model of this analysis, or None until the analysis has begun."""
        return self._version.record.model if self.version in self.versions() else None

    @property
    def method(self) -> Method:
        """How its worms were measured, or will be if the analysis has not begun."""
        begun = self.version in self.versions()
        return self._version.record.method if begun else Method.current(self.run)

    @property
    def endpoints(self) -> tuple[Endpoint, ...]:
        return self.method.endpoints

    def versions(self) -> list[int]:
        return version_numbers(self.run)

    def analyzed_fields(self) -> list[FieldKey]:
        return list(self._version.field_states().analyzed)

    def failed_fields(self) -> dict[FieldKey, str]:
        failed = self._version.field_states().failed.items()
        return {key: why for key, digest in failed if (why := self._version.failure(key, digest))}

    def worms(self) -> pd.DataFrame:
        """Returns a row for each trap of the analysed or failed fields. NaN means not measured."""
        rows, model = self._rows(), self.model
        evaluated = model is not None and self.run.record.rig_name in model.evaluated_on_rigs
        return worm_table(rows, self.endpoints, self._thresholds(rows)).assign(
            model=model.name if model else "", model_evaluated_on_rig=evaluated
        )

    def granule_thresholds(self) -> dict[Channel, int]:
        """Returns each channel's threshold in counts, from the vehicle wells' worms so far."""
        return self._thresholds(self._rows())

    def field_result(self, well: str, field: int) -> FieldResult:
        """Returns a field's result as the model left it, with no corrections."""
        key = FieldKey(well, field)
        digest = field_digests(self.run, only=key).get(key)
        if digest is None or not (folder := self._version.result_folder(key, digest)).is_dir():
            raise NotFoundError("not_analyzed", f"There is no result for field {key}.")
        return FieldResult.open(folder)

    def trap(self, well: str, field: int, trap: int) -> TrapRecord:
        """Returns the trap's record as it counts now, corrections included."""
        return self._in_force(well, field, trap).trap(trap)

    def mask(self, well: str, field: int, trap: int) -> Mask | None:
        """Returns the worm's mask in the trap's crop, corrections included."""
        return self._in_force(well, field, trap).mask(trap)

    def profiles(self, well: str, field: int, trap: int) -> dict[str, NDArray[np.float64]]:
        """Returns a whole worm's width and fluorescence along its body, from the nose on."""
        return self._in_force(well, field, trap).profiles(trap)

    def field_labels(self, well: str, field: int) -> Pixels:
        """Returns a picture of the field in which a worm's pixels hold its trap's number plus 1."""
        result, review = self.field_result(well, field), read_review(self.run)
        sources = {
            r.trap: result_in_force(self.run, result, r.trap, review) for r in result.record.traps
        }
        traps = ((source.trap(trap), source.mask(trap)) for trap, source in sources.items())
        return paint_labels(result.record.traps[0].crop.image_shape, traps)

    def outline(
        self, well: str, field: int, trap: int, *, in_field: bool = False
    ) -> list[tuple[float, float]]:
        """Returns the outline's (x, y) in the crop or in the field. It is empty without a mask."""
        source = self._in_force(well, field, trap)
        mask = source.mask(trap)
        points: NDArray[np.float64] = np.empty((0, 2)) if mask is None else outline_of(mask)
        if in_field:
            points = source.trap(trap).crop.to_image(points - 0.5) + 0.5
        return [(x, y) for x, y in points.round(2).tolist()]

    def thumbnail_png(self, well: str, field: int, trap: int) -> bytes:
        preview = self.field_result(well, field).preview(trap)
        if preview is None:
            raise NotFoundError("unknown_trap", f"Field {well}-{field} does not show trap {trap}.")
        return outlined_png(preview, self.mask(well, field, trap))

    def exclude(self, well: str, field: int, trap: int, actor: str, reason: str) -> None:
        record_change(self.run, self.field_result(well, field), trap, "exclude", actor, reason)

    def restore(self, well: str, field: int, trap: int, actor: str, reason: str = "") -> None:
        record_change(self.run, self.field_result(well, field), trap, "restore", actor, reason)

    def accept(self, well: str, field: int, trap: int, actor: str, reason: str = "") -> None:
        """Lets a worm's measures count although a flag casts doubt on them."""
        record_change(self.run, self.field_result(well, field), trap, "accept", actor, reason)

    def correct(
        self,
        well: str,
        field: int,
        trap: int,
        trap_class: TrapClass,
        mask: Mask | None,
        actor: str,
        reason: str = "",
        replaces: str | None = None,
    ) -> None:
        """Replaces the model's class and mask, and measures the worm again.

        Another person's correction is replaced only if `replaces` names it.
        """
        result = self.field_result(well, field)
        store = partial(store_correction, self._version, result, trap, trap_class, mask)
        record_change(
            self.run, result, trap, "correct", actor, reason, replaces=replaces, store=store
        )

    def withdraw_correction(
        self,
        well: str,
        field: int,
        trap: int,
        actor: str,
        reason: str = "",
        replaces: str | None = None,
    ) -> None:
        """Brings the model's class and mask back into force."""
        result = self.field_result(well, field)
        record_change(self.run, result, trap, "withdraw", actor, reason, replaces=replaces)

    def _in_force(self, well: str, field: int, trap: int) -> FieldResult:
        return result_in_force(
            self.run, self.field_result(well, field), trap, read_review(self.run)
        )

    def _thresholds(self, rows: list[TrapRow]) -> dict[Channel, int]:
        vehicle = {entry.well for entry in self.run.plate_map() or () if entry.is_vehicle}
        return control_thresholds(rows, vehicle)

    def _rows(self) -> list[TrapRow]:
        states, review = self._version.field_states(), read_review(self.run)
        chip = self.run.record.chip
        rows = [
            TrapRow(key, trap, ["analysis_failed"])
            for key in states.failed
            # An imported well can have more fields than the chip file says.
            for trap in range(max(chip.traps_in_field(key.field), 0) or chip.traps_per_field)
        ]
        for key, digest in states.analyzed.items():
            result = FieldResult.open(self._version.result_folder(key, digest))
            rows += (_row(self.run, result, each.trap, review) for each in result.record.traps)
        excluded_wells = read_decisions(self.run).excluded_wells
        for index, row in enumerate(rows):
            if (decision := excluded_wells.get(row.key.well)) and row.excluded_by is None:
                rows[index] = replace(
                    row, excluded_by=decision.actor, exclusion_reason=decision.reason
                )
        return sorted(rows, key=lambda row: row.key.plate_order)


def _row(run: RunFolder, result: FieldResult, trap: int, review: Review) -> TrapRow:
    worm, source = worm_id(result, trap), result_in_force(run, result, trap, review)
    record, exclusion = source.trap(trap), review.exclusions.get(worm)
    return TrapRow(
        key=worm[0],
        trap=trap,
        flags=(*record.flags, *result.record.field_flags),
        record=record,
        histograms=source.histograms.get(trap, {}),
        excluded_by=exclusion.actor if exclusion else None,
        exclusion_reason=exclusion.reason if exclusion else None,
        accepted_by=acceptance.actor if (acceptance := review.acceptances.get(worm)) else None,
    )
