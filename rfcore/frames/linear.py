"""The linear optimisation of Günther, Gross & Theisel (2017), on finite differences."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from rfcore.frames.chart import Chart
from rfcore.frames.clips import Clips, Step, split_steps
from rfcore.frames.derivatives import differentiate
from rfcore.frames.method import Solution
from rfcore.frames.observers import ObserverFit
from rfcore.frames.tiles import Box, grown, within


@dataclass(frozen=True)
class LinearMethod:
    """Least squares on the data as it is."""

    chart: Chart
    fit: ObserverFit

    def prepare(self, velocity: Tensor, points: int) -> list[Step]:
        """Steps are used as they are."""
        return split_steps({"velocity": velocity}, velocity.nan_to_num())

    def solver(self, clips: Clips, points: int) -> Callable[[Box], Solution]:
        """Fit the observers to all points that have every derivative."""
        return functools.partial(self._solve, clips)

    def _solve(self, clips: Clips, box: Box) -> Solution:
        outer = grown(box, self.fit.radius + 1, self.chart.shape)
        spacing, distances = self.chart.spacing_in(outer), clips.distances(1, 1)
        velocity, others = (
            clips.centres("velocity", outer),
            clips.stack("velocity", distances, outer),
        )
        flow = differentiate(velocity, others.unbind(1), clips.times(distances), spacing)
        observers = self.fit(flow.finite(), flow.valid, spacing, clips.top_speed)
        inner = (..., *within(box, outer))
        return Solution(velocity[inner], observers[inner])
