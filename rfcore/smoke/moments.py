"""One step of coarse smoke as the method sees it, and the motion from one step to the next."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rfcore.smoke import cages as cage
from rfcore.smoke.fields import blur, gradient
from rfcore.smoke.series import Smoke

# The velocity gradient in the smoke of the bundled scenes, times their step: one tick.
USUAL_STIRRING = {2: 0.105, 3: 0.15}
# The blur of the motion, in cells: a cage cannot follow what is finer than its own cells.
SMOOTHING = 0.8


class Moment(NamedTuple):
    """``density[1, ...]``, and ``velocity[axis, ...]`` in cells per step."""

    density: Tensor
    velocity: Tensor


class Leg(NamedTuple):
    """The smoothed motion between two steps, and how long that is on the flow's own clock.

    Patches age by how much the smoke is stirred, so that neither units nor time steps matter.
    """

    motion: Tensor
    ticks: float

    @classmethod
    def between(cls, before: Moment, after: Moment, steps: float = 1.0) -> Leg:
        """The leg between two moments that are ``steps`` usual steps apart."""
        dimensions = len(before.velocity)
        motion = blur((before.velocity + after.velocity) * (steps / 2), SMOOTHING)
        stirring = gradient(motion, dimensions).square().sum((0, 1)).sqrt()
        smoke = (before.density + after.density)[0]
        mean = (stirring * smoke).sum() / smoke.sum().clamp(min=torch.finfo().tiny)
        return cls(motion, float(mean) / USUAL_STIRRING[dimensions])

    def carry(
        self, cages: Tensor, stiffness: float = cage.STIFFNESS, *, backwards: bool = False
    ) -> Tensor:
        """Cages at the leg's other end."""
        motion = -self.motion if backwards else self.motion
        return cage.advected(cages, motion, stiffness * self.ticks)


class Moments:
    """The steps of a series, free of its units."""

    def __init__(self, smoke: Smoke, device: torch.device) -> None:
        self._smoke, self._device = smoke, device
        gaps = np.diff(smoke.times)
        usual = float(np.median(gaps)) if len(gaps) else 1.0
        self._to_cells = usual / np.array(smoke.grid.spacing)
        self._steps = np.append(1, gaps / usual)

    def __getitem__(self, step: int) -> tuple[Moment, float]:
        """A moment, and how many usual steps it lies after the one before."""
        density, velocity = self._smoke[step]
        fields = density[None] / (density.max() or 1), np.moveaxis(velocity * self._to_cells, -1, 0)
        tensors = (torch.from_numpy(np.ascontiguousarray(f, dtype=np.float32)) for f in fields)
        return Moment(*(tensor.to(self._device) for tensor in tensors)), float(self._steps[step])
