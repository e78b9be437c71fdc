"""The stages of the default method, put together."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from rfcore.frames.basis import Basis
from rfcore.frames.chart import Chart
from rfcore.frames.cnn.cleaning import CleanStep
from rfcore.frames.cnn.marks import Marks
from rfcore.frames.cnn.network import KIND, FrameNetwork
from rfcore.frames.cnn.pinning import pin_cores, refine_marks
from rfcore.frames.cnn.views import choose_views
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.least_squares import fit_observers
from rfcore.frames.method import Solution
from rfcore.frames.units import Window
from rfcore.weights import load_network

# At a round vortex any ω is as good as another, so the network has no reason to damp it. But a
# stray ω would falsify the swirl.
TURN_DAMPING = 0.005


class CnnMethod:
    """Least squares on the network's estimate of the clean flow."""

    def __init__(self, chart: Chart, radius: int, basis: Basis, weights: Path) -> None:
        self.chart, self.radius, self.basis = chart, radius, basis
        self.views = choose_views(chart)
        self.network = load_network(weights, KIND, FrameNetwork, chart.device)

    def prepare(self, velocity: Tensor) -> list[CleanStep]:
        """The step without outliers or holes, in each view."""
        return [view.prepare(velocity) for view in self.views]

    def solve(self, prepared: Sequence[list[CleanStep]], window: Window) -> Solution:
        """Estimate the frame, and make it agree with the cores that the network marks."""
        estimates, found = [], []
        for index, view in enumerate(self.views):
            steps = [views[index].scaled(window.pace) for views in prepared]
            estimates.append(view.estimate(self.network, steps, window.offsets))
            found.append(view.marks(estimates[-1][0]))
        estimate, motion = estimates[0]
        marks = Marks(*(torch.cat(parts, -1) for parts in zip(*found, strict=True))).apart()

        (height, width), spacing, stretch = self.chart.shape, self.chart.spacing, self.chart.stretch
        recorded = prepared[window.offsets.index(0)][0].full[:, :height, :width]
        valid = recorded[2]
        v, v_x, v_y, v_t, drift = (
            part[:, :height, :width] * stretch
            for part in (*estimate.derivatives(motion), estimate.drift)
        )
        flow = Derivatives(v, v_x / spacing[0], v_y / spacing[1], v_t)
        damping = estimate.damping[:, :height, :width]
        guidance = (drift, damping + damping.new_tensor([TURN_DAMPING, 0]).view(2, 1, 1))
        observers = fit_observers(flow, valid, spacing, self.radius, self.basis, guidance)
        noise = (recorded[:2] * stretch * window.pace - v) * valid
        marks = refine_marks(marks, flow, observers[:2], noise)
        maps = pin_cores(marks, flow, observers, self.basis, valid, stretch, self.radius)
        return Solution(v, observers, *maps)
