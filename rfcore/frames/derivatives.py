"""Finite differences that give a value at borders, at the rim of a mask and at the end steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

# dx and dy. On a map, dy is ``[y, 1]``.
Spacing = Sequence[Any]


class Derivatives(NamedTuple):
    """A velocity field and its partial derivatives, each ``[..., 2, y, x]``."""

    v: Tensor
    v_x: Tensor
    v_y: Tensor
    v_t: Tensor

    @property
    def valid(self) -> Tensor:
        """The points of one field that have every derivative."""
        return ~(self.v_x[0] + self.v_y[0] + self.v_t[0]).isnan()

    def along(self, motion: Tensor) -> Tensor:
        """The time derivative felt by a point that has the velocity ``motion``."""
        return self.v_t + directional(self.v_x, self.v_y, motion)


def directional(v_x: Tensor, v_y: Tensor, direction: Tensor) -> Tensor:
    """The Jacobian times a vector field."""
    return torch.addcmul(v_x * direction[..., :1, :, :], v_y, direction[..., 1:, :, :])


def _known(field: Tensor) -> Tensor:
    """1 where the first component is a number, and else 0. Arithmetic is far faster than isnan."""
    return (field[..., :1, :, :] * 0).add_(1).nan_to_num_()


def _blend(before: Tensor, after: Tensor, share_after: float, masked: bool) -> Tensor:
    if not masked:
        return torch.lerp(before, after, share_after)
    # Where one side is NaN, this gives the other.
    total = torch.lerp(before.nan_to_num(), after.nan_to_num(), share_after)
    return total.div_(torch.lerp(_known(before), _known(after), share_after))


def slope(field: Tensor, axis: int, step: float | Tensor = 1.0, masked: bool = False) -> Tensor:
    """The derivative along one axis: see `gradient`."""
    sides = field.diff(dim=axis)
    count = sides.shape[axis]
    before, after = sides.narrow(axis, 0, count - 1), sides.narrow(axis, 1, count - 1)
    first, last = sides.narrow(axis, 0, 1), sides.narrow(axis, count - 1, 1)
    return torch.cat([first, _blend(before, after, 0.5, masked), last], axis).div_(step)


def gradient(
    field: Tensor, spacing: Spacing = (1.0, 1.0), *, masked: bool = False
) -> tuple[Tensor, Tensor]:
    """The x and y derivatives: central, or one-sided at borders and, if ``masked``, beside NaN."""
    return slope(field, -1, spacing[0], masked), slope(field, -2, spacing[1], masked)


def curl(velocity: Tensor, spacing: Spacing) -> Tensor:
    """The vorticity of ``velocity[2, y, x]``, in which NaN marks masked points."""
    v_x = slope(velocity[1:], -1, spacing[0], masked=True).nan_to_num_()
    u_y = slope(velocity[:1], -2, spacing[1], masked=True).nan_to_num_()
    return (v_x - u_y)[0] + 0 * velocity[0]


def differentiate(
    fields: Sequence[Tensor], offsets: Sequence[float], spacing: Spacing
) -> Derivatives:
    """Derivatives at the field whose time offset is 0, from it and its one or two neighbours.

    A derivative is NaN only where the point is masked or has no neighbour on either side.
    """
    v = fields[list(offsets).index(0)]
    sides = [(field - v) / t for field, t in zip(fields, offsets, strict=True) if t]
    if len(sides) == 1:
        v_t = sides[0]
    else:
        v_t = _blend(sides[0], sides[1], offsets[0] / (offsets[0] - offsets[2]), masked=True)
    return Derivatives(v, *gradient(v, spacing, masked=True), v_t)
