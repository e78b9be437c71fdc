"""Files and xarray datasets to `Flow`."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rfcore.errors import InputError
from rfcore.flow import Flow
from rfcore.io.assembly import Series
from rfcore.io.options import ReadOptions
from rfcore.io.paths import find_files, kind_of
from rfcore.io.recording import Recording, naming

# The reader of each kind of file, and whether it takes several. Each needs its own libraries.
_READERS = {
    "collection": ("formats.vtk:read_vtk", False),
    "mesh": ("formats.vtk:read_vtk", True),
    "labelled": ("formats.labelled:read_labelled", True),
    "davis": ("formats.davis:read_davis", True),
    "amira": ("formats.amira:read_amira", False),
    "npz": ("formats.npz:read_npz", False),
    "table": ("tables.reader:read_tables", True),
}


def _read_files(files: list[Path], options: ReadOptions) -> Recording:
    kinds = {kind_of(file) or "table" for file in files}
    kind = kinds.pop()
    name, several = _READERS[kind]
    if kinds or (len(files) > 1 and (options.time_axis or not several)):
        raise InputError(f"Name one series, not several: {', '.join(sorted(map(str, files))[:4])}.")
    if options.time_axis and kind not in ("mesh", "amira"):
        raise InputError(f"{files[0]}: time_axis is for one .vti or .vtk file.")
    module, function = name.split(":")
    reader = getattr(importlib.import_module(f"rfcore.io.{module}"), function)
    if kind in ("amira", "npz"):
        with naming(files[0]):
            recording: Recording = reader(files[0], options)
    else:
        recording = reader(files, options)
    recording.files = list(dict.fromkeys([*files, *recording.files]))
    return recording


def open_series(source: Any, options: ReadOptions) -> Series:
    """What `read` understands of a source, before it needs times."""
    parts = list(source) if isinstance(source, list | tuple) else [source]
    if parts and hasattr(parts[0], "coords"):
        from rfcore.io.formats.labelled import read_xarray

        return Series(read_xarray(parts, options), options)
    notes: list[str] = []
    files = find_files(source, notes)
    recording = _read_files(files, options)
    recording.notes = notes + recording.notes
    series = Series(recording, options)
    series.reopen = functools.partial(_loader, [file.absolute() for file in files], options)
    return series


def _loader(files: list[Path], options: ReadOptions) -> Callable[[int], np.ndarray]:
    return Series(_read_files(files, options), options).numbered.__getitem__


def read(
    source: Any,
    *,
    array: str | Sequence[str] | None = None,
    dt: float | None = None,
    time_axis: str | None = None,
    level: float | None = None,
    plane: str | None = None,
    bounds: Sequence[float] | None = None,
    cell_size: float | None = None,
    length_unit: str | None = None,
    velocity_unit: str | None = None,
    time_unit: str | None = None,
    flip_v: bool = False,
    check: bool = True,
) -> Flow:
    """Open a time series. Its steps are read when they are needed.

    Positions keep the input's unit. The velocity is converted to that unit per second, or per
    frame if it is not calibrated. What was assumed on the way is logged, and is in ``notes``.

    Parameters
    ----------
    source
        A path, folder, glob or list of PIV tables, NetCDF or Zarr, or files of a simulation; or
        an xarray Dataset, or a pair of DataArrays.
    array
        The name of the velocity, or the names of its two components. The default is what is
        plainly the velocity.
    dt
        The time between steps. It is required where the files have no times, or only count their
        steps, and replaces any that they have.
    time_axis
        "z" reads one 3D image as a series of planes, with time along z.
    level
        The depth or level of a NetCDF variable. The default for depth is the surface.
    plane
        Where to cut a volume, such as "z=0.5", or "z" for its middle.
    bounds
        (x0, x1, y0, y1): the part to keep.
    cell_size
        The spacing to resample to. For a mesh, the default is that of its median cell.
    length_unit, velocity_unit, time_unit
        Such as "mm", "m/s" and "h", where the files have none or wrong ones. ``time_unit`` is
        that of ``dt`` too.
    flip_v
        Reverse v, for data in which it points against y.
    check
        Refuse data whose pattern contradicts its time step, units or axes.
    """
    options = ReadOptions(
        array,
        dt,
        time_axis,
        level,
        plane,
        bounds,
        cell_size,
        length_unit,
        velocity_unit,
        time_unit,
        flip_v,
        check,
    )
    return open_series(source, options).flow()
