"""Trains and fine-tunes, all the way from labels to an evaluated model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import xxhash

from analysis.labels.reader import LabelledTrap
from analysis.network.model_file import SHIPPED_WEIGHTS, Architecture, ModelRecord, read_model_info
from analysis.network.storage import load_network
from analysis.network.unet import WormNet
from analysis.training.evaluation.evaluate import Evaluation, evaluate, save_as_evaluated
from analysis.training.evaluation.writing import write_evaluation
from analysis.training.examples import Example
from analysis.training.fitting import TrainingData, fit
from analysis.training.label_sources import LabelSources
from analysis.training.loop import OnProgress
from analysis.training.recipe import FINETUNING, Recipe
from analysis.training.simulated.stream import Simulation, simulated_example
from analysis.training.split import Split, check_enough_worms, split_traps

EVALUATION_FOLDER = "evaluation"
_FINETUNING_TEST_SHARE = 0.2
_LABELS_PER_SIMULATED = 6


@dataclass(frozen=True)
class Outcome:
    """Holds the file of a trained model, and its evaluation if there were labels."""

    model: Path
    evaluation: Evaluation | None
    """The scores on the held-out labels, first of the new model and then of any starting one."""


def train(
    source: LabelSources | Simulation,
    folder: Path,
    start: Architecture | Path,
    recipe: Recipe | None = None,
    *,
    name: str | None = None,
    device: str | None = None,
    resume: bool = False,
    on_progress: OnProgress = lambda progress: None,
) -> Outcome:
    """Trains on labels, or on simulated traps, either afresh or from a model."""
    recipe = recipe or Recipe()
    network, record = _starting_point(start, name or folder.resolve().name, recipe.seed)
    run = partial(fit, network, device=device, resume=resume, on_progress=on_progress)
    if isinstance(source, Simulation):
        epochs = partial(source.epoch, record.architecture, recipe.seed)
        data = TrainingData(source.describe(), epochs)
        return Outcome(run(record, data, recipe, folder), None)
    data, record, split = _labelled_data(source, record, 0.1, 0.1, recipe.seed)
    return _test(run(record, data, recipe, folder), start, source, split, device)


def finetune(
    source: LabelSources,
    folder: Path,
    base: Path | None = None,
    recipe: Recipe = FINETUNING,
    *,
    name: str | None = None,
    device: str | None = None,
    resume: bool = False,
    on_progress: OnProgress = lambda progress: None,
) -> Outcome:
    """Adapts `base`, by default the shipped model, and compares the two on a fifth of the traps."""
    base = base or SHIPPED_WEIGHTS
    network, record = _starting_point(base, name or folder.resolve().name, recipe.seed)
    data, record, split = _labelled_data(source, record, 0, _FINETUNING_TEST_SHARE, recipe.seed)
    labelled = data.examples_for(0)

    def with_simulated(epoch: int) -> Sequence[Example]:
        # They keep the classes and looks that a few dozen labels leave out.
        rng = np.random.default_rng([recipe.seed, epoch, len(labelled)])
        count = len(labelled) // _LABELS_PER_SIMULATED
        return [*labelled, *(simulated_example(rng, record.architecture) for _ in range(count))]

    data = replace(data, examples_for=with_simulated)
    model = fit(
        network, record, data, recipe, folder, device=device, resume=resume, on_progress=on_progress
    )
    return _test(model, base, source, split, device)


def _starting_point(
    start: Architecture | Path, name: str, seed: int
) -> tuple[WormNet, ModelRecord]:
    torch.manual_seed(seed)
    if isinstance(start, Architecture):
        return WormNet(start), ModelRecord(name=name, architecture=start)
    network, record = load_network(start)
    history = (*record.history, f"From {record.name}, sha256 {read_model_info(start).sha256}")
    changes = {"name": name, "history": history, "evaluations": ()}
    return network, record.model_copy(update=changes)


def _labelled_data(
    source: LabelSources, record: ModelRecord, validation_share: float, test_share: float, seed: int
) -> tuple[TrainingData, ModelRecord, Split]:
    shape = record.architecture
    examples, digests = [], []
    for trap in source.traps(shape.planes):
        example = Example.of(trap.planes, trap.mask, trap.trap_class, trap.pixel_size_um, shape)
        examples.append((trap.identity, example))
        digests.append(_digest(trap))
    classes = {identity: example.trap_class for identity, example in examples}
    new_worms = {identity for identity in classes if classes[identity] == "full"}
    check_enough_worms(len(new_worms.difference(record.trained_on)))
    split = split_traps(classes, validation_share, test_share, seed, record.trained_on)
    training = [example for identity, example in examples if identity in split.training]
    validation = [example for identity, example in examples if identity in split.validation]
    learnt = tuple(sorted({*record.trained_on, *split.training, *split.validation}))
    data = TrainingData(f"{len(training)} labels", lambda epoch: training, validation, digests)
    return data, record.model_copy(update={"trained_on": learnt}), split


def _digest(trap: LabelledTrap) -> str:
    """Leaves out the labeller, which for plain files is their folder, so that they may be moved."""
    digest = xxhash.xxh3_64(f"{trap.identity} {trap.trap_class} {trap.pixel_size_um:g}".encode())
    for pixels in (trap.planes, trap.mask):
        digest.update(b"" if pixels is None else pixels.tobytes())
    return digest.hexdigest()


def _test(
    model: Path, start: Architecture | Path, source: LabelSources, split: Split, device: str | None
) -> Outcome:
    models = [model, start] if isinstance(start, Path) else [model]
    evaluation = evaluate(source, models, device=device, only=split.test)
    evaluation = save_as_evaluated(evaluation, model, model)
    write_evaluation(evaluation, model.parent / EVALUATION_FOLDER)
    return Outcome(model, evaluation)
