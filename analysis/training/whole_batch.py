"""Lets batch normalisation see a whole batch, also where its traps differ in shape.

Traps of different shapes cannot share a tensor, and padding along a trap would hide that a worm
runs out of the picture. So each shape passes through the network on a thread of its own, and the
threads meet at every normalisation, which is applied once to the pixels of all of them.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import psutil
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from acquisition.base.errors import InputError

Given = TypeVar("Given")
Result = TypeVar("Result")

_VALUES_PER_PIXEL = 450
"""The `paper` network keeps 340 for its gradients, and needs room to compute them."""


def check_memory(traps: int, pixels: int, precision: torch.dtype, device: torch.device) -> None:
    """Refuses a batch that cannot be held at once, before the system ends the process for it."""
    needed = pixels * _VALUES_PER_PIXEL * precision.itemsize
    on_gpu = device.type == "cuda"
    memory = torch.cuda.mem_get_info(device)[1] if on_gpu else psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            "batch_too_large",
            f"Batch normalisation needs all {traps} traps of a batch in memory at once. That takes "
            f"about {needed / 1e9:.0f} GB, and the device {device} has {memory / 1e9:.0f} GB.",
            f"Set --batch-size to {max(traps * memory // needed, 1)} or less, "
            "or train on shorter pieces with --window-um.",
        )


class PartThreads:
    """Keeps a thread for each part from step to step, since cuDNN's plans are kept by thread."""

    def __init__(self) -> None:
        self._threads: dict[int, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))

    def map_as_one_batch(
        self, function: Callable[[Given], Result], parts: Sequence[Given]
    ) -> list[Result]:
        """Applies the function to each part. Every call must pass through the same layers."""
        if len(parts) < 2:
            return [function(part) for part in parts]
        meeting = _Meeting(len(parts))

        def apply(index: int) -> Result | None:
            try:
                with _NormalizingTogether(meeting, index):
                    return function(parts[index])
            except threading.BrokenBarrierError:
                return None  # the thread that broke the barrier raises the cause
            except BaseException:
                meeting.barrier.abort()
                raise

        tasks = [self._threads[index].submit(apply, index) for index in range(len(parts))]
        return [result for task in tasks if (result := task.result()) is not None]


class _Meeting:
    """Normalises the features of all parts together, once the last has arrived."""

    def __init__(self, parts: int) -> None:
        self.barrier = threading.Barrier(parts, self._normalize)
        self._features = [torch.empty(0)] * parts

    def join(self, index: int, features: Tensor, *settings: Any, **options: Any) -> Tensor:
        self._features[index], self._settings, self._options = features, settings, options
        self.barrier.wait()
        return self._features[index]

    def _normalize(self) -> None:
        parts = [features.movedim(1, -1) for features in self._features]
        rows = [part.flatten(0, -2) for part in parts]
        normalized = functional.batch_norm(torch.cat(rows), *self._settings, **self._options)
        # They are copied, because the next layer works in place.
        pieces = zip(normalized.split([len(each) for each in rows]), parts, strict=True)
        self._features = [piece.view_as(part).movedim(-1, 1).clone() for piece, part in pieces]


class _NormalizingTogether(TorchFunctionMode):
    """Sends this thread's batch normalisations to the meeting."""

    def __init__(self, meeting: _Meeting, index: int) -> None:
        self._meeting, self._index = meeting, index

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.batch_norm:
            return self._meeting.join(self._index, *args, **(kwargs or {}))
        return func(*args, **(kwargs or {}))
