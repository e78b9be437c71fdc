"""The least squares at every point of an image, tile by tile."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.basis import RIGID, Basis
from rfcore.frames.derivatives import Derivatives, Spacing
from rfcore.frames.filters import interleaved
from rfcore.frames.geometry import Geometry
from rfcore.frames.least_squares import WindowSums
from rfcore.frames.tiles import as_box, cover, whole
from rfcore.frames.windows import Tile

# Rows and columns of a tile, by the basis's degree. Small tiles keep the sums in cache, and keep
# the powers of the coordinates from drowning their differences.
TILE_SIDES = ((128, 640), (128, 640), (96, 160), (56, 56), (28, 28))
# A GPU needs large ones, which the degrees below 2 can bear.
GPU_TILE_SIDES = (1024, 1024)
# The geometry of at most this many points is kept for the next step.
MOST_KEPT = 2**21


def _filled_in(lattice: Tensor) -> Tensor:
    """From the values at every other point to those at all, ``[..., 2 y, 2 x]``."""
    planes = functional.pad(lattice.flatten(0, -3)[None], (0, 1, 0, 1), "replicate")[0]
    wide = interleaved(planes[..., :-1], planes[..., :-1].lerp(planes[..., 1:], 0.5))
    rows = torch.stack([wide[:, :-1], wide[:, :-1].lerp(wide[:, 1:], 0.5)], 2)
    return rows.view(*lattice.shape[:-2], -1, wide.shape[-1])


class ObserverFit:
    """The best observers for windows of one radius. It keeps the geometry of the latest mask.

    A ``sparse`` fit solves at the even rows and columns, and interpolates. Wide windows that are
    one cell apart hardly differ, if the flow is free of noise.
    """

    def __init__(self, radius: int, basis: Basis = RIGID, sparse: bool = False) -> None:
        self.radius, self.basis, self.stride = radius, basis, 2 if sparse else 1
        self._latest: tuple[Tensor, Tensor, dict[int, Geometry]] | None = None

    def _kept(self, valid: Tensor, steps: Tensor) -> dict[int, Geometry]:
        latest = self._latest
        if latest is None or not (torch.equal(latest[0], valid) and torch.equal(latest[1], steps)):
            latest = self._latest = valid.clone(), steps, {}
        return latest[2]

    def __call__(
        self,
        flow: Derivatives,
        valid: Tensor,
        spacing: Spacing,
        top_speed: Tensor,
        guidance: Sequence[Tensor] = (),
        mean_gradient: bool = False,
    ) -> Tensor:
        """Coefficients ``[step, coefficient, y, x]``; ``guidance`` is a prior and a damping.

        With ``mean_gradient``, the mean v_x and v_y of each window follow the coefficients.
        """
        shape, valid = valid.shape[-2:], valid.to(flow.v.dtype)
        count = 2 * len(self.basis.fields) + 4 * mean_gradient
        lattice = [-(-size // self.stride) for size in shape]
        results = flow.v.new_empty(len(valid), count, *lattice)
        degree = self.basis.degrees[-1]
        sides = GPU_TILE_SIDES if valid.is_cuda and degree < 2 else TILE_SIDES[degree]
        # On a CPU, only as many steps of a batch go together as fill one tile.
        size = len(valid) if valid.is_cuda else max(math.prod(sides) // math.prod(shape), 1)
        for group in (slice(k, k + size) for k in range(0, len(valid), size)):
            own = Derivatives(*(part[group] for part in flow))
            given = [top_speed.double()[group], *(part[group] for part in guidance)]
            self._fill(results[group], own, valid[group], spacing, sides, given)
        return results if self.stride == 1 else _filled_in(results)[..., *whole(shape)].contiguous()

    def _fill(
        self,
        results: Tensor,
        flow: Derivatives,
        valid: Tensor,
        spacing: Spacing,
        sides: Sequence[int],
        given: Sequence[Tensor],
    ) -> None:
        shape, stride, (top_speed, *guidance) = valid.shape[-2:], self.stride, given
        dy = valid.new_ones(shape[0], 1, dtype=torch.float64) * spacing[1]
        kept = self._kept(valid, functional.pad(dy[:, 0], (0, 1), value=spacing[0]))
        lengths = [max(side, 8 * self.radius) // stride for side in sides]
        for index, box in enumerate(cover(whole(results.shape[-2:]), lengths)):
            region = as_box(slice(p.start * stride, (p.stop - 1) * stride + 1, stride) for p in box)
            tile = Tile(region, shape, self.radius, stride)
            part, steps = (..., *tile.with_halo), (spacing[0], dy[tile.with_halo[0]])
            geometry = kept.get(index) or Geometry(valid[part].clone(), steps, tile, self.basis)
            if self.basis.degrees[-1] < 2 and valid.numel() <= MOST_KEPT:
                kept[index] = geometry
            sums = WindowSums(Derivatives(*(field[part] for field in flow)), geometry, once=True)
            terms = sums.solve(top_speed, *(field[..., *region] for field in guidance))
            terms += sums.mean_gradient() if results.shape[-3] > len(terms) else []
            for place, term in zip(results[..., *box].unbind(-3), terms, strict=True):
                place.copy_(term)
