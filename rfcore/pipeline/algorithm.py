"""What the reader and the filters share: options, the worker, and messages to the user."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from vtkmodules.util.vtkAlgorithm import VTKPythonAlgorithmBase
from vtkmodules.vtkCommonCore import vtkOutputWindow
from vtkmodules.vtkCommonDataModel import vtkDataObject
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

from rfcore.grid import Grid
from rfcore.io.datasets import grid_image
from rfcore.pipeline.client import WORKER, WorkerStoppedError
from rfcore.times import nearest_step

# The library's options, by the names of their properties.
_PROPERTIES = {
    "check=False (--no-check)": "the Check Input property",
    "flip_v=True (--flip-v)": "Flow Reader's Flip V property",
}


def announce(output: Any, grid: Grid) -> None:
    """Tell the pipeline the extent of the images to come."""
    image = grid_image(grid)
    output.Set(Pipeline.WHOLE_EXTENT(), image.GetExtent(), 6)
    output.Set(vtkDataObject.ORIGIN(), image.GetOrigin(), 3)
    output.Set(vtkDataObject.SPACING(), image.GetSpacing(), 3)


def asked_step(output: Any, times: np.ndarray) -> int:
    """The step nearest to the time that downstream asks for, or else the first."""
    key = Pipeline.UPDATE_TIME_STEP()
    return nearest_step(times, output.Get(key)) if output.Has(key) else 0


class Algorithm(VTKPythonAlgorithmBase):
    """A VTK algorithm whose work is done by the worker."""

    title = ""
    output_type = "vtkImageData"
    input_ports = 1

    def __init__(self, **options: Any) -> None:
        super().__init__(self.input_ports, "vtkDataObject", 1, self.output_type)
        self.options = options

    def set_option(self, name: str, value: Any) -> None:
        """Change a setting."""
        if self.options[name] != value:
            self.options[name] = value
            self.Modified()

    def tell(self, message: object, kind: str = "Warning") -> None:
        """Show a message of the kind "Error" or "Warning", or "" for a plain one."""
        text = f"{self.title}: {message}\n"
        for option, name in _PROPERTIES.items():
            text = text.replace(option, name)
        getattr(vtkOutputWindow.GetInstance(), f"Display{kind}Text")(text)

    def call(
        self, operation: str, load: Callable[[int], Any] | None = None, **arguments: Any
    ) -> Any:
        """Call the worker, and start it again once if it has stopped."""
        try:
            return WORKER.call(operation, load, **arguments)
        except WorkerStoppedError as error:
            self.tell(f"{error} Starting it again.")
        try:
            return WORKER.call(operation, load, **arguments)
        except WorkerStoppedError as error:
            self.Modified()
            advice = "It may have run out of memory; `rfcore doctor` checks the installation."
            raise WorkerStoppedError(f"{error} {advice}") from None
