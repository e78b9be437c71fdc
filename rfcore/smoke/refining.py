"""From coarse cells to blocks of fine ones. Only the cells that hold smoke are worked on."""

from __future__ import annotations

import functools

import torch
from torch import Tensor

from rfcore.smoke.fields import blur, extended, widened

# Cells below this share of the typical density are left as they are.
TRACE = 1e-3


def _tensor_power(matrix: Tensor, dimensions: int) -> Tensor:
    return functools.reduce(torch.kron, [matrix.contiguous()] * dimensions)


class Blocks:
    """The smoky cells of ``density[1, ...]``, each cut into ``scale`` parts along every axis.

    The density's `typical` value must be about 1. A fine field is ``[cell, part]``.
    """

    def __init__(self, density: Tensor, scale: int) -> None:
        self.density, self.scale, self.dimensions = density, scale, density.ndim - 1
        self.active = density[0] > TRACE
        self.means = density[0][self.active]
        numbers = torch.arange(density.numel(), device=density.device).view_as(density)
        for axis in range(1, density.ndim):
            numbers = extended(numbers, axis).unfold(axis, 3, 1)
        self._around = numbers[0][self.active].flatten(1)
        at = (torch.arange(scale, device=density.device) + 0.5) / scale
        spline = torch.stack([(1 - at) ** 2 / 2, 0.5 + at * (1 - at), at**2 / 2])
        self._spline = _tensor_power(spline, self.dimensions)
        # From the values at a cell's corners to those at its parts.
        self.from_corners = _tensor_power(torch.stack([1 - at, at]), self.dimensions)

    def smooth(self, field: Tensor) -> Tensor:
        """A coarse field by quadratic B-splines, which never overshoot."""
        return field.take(self._around) @ self._spline

    def envelope(self) -> tuple[Tensor, Tensor]:
        """The lowest and the highest density near each part."""
        lowest, highest = blur(widened(torch.cat([-self.density, self.density]), 1), 0.7)
        return self.smooth(-lowest), self.smooth(highest)

    def _coarse(self, fine: Tensor) -> Tensor:
        means = self.density.clone()
        means[0][self.active] = fine.mean(1)
        return means

    def restored(self, fine: Tensor, softness: float = 0) -> Tensor:
        """Scale a density smoothly, in place, towards the coarse means: blurred ones, if soft."""
        both = torch.cat([self.density, self._coarse(fine)])
        wanted, present = (blur(both, softness) if softness else both) + 0.01
        return fine.mul_(self.smooth(wanted / present))

    def error(self, fine: Tensor) -> float:
        """The L1 distance of the blocks' means from the coarse density, as a share of its sum."""
        return float((fine.mean(1) - self.means).abs().sum() / self.means.sum())

    def _by_cell(self, field: Tensor) -> Tensor:
        """A view ``[cell..., part...]`` of a whole fine field."""
        split = field.view([size for count in self.active.shape for size in (count, self.scale)])
        return split.permute(*range(0, split.ndim, 2), *range(1, split.ndim, 2))

    def of(self, field: Tensor) -> Tensor:
        """The blocks of a whole fine field."""
        return self._by_cell(field)[self.active].flatten(1)

    def whole(self, fine: Tensor, elsewhere: Tensor) -> Tensor:
        """A whole fine field, with the coarse values ``elsewhere`` in the cells without smoke."""
        field = elsewhere[0]
        for axis in reversed(range(self.dimensions)):
            field = field.repeat_interleave(self.scale, axis)
        self._by_cell(field)[self.active] = fine.view(-1, *[self.scale] * self.dimensions)
        return field

    @property
    def parts(self) -> int:
        """The fine cells in a block."""
        return int(self.scale**self.dimensions)
