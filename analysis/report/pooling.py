"""Refuses sets of chips whose measurements cannot be pooled, and names the chip at fault."""

from collections.abc import Sequence
from datetime import datetime

from acquisition.base.errors import InputError
from analysis.report.chips import ChipSummary, ChipWells


def check_poolable(chips: Sequence[ChipWells]) -> None:
    if not chips:
        raise InputError("no_runs", "A study needs at least one run.")
    first, seen = chips[0].summary, set()
    versions: dict[str, tuple[ChipSummary, int]] = {}
    imagings: dict[tuple[str, datetime], ChipSummary] = {}
    for chip in chips:
        own = chip.summary
        if own.run_id in seen:
            raise InputError(
                "repeated_run", f"The chip {_named(own)} is given twice.", "Give each chip once."
            )
        seen.add(own.run_id)
        # An import of an export has a new id, but keeps the rig and the moment of its imaging.
        twin = imagings.setdefault((own.rig, own.imaged_at), own) if own.imaged_at else own
        if twin is not own and (own.imported or twin.imported):
            raise InputError(
                "repeated_run",
                f"{_named(twin)} and {_named(own)} are the same chip, exported and imported again.",
                "Leave one of them out.",
            )
        if own.model is None or first.model is None:
            raise InputError(
                "not_analyzed",
                f"The chip {_named(own)} has not been analysed.",
                "Run `nemascope analyze` on it first.",
            )
        if not chip.plate_map:
            raise InputError(
                "no_plate_map",
                f"The chip {_named(own)} has no plate map.",
                "Add one, or leave the chip out.",
            )
        if own.model.sha256 != first.model.sha256:
            raise InputError(
                "mixed_models",
                f"The chip {_named(own)} was measured by the model {own.model.name} "
                f"({own.model.sha256[:12]}), and {_named(first)} by {first.model.name} "
                f"({first.model.sha256[:12]}).",
                "Run `nemascope analyze` on them with one model.",
            )
        if own.method.outline_version != first.method.outline_version:
            raise InputError(
                "mixed_outlines",
                f"The chips {_named(own)} and {_named(first)} were analysed by releases that "
                "draw outlines differently.",
                "Run `nemascope analyze` on them again.",
            )
        for each in chip.endpoints:
            other, version = versions.setdefault(each.column, (own, each.version))
            if version != each.version:
                raise InputError(
                    "mixed_endpoints",
                    f"The chip {_named(own)} was measured with version {each.version} of the "
                    f"endpoint {each.column}, and {_named(other)} with version {version}.",
                    "Run `nemascope analyze` on them again.",
                )
        if own.simulated != first.simulated:
            raise InputError(
                "simulated_with_real",
                f"The chip {_named(own if own.simulated else first)} is simulated, but not all "
                "the chips are.",
                "Leave it out.",
            )


def _named(chip: ChipSummary) -> str:
    return f'"{chip.name}" (run {chip.run_id})'
