"""The stages of the default method, put together."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from rfcore.errors import InputError
from rfcore.frames.cnn.cleaning import CleanStep, clean_step
from rfcore.frames.cnn.evidence import MAX_ASPECT, Evidence, gather_evidence
from rfcore.frames.cnn.marks import read_marks
from rfcore.frames.cnn.network import KIND, Estimate, FrameNetwork
from rfcore.frames.cnn.pinning import pin_cores
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.least_squares import fit_observers
from rfcore.frames.method import Solution
from rfcore.frames.units import Window
from rfcore.grid import Grid
from rfcore.weights import load_weights


@functools.lru_cache(maxsize=2)
def _network(path: Path, _modified: int | None, device: torch.device) -> FrameNetwork:
    # Random starting weights would use up numbers of the caller's seeded generator.
    with torch.random.fork_rng([]):
        network = FrameNetwork()
    load_weights(path, KIND, network)
    return network.to(device).requires_grad_(False)


class CnnMethod:
    """Least squares on the network's estimate of the clean flow.

    Up to the least squares, each component counts in cells along its own axis. Patterns then
    move alike on any grid, whatever its dx and dy.
    """

    def __init__(self, grid: Grid, radius: int, weights: Path, device: torch.device) -> None:
        self.grid, self.radius = grid, radius
        self.aspect = abs(grid.spacing[1] / grid.spacing[0])
        if not 0.999 / MAX_ASPECT < self.aspect < 1.001 * MAX_ASPECT:
            raise InputError(
                f"The spacing {grid.spacing} differs by more than the factor of {MAX_ASPECT} that "
                "the cnn method is trained for. Resample the flow, or use the linear method."
            )
        modified = weights.stat().st_mtime_ns if weights.exists() else None
        self.network = _network(weights.resolve(), modified, device)
        self.stretch = torch.tensor(grid.relative_spacing, device=device).view(2, 1, 1)

    def prepare(self, velocity: Tensor) -> tuple[CleanStep, float]:
        """The step without outliers or holes, and the speed that it is divided by."""
        unit = float(velocity.nan_to_num().abs().max()) or 1.0
        return clean_step(velocity / unit / self.stretch), unit

    def solve(self, prepared: Sequence[tuple[CleanStep, float]], window: Window) -> Solution:
        """Estimate the frame, and make it agree with the cores that the network marks."""
        steps = [step.scaled(unit / window.speed) for step, unit in prepared]
        evidence = gather_evidence(steps, window.offsets, self.aspect)
        batch = self.network(Evidence(*(part[None] for part in evidence)))
        estimate = Estimate(*(part[0] for part in batch))

        height, width = self.grid.shape
        spacing = self.grid.relative_spacing
        valid = steps[window.offsets.index(0)].full[2, :height, :width]
        v, v_x, v_y, v_t, drift = (
            part[:, :height, :width] * self.stretch
            for part in (*estimate.derivatives(evidence.motion), estimate.drift)
        )
        flow = Derivatives(v, v_x / spacing[0], v_y / spacing[1], v_t)
        guidance = (drift, estimate.damping[:, :height, :width])
        parameters = fit_observers(flow, valid, spacing, self.radius, guidance)
        confidence = pin_cores(read_marks(estimate), flow, parameters, valid, spacing, self.radius)
        return Solution(v, parameters, confidence)
