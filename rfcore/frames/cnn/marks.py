"""From the network's core maps to a list of places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rfcore.frames.cnn.network import Estimate
from rfcore.frames.derivatives import slope
from rfcore.frames.filters import continued, dot, sample
from rfcore.frames.tiles import Box
from rfcore.vortices.neighbours import strongest_apart

LEAST_CONFIDENCE = 0.05
# Offsets that all point to one place have a divergence of -2.
CONVERGENCE = 1.0
# Marks closer than this many cells, or than this many times their error, are one core.
SEPARATION, SEPARATION_ERRORS, WIDEST_SEPARATION = 3.0, 2.5, 16.0


class Marks(NamedTuple):
    """Where the network expects cores, in a batch of clips."""

    position: Tensor  # [2, n], in cells and in double precision
    confidence: Tensor
    error: Tensor  # the expected distance to the true core, in cells
    clip: Tensor

    @classmethod
    def joined(cls, groups: Sequence[Marks]) -> Marks:
        """Several groups of marks as one."""
        return cls(*(torch.cat(parts, -1) for parts in zip(*groups, strict=True)))

    def select(self, chosen: Tensor) -> Marks:
        """The marks at some indices, or those for which ``chosen`` is true."""
        indices = chosen.nonzero()[:, 0] if chosen.dtype == torch.bool else chosen
        return Marks(*(part.index_select(-1, indices) for part in self))

    def moved(self, x: int, y: int) -> Marks:
        """The same marks, counted from another corner."""
        if not x and not y:
            return self
        return self._replace(position=self.position + self.position.new_tensor([[x], [y]]))

    def inside(self, box: Box, shape: Sequence[int]) -> Marks:
        """Those in a box of an image. Marks beyond the image's border count as on it."""
        chosen = None
        for part, size, place in zip(box[::-1], shape[::-1], self.position, strict=True):
            if part.start > 0 or part.stop < size:
                place = place.round().clamp_(0, size - 1)
                fits = (place >= part.start) & (place < part.stop)
                chosen = fits if chosen is None else chosen & fits
        return self if chosen is None else self.select(chosen)

    def apart(self) -> Marks:
        """The likeliest of any marks that stand for one core."""
        columns = [*self.position, self.clip * (2 * WIDEST_SEPARATION), self.confidence, self.error]
        table = torch.stack(columns, 1).cpu().numpy()
        room = (SEPARATION_ERRORS * table[:, 4]).clip(SEPARATION, WIDEST_SEPARATION)
        kept = strongest_apart(table[:, :3], table[:, 3], room)
        return self.select(torch.from_numpy(kept).to(self.clip.device))


def _highest_around(images: Tensor) -> Tensor:
    """The maximum over 3 x 3 pixels. On a CPU this is ten times as fast as pooling."""
    padded = continued(images, 1, 1)
    rows = padded[..., :-2, :].maximum(padded[..., 1:-1, :]).clamp_min_(padded[..., 2:, :])
    return rows[..., :-2].maximum(rows[..., 1:-1]).clamp_min_(rows[..., 2:])


def read_marks(estimate: Estimate) -> Marks:
    """Follow the offsets, from the likeliest pixels, to the places that they agree on."""
    probability, offset = estimate.core_logit.sigmoid(), estimate.core_offset
    merit = probability[:, 0] / dot(offset, offset).div_(4).add_(1)
    # Among crowded eddies, a pixel that holds a core need not stand out from its neighbours.
    converging = slope(offset[:, 0], -1, 2.0).add_(slope(offset[:, 1], -2, 2.0)) < -CONVERGENCE
    peaks = merit == _highest_around(merit)
    peaks |= converging & (offset.abs().amax(1) < 1.2)
    peaks &= probability[:, 0] > LEAST_CONFIDENCE
    clip, y, x = peaks.nonzero().unbind(1)
    pixels = torch.stack([x, y]).double()
    for _ in range(3):
        pixels = pixels.add_(sample(offset, clip, pixels), alpha=0.5)
    maps = torch.cat([probability, estimate.core_log_error], 1)
    confidence, log_error = sample(maps, clip, pixels)
    return Marks(2 * pixels + 0.5, confidence, log_error.exp(), clip)
