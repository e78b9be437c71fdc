"""From a method's solutions on tiles to frames in the input's units."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from rfcore.frames.basis import Basis
from rfcore.frames.chart import Chart
from rfcore.frames.frame import Frame, later
from rfcore.frames.method import Solution
from rfcore.frames.tiles import Box, box_shape, tiles
from rfcore.frames.units import Window, to_array


class Assembler:
    """A frame lives in one tensor: v, the observer, and any marks. The rest is made on demand."""

    def __init__(self, chart: Chart, basis: Basis) -> None:
        self.chart, self.basis = chart, basis
        # A rigid observer is stored as its parameters, which users ask for far more often.
        self._order = basis.to_rigid.argmax(1).tolist() if basis.rigid else None
        self._count = 2 * len(basis.fields)

    def _units(self, windows: Sequence[Window]) -> Tensor:
        """``[clip, channel, y or 1, 1]``, for the channels of a `Solution`."""
        units = [
            [w.speed, w.speed, *self.basis.units(w.length, w.duration), 1, w.length]
            for w in windows
        ]
        lengths = self.chart.powers([0, 0, *self.basis.degrees * 2, 1, 0])
        return lengths.new_tensor(units)[..., None, None] * lengths

    def _write(self, solution: Solution, units: Tensor, images: Tensor) -> None:
        velocity, masked = solution.velocity, solution.velocity[:, 0] * 0
        torch.mul(velocity, units[:, :2], out=images[:, :2])
        for place, index in enumerate(self._order or range(self._count)):
            part, unit = solution.coefficients[:, index], units[:, 2 + index]
            torch.addcmul(masked, part, unit, out=images[:, 2 + place])
        if solution.marks is not None:
            torch.addcmul(masked[:, None], solution.marks, units[:, -2:], out=images[:, -2:])

    def images(
        self, solve: Callable[[Box], Solution], windows: Sequence[Window], box: Box, points: int
    ) -> Tensor:
        """``[clip, channel, y, x]`` on the chart, and NaN outside ``box``."""
        units, images = self._units(windows), None
        for tile in tiles(box, points):
            solution = solve(tile)
            if images is None:
                channels = 2 + self._count + 2 * (solution.marks is not None)
                images = units.new_empty(len(windows), channels, *self.chart.shape)
                if box_shape(box) != self.chart.shape:
                    images.fill_(torch.nan)
            own = units[:, :, tile[0]] if units.shape[2] > 1 else units
            self._write(solution, own, images[..., *tile])
            del solution
        assert images is not None
        return images

    def frame(self, images: Tensor, step: int, time: float) -> Frame:
        """The frame of one clip's `images`. They stay on their device until they are asked for."""
        chart, basis, seen = self.chart, self.basis, self.chart.on_grid(images)
        drift = seen[4:6] if basis.rigid else seen[2:4]
        observer = functools.cache(lambda: to_array(seen[2 : 2 + self._count]))

        def marks(channel: int) -> np.ndarray | None:
            there = len(seen) > 2 + self._count
            return later(lambda: seen[channel].cpu().numpy()) if there else None

        def vorticity() -> np.ndarray:
            on_map = images[:2] / (chart.powers([0]) * chart.grid.cell_length)
            return chart.vorticity(on_map).cpu().numpy()

        frame = Frame(
            parameters=later(lambda: observer() if basis.rigid else basis.rigid_part(observer())),
            velocity=later(lambda: to_array(seen[:2] - drift)),
            vorticity=later(vorticity),
            coefficients=later(lambda: basis.of_rigid(observer()) if basis.rigid else observer()),
            basis=basis,
            grid=chart.grid,
            step=step,
            time=time,
            confidence=marks(-2),
            uncertainty=marks(-1),
        )
        if not images.is_cuda:
            # Here the parameters are not a copy, and a user who changes them must not change this.
            frame.fetch("velocity")
        return frame
