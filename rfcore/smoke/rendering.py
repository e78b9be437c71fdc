"""The fine density of one step, from its coarse density and its patches."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rfcore.smoke.blending import blended_detail
from rfcore.smoke.fields import typical
from rfcore.smoke.passes import Patches
from rfcore.smoke.refining import Blocks
from rfcore.smoke.repository import Repository


class _Look(NamedTuple):
    """What was tuned on the validation scenes, for their spectrum and their change over time."""

    gain: float  # the strength of the detail
    steepness: float  # of the density's rise across the coarse range
    shifts: int  # how often the edges are moved to keep the cells' means


LOOKS = {2: _Look(0.75, 1.7, 0), 3: _Look(0.28, 3.55, 1)}
# Averaged over the coarse cells, the result differs from the input by at most this (relative L1).
TOLERANCE, CORRECTIONS = 0.095, 6
# The blur, in cells, of the first correction, which leaves the edges sharp.
SOFTNESS = 0.7
# How far a correction may lift the density above the highest nearby.
OVERSHOOT = 1.2


def _dressed(blocks: Blocks, detail: Tensor) -> Tensor:
    """Smoke with detail. Like real smoke it has sharp edges, and stays within the range nearby."""
    look, means = LOOKS[blocks.dimensions], blocks.means
    smooth = blocks.restored(blocks.restored(blocks.smooth(blocks.density)))
    low, high = blocks.envelope()
    span = (high - low).clamp_(min=1e-6)
    share = (smooth - low).div_(span).add_(detail, alpha=look.gain).sub_(0.5)

    def shaped() -> Tensor:
        ramp = (share * (look.steepness / 1.5)).add_(0.5).clamp_(0, 1)
        # Wisps thin out with the coarse smoke, and so do not end at the side of a cell.
        return low.addcmul(ramp.square().mul_(3 - 2 * ramp), span).clamp_(max=5 * smooth)

    for _ in range(look.shifts):
        lack = torch.zeros_like(blocks.density[0])
        lack[blocks.active] = (means - shaped().mean(1)) / (span.mean(1) + 0.02)
        share += blocks.smooth(lack)
    return _faithful(blocks, blocks.restored(shaped(), SOFTNESS), OVERSHOOT * high.maximum(smooth))


def _faithful(blocks: Blocks, fine: Tensor, ceiling: Tensor) -> Tensor:
    """Bring a density within the tolerance: by smooth scaling or, failing that, cell by cell."""
    fine.clamp_(max=ceiling)
    for attempt in range(CORRECTIONS + 1):
        error = blocks.error(fine)
        if error <= TOLERANCE:
            break
        flat = blocks.means[:, None].expand_as(fine)
        closer = (
            blocks.restored(fine.clone()).clamp_(max=ceiling) if attempt < CORRECTIONS else flat
        )
        # Going no further than is needed keeps the result continuous from step to step.
        needed = (error - TOLERANCE + 1e-5) / max(error - blocks.error(closer), 1e-9)
        fine.lerp_(closer, min(needed, 1))
    return fine


def render(density: np.ndarray, patches: Patches, repository: Repository, scale: int) -> np.ndarray:
    """A density with ``scale`` times the cells along each axis, and with the patches' detail."""
    coarse = torch.from_numpy(density)[None].to(repository.device)
    patches = Patches(*(values.to(repository.device) for values in patches))
    level = typical(coarse)
    blocks = Blocks(coarse / level, scale)
    fine = blended_detail(blocks, patches, repository)
    fine = _dressed(blocks, fine) if len(fine) else fine
    return blocks.whole(fine.mul_(level), coarse).cpu().numpy()
