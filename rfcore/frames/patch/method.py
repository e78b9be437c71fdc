"""The paper's sliding window: one rigid observer from each patch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rfcore.errors import InputError
from rfcore.frames.chart import Chart
from rfcore.frames.cnn.cleaning import fill_holes
from rfcore.frames.filters import cell_positions, interpolate, quarter_turn
from rfcore.frames.method import Solution
from rfcore.frames.patch.domain import CELL, SIDE, STEPS, to_observer
from rfcore.frames.patch.network import KIND, PatchNetwork
from rfcore.frames.units import Window
from rfcore.weights import load_network

# Patches are cut this many at a time, which bounds the memory.
BATCH = 256


class PatchMethod:
    """The network on patches that are ``stride`` cells apart.

    A point's observer is blended from those of the patches centred around it. Within half a patch
    of the border it is that of the nearest patches, carried on rigidly.
    """

    def __init__(self, chart: Chart, stride: int, weights: Path) -> None:
        grid, device = chart.grid, chart.device
        if min(grid.shape) < SIDE:
            raise InputError(f"patch-cnn needs {SIDE} x {SIDE} points, but the grid is {grid}.")
        self.network = load_network(weights, KIND, PatchNetwork, device)
        self.stretch = chart.stretch
        # The first cell of each patch along x and y. The last patch always reaches the border.
        starts = [np.unique([*range(0, n - SIDE, stride), n - SIDE]) for n in chart.shape[::-1]]
        places = [
            np.interp(np.arange(size), first + (SIDE - 1) / 2, np.arange(len(first)))
            for size, first in zip(chart.shape[::-1], starts, strict=True)
        ]
        self.starts = torch.tensor(np.array(np.meshgrid(*starts)), device=device)
        self.places = torch.tensor(np.array(np.meshgrid(*places)), device=device)

    def prepare(self, velocity: Tensor) -> tuple[Tensor, bool]:
        """The step with its masks filled, and whether it has any data."""
        known = velocity[:1].isfinite()
        return fill_holes(torch.cat([velocity.nan_to_num(), known])), bool(known.any())

    def _frames(self, block: Tensor) -> Tensor:
        """The network's six numbers for each patch of ``block[step, y, x, 2]``."""
        patches = block.unfold(1, SIDE, 1).unfold(2, SIDE, 1).permute(1, 2, 0, 4, 5, 3)
        batches = self.starts.flatten(1).split(BATCH, 1)
        frames = torch.cat([self.network(patches[y, x]) for x, y in batches])
        return frames.view(*self.starts.shape[1:], -1)

    def solve(self, prepared: Sequence[tuple[Tensor, bool]], window: Window) -> Solution:
        """Slide the window over the steps, which are resampled if they are not five even ones."""
        fields = torch.stack([field for field, _ in prepared]) * window.pace
        offsets, filled = np.array(window.offsets), np.array([known for _, known in prepared])
        filled |= filled.sum() < 2
        first, last = offsets[filled][[0, -1]].tolist()
        times, half_span = np.linspace(first, last, STEPS), (last - first) / 2
        mix = [np.interp(times, offsets[filled], row[filled]) for row in np.eye(len(offsets))]
        block = torch.tensordot(fields.new_tensor(np.array(mix).T), fields, 1)
        frames = self._frames((block / self.stretch * (CELL * half_span)).movedim(1, -1))

        # From the unit cube to cells and steps, and from the middle of the span to this step.
        observers = to_observer(frames).movedim(-1, 0).double()
        omega, alpha = observers[:1] / half_span, observers[1:2] / half_span**2
        drift, push = observers[2:4] / (CELL * half_span), observers[4:] / (CELL * half_span**2)
        omega, drift = omega - alpha * (first + half_span), drift - push * (first + half_span)
        # Rigid motions blend as fields only when they all turn about one point.
        arm = quarter_turn(self.starts + (SIDE - 1) / 2)
        lattice = torch.cat([drift - omega * arm, omega, push - alpha * arm, alpha])
        steady, change = interpolate(lattice[None], self.places[None])[0].chunk(2)
        arm = quarter_turn(cell_positions(steady))
        # A turn in cell units is a turn and a strain on cells that are not square.
        aspect = self.stretch[1] / self.stretch[0]
        halves = [
            torch.cat(
                [(half[:2] + half[2:] * arm) * self.stretch, half[2:] * (aspect + 1 / aspect) / 2]
            )
            for half in (steady, change)
        ]
        return Solution(fields[window.offsets.index(0)], torch.cat(halves).float())
