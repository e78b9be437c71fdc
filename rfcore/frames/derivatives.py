"""Finite differences that give a value at borders, at the rim of a mask and at the end steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.filters import continued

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
        """``[..., y, x]``: 1 at the points that have every derivative, and else 0."""
        v_x, v_y, v_t = (part[..., :1, :, :] for part in self[1:])
        return known((v_x + v_y).add_(v_t))[..., 0, :, :]

    def finite(self) -> Derivatives:
        """With 0 in the place of NaN."""
        return Derivatives(*(part.nan_to_num() for part in self))

    def along(self, motion: Tensor) -> Tensor:
        """The time derivative felt by a point that has the velocity ``motion``."""
        return self.v_t + directional(self.v_x, self.v_y, motion)


def directional(v_x: Tensor, v_y: Tensor, direction: Tensor) -> Tensor:
    """The Jacobian times a vector field."""
    return torch.addcmul(v_x * direction[..., :1, :, :], v_y, direction[..., 1:, :, :])


def known(field: Tensor) -> Tensor:
    """1 where the first component is a number, and else 0. Arithmetic is far faster than isnan."""
    return (field[..., :1, :, :] * 0).add_(1).nan_to_num_()


def _blend(before: Tensor, after: Tensor, share_after: Tensor) -> Tensor:
    """Where one side is NaN, this gives the other."""
    weights = known(before).mul_(1 - share_after).addcmul_(known(after), share_after)
    return before.nan_to_num_().lerp_(after.nan_to_num_(), share_after).div_(weights)


def slope(field: Tensor, axis: int, step: float | Tensor = 1.0, masked: bool = False) -> Tensor:
    """The derivative along one axis: see `gradient`."""
    size = field.shape[axis]
    sides = field.diff(dim=axis)
    if masked:
        # Each point has the differences to its known neighbours, and their count.
        border = (1, 1) if axis == -1 else (0, 0, 1, 1)
        counts, sides = (
            functional.pad(part, border) for part in (known(sides), sides.nan_to_num())
        )
        count = (counts.narrow(axis, 0, size) + counts.narrow(axis, 1, size)).mul_(step)
        return (sides.narrow(axis, 0, size) + sides.narrow(axis, 1, size)).div_(count)
    sides = continued(sides, *(1, 0)[:: 1 if axis == -1 else -1])
    return (sides.narrow(axis, 0, size) + sides.narrow(axis, 1, size)).div_(2 * step)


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
    v: Tensor, others: Sequence[Tensor], times: np.ndarray, spacing: Spacing
) -> Derivatives:
    """Derivatives of ``v[..., 2, y, x]`` from one or two neighbours, at ``times[..., neighbour]``.

    A neighbour at the time 0 must be ``v`` itself, and does not count. A derivative is NaN only
    where the point is masked or has no neighbour on either side.
    """
    gaps = np.where(times == 0, 1, np.abs(times))
    numbers = np.concatenate([times, gaps[..., :1] / gaps.sum(-1, keepdims=True)], -1)
    *steps, share = v.new_tensor(numbers)[..., None, None, None].unbind(-4)
    sides = [(field - v).div_(step) for field, step in zip(others, steps, strict=True)]
    v_t = sides[0] if len(sides) == 1 else _blend(sides[0], sides[1], share)
    return Derivatives(v, *gradient(v, spacing, masked=True), v_t)


def differentiate_window(
    fields: Sequence[Tensor], offsets: Sequence[float], spacing: Spacing
) -> Derivatives:
    """`differentiate` at the field whose time offset is 0."""
    others = [field for field, t in zip(fields, offsets, strict=True) if t]
    times = np.array([t for t in offsets if t])
    return differentiate(fields[list(offsets).index(0)], others, times, spacing)
