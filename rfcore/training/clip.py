"""A short, clean piece of flow: what every source of training data gives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from torch import Tensor


class Clip(NamedTuple):
    """Velocities in cells per step along each axis."""

    velocity: Tensor  # [step, 2, y, x]
    rate: Tensor  # [2, y, x], the exact time derivative at offset 0
    solid: Tensor  # [step, y, x], true inside bodies
    aspect: float  # dy / dx
    faint: float  # vorticity below this is a numerical ripple; infinite where no vortex was put
    sluggish: bool = False  # whether its eddies move far slower than the fluid, as in the ocean
    cores: np.ndarray | None = None  # where known: x, y, radius, and share of the usual strength
