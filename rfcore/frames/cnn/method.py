"""The stages of the default method, put together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rfcore.frames.basis import Basis
from rfcore.frames.chart import Chart
from rfcore.frames.cnn.cleaning import CleanStep, without_rim
from rfcore.frames.cnn.divergence import without_noisy_divergence
from rfcore.frames.cnn.judging import Clues, JudgedNetwork, gather_clues
from rfcore.frames.cnn.marks import LEAST_CONFIDENCE, Marks
from rfcore.frames.cnn.pinning import pin_cores
from rfcore.frames.cnn.views import choose_views
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.least_squares import fit_observers
from rfcore.frames.method import Solution
from rfcore.frames.units import Window

# At a round vortex any ω is as good as another, so the network has no reason to damp it. But a
# stray ω would falsify the swirl.
TURN_DAMPING = 0.005


class Analysis(NamedTuple):
    """A step's denoised flow, its observers, and what is known of its cores."""

    flow: Derivatives
    valid: Tensor
    observers: Tensor
    clues: Clues


class CnnMethod:
    """Least squares on the network's estimate of the clean flow."""

    def __init__(self, chart: Chart, radius: int, basis: Basis, network: JudgedNetwork) -> None:
        self.chart, self.radius, self.basis = chart, radius, basis
        self.views = choose_views(chart)
        self.network = network

    def prepare(self, velocity: Tensor) -> list[CleanStep]:
        """The step without outliers or holes, in each view."""
        return [view.prepare(velocity) for view in self.views]

    def analyse(self, prepared: Sequence[list[CleanStep]], window: Window) -> Analysis:
        """Run the network and the least squares."""
        estimates, found = [], []
        for index, view in enumerate(self.views):
            steps = [views[index].scaled(window.pace) for views in prepared]
            estimates.append(view.estimate(self.network, steps, window.offsets))
            found.append(view.marks(estimates[-1][0]))
        estimate, motion = estimates[0]
        marks = Marks(*(torch.cat(parts, -1) for parts in zip(*found, strict=True))).apart()

        recorded = without_rim(prepared[window.offsets.index(0)][0].full)
        noise = (recorded[:2] * window.pace - estimate.velocity).mul_(recorded[2:])
        velocity = without_noisy_divergence(estimate.velocity, noise, recorded[2:])
        estimate = estimate._replace(velocity=velocity)

        (height, width), spacing, stretch = self.chart.shape, self.chart.spacing, self.chart.stretch
        valid = recorded[2, :height, :width]
        v, v_x, v_y, v_t, drift, noise = (
            part[:, :height, :width] * stretch
            for part in (*estimate.derivatives(motion), estimate.drift, noise)
        )
        flow = Derivatives(v, v_x / spacing[0], v_y / spacing[1], v_t)
        damping = estimate.damping[:, :height, :width]
        guidance = (drift, damping + damping.new_tensor([TURN_DAMPING, 0]).view(2, 1, 1))
        observers = fit_observers(flow, valid, spacing, self.radius, self.basis, guidance)
        return Analysis(flow, valid, observers, gather_clues(marks, flow, observers, noise))

    def solve(self, prepared: Sequence[list[CleanStep]], window: Window) -> Solution:
        """Estimate the frame, and make it agree with the cores that the network marks."""
        flow, valid, observers, clues = self.analyse(prepared, window)
        marks = self.network.judge(clues)
        marks = marks.select(marks.confidence > LEAST_CONFIDENCE)
        maps = pin_cores(marks, flow, observers, self.basis, valid, self.chart.stretch, self.radius)
        return Solution(flow.v, observers, *maps)
