"""The stages of the default method, put together."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from rfcore.errors import InputError
from rfcore.frames.basis import Basis
from rfcore.frames.cnn.cleaning import CleanStep, clean_step
from rfcore.frames.cnn.evidence import MAX_ASPECT, Evidence, gather_evidence
from rfcore.frames.cnn.marks import Marks, read_marks
from rfcore.frames.cnn.network import KIND, Estimate, FrameNetwork
from rfcore.frames.cnn.pinning import pin_cores, refine_marks
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.least_squares import fit_observers
from rfcore.frames.method import Solution
from rfcore.frames.units import Window
from rfcore.grid import Grid
from rfcore.weights import load_network

# At a round vortex any ω is as good as another, so the network has no reason to damp it. But a
# stray ω would falsify the swirl.
TURN_DAMPING = 0.005


class _View:
    """The network's view of a grid whose cells are merged in blocks of ``block`` (x, y).

    Each component counts in cells along its own axis, so patterns move alike on any grid.
    """

    def __init__(self, grid: Grid, block: tuple[int, int], device: torch.device) -> None:
        self.block = block
        self.factors = torch.tensor(block, device=device).view(2, 1)
        spacing = [step * count for step, count in zip(grid.relative_spacing, block, strict=True)]
        self.stretch = torch.tensor(spacing, device=device).view(2, 1, 1)
        self.aspect = abs(spacing[1] / spacing[0])

    def prepare(self, velocity: Tensor) -> CleanStep:
        if self.block != (1, 1):
            total, known = (
                functional.avg_pool2d(part, self.block[::-1], ceil_mode=True)
                for part in (velocity.nan_to_num(), velocity.isfinite().float())
            )
            velocity = total / known
        return clean_step(velocity / self.stretch)

    def estimate(
        self, network: nn.Module, steps: Sequence[CleanStep], offsets: Sequence[float]
    ) -> tuple[Estimate, Tensor]:
        """The network's estimate, and the motion that it refers to."""
        evidence = gather_evidence(steps, offsets, self.aspect)
        batch = network(Evidence(*(part[None] for part in evidence)))
        estimate, flat = Estimate(*(part[0] for part in batch)), evidence.featureless
        estimate = estimate._replace(
            velocity=torch.where(flat, evidence.base, estimate.velocity),
            core_logit=estimate.core_logit.masked_fill(flat[:, ::2, ::2], -torch.inf),
        )
        return estimate, evidence.motion

    def marks(self, estimate: Estimate) -> Marks:
        """The marks of an estimate, in the cells of the grid itself."""
        position, confidence, error = read_marks(estimate)
        return Marks((position + 0.5) * self.factors - 0.5, confidence, error * max(self.block))


class CnnMethod:
    """Least squares on the network's estimate of the clean flow."""

    def __init__(
        self, grid: Grid, radius: int, basis: Basis, weights: Path, device: torch.device
    ) -> None:
        self.grid, self.radius, self.basis = grid, radius, basis
        self.views = [_View(grid, (1, 1), device)]
        aspect = self.views[0].aspect
        if max(aspect, 1 / aspect) > 1.001 * MAX_ASPECT:
            raise InputError(
                f"The spacing {grid.spacing} differs by more than the factor of {MAX_ASPECT} that "
                "the cnn method is trained for. Resample the flow, or use the linear method."
            )
        # On long cells a round vortex looks like a shear layer, so cores are marked on square ones.
        x, y = (
            max(min(round(ratio), size // 4), 1)
            for ratio, size in zip((aspect, 1 / aspect), grid.shape[::-1], strict=True)
        )
        if (x, y) != (1, 1):
            self.views.append(_View(grid, (x, y), device))
        self.network = load_network(weights, KIND, FrameNetwork, device)

    def prepare(self, velocity: Tensor) -> tuple[list[CleanStep], float]:
        """The step without outliers or holes in each view, and the speed that it is divided by."""
        unit = float(velocity.nan_to_num().abs().max()) or 1.0
        return [view.prepare(velocity / unit) for view in self.views], unit

    def solve(self, prepared: Sequence[tuple[list[CleanStep], float]], window: Window) -> Solution:
        """Estimate the frame, and make it agree with the cores that the network marks."""
        estimates = []
        for index, view in enumerate(self.views):
            steps = [views[index].scaled(unit / window.speed) for views, unit in prepared]
            estimates.append(view.estimate(self.network, steps, window.offsets))
        (estimate, motion), marks = estimates[0], self.views[-1].marks(estimates[-1][0])

        height, width = self.grid.shape
        spacing = self.grid.relative_spacing
        views, unit = prepared[window.offsets.index(0)]
        recorded = views[0].full[:, :height, :width]
        valid = recorded[2]
        v, v_x, v_y, v_t, drift = (
            part[:, :height, :width] * self.views[0].stretch
            for part in (*estimate.derivatives(motion), estimate.drift)
        )
        flow = Derivatives(v, v_x / spacing[0], v_y / spacing[1], v_t)
        damping = estimate.damping[:, :height, :width]
        guidance = (drift, damping + damping.new_tensor([TURN_DAMPING, 0]).view(2, 1, 1))
        observers = fit_observers(flow, valid, spacing, self.radius, self.basis, guidance)
        noise = (recorded[:2] * self.views[0].stretch * (unit / window.speed) - v) * valid
        marks = refine_marks(marks, flow, observers[:2], noise)
        confidence = pin_cores(marks, flow, observers, self.basis, valid, spacing, self.radius)
        return Solution(v, observers, confidence)
