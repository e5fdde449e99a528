"""What limits a report's numbers, for the top of its first page."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from analysis.platemap.reader import compound_key
from analysis.report.chips import ChipData
from analysis.statistics.compounds import DoseSeries, is_vehicle


def notices_for(chips: Sequence[ChipData], series: Sequence[DoseSeries]) -> list[str]:
    """What holds for every chip is said once, without naming them."""
    numbers = defaultdict(list)
    for chip in chips:
        for text in _chip_notices(chip, pooled=len(chips) > 1):
            numbers[text].append(str(chip.summary.number))
    notices = [
        text if len(own) == len(chips) else f"Chip{'s' * (len(own) > 1)} {', '.join(own)}: {text}"
        for text, own in numbers.items()
    ]
    for listed in _sharing(chips, lambda chip: chip.summary.chip_id):
        notices.append(f"Chips {listed} have one chip ID. If they are one chip, keep only one run.")
    for listed in _sharing(chips, lambda chip: tuple(chip.worms["length_um"].dropna())):
        notices.append(f"Chips {listed} hold identical measurements, so they are not replicates.")
    names = [compound_key(each.compound) for each in series]
    for name in {each.compound for each in series if names.count(compound_key(each.compound)) > 1}:
        notices.append(f"{name} has units that cannot be converted. Each is analysed by itself.")
    return notices


def _chip_notices(chip: ChipData, pooled: bool) -> Iterator[str]:
    summary = chip.summary
    if summary.simulated:
        yield "Simulated run. These are not measurements of real worms."
    if not summary.is_complete:
        state = "" if summary.state in ("analyzing", "completed") else f" ({summary.state})"
        yield (
            f"Not completed{state}: {summary.fields_analyzed} of {summary.fields_planned} "
            "fields were analysed."
        )
    if summary.model and summary.rig not in summary.model.evaluated_on_rigs:
        yield (
            f"The model {summary.model.name} has not been evaluated on labels from the rig "
            f"{summary.rig}."
        )
    if not summary.traps["measured"]:
        yield "No whole worm was measured."
        return
    measured = chip.wells[chip.wells["measured"] > 0]
    if not chip.plate_map:
        yield "There is no plate map, so no dose response. Add one to the run to get it."
    elif not is_vehicle(measured).any():
        outcome = "It is left out wherever another chip has one" if pooled else "There is no LOAEL"
        yield f"No vehicle well was measured. {outcome}."
    if chip.plate_map and len(unmapped := measured["well"][measured["role"].isna()]):
        yield f"Measured, but not on the plate map and so in no curve: {', '.join(unmapped)}."
    for check in summary.acceptance.checks:
        if check.outcome in ("fail", "warning"):
            yield f"{check.name} ({check.outcome}). {check.detail}"


def _sharing(chips: Sequence[ChipData], key: Callable[[ChipData], object]) -> list[str]:
    numbers = defaultdict(list)
    for chip in chips:
        numbers[key(chip)].append(str(chip.summary.number))
    return [", ".join(own) for shared, own in numbers.items() if shared and len(own) > 1]
