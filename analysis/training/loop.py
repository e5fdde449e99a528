"""Runs the epochs of a training."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from acquisition.base.errors import NemascopeError
from analysis.network.storage import has_fast_bfloat16, place_network
from analysis.network.unet import WormNet
from analysis.training.batches import Batcher, Part
from analysis.training.examples import Example
from analysis.training.muon import Muon
from analysis.training.recipe import Recipe
from analysis.training.whole_batch import PartThreads, check_memory

_CLASS_LOSS_WEIGHT = 0.1


@dataclass(frozen=True)
class Progress:
    """Says how far a training has come."""

    epoch: int
    """Counts from 1."""
    steps: int
    done_share: float
    loss: float
    """The mean over this epoch so far."""


OnProgress = Callable[[Progress], None]


class _Encoded(NamedTuple):
    """Holds a part that has been through the encoder and the classifier."""

    part: Part
    levels: list[Tensor]
    class_loss: Tensor


class Trainer:
    """Holds a network with its optimisers, and trains it one epoch at a time."""

    def __init__(self, network: WormNet, recipe: Recipe, device: torch.device) -> None:
        self.network = place_network(network, device)
        self.recipe, self.device = recipe, device
        self.epochs_done, self.steps, self.elapsed_s = 0, 0, 0.0
        self._optimizers = _make_optimizers(network, recipe)
        self._precision = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        independent = device.type == "cpu" and not network.architecture.batch_norm
        self._parts_at_once = torch.get_num_threads() if independent else 1
        self._threads = PartThreads()
        self._batcher = Batcher(recipe, network.architecture, device, self._parts_at_once)

    @property
    def finished(self) -> bool:
        return self.recipe.done_share(self.epochs_done, self.elapsed_s) >= 1

    def state(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
            "clock": (self.epochs_done, self.steps, self.elapsed_s),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.epochs_done, self.steps, self.elapsed_s = state["clock"]

    def run_epoch(self, supply: Iterator[Sequence[Example]], on_progress: OnProgress) -> float:
        """Returns the mean loss. The draws depend on the epoch alone, so resuming repeats them."""
        recipe, origin_s = self.recipe, time.monotonic() - self.elapsed_s
        examples = next(supply)
        self.network.train()
        losses, epochs = [], float(self.epochs_done)
        batches = self._batcher.batches(examples, self.epochs_done)
        with _sharing_cores(self._parts_at_once) as pool, closing(batches):
            for batch in batches:
                losses.append(self._find_gradients(batch, pool))
                self._step(recipe.learning_rate_at(epochs, self.elapsed_s))
                self.elapsed_s = time.monotonic() - origin_s
                epochs = self.epochs_done + min(len(losses) * recipe.batch_size / len(examples), 1)
                done, loss = recipe.done_share(epochs, self.elapsed_s), float(np.mean(losses))
                on_progress(Progress(self.epochs_done + 1, self.steps, done, loss))
                if done >= 1:
                    break
        self.epochs_done += 1
        return float(np.mean(losses))

    def _find_gradients(self, batch: list[Part], pool: Executor) -> float:
        """Returns the loss. Without batch normalisation, the parts' gradients are summed."""
        weights, traps = list(self.network.parameters()), sum(len(part.planes) for part in batch)

        def differentiate(parts: list[Part]) -> tuple[Tensor, tuple[Tensor, ...]]:
            loss = self._summed_loss([part.to(self.device) for part in parts]) / traps
            return loss.detach(), torch.autograd.grad(loss, weights, allow_unused=True)

        groups = [[part] for part in batch]
        if self.network.architecture.batch_norm:
            pixels = sum(part.planes[:, 0].numel() for part in batch)
            check_memory(traps, pixels, self._precision, self.device)
            groups = [batch]
        self.network.zero_grad()
        total = torch.zeros((), device=self.device)
        # A GPU is driven from this thread, whose cuDNN plans outlast the epoch's pool.
        apply = pool.map if self._parts_at_once > 1 else map
        for loss, gradients in apply(differentiate, groups):
            total += loss
            for weight, gradient in zip(weights, gradients, strict=True):
                if gradient is not None:
                    weight.grad = gradient if weight.grad is None else weight.grad + gradient
        return total.item()

    def _step(self, learning_rate: float) -> None:
        if not torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0).isfinite():
            raise NemascopeError(
                "training_diverged", "The loss is no longer finite.", "Lower the learning rate."
            )
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate
            optimizer.step()
        self.steps += 1

    def _summed_loss(self, parts: list[Part]) -> Tensor:
        as_one_batch = self._threads.map_as_one_batch
        encoded = as_one_batch(self._encode, parts)
        outlined = [each for each in encoded if len(each.part.coverage)]
        losses = [each.class_loss for each in encoded]
        return torch.stack(losses + as_one_batch(self._outline_loss, outlined)).sum()

    def _encode(self, part: Part) -> _Encoded:
        with self._mixing_precision():
            levels = self.network.encode(part.planes)
            logits = self.network.classifier(levels[-1])
        loss = functional.cross_entropy(logits.float(), part.classes, reduction="sum")
        return _Encoded(part, levels, _CLASS_LOSS_WEIGHT * loss)

    def _outline_loss(self, encoded: _Encoded) -> Tensor:
        coverage, weight = encoded.part.coverage, encoded.part.weight
        with self._mixing_precision():
            logits = self.network.decode([level[: len(coverage)] for level in encoded.levels])
        mean_error = functional.binary_cross_entropy_with_logits(logits.float(), coverage, weight)
        return len(coverage) * mean_error

    def _mixing_precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self._precision == torch.bfloat16)


@contextmanager
def _sharing_cores(threads: int) -> Iterator[Executor]:
    """Small layers run faster on a core each than split across cores."""
    cores = torch.get_num_threads()
    torch.set_num_threads(max(cores // threads, 1))
    try:
        with ThreadPoolExecutor(threads) as pool:
            yield pool
    finally:
        torch.set_num_threads(cores)


def _make_optimizers(network: WormNet, recipe: Recipe) -> list[torch.optim.Optimizer]:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimizer == "adamw":
        return [torch.optim.AdamW(network.parameters(), rate, weight_decay=decay)]
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in network.named_parameters():
        # Muon suits hidden layers, not biases, embeddings or the narrow output layers.
        hidden = name.endswith("weight") and weight.ndim > 1 and len(weight) > 4
        (matrices if hidden else others).append(weight)
    return [Muon(matrices, rate, decay), torch.optim.AdamW(others, rate, (0.9, 0.99), 1e-8, 0)]
