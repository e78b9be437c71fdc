"""From the network's core maps to a list of places."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.cnn.network import Estimate
from rfcore.frames.derivatives import slope
from rfcore.frames.filters import dot, sample
from rfcore.vortices.neighbours import strongest_apart

LEAST_CONFIDENCE = 0.05
# Offsets that all point to one place have a divergence of -2.
CONVERGENCE = 1.0
# Marks closer than this many cells, or than this many times their error, are one core.
SEPARATION, SEPARATION_ERRORS, WIDEST_SEPARATION = 3.0, 2.5, 16.0


class Marks(NamedTuple):
    """Where the network expects cores."""

    position: Tensor  # [2, n], in cells
    confidence: Tensor
    error: Tensor  # the expected distance to the true core, in cells

    def select(self, chosen: Tensor) -> Marks:
        """Some of the marks."""
        return Marks(*(part[..., chosen] for part in self))

    def apart(self) -> Marks:
        """The likeliest of any marks that stand for one core."""
        room = (SEPARATION_ERRORS * self.error).clamp(SEPARATION, WIDEST_SEPARATION)
        arrays = (part.cpu().numpy() for part in (self.position.T, self.confidence, room))
        return self.select(torch.from_numpy(strongest_apart(*arrays)).to(room.device))


def read_marks(estimate: Estimate) -> Marks:
    """Follow the offsets, from the likeliest pixels, to the places that they agree on."""
    probability, offset = estimate.core_logit.sigmoid(), estimate.core_offset
    merit = probability / (1 + dot(offset, offset) / 4)
    # Among crowded eddies, a pixel that holds a core need not stand out from its neighbours.
    converging = slope(offset[:1], -1, 2.0) + slope(offset[1:], -2, 2.0) < -CONVERGENCE
    peaks = merit == functional.max_pool2d(merit, 3, 1, 1)
    peaks |= converging & (offset.abs().amax(0) < 1.2)
    peaks &= probability > LEAST_CONFIDENCE
    pixels = peaks[0].nonzero().T.flip(0).to(offset.dtype)
    for _ in range(3):
        pixels = pixels + sample(offset, pixels) / 2
    confidence, log_error = sample(torch.cat([probability, estimate.core_log_error]), pixels)
    return Marks(2 * pixels + 0.5, confidence, log_error.exp())
