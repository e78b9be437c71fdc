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
    """``velocity[2, y, x]`` has sides that are multiples of 8; ``noise`` was taken from it."""
    u_x, v_y = slope(velocity[:1], -1), slope(velocity[1:], -2)
    divergence, noise_energy = shrink(
        torch.cat([(u_x + v_y) * valid, dot(noise, noise)[None]]), 2
    ).split(1)
    found, removed = blur(shrink(torch.cat([divergence**2, noise_energy]), 2), 1.5).split(1)
    levels = [divergence * enlarge(1 / (1 + (found / (NOISE_SHARE**2 * removed + 1e-36)) ** 2), 2)]
    for _ in POTENTIAL[1:]:
        levels.append(blur(shrink(levels[-1], 2), 0.7))
    potential = levels.pop() * POTENTIAL[-1]
    for factor in POTENTIAL[-2::-1]:
        potential = torch.add(enlarge(potential, 2), levels.pop(), alpha=factor)
    return torch.add(velocity, enlarge(torch.cat(gradient(potential)), 2), alpha=0.5)
