"""Trains a network into a folder, with a checkpoint to resume from and a log of epochs."""

import io
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from acquisition.base.durable import make_folder, storing, write_file
from acquisition.base.errors import InputError
from analysis.network.model_file import TRAP_CLASSES, ModelRecord
from analysis.network.storage import choose_device, save_network
from analysis.network.unet import WormNet
from analysis.results.csv_text import csv_text
from analysis.training.examples import Example
from analysis.training.loop import OnProgress, Trainer
from analysis.training.metrics import dice, weighted_f1
from analysis.training.recipe import Recipe

MODEL_FILE = "model.safetensors"
CHECKPOINT_FILE = "checkpoint.pt"
LOG_FILE = "epochs.csv"
_CHECKPOINT_VERSION = 1


@dataclass(frozen=True)
class TrainingData:
    """Supplies each epoch's examples, and those on which the best epoch is chosen."""

    description: str
    examples_for: Callable[[int], Sequence[Example]]
    """Returns the examples of an epoch, counted from 0."""
    validation: Sequence[Example] = ()
    label_digests: Sequence[str] = ()
    """A checksum of each label, so that training is never resumed on other labels."""


def fit(
    network: WormNet,
    record: ModelRecord,
    data: TrainingData,
    recipe: Recipe,
    folder: Path,
    *,
    device: str | None = None,
    resume: bool = False,
    on_progress: OnProgress = lambda progress: None,
) -> Path:
    """Returns the model's file: the best epoch on the validation set or, without one, the last."""
    trainer = Trainer(network, recipe, choose_device(device))
    # The length of training is left out, so that a run can be resumed for longer.
    setup = {
        **record.architecture.model_dump(),
        **recipe.model_dump(exclude={"epochs", "minutes"}),
        "data": data.description,
    }
    sources = {"labels": sorted(data.label_digests), "start": list(record.history)}
    log: list[tuple[int, int, float, float | None]] = []
    if resume:
        checkpoint = _read_checkpoint(folder / CHECKPOINT_FILE, setup, sources)
        trainer.restore(checkpoint["trainer"])
        log = checkpoint["log"]
    else:
        _claim(folder)

    epochs = _prepared_ahead(data, range(trainer.epochs_done, recipe.epochs))
    while not trainer.finished:
        loss = trainer.run_epoch(epochs, on_progress)
        score = _validate(trainer, data.validation) if data.validation else None
        if score is None or all(score >= (earlier or 0) for *_, earlier in log):
            step = f"{trainer.steps} steps on {data.description}: {recipe.model_dump_json()}"
            trained = record.model_copy(update={"history": (*record.history, step)})
            save_network(network, trained, folder / MODEL_FILE)
        log.append((trainer.epochs_done, trainer.steps, loss, score))
        state = {"setup": setup, "sources": sources, "trainer": trainer.state(), "log": log}
        _write_checkpoint(folder, state)
    return folder / MODEL_FILE


def _prepared_ahead(data: TrainingData, epochs: range) -> Iterator[Sequence[Example]]:
    """Makes each epoch's examples while the one before is learnt."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(data.examples_for, epochs[0])
        for epoch in epochs[1:]:
            examples, upcoming = upcoming.result(), pool.submit(data.examples_for, epoch)
            yield examples
        yield upcoming.result()


def _claim(folder: Path) -> None:
    if (folder / MODEL_FILE).exists() or (folder / CHECKPOINT_FILE).exists():
        raise InputError(
            "model_exists",
            f"{folder} already holds a model.",
            "Choose another folder, or add --resume to carry on training it.",
        )
    with storing(folder):
        make_folder(folder)


def _write_checkpoint(folder: Path, checkpoint: dict[str, Any]) -> None:
    torch.save({"version": _CHECKPOINT_VERSION, **checkpoint}, content := io.BytesIO())
    log = pd.DataFrame(checkpoint["log"], columns=["epoch", "steps", "loss", "validation_score"])
    with storing(folder):
        write_file(folder / CHECKPOINT_FILE, content.getvalue())
        write_file(folder / LOG_FILE, csv_text(log.round(5)))


def _read_checkpoint(path: Path, setup: dict[str, Any], sources: dict[str, Any]) -> dict[str, Any]:
    try:
        checkpoint: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(
            "no_checkpoint", f"{path} is missing or damaged.", "Start again without --resume."
        ) from error
    if checkpoint.get("version") != _CHECKPOINT_VERSION:
        raise InputError("newer_format", f"{path} is from a newer release.", "Upgrade nemascope.")
    saved = checkpoint["setup"]
    if changes := [f"{key} was {saved.get(key)}" for key in setup if saved.get(key) != setup[key]]:
        raise InputError(
            "different_training",
            f"{path} was made with other settings: {'; '.join(changes)}.",
            "Resume with the same command.",
        )
    if checkpoint.get("sources", sources) != sources:  # the first release did not record them
        raise InputError(
            "different_training",
            f"{path} was made with other labels or from another model.",
            "Resume with the same ones, or train into another folder.",
        )
    return checkpoint


@torch.inference_mode()
def _validate(trainer: Trainer, examples: Sequence[Example]) -> float:
    """Returns the mean Dice of the full worms, averaged with the weighted F1 of the classes."""
    network = trainer.network.eval()
    classes, overlaps = [], []
    for example in examples:
        levels = network.encode(torch.from_numpy(example.planes)[None].to(trainer.device).float())
        classes.append(TRAP_CLASSES[int(network.classifier(levels[-1]).argmax())])
        if example.trap_class == "full" and example.coverage is not None:
            mask = (network.decode(levels)[0] > 0).cpu().numpy()
            overlaps.append(dice(mask, example.coverage > 127))
    f1 = weighted_f1([example.trap_class for example in examples], classes)
    return (f1 + float(np.mean(overlaps))) / 2 if overlaps else f1
