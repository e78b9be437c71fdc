"""What measurement does to a clean flow: noise, resampling, outliers and masks."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.derivatives import gradient
from rfcore.frames.filters import blur, cell_positions, enlarge
from rfcore.training.random import Dice


def _noise(dice: Dice, shape: torch.Size) -> Tensor:
    """Noise of about unit size that may be correlated in space and time, and uneven."""
    noise = dice.normal(*shape) if dice.chance(0.7) else (dice.uniform(*shape) - 0.5) * 12**0.5
    if dice.chance(0.35):
        noise = blur(noise.flatten(0, 1), dice.scale(0.5, 3.2)).view(shape)
        noise = noise * (dice.between(0.4, 1) / noise.std())
    if dice.chance(0.15):
        memory = dice.between(0.2, 0.85)
        for step in range(1, len(noise)):
            noise[step] = memory * noise[step - 1] + (1 - memory**2) ** 0.5 * noise[step]
    if dice.chance(0.3):
        patches = enlarge(dice.normal(1, shape[-2] // 16 + 1, shape[-1] // 16 + 1), 16)
        noise = noise * torch.exp(dice.between(0.2, 0.8) * patches[:, : shape[-2], : shape[-1]])
    return noise


def resample(velocity: Tensor, factor: float) -> Tensor:
    """Interpolate ``velocity[step, 2, y, x]`` to a coarser grid and back."""
    size = list(velocity.shape[-2:])
    for shape in ([round(n * factor) for n in size], size):
        velocity = functional.interpolate(velocity, shape, mode="bilinear", align_corners=True)
    return velocity


def interrogate(velocity: Tensor, cells: int) -> Tensor:
    """The mean over a PIV window that is an even number of ``cells`` wide."""
    padded = functional.pad(velocity, (cells // 2,) * 4, mode="replicate")
    return functional.avg_pool2d(functional.avg_pool2d(padded, cells, 1), 2, 1)


def _as_piv(dice: Dice, velocity: Tensor, noise: Tensor, size: float) -> Tensor:
    """Overlapping windows, noise that grows with the gradient, and locking to whole pixels."""
    cells = 2 if dice.chance(0.7) else 4
    slopes = sum(part.square().sum(1, keepdim=True) for part in gradient(velocity)) ** 0.5
    noise = noise * (1 + dice.between(0, 0.6) * (slopes / (slopes.mean() + 1e-12)).clamp_max(5))
    measured = interrogate(velocity + noise * (size * cells / 2), cells)
    return measured - torch.sin(measured / (size * dice.scale(1, 4))) * size * dice.between(0, 0.5)


def _add_outliers(dice: Dice, velocity: Tensor, size: float) -> Tensor:
    steps, _, height, width = velocity.shape
    clump = 2 if dice.chance(0.25) else 1
    hit = dice.uniform(steps, 1, height // clump, width // clump) < dice.scale(0.002, 0.05) / clump
    hit = hit.repeat_interleave(clump, -1).repeat_interleave(clump, -2)
    return torch.where(hit, (2 * dice.uniform(*velocity.shape) - 1) * size, velocity)


def _random_mask(dice: Dice, velocity: Tensor, centre: int) -> Tensor:
    steps, _, height, width = velocity.shape
    x, y = cell_positions(velocity)
    mask = torch.zeros(steps, height, width, dtype=torch.bool)
    for _ in range(dice.chance(0.25) * (1 + dice.integer(3))):
        distance = torch.hypot(x - dice.between(0, width), y - dice.between(0, height))
        mask |= distance < dice.scale(2, 25)
    if dice.chance(0.15):
        # Grids of any size are padded like this.
        mask |= (x >= width - dice.integer(8)) | (y >= height - dice.integer(8))
    if dice.chance(0.05):
        way = dice.direction()
        mask |= (x - width / 2) * way.real + (y - height / 2) * way.imag > dice.between(5, 40)
    if dice.chance(0.07):
        heights = blur(dice.normal(1, height, width), dice.scale(2, 8))
        mask |= heights > heights.std() * dice.between(0.4, 1.6)
    if dice.chance(0.03) and steps > 2:
        mask[(centre + 1 + dice.integer(min(steps - 1, 3))) % steps] = True
    if dice.chance(0.1):
        mask |= dice.uniform(steps, height, width) < dice.scale(0.002, 0.1)
    return mask


def damage(dice: Dice, velocity: Tensor, solid: Tensor, centre: int, plain: bool) -> Tensor:
    """A damaged copy of ``velocity[step, 2, y, x]``, with NaN where it is masked.

    Noise is sized by the flow's variation, unless the flow is ``plain`` and has none to speak of.
    """
    middle = velocity[centre]
    top = float(middle.abs().max())
    variation = float((middle - middle.mean((1, 2), keepdim=True)).abs().max()) + 0.02 * top + 1e-6
    if plain and dice.chance(0.7):
        variation = dice.scale(0.05, 20)
    if dice.chance(0.88):
        level = dice.scale(0.02, 0.35) if dice.chance(0.65) else dice.scale(0.001, 0.04)
        noise, piv = _noise(dice, velocity.shape), dice.chance(0.1)
        size = level * variation
        velocity = _as_piv(dice, velocity, noise, size) if piv else velocity + noise * size
        if not piv and dice.chance(0.4):
            velocity = resample(velocity, 0.5 if dice.chance(0.6) else dice.between(0.45, 0.9))
        if dice.chance(0.2):
            velocity = _add_outliers(dice, velocity, (top + variation) * dice.scale(0.4, 1.5))
    mask = _random_mask(dice, velocity, centre) | (solid & dice.chance(0.75))
    return velocity.masked_fill(mask[:, None], torch.nan)
