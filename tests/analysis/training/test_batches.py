import threading

import numpy as np
import pytest
import torch
from torch import nn

from acquisition.base.errors import InputError
from analysis.network.model_file import Architecture
from analysis.network.unet import ResidualBlock, WormNet
from analysis.training import batches
from analysis.training.augment import draw_sample
from analysis.training.examples import Example
from analysis.training.loop import Trainer
from analysis.training.recipe import Recipe
from analysis.training.whole_batch import PartThreads, check_memory

CPU = torch.device("cpu")
PAPER = Architecture.of_preset("paper").model_copy(update={"widths": (8, 8)})


def examples(lengths_px):
    """Every third has no outline."""
    rng = np.random.default_rng(0)
    return [
        Example(
            rng.normal(0, 1, (3, 8, length)).astype(np.float16),
            np.full((8, length), 255, np.uint8) if number % 3 else None,
            "full" if number % 3 else "partial",
        )
        for number, length in enumerate(lengths_px)
    ]


def test_a_batch_in_parts_has_the_results_gradients_and_statistics_of_one_tensor():
    def outcome(sizes):
        torch.manual_seed(0)
        block, traps = ResidualBlock(3, 4, batch_norm=True), torch.randn(6, 3, 8, 10)
        result = torch.cat(PartThreads().map_as_one_batch(block, traps.split(sizes)))
        result.square().mean().backward()
        statistics = [buffer for buffer in block.buffers() if buffer.is_floating_point()]
        return [result, *(weight.grad for weight in block.parameters()), *statistics]

    torch.testing.assert_close(outcome([1, 3, 2]), outcome([6]))


def test_each_part_keeps_its_thread_from_step_to_step():
    threads = PartThreads()
    first, second = (
        threads.map_as_one_batch(lambda _: threading.current_thread(), range(3)) for _ in range(2)
    )
    assert first == second
    assert len(set(first)) == 3


def test_a_failing_part_raises_its_own_error_and_leaves_no_thread_waiting():
    block = ResidualBlock(3, 4, batch_norm=True)
    with pytest.raises(RuntimeError, match="channels"):
        PartThreads().map_as_one_batch(block, [torch.zeros(1, 3, 8, 8), torch.zeros(1, 2, 8, 8)])


@pytest.mark.parametrize("lengths_px", [[16] * 32, [16, 24, 40, 16] * 8])
def test_batch_normalisation_sees_every_trap_of_the_recipes_batch(monkeypatch, lengths_px):
    monkeypatch.setitem(batches._PIXELS_AT_ONCE, "cpu", 8 * 8 * 16)
    pixels_seen, normalize = [], torch.batch_norm

    def counting(features, *settings):
        pixels_seen.append(features.numel() // features.shape[1])
        return normalize(features, *settings)

    monkeypatch.setattr(torch, "batch_norm", counting)
    network, traps = WormNet(PAPER), examples(lengths_px)
    Trainer(network, Recipe(), CPU).run_epoch(iter([traps]), lambda progress: None)
    assert len(pixels_seen) == sum(isinstance(m, nn.BatchNorm2d) for m in network.modules())
    assert pixels_seen[0] == 8 * sum(lengths_px)
    assert pixels_seen[-1] == sum(trap.coverage.size for trap in traps if trap.trap_class == "full")


def test_a_batch_that_cannot_be_held_is_refused_with_a_size_that_can():
    with pytest.raises(InputError, match="all 32 traps") as refusal:
        check_memory(32, 10**12, torch.float32, CPU)
    assert "--batch-size to 1 or less" in refusal.value.remedy


def test_samples_are_drawn_side_by_side_and_are_those_that_one_thread_draws(monkeypatch):
    def drawn(threads):
        all_at_work = threading.Barrier(threads, timeout=20)

        def draw_together(*arguments):
            all_at_work.wait()
            return draw_sample(*arguments)

        monkeypatch.setattr("os.cpu_count", lambda: threads)
        monkeypatch.setattr(batches, "draw_sample", draw_together)
        batcher = batches.Batcher(Recipe(batch_size=3), PAPER, CPU)
        return [vars(part) for batch in batcher.batches(examples([16] * 12), 0) for part in batch]

    torch.testing.assert_close(drawn(4), drawn(1), rtol=0, atol=0)


def test_every_tensor_is_pinned_for_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor.to("meta"))
    batcher = batches.Batcher(Recipe(), PAPER, torch.device("cuda"))
    [[part]] = batcher.batches(examples([16] * 3), 0)
    assert all(tensor.is_meta for tensor in vars(part).values())
