"""Single VTK files, with VTK's printed complaints turned into exceptions."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from vtkmodules import vtkIOXML
from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline
from vtkmodules.vtkIOLegacy import vtkDataSetReader

from rfcore.errors import InputError
from rfcore.grid import MAX_POINTS, require_size
from rfcore.io.paths import SUFFIXES

MAX_VOLUME = 1024**3
_XML_KINDS = {".vti": "ImageData", ".vtu": "UnstructuredGrid", ".vtp": "PolyData"}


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
    text = window.GetOutput()
    # Only the legacy reader merely warns of a file that ends early.
    if start := re.search(r"ERROR|Warning(?=.*\n.*(Error|EOF|end of file))", text):
        text = text[start.start() :]
        # The first line is a place in VTK's source, and the second starts with an address.
        cause = re.sub(r"^.*?\(\w+\): ", "", [*text.splitlines(), ""][1])
        raise kind(f"{message}: {cause}")


def _foam_reader(path: Path) -> Any:
    from vtkmodules.vtkIOParallel import vtkPOpenFOAMReader

    case, reader = path if path.is_dir() else path.parent, vtkPOpenFOAMReader()
    reader.SetFileName(str(case / "system" / "controlDict" if path.is_dir() else path))
    times = [entry for entry in case.iterdir() if entry.is_dir() and entry.name[0].isdigit()]
    decomposed = len(times) < 2 and (case / "processor0").exists()
    reader.SetCaseType(reader.DECOMPOSED_CASE if decomposed else reader.RECONSTRUCTED_CASE)
    # The solver's own values are those on the cells.
    reader.CreateCellToPointOff()
    return reader


def _reader_for(path: Path) -> Any:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix == ".foam":
        return _foam_reader(path)
    if suffix == ".vtk":
        reader: Any = vtkDataSetReader()
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
    elif suffix in _XML_KINDS:
        reader = getattr(vtkIOXML, f"vtkXML{_XML_KINDS[suffix]}Reader")()
    elif suffix in (".xdmf", ".xmf"):
        # PyVista's reader fails on a file without times.
        from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

        reader = vtkXdmfReader()
    elif suffix in (*SUFFIXES["collection"], *SUFFIXES["mesh"]) and suffix not in (
        ".pvd",
        ".series",
    ):
        import pyvista as pv

        return pv.get_reader(path, force_ext=suffix).reader
    else:
        raise InputError("The file is not a dataset of a kind that rfcore reads.")
    reader.SetFileName(str(path))
    return reader


class DatasetFile:
    """A file that holds one dataset, or one for each of several times."""

    def __init__(self, path: Path) -> None:
        self._legacy = path.suffix.lower() == ".vtk"
        with self._checked():
            self._reader = _reader_for(path)
            self._reader.UpdateInformation()
        self._information = self._reader.GetOutputInformation(0)
        if self._information.Has(Pipeline.WHOLE_EXTENT()):
            extent = self._information.Get(Pipeline.WHOLE_EXTENT())
            cells = sorted(np.diff(extent)[::2].tolist())
            if cells[1] * cells[2] > MAX_POINTS:
                require_size((cells[1] + 1, cells[2] + 1))
            if math.prod(cells) > MAX_VOLUME:
                raise InputError(f"The volume is over the limit of {MAX_VOLUME:,} cells.")

    def _checked(self) -> AbstractContextManager[None]:
        return _complaints(InputError, "The file is damaged or is not what its suffix says")

    def times(self) -> list[float]:
        """The times in the file. VTK and ParaView keep a single one in the field "TimeValue"."""
        if self._legacy:
            array = self.read().GetFieldData().GetArray("TimeValue")
            return [float(array.GetTuple1(0))] if array else []
        return list(self._information.Get(Pipeline.TIME_STEPS()) or ())

    def read(self, time: float | None = None) -> Any:
        """The dataset at a time."""
        with self._checked():
            if time is None:
                self._reader.Update()
            else:
                self._reader.UpdateTimeStep(time)
        output = self._reader.GetOutputDataObject(0)
        if output is None:
            raise InputError("The file is empty or truncated.")
        # The reader would fill the same object again.
        copy = output.NewInstance()
        (copy.ShallowCopy if time is None else copy.DeepCopy)(output)
        return copy


def write_dataset(path: Path, dataset: Any, *, compressor: str = "None") -> None:
    """Write a .vti or .vtp file. The compressor "LZ4" is fast, and "ZLib" small."""
    writer = getattr(vtkIOXML, f"vtkXML{_XML_KINDS[path.suffix.lower()]}Writer")()
    writer.SetFileName(str(path))
    writer.SetInputData(dataset)
    writer.EncodeAppendedDataOff()
    getattr(writer, f"SetCompressorTypeTo{compressor}")()
    path.parent.mkdir(exist_ok=True)
    with _complaints(OSError, f"Cannot write {path.name}"):
        writer.Write()


def _entries(path: Path) -> list[tuple[str, Any]]:
    if path.suffix.lower() == ".series":
        return [
            (entry["name"], entry.get("time")) for entry in json.loads(path.read_bytes())["files"]
        ]
    listed = ElementTree.parse(path).findall("Collection/DataSet")
    return [(entry.attrib["file"], entry.get("timestep")) for entry in listed]


def read_collection(path: Path) -> tuple[list[list[Path]], list[float] | None]:
    """The files of each step of a .pvd or .series file, and their times if it gives them."""
    try:
        entries = [(path.parent / name.replace("\\", "/"), time) for name, time in _entries(path)]
        times = [float(time) for _, time in entries if time is not None]
    except (ElementTree.ParseError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path}: The file is not a valid collection: {error}.") from error
    if 0 < len(times) < len(entries):
        raise InputError(f"{path}: Some of its data sets have no timestep.")
    if not entries:
        raise InputError(f"{path}: The collection lists no files.")
    if not times:
        return [[file] for file, _ in entries], None
    steps: dict[float, list[Path]] = defaultdict(list)
    for (file, _), time in zip(entries, times, strict=True):
        steps[time].append(file)
    if len(set(map(len, steps.values()))) > 1:
        time = max(steps, key=lambda time: len(steps[time]))
        raise InputError(f"{path}: The times repeat: {len(steps[time])} files are at {time:g}.")
    return list(steps.values()), list(steps)


def write_collection(path: Path, files: Mapping[float, Path]) -> None:
    """Write a .pvd file that lists a file for each time."""
    root = ElementTree.Element("VTKFile", type="Collection", version="1.0")
    collection = ElementTree.SubElement(root, "Collection")
    for time, file in files.items():
        name = file.relative_to(path.parent).as_posix()
        ElementTree.SubElement(collection, "DataSet", timestep=repr(float(time)), file=name)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
