"""The .npz flow layout as a PyVista time reader."""

from __future__ import annotations

from typing import Any

import pyvista as pv
from pyvista.core.utilities.reader import BaseVTKReader

from rfcore.io.datasets import velocity_image
from rfcore.io.reading import read
from rfcore.times import nearest_step, step_index


class _FlowSource(BaseVTKReader):
    step = 0

    def UpdateInformation(self) -> None:
        self.flow = read(self._filename)

    def Update(self) -> None:
        self._data_object = pv.ImageData(velocity_image(self.flow[self.step], self.flow.grid))


class FlowReader(pv.BaseReader[pv.ImageData], pv.TimeReader):
    """Reads an .npz flow as ImageData with the array "Velocity". `pyvista.get_reader` finds it."""

    _class_reader = _FlowSource

    @property
    def number_time_points(self) -> int:
        """The number of steps."""
        return len(self.reader.flow)

    def time_point_value(self, time_point: int) -> float:
        """The time of a step."""
        return float(self.reader.flow.times[time_point])

    @property
    def active_time_value(self) -> float:
        """The time of the step that `read` gives."""
        return self.time_point_value(self.reader.step)

    def set_active_time_value(self, time_value: Any) -> None:
        """Choose the step that is nearest to a time."""
        self.reader.step = nearest_step(self.reader.flow.times, time_value)

    def set_active_time_point(self, time_point: int) -> None:
        """Choose a step."""
        self.reader.step = step_index(time_point, self.number_time_points)
