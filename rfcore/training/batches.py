"""Batches of examples, made by worker processes and mirrored at random."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from rfcore.frames.cnn.evidence import ASPECT_CHANNEL, CONTEXT_CHANNELS, Evidence
from rfcore.frames.derivatives import Derivatives
from rfcore.mixture.gaussians import Gaussians
from rfcore.training.examples import Example, Targets, make_example, random_case
from rfcore.training.random import Dice
from rfcore.training.simulations import Simulation


class _Examples(Dataset[Tensor]):
    """Each example as one flat tensor: shared memory holds a file open for every tensor."""

    def __init__(
        self,
        simulations: Sequence[Simulation],
        gaussians: Gaussians | None,
        seed: Sequence[int],
        hard_from: float,
    ) -> None:
        self.simulations, self.gaussians, self.seed = simulations, gaussians, seed
        self.hard_from = hard_from

    def example(self, index: int) -> Example:
        dice, hard = Dice(*self.seed, index), index >= self.hard_from
        return make_example(random_case(dice, self.simulations, self.gaussians, hard))

    def __getitem__(self, index: int) -> Tensor:
        return torch.cat([part.flatten() for group in self.example(index) for part in group])


def generate(
    simulations: Sequence[Simulation],
    gaussians: Gaussians | None,
    seed: Sequence[int],
    indices: range,
    workers: int,
    ahead: int,
    hard_from: float = math.inf,
) -> Iterator[Example]:
    """The examples with the given numbers, which do not depend on the number of workers."""
    examples = _Examples(simulations, gaussians, seed, hard_from)
    shapes = [[part.shape for part in group] for group in examples.example(0)]
    loader = DataLoader(
        examples,
        batch_size=None,
        sampler=indices,
        num_workers=workers,
        prefetch_factor=max(ahead // workers, 2) if workers else None,
    )
    for flat in loader:
        parts = iter(flat.clone().split([shape.numel() for group in shapes for shape in group]))
        evidence, exact, targets = (
            [next(parts).view(shape) for shape in group] for group in shapes
        )
        yield Example(Evidence(*evidence), Derivatives(*exact), Targets(*targets))


def collate(examples: Sequence[Example], device: torch.device) -> Example:
    """Stack examples into a batch."""
    evidence, exact, targets = (
        [torch.stack(parts).to(device) for parts in zip(*group, strict=True)]
        for group in zip(*examples, strict=True)
    )
    return Example(Evidence(*evidence), Derivatives(*exact), Targets(*targets))


def mirror(batch: Example, flip_x: bool, flip_y: bool, swap: bool) -> Example:
    """The batch under one of the eight symmetries of a square."""
    axes = [axis for axis, flip in ((-1, flip_x), (-2, flip_y)) if flip]
    signs = batch.exact.v.new_tensor([1 - 2 * flip_x, 1 - 2 * flip_y]).view(2, 1, 1)

    def transform(images: Tensor) -> Tensor:
        images = images.flip(axes)
        context = images.shape[1] == CONTEXT_CHANNELS
        vectors = images[:, : ASPECT_CHANNEL if context else images.shape[1] // 2 * 2]
        if vectors.numel():
            pairs = vectors.unflatten(1, (-1, 2)).mul_(signs)
            if swap:
                pairs.copy_(pairs.flip(2))
        if swap and context:
            images[:, ASPECT_CHANNEL] *= -1
        return images.mT.contiguous() if swap else images

    evidence, (v, v_x, v_y, v_t), targets = (map(transform, group) for group in batch)
    slopes = [v_x * signs[0], v_y * signs[1]][:: -1 if swap else 1]
    return Example(
        Evidence(*evidence), Derivatives(v, slopes[0], slopes[1], v_t), Targets(*targets)
    )
