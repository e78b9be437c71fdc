"""The linear optimisation of Günther, Gross & Theisel (2017), on finite differences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from rfcore.frames.basis import Basis
from rfcore.frames.chart import Chart
from rfcore.frames.derivatives import Derivatives, differentiate
from rfcore.frames.least_squares import fit_observers
from rfcore.frames.method import Solution
from rfcore.frames.units import Window


@dataclass(frozen=True)
class LinearMethod:
    """Least squares on the data as it is."""

    chart: Chart
    radius: int
    basis: Basis

    def prepare(self, velocity: Tensor) -> Tensor:
        """Steps are used as they are."""
        return velocity

    def solve(self, prepared: Sequence[Tensor], window: Window) -> Solution:
        """Fit the observers to all points that have every derivative."""
        spacing = self.chart.spacing
        flow = differentiate([v * window.pace for v in prepared], window.offsets, spacing)
        finite = Derivatives(*(part.nan_to_num() for part in flow))
        return Solution(flow.v, fit_observers(finite, flow.valid, spacing, self.radius, self.basis))
