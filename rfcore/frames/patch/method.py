"""The paper's sliding window: one rigid observer from each patch."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rfcore.errors import InputError
from rfcore.frames.chart import Chart
from rfcore.frames.clips import Clips, Step, split_steps
from rfcore.frames.cnn.cleaning import without_holes
from rfcore.frames.filters import interpolate, quarter_turn
from rfcore.frames.method import Solution
from rfcore.frames.patch.domain import CELL, SIDE, STEPS, to_observer
from rfcore.frames.patch.network import KIND, PatchNetwork
from rfcore.frames.tiles import Box, as_box, within
from rfcore.weights import load_network

# Patches are cut this many at a time on a CPU. On a GPU, each counts as this many points of a tile.
CPU_BATCH, POINTS_PER_PATCH = 256, 256
# Far beyond the speeds of the training data, and safe in half precision.
LARGEST_INPUT = 300.0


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
        # The first cell of each patch along y and x. The last patch always reaches the border.
        self.starts = [np.unique([*range(0, n - SIDE, stride), n - SIDE]) for n in chart.shape]
        # Where each row and column lies among the patches.
        self.places = [
            np.interp(np.arange(size), first + (SIDE - 1) / 2, np.arange(len(first)))
            for size, first in zip(chart.shape, self.starts, strict=True)
        ]

    def prepare(self, velocity: Tensor, points: int) -> list[Step]:
        """The steps with their masks filled, and 1 where they were measured."""
        filled, valid = without_holes(velocity)
        has_data = valid.amax((2, 3), keepdim=True).expand(-1, 2, 1, 1)
        return split_steps({"filled": torch.cat([filled, valid], 1), "data": has_data}, filled)

    def solver(self, clips: Clips, points: int) -> Callable[[Box], Solution]:
        """One step has patches enough to keep a GPU busy, so the clips take turns."""

        def solve(box: Box) -> Solution:
            centres = clips.centres("filled", box)
            observers = [self._observers(Clips([clip]), box, points) for clip in clips.clips]
            return Solution(
                centres[:, :2] / centres[:, 2:] * centres[:, 2:], torch.stack(observers)
            )

        return solve

    def _frames(self, block: Tensor, starts: Tensor, points: int) -> Tensor:
        """The network's six numbers for the patches of ``block[step, y, x, 2]``."""
        block = block.clamp(-LARGEST_INPUT, LARGEST_INPUT)
        patches = block.unfold(1, SIDE, 1).unfold(2, SIDE, 1).permute(1, 2, 0, 4, 5, 3)
        size = max(points // POINTS_PER_PATCH, 1) if block.is_cuda else CPU_BATCH
        batches = starts.flatten(1).split(size, 1)
        # This network is too coarse for half precision to matter, and is a GPU's whole time.
        with torch.autocast(block.device.type, torch.float16, enabled=block.is_cuda):
            frames = torch.cat([self.network(patches[y, x]) for x, y in batches])
        return frames.view(*starts.shape[1:], -1)

    def _observers(self, clip: Clips, box: Box, points: int) -> Tensor:
        """Slide the window over the steps, which are resampled if they are not five even ones."""
        own = [place[part] for place, part in zip(self.places, box, strict=True)]
        used = [slice(int(place[0]), math.ceil(place[-1]) + 1) for place in own]
        rows, columns = (first[part] for first, part in zip(self.starts, used, strict=True))
        outer = as_box(slice(int(first[0]), int(first[-1]) + SIDE) for first in (rows, columns))
        distances = clip.distances(0, STEPS // 2)
        fields, offsets = clip.stack("filled", distances, outer)[0, :, :2], clip.times(distances)[0]
        filled = clip.whole("data", distances)[:, 0, 0, 0].cpu().numpy() > 0
        filled |= filled.sum() < 2
        first, last = offsets[filled][[0, -1]].tolist()
        times, half_span = np.linspace(first, last, STEPS), (last - first) / 2
        mix = [np.interp(times, offsets[filled], row[filled]) for row in np.eye(len(offsets))]
        block = torch.tensordot(fields.new_tensor(np.array(mix).T), fields, 1)
        block = (block / self.stretch[:, outer[0]] * (CELL * half_span)).movedim(1, -1)
        # From here on, places count from the corner of `outer`.
        starts = _lattice(rows - rows[0], columns - columns[0], block.device)
        frames = self._frames(block, starts, points)

        # From the unit cube to cells and steps, and from the middle of the span to this step.
        observers = to_observer(frames).movedim(-1, 0).double()
        omega, alpha = observers[:1] / half_span, observers[1:2] / half_span**2
        drift, push = observers[2:4] / (CELL * half_span), observers[4:] / (CELL * half_span**2)
        omega, drift = omega - alpha * (first + half_span), drift - push * (first + half_span)
        # Rigid motions blend as fields only when they all turn about one point.
        arm = quarter_turn(starts.double() + (SIDE - 1) / 2)
        lattice = torch.cat([drift - omega * arm, omega, push - alpha * arm, alpha])
        places = _lattice(own[0] - used[0].start, own[1] - used[1].start, block.device)
        steady, change = interpolate(lattice[None], places[None])[0].chunk(2)
        cells = (np.arange(part.start, part.stop, 1.0) for part in within(box, outer))
        arm = quarter_turn(_lattice(next(cells), next(cells), block.device))
        # A turn in cell units is a turn and a strain on cells that are not square.
        stretch = self.stretch[:, box[0]]
        aspect = stretch[1] / stretch[0]
        halves = [
            torch.cat([(half[:2] + half[2:] * arm) * stretch, half[2:] * (aspect + 1 / aspect) / 2])
            for half in (steady, change)
        ]
        return torch.cat(halves).float()


def _lattice(rows: np.ndarray, columns: np.ndarray, device: torch.device) -> Tensor:
    """``[2, y, x]``: all pairs of a column and a row."""
    x, y = (torch.tensor(part, device=device) for part in (columns, rows))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))
