"""The paper's patches: 5 steps of 16 x 16 points, scaled to the cube [-1, 1]³."""

from __future__ import annotations

import torch
from torch import Tensor

STEPS, SIDE = 5, 16
# One cell and one step in the cube, and one cell per step as a speed there.
CELL, STEP = 2 / (SIDE - 1), 2 / (STEPS - 1)
SPEED = CELL / STEP
# The frame (θ', θ'', x', y', x'', y'') is drawn from plus or minus these.
FRAME_RANGE = (0.3, 0.01, 0.3, 0.3, 0.01, 0.01)


def patch_points() -> tuple[Tensor, Tensor]:
    """The x and y coordinates of a patch, each ``[y, x]``."""
    line = torch.linspace(-1, 1, SIDE)
    x, y = torch.meshgrid(line, line, indexing="xy")
    return x, y


def to_observer(frame: Tensor) -> Tensor:
    """(ω, α, w, a) at the patch's centre, from the paper's six numbers along the last axis.

    Those carry a steady field into the patch, so a is c'' - θ' R c' and not just c''.
    """
    spin, spin_rate, x, y, x_rate, y_rate = frame.unbind(-1)
    return torch.stack([spin, spin_rate, x, y, x_rate + spin * y, y_rate - spin * x], -1)
