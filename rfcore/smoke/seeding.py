"""Where new patches go, and how they are turned."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from rfcore.smoke import cages as cage
from rfcore.smoke.fields import blur, cell_centres, gradient, typical, widened

# Smoke that is thinner than this share of the typical density gets no patch of its own.
THIN = 0.04
# A cell needs a new patch while the weights on it add up to less than this.
COVERED = 0.4
ROUNDS = 3


def smoky(density: Tensor) -> Tensor:
    """The cells that are worth a patch."""
    return density > THIN * typical(density)


def coverage(cages: Tensor, weights: Tensor, shape: torch.Size) -> Tensor:
    """The sum of the patches' weights on each cell."""
    total = cages.new_zeros(math.prod(shape) + 1)
    if len(cages):
        index, place = cage.footprint(cages, shape, exact=False)
        shares = cage.kernel(place).flatten(1) * weights[:, None]
        total.index_add_(0, index.flatten(), shares.flatten())
    return total[:-1].view(shape)


def bare_spots(density: Tensor, covered: Tensor) -> Tensor:
    """Centres ``[n, axis]`` for new patches, where the smoke's `coverage` is too low."""
    shape, dimensions = density.shape[1:], density.ndim - 1
    width, smoke = cage.WIDTH, smoky(density)
    points = cell_centres(shape, density.device)
    # Of equally good cells, only one may win.
    tie_break = 1 + 1e-3 * (points @ points.new_tensor([0.618, 0.414, 0.732][:dimensions])).frac()
    found = [points.new_zeros(0, dimensions)]
    for _ in range(ROUNDS):
        bare = smoke & (covered < COVERED)
        need = blur(bare.float(), width / 8) * tie_break * bare
        centres = points[((need == widened(need, width // 2)) & (need > 0.2))[0]]
        if not len(centres):
            break
        found.append(centres)
        upright = cage.at_rest(centres, torch.eye(dimensions, device=density.device))
        covered = covered + coverage(upright, centres.new_ones(len(centres)), shape)
    return torch.cat(found)


def oriented(density: Tensor, centres: Tensor) -> Tensor:
    """Cages at rest, along the principal directions of the density's gradient around each centre.

    Each axis points to the side with more smoke, so that patches that are alike are turned alike.
    """
    dimensions = centres.shape[-1]
    side = cage.WIDTH // 2 + 1
    upright = cage.at_rest(centres, torch.eye(dimensions, device=centres.device))
    patches = cage.cut_out(blur(density, 0.8), upright, side)[:, 0]
    window = cage.kernel(cage.places(side, dimensions, centres.device).T / 1.3)
    slopes = gradient(patches, dimensions).flatten(2).transpose(0, 1)
    axes = torch.linalg.eigh((slopes * window) @ slopes.mT).eigenvectors.mT
    uphill = axes @ (slopes * window).sum(-1, keepdim=True)
    return cage.at_rest(centres, torch.where(uphill < 0, -axes, axes))
