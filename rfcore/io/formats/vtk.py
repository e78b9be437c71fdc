"""VTK's own files, and the other formats of simulations that PyVista reads."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkMultiBlockDataSet

from rfcore.errors import InputError, MissingFileError
from rfcore.io.arrays import choose_arrays
from rfcore.io.images import lattice, require_image, velocity_values
from rfcore.io.options import ReadOptions
from rfcore.io.recording import Recording, naming
from rfcore.io.regridding import Regridder
from rfcore.io.series import dataset_recording
from rfcore.io.vtk_files import DatasetFile, read_collection

FORMATS = {".case": "EnSight", ".foam": "OpenFOAM", "": "OpenFOAM", ".xdmf": "XDMF", ".xmf": "XDMF"}


def _blocks(files: Sequence[Path]) -> Any:
    blocks = vtkMultiBlockDataSet()
    for index, file in enumerate(files):
        blocks.SetBlock(index, DatasetFile(file).read())
    return blocks


def _series(
    kind: str, steps: list[list[Path]], times: list[float] | None, options: ReadOptions
) -> Recording:
    """A series in which each step has its own files."""
    files = [file for parts in steps for file in parts]
    for file in files:
        if not file.exists():
            raise MissingFileError(f"There is no file {file}.")
    if times is None:
        times = []
        for parts in steps:
            with naming(parts[0]):
                own = DatasetFile(parts[0]).times()
                if len(own) > 1:
                    raise InputError("The file is a series itself. Name it alone.")
            if not own:
                times = None
                break
            times += own
    if times:
        order = np.argsort(times, kind="stable")
        steps, times = [steps[k] for k in order], [times[k] for k in order]
    names = [parts[0] for parts in steps]
    recording = dataset_recording(kind, lambda step: _blocks(steps[step]), names, times, options)
    return dataclasses.replace(recording, files=files)


def _stack(path: Path, options: ReadOptions) -> Recording:
    image = require_image(DatasetFile(path).read())
    arrays = choose_arrays(image, options.array, normal=2)
    counts, spacing, origin = lattice(image, arrays.on_cells)
    x, y, times = (origin[k] + spacing[k] * np.arange(counts[k]) for k in range(3))
    regrid = Regridder(x, y, options)
    velocity = velocity_values(image, arrays, (0, 1)).reshape(*counts[::-1], 2)
    return Recording(
        "VTK image with time along z",
        regrid.grid,
        lambda step: regrid(velocity[step][regrid.window]),
        [f"{path}, layer {step}" for step in range(counts[2])],
        arrays.names,
        # VTK's default spacing of 1 says nothing about time, wherever the origin is.
        times=None if spacing[2] == 1 else times,
        notes=regrid.notes,
    )


def read_vtk(files: list[Path], options: ReadOptions) -> Recording:
    """A collection, one file with several times, or one file for each step."""
    path = files[0]
    suffix = "" if path.is_dir() else path.suffix.lower()
    kind = FORMATS.get(suffix, f"VTK {suffix}")
    if len(files) > 1:
        return _series(kind, [[file] for file in files], None, options)
    if suffix in (".pvd", ".series"):
        return _series(kind, *read_collection(path), options)
    with naming(path):
        if options.time_axis:
            return _stack(path, options)
        file = DatasetFile(path)
        times = file.times()
    names = [f"{path} at time {time:g}" for time in times] or [str(path)]
    recording = dataset_recording(
        kind, lambda step: file.read(times[step] if times else None), names, times, options
    )
    if kind == "OpenFOAM":
        return dataclasses.replace(recording, length_unit="m", velocity_unit="m/s", time_unit="s")
    return recording
