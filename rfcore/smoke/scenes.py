"""Random scenes of buoyant smoke, which can be simulated on a coarse grid and on a fine one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from rfcore.smoke import solver
from rfcore.smoke.fields import block_mean, cell_centres, sample
from rfcore.smoke.settings import FACTOR
from rfcore.training.random import Dice

# The coarse grids of the bundled scenes, in array order.
SHAPES = {2: (64, 48), 3: (24, 30, 24)}
# Scenes for different purposes never share a seed.
PURPOSES = ("training", "validation", "repository", "test", "demo")
# The first steps, in which the smoke is still as smooth as it was drawn, are left out.
WARM_UP = 12
DECAY = 0.994


class Scene:
    """Clouds that are kicked about, and sources that sway. Lengths are in coarse cells; y is up."""

    def __init__(
        self,
        shape: Sequence[int],
        purpose: str,
        seed: int = 0,
        *,
        clouds: int | None = None,
        sources: int | None = None,
        device: torch.device | None = None,
    ) -> None:
        self.shape, self.dimensions, self.device = tuple(shape), len(shape), device
        dice = self._dice = Dice(PURPOSES.index(purpose), self.dimensions, seed)
        self._size = torch.tensor(self.shape[::-1], dtype=torch.float32)
        points = (cell_centres([FACTOR * count for count in shape]) + 0.5) / FACTOR
        room = math.prod(shape) / math.prod(SHAPES[self.dimensions])
        widest = 7.0 if self.dimensions == 2 else 4.5
        self.buoyancy = dice.scale(0.025, 0.05) * (0.7 if self.dimensions == 2 else 1.0)

        density = torch.zeros(points.shape[:-1])
        velocity = 0.05 * self._noise(points, 3, self.dimensions)
        for _ in range(math.ceil(room * dice.between(3, 9)) if clouds is None else clouds):
            centre = self._place(0.12, 0.55)
            cloud = self._ball(points, centre, dice.between(0.5, 1) * widest)
            density = density.maximum(cloud * dice.between(0.5, 1))
            inward = torch.nn.functional.normalize(self._place(0.3, 0.7) - centre, dim=0)
            velocity += dice.between(0.3, 0.9) * torch.tensordot(inward, cloud, 0)
        faces = [solver.on_faces(FACTOR * part[None], k) for k, part in enumerate(velocity)]
        self._start = [field.to(device) for field in (density[None], *solver.project(faces))]

        source, sway = torch.zeros_like(density), torch.zeros(2, *velocity.shape)
        count = math.ceil(room ** (1 / 2) * dice.between(0, 3)) if sources is None else sources
        for _ in range(count):
            ball = self._ball(points, self._place(0.08, 0.16), dice.between(0.45, 0.7) * widest)
            source = source.maximum(ball)
            sway += 0.04 * torch.tensordot(dice.normal(2, self.dimensions), ball, 0)
        self._frequency = dice.between(0.15, 0.35)
        fine = torch.cat([source[None], *sway]).to(device)
        self._drivers = {FACTOR: fine, 1: block_mean(fine, FACTOR)}

    def _place(self, lowest: float, highest: float) -> Tensor:
        share = 0.18 + 0.64 * self._dice.uniform(self.dimensions)
        share[1] = self._dice.between(lowest, highest)
        return share * self._size

    def _noise(self, points: Tensor, wavelength: float, channels: int = 1) -> Tensor:
        shape = [math.ceil(count / wavelength) + 1 for count in self.shape]
        return sample(self._dice.normal(channels, *shape), points / wavelength)

    def _ball(self, points: Tensor, centre: Tensor, radius: float) -> Tensor:
        """A ragged, mottled ball."""
        ragged, mottled = self._noise(points, 1.5, 2)
        depth = radius * (1 + 0.15 * ragged) - (points - centre).norm(dim=-1)
        return (2 * depth).clamp(0, 1) * (0.75 + 0.3 * mottled).clamp(0.1, 1)

    def advance(self, state: solver.State, time: int) -> solver.State:
        """One step, on the grid of the state."""
        density, *faces = state
        resolution = density.shape[-1] // self.shape[-1]
        source, *sway = self._drivers[resolution].split([1, self.dimensions, self.dimensions])
        density = DECAY * density + 0.4 * source * (1 - density)
        angle = self._frequency * time
        force = math.cos(angle) * sway[0] + math.sin(angle) * sway[1]
        force[1] += self.buoyancy * density[0]
        return solver.step([density, *faces], resolution * force)

    def run(self, steps: int, *, fine: bool) -> Iterator[solver.State]:
        """Yield the states of a simulation on one grid."""
        state = self._start if fine else solver.coarsened(self._start, FACTOR)
        for time in range(WARM_UP + steps):
            state = self.advance(state, time)
            if time >= WARM_UP:
                yield state

    def shadow(
        self, averaged: Sequence[solver.State], interval: int, phase: int = 0
    ) -> Iterator[solver.State]:
        """Yield a coarse run that restarts from the ``averaged`` fine one at intervals."""
        state = averaged[0]
        for index, truth in enumerate(averaged):
            state = self.advance(state, WARM_UP + index) if index else state
            yield state
            if (index + phase) % interval == 0:
                state = truth
