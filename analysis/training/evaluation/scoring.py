"""Scores one model's answer for one labelled trap."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.endpoints.measuring import measure_trap
from analysis.labels.reader import LabelledTrap
from analysis.measurement.masks import Mask
from analysis.measurement.prediction import find_body
from analysis.measurement.previews import make_preview
from analysis.measurement.trap import MeasuredTrap, TrapRecord
from analysis.measurement.worm import Worm
from analysis.network.segmenter import Prediction, Segmenter
from analysis.training.metrics import dice

_DICE_OF_A_COPY = 0.999


@dataclass(frozen=True)
class TrapScore:
    """Compares a model's answer with one label. Each ratio is the model's over the label's."""

    trap: str
    labeller: str
    rig: str
    true_class: str
    predicted_class: str
    dice: float = np.nan
    length_ratio: float = np.nan
    area_ratio: float = np.nan
    volume_ratio: float = np.nan
    independent: bool = field(default=True, kw_only=True)
    """False where the label's outline is, or began as, a model's."""


@dataclass(frozen=True)
class Case:
    """Holds what the contact sheet shows of one trap."""

    score: TrapScore
    preview: NDArray[np.uint8]
    truth: Mask | None
    predicted: Mask | None

    @property
    def rank(self) -> tuple[bool, float]:
        """Sorts the worst first: a wrong class, and then a low Dice."""
        score = self.score
        return score.true_class == score.predicted_class, float(np.nan_to_num(score.dice, nan=1))


def score_traps(segmenter: Segmenter, traps: Sequence[LabelledTrap]) -> list[Case]:
    """Scores traps in order. Those that are alike go through the network together."""
    alike: dict[tuple[float, bool], list[int]] = defaultdict(list)
    for number, trap in enumerate(traps):
        alike[trap.pixel_size_um, trap.trap_class == "full"].append(number)
    cases = {}
    for (pixel_size_um, is_full), numbers in alike.items():
        stacks = [_middle_planes(traps[number], segmenter.info.planes) for number in numbers]
        answers = segmenter.predict(stacks, pixel_size_um, always_decode=is_full)
        for number, answer in zip(numbers, answers, strict=True):
            cases[number] = _score_trap(traps[number], answer)
    return [cases[number] for number in range(len(traps))]


def _middle_planes(trap: LabelledTrap, count: int) -> NDArray[Any]:
    spare = (len(trap.planes) - count) // 2
    return trap.planes[spare : len(trap.planes) - spare]


def _score_trap(trap: LabelledTrap, answer: Prediction) -> Case:
    planes, pixel_size_um = trap.planes, trap.pixel_size_um
    found = find_body(answer.probability, answer.trap_class, answer.confidence, pixel_size_um)
    blank = TrapRecord.of_picture(planes.shape, pixel_size_um)
    predicted_class = measure_trap(MeasuredTrap(blank), found, ()).record.trap_class
    outline = _score_outline(trap, blank, found.mask)
    names = (trap.identity, trap.labeller, trap.rig_name)
    score = TrapScore(*names, trap.trap_class, str(predicted_class), *outline)
    # A plain folder does not say where its masks came from, but a copy gives itself away.
    is_copy = score.dice >= _DICE_OF_A_COPY
    score = replace(score, independent=trap.is_independent and not is_copy)
    return Case(score, make_preview(planes[len(planes) // 2], pixel_size_um), trap.mask, found.mask)


def _score_outline(
    trap: LabelledTrap, blank: TrapRecord, predicted: Mask | None
) -> tuple[float, ...]:
    """Returns Dice and the size ratios of a worm labelled full, whatever class the model gave."""
    if trap.trap_class != "full" or trap.mask is None:
        return ()
    if predicted is None:  # a worm that was missed counts against the model
        return 0, 0, 0, np.nan if trap.heights_um is None else 0
    found, true = (Worm.in_trap(blank, m, trap.heights_um).body for m in (predicted, trap.mask))
    return (
        dice(predicted, trap.mask),
        found.length_um / true.length_um,
        found.area_um2 / true.area_um2,
        found.volume_um3 / true.volume_um3 if found.volume_um3 and true.volume_um3 else np.nan,
    )
