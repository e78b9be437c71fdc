"""Taking out the divergence that noise has left in a denoised field. Units are cells and steps."""

from __future__ import annotations

import torch
from torch import Tensor

from rfcore.frames.derivatives import gradient, slope
from rfcore.frames.filters import blur, dot, enlarge, shrink

# Divergence is noise up to this share, per cell, of the noise that was removed. More is real, as in
# a slice of a 3D flow, and stays.
NOISE_SHARE = 0.065
# These multiples of the divergence at 2, 4 and 8 cells a pixel add up to about its potential.
POTENTIAL = (3.0, 12.0, 30.0)


def without_noisy_divergence(velocity: Tensor, noise: Tensor, valid: Tensor) -> Tensor:
    """``velocity[clip, 2, y, x]`` has sides divisible by 8; ``noise`` was taken from it."""
    divergence = slope(velocity[:, :1], -1).add_(slope(velocity[:, 1:], -2)).mul_(valid)
    divergence = shrink(divergence, 2)
    energies = [shrink(divergence * divergence, 2), shrink(dot(noise, noise)[:, None], 4)]
    found, removed = blur(torch.cat(energies, 1), 1.5).split(1, 1)
    excess = found / (NOISE_SHARE**2 * removed).add_(1e-36)
    levels = [divergence.mul_(enlarge(excess.square_().add_(1).reciprocal_(), 2))]
    for _ in POTENTIAL[1:]:
        levels.append(blur(shrink(levels[-1], 2), 0.7))
    potential = levels.pop() * POTENTIAL[-1]
    for factor in POTENTIAL[-2::-1]:
        potential = torch.add(enlarge(potential, 2), levels.pop(), alpha=factor)
    return torch.add(velocity, enlarge(torch.cat(gradient(potential), 1), 2), alpha=0.5)
