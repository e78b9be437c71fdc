"""A short, clean piece of flow: what every source of training data gives."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor


class Clip(NamedTuple):
    """Velocities in cells per step along each axis."""

    velocity: Tensor  # [step, 2, y, x]
    rate: Tensor  # [2, y, x], the exact time derivative at offset 0
    solid: Tensor  # [step, y, x], true inside bodies
    aspect: float  # dy / dx
    faint: float  # vorticity below this is a numerical ripple; infinite where no vortex was put
