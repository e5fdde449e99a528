"""Classifies traps and outlines their worms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from acquisition.base.errors import InputError
from analysis.network.gpu_error import GpuError
from analysis.network.inputs import Framing, check_finite, host_tensor, stage
from analysis.network.model_file import (
    SHIPPED_WEIGHTS,
    TRAP_CLASSES,
    ModelInfo,
    TrapClass,
    read_model_info,
)
from analysis.network.storage import choose_device, has_fast_bfloat16, load_network, place_network
from analysis.network.unet import WormNet

T = TypeVar("T")

_GPU_BATCH = 8


@dataclass(frozen=True)
class Prediction:
    """Holds the network's answer for one trap."""

    probability: NDArray[np.float32] | None
    """The probability that each pixel of the crop is worm. None where it was not wanted."""
    trap_class: TrapClass
    confidence: float
    """The probability of that class."""


@dataclass(frozen=True)
class _Trap:
    number: int
    crop: NDArray[Any]
    framing: Framing


class Segmenter:
    """Runs one trained network on one device. A failure of the GPU is raised as GpuError."""

    def __init__(
        self,
        network: WormNet,
        info: ModelInfo,
        device: torch.device,
        precision: torch.dtype | None = None,
    ) -> None:
        """By default it computes in bfloat16 where the device is fast at that, else in float32."""
        self.info = info
        self.device = device
        # A CPU is fastest on one trap at a time, whose features stay in its cache.
        self.batch_size = _GPU_BATCH if self.uses_gpu and not self.needs_much_memory else 1
        # torch keeps cuDNN's plans for each thread apart, so one lasting thread drives the GPU.
        # The GPU's memory then also holds the features of only one batch.
        self._gpu_thread = ThreadPoolExecutor(1) if self.uses_gpu else None
        with self._reporting_gpu_errors():
            fastest = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
            self.precision = precision or fastest
            self._network = place_network(network, device).eval()
            _round_weights(self._network, self.precision)

    @property
    def uses_gpu(self) -> bool:
        return self.device.type != "cpu"

    @property
    def needs_much_memory(self) -> bool:
        """Whether to take one trap at a time, as the `paper` network needs a gigabyte for each."""
        return self.info.preset == "paper"

    @classmethod
    def load(
        cls,
        weights: Path | None = None,
        device: str | None = None,
        precision: torch.dtype | None = None,
    ) -> Self:
        """Loads a model: by default the shipped one, on CUDA where there is one."""
        path = weights or SHIPPED_WEIGHTS
        return cls(load_network(path)[0], read_model_info(path), choose_device(device), precision)

    def check(self, crop: NDArray[Any], pixel_size_um: float) -> Framing:
        """Returns where a crop will lie in the network's input, or raises InputError."""
        if crop.ndim != 3 or len(crop) != self.info.planes:
            raise InputError(
                "bad_crop",
                f"Model {self.info.name} takes {self.info.planes} planes of a trap, "
                f"and was given an array of shape {crop.shape}.",
            )
        check_finite(crop)
        return Framing.of(crop.shape, pixel_size_um, self._network.architecture)

    def predict(
        self, crops: Sequence[NDArray[Any]], pixel_size_um: float, always_decode: bool = False
    ) -> list[Prediction]:
        """Runs the network on crops of (planes, H, W) camera counts, with the trap along W.

        Only traps classed as full get a probability map, unless `always_decode` is set.
        """
        by_input_shape: dict[tuple[int, int], list[_Trap]] = defaultdict(list)
        for number, crop in enumerate(crops):
            framing = self.check(crop, pixel_size_um)
            by_input_shape[framing.input_shape].append(_Trap(number, crop, framing))
        predictions: dict[int, Prediction] = {}
        with self._reporting_gpu_errors():
            for alike in by_input_shape.values():
                answers = self._predict_in_batches(alike, always_decode)
                predictions.update(zip((trap.number for trap in alike), answers, strict=True))
        return [predictions[number] for number in range(len(crops))]

    def batches(self, items: Iterable[T]) -> Iterator[list[T]]:
        """Groups files or traps into lists of as many as the device takes at once."""
        remaining = iter(items)
        while batch := list(islice(remaining, self.batch_size)):
            yield batch

    def warm_up(self) -> None:
        """Runs the whole network once, which shows that the device works and loads its kernels."""
        blank = np.ones((self.info.planes, 64, 256), np.uint16)
        self.predict([blank], self.info.pixel_size_um, always_decode=True)

    def _predict_in_batches(self, traps: list[_Trap], always_decode: bool) -> list[Prediction]:
        """Halves the batch size, for later calls too, whenever the GPU runs out of memory."""
        predictions: list[Prediction] = []
        while batch := traps[len(predictions) :][: self.batch_size]:
            try:
                predictions += self._predict_batch(batch, always_decode)
            except torch.cuda.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_size = min(self.batch_size, len(batch) // 2)
        return predictions

    @contextmanager
    def _reporting_gpu_errors(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:  # CUDA, cuDNN and cuBLAS errors share no narrower type
            if self.uses_gpu:
                raise GpuError.caused_by(error) from error
            raise

    @torch.inference_mode()
    def _predict_batch(self, traps: list[_Trap], always_decode: bool) -> list[Prediction]:
        staged = [stage(trap.crop, self.device) for trap in traps]
        run = partial(self._run_network, staged, [trap.framing for trap in traps], always_decode)
        answers = self._gpu_thread.submit(run).result() if self._gpu_thread else run()
        # This copy is the batch's one wait for the device.
        rows = host_tensor(answers.shape, answers.dtype, self.device).copy_(answers).numpy()
        predictions = []
        for trap, row in zip(traps, rows, strict=True):
            shares, pixels = np.split(row, [len(TRAP_CLASSES)])
            name, probability = TRAP_CLASSES[shares.argmax()], None
            if always_decode or name == "full":
                probability = trap.framing.to_crop(pixels.reshape(trap.framing.input_shape))
            predictions.append(Prediction(probability, name, float(shares.max())))
        return predictions

    @torch.inference_mode()
    def _run_network(
        self, staged: list[Tensor], framings: list[Framing], always_decode: bool
    ) -> Tensor:
        """Returns a row for each trap: the probability of each class, and then of each pixel."""
        framed = [
            framing.frame(counts.to(self.device, non_blocking=True)).to(self.precision)
            for counts, framing in zip(staged, framings, strict=True)
        ]
        levels = self._network.encode(torch.cat(framed))
        shares: Tensor = self._network.classifier(levels[-1]).float().softmax(dim=1)
        # Most batches need the decoder anyway, so only a lone trap's class is worth a wait.
        if len(staged) == 1 and not always_decode and TRAP_CLASSES[int(shares.argmax())] != "full":
            return shares
        pixels = self._network.decode(levels).float().sigmoid_()
        return torch.cat([shares, pixels.flatten(1)], dim=1)


def _round_weights(network: WormNet, precision: torch.dtype) -> None:
    """Batch normalisation keeps float32, as it does in training, since it subtracts large means."""
    for module in network.modules():
        if not isinstance(module, nn.BatchNorm2d):
            for weight in module.parameters(recurse=False):
                weight.data = weight.data.to(precision)
