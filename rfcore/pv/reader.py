"""All that `rfcore.read` reads, as a PyVista time reader."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pyvista as pv
from pyvista.core.utilities.reader import BaseVTKReader

from rfcore.io.datasets import velocity_image
from rfcore.io.options import ReadOptions
from rfcore.io.paths import whole_series
from rfcore.io.reading import open_series
from rfcore.times import nearest_step, step_index


class _FlowSource(BaseVTKReader):
    step = 0

    def UpdateInformation(self) -> None:
        """The files are opened by `FlowReader`, once it has set the options."""

    def open(self, path: Path, options: ReadOptions) -> None:
        self.series = open_series(whole_series(path), options)
        self.times = self.series.times_or_numbers()

    def Update(self) -> None:
        flow = self.series.numbered
        self._data_object = pv.ImageData(velocity_image(flow[self.step], flow.grid))


class FlowReader(pv.BaseReader[pv.ImageData], pv.TimeReader):
    """Reads a folder, or a file with the rest of its series, as ImageData with "Velocity".

    The options are those of `rfcore.read`. Without true times, the steps are numbered.
    """

    _class_reader = _FlowSource

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        self._options = options
        super().__init__(Path(path))
        self.reader.open(Path(path), ReadOptions(**options))

    def _set_directory(self, directory: str | Path) -> None:
        self._set_filename(directory)

    @property
    def options(self) -> dict[str, Any]:
        """The options that the reader was given."""
        return dict(self._options)

    @property
    def number_time_points(self) -> int:
        """The number of steps."""
        return len(self.reader.times)

    def time_point_value(self, time_point: int) -> float:
        """The time of a step."""
        return float(self.reader.times[time_point])

    @property
    def active_time_value(self) -> float:
        """The time of the step that `read` gives."""
        return self.time_point_value(self.reader.step)

    def set_active_time_value(self, time_value: Any) -> None:
        """Choose the step that is nearest to a time."""
        self.reader.step = nearest_step(self.reader.times, time_value)

    def set_active_time_point(self, time_point: int) -> None:
        """Choose a step."""
        self.reader.step = step_index(time_point, self.number_time_points)
