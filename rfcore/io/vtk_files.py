"""Single VTK files, with VTK's printed complaints turned into exceptions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOXML import vtkXMLImageDataReader, vtkXMLImageDataWriter, vtkXMLPolyDataWriter

from rfcore.errors import InputError
from rfcore.io.images import require_image

IMAGE_SUFFIXES = (".vti", ".vtk")


@contextmanager
def _complaints(kind: type[Exception], message: str) -> Iterator[None]:
    window, before = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkOutputWindow.SetInstance(window)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        vtkOutputWindow.SetInstance(before)
        vtkLogger.SetStderrVerbosity(verbosity)
    if text := window.GetOutput():
        # The first line is a place in VTK's source, and the second starts with an address.
        cause = re.sub(r"^.*?\(\w+\): ", "", [*text.splitlines(), ""][1])
        raise kind(f"{message}: {cause}")


def read_image(path: Path) -> Any:
    """The vtkImageData in a .vti or legacy .vtk file."""
    reader: Any = vtkXMLImageDataReader()
    if path.suffix.lower() == ".vtk":
        reader = vtkDataSetReader()
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
    reader.SetFileName(str(path))
    with _complaints(InputError, "The file is damaged or is not a VTK image"):
        reader.Update()
    return require_image(reader.GetOutput())


def stored_time(path: Path) -> float | None:
    """The time in the file's "TimeValue" field, which is where VTK and ParaView keep it."""
    if path.suffix.lower() == ".vtk":
        array = read_image(path).GetFieldData().GetArray("TimeValue")
        return float(array.GetTuple1(0)) if array else None
    reader = vtkXMLImageDataReader()
    reader.SetFileName(str(path))
    with _complaints(InputError, "The file is damaged or is not a VTK image"):
        reader.UpdateInformation()
    times = reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS())
    return float(times[0]) if times else None


def write_dataset(path: Path, dataset: Any, *, small: bool = False) -> None:
    """Write a .vti or .vtp file; ``small`` spends time on compression."""
    writer = vtkXMLImageDataWriter() if path.suffix == ".vti" else vtkXMLPolyDataWriter()
    writer.SetFileName(str(path))
    writer.SetInputData(dataset)
    writer.EncodeAppendedDataOff()
    if not small:
        writer.SetCompressorTypeToNone()
    path.parent.mkdir(exist_ok=True)
    with _complaints(OSError, f"Cannot write {path.name}"):
        writer.Write()


def read_collection(path: Path) -> tuple[list[Path], list[float] | None]:
    """The files that a .pvd file lists, and their times if it gives them."""
    try:
        entries = ElementTree.parse(path).findall("Collection/DataSet")
        files = [path.parent / entry.attrib["file"].replace("\\", "/") for entry in entries]
        times = [float(entry.attrib["timestep"]) for entry in entries if "timestep" in entry.attrib]
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise InputError(f"{path}: The file is not a valid .pvd collection: {error}.") from error
    if 0 < len(times) < len(files):
        raise InputError(f"{path}: Some of its data sets have no timestep.")
    if not files:
        raise InputError(f"{path}: The collection lists no files.")
    parts = [entry.get("part") for entry in entries]
    if len(set(parts)) > 1 and len(set(times)) < len(times):
        raise InputError(
            f"{path}: Its times repeat, for several parts. rfcore needs one image for each step."
        )
    return files, times or None


def write_collection(path: Path, files: Mapping[float, Path]) -> None:
    """Write a .pvd file that lists a file for each time."""
    root = ElementTree.Element("VTKFile", type="Collection", version="1.0")
    collection = ElementTree.SubElement(root, "Collection")
    for time, file in files.items():
        name = file.relative_to(path.parent).as_posix()
        ElementTree.SubElement(collection, "DataSet", timestep=repr(float(time)), file=name)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
