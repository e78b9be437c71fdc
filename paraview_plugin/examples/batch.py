"""What the example scripts share."""

from __future__ import annotations

import argparse
import inspect
import sys
from pathlib import Path
from typing import Any

from paraview import simple


def parse_arguments(description: str | None, table: str, **more: str) -> argparse.Namespace:
    """Read the command line, and load the plugin unless ParaView has it already."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="+", help="a .pvd file, or the files of a series")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--dt", type=float, default=0, help="the time step, if the files lack it")
    parser.add_argument("--plugin", type=Path, default=Path.home() / ".rfcore/rfcore_plugin.py")
    for name, text in more.items():
        parser.add_argument(f"--{name}", help=text)
    arguments = parser.parse_args()
    if (arguments.out / table).exists():
        sys.exit(f"{arguments.out} already holds {table}. Choose another folder.")
    if not hasattr(simple, "ReferenceFrameCNN"):
        if not arguments.plugin.is_file():
            sys.exit(f"There is no {arguments.plugin}. Run `rfcore install-plugin`.")
        # ParaView 5.11.0 imports this function, which Python 3.11 removed.
        vars(inspect).setdefault("getargspec", inspect.getfullargspec)
        simple.LoadPlugin(str(arguments.plugin), ns=vars(simple))
    return arguments


def open_inputs(names: list[str]) -> Any:
    """A reader for the files, in the order of their numbers."""
    from rfcore.errors import RfcoreError
    from rfcore.io.paths import find_files

    try:
        return simple.OpenDataFile([str(file) for file in find_files(names)])
    except RfcoreError as error:
        sys.exit(str(error))


def middle_time(source: Any) -> float:
    """The time of the middle step that reaches a filter."""
    while not hasattr(source, "TimestepValues"):
        source = source.Input
    times = source.GetProperty("TimestepValues").SMProperty
    count = times.GetNumberOfElements()
    return float(times.GetElement(count // 2)) if count else 0.0


def require_output(source: Any, array: str) -> None:
    """Stop if a filter fails. ParaView only prints its message, and would go on."""
    source.UpdatePipeline(middle_time(source))
    if array not in [*source.PointData.keys(), *source.FieldData.keys()]:
        sys.exit(1)


def show_cores(cores: Any, view: Any) -> None:
    """Red dots for counter-clockwise vortices, and blue for clockwise ones."""
    display = simple.Show(cores, view)
    display.ColorArrayName = ["POINTS", "Sense"]
    display.LookupTable = simple.GetColorTransferFunction("Sense")
    display.LookupTable.RGBPoints = [-1, 0.1, 0.35, 0.9, 1, 0.9, 0.1, 0.1]
    display.PointSize = 14
    display.RenderPointsAsSpheres = 1


def save_picture(path: Path, view: Any, image: Any) -> None:
    """Save the middle step, looking straight at the image's plane."""
    view.ViewTime = middle_time(image)
    image.UpdatePipeline(view.ViewTime)
    bounds = image.GetDataInformation().GetBounds()
    sides = [high - low for low, high in zip(bounds[::2], bounds[1::2], strict=True)]
    normal = sides.index(min(sides))
    across, up = (axis for axis in range(3) if axis != normal)
    position = [low + side / 2 for low, side in zip(bounds[::2], sides, strict=True)]
    view.CameraFocalPoint = position
    position[normal] += max(sides) * (-2 if normal == 1 else 2)
    view.CameraPosition = position
    view.CameraViewUp = [float(axis == up) for axis in range(3)]
    view.CameraParallelProjection = 1
    view.CameraParallelScale = sides[up] / 2
    view.OrientationAxesVisibility = 0
    view.ViewSize = [max(round(1200 * sides[axis] / max(sides)), 50) for axis in (across, up)]
    simple.SaveScreenshot(str(path), view)
