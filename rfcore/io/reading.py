"""Files to `Flow`."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rfcore.errors import InputError, MissingFileError
from rfcore.flow import Flow
from rfcore.io.arrays import choose_arrays
from rfcore.io.images import lattice, velocity_values
from rfcore.io.paths import Source, find_files, require_even_numbering
from rfcore.io.series import image_flow, naming
from rfcore.io.vtk_files import IMAGE_SUFFIXES, read_collection, read_image, stored_time
from rfcore.times import resolve_times, stated_times

Array = str | Sequence[str] | None


def _read_npz(path: Path, array: Array, dt: float | None) -> Flow:
    name, *more = [array] if isinstance(array, str) else array or ["velocity"]
    if more:
        raise InputError("An .npz flow keeps both components in one array.")
    data: dict[str, Any]
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            listing = ", ".join(archive.files)
            data = {k: archive[k] for k in (name, "spacing", "origin", "times") if k in archive}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"The file is damaged or is not a plain .npz archive: {error}") from error
    for required in (name, "spacing"):
        if required not in data:
            raise InputError(f"There is no array {required!r}. The arrays are: {listing}.")
    return Flow(data[name], data["spacing"], data.get("origin", (0, 0)), data.get("times"), dt=dt)


def _read_stack(path: Path, array: Array, dt: float | None) -> Flow:
    image = read_image(path)
    arrays = choose_arrays(image, array)
    counts, spacing, origin = lattice(image, arrays.on_cells)
    velocity = velocity_values(image, arrays, (0, 1)).reshape(*counts[::-1], 2)
    # VTK's default spacing of 1 says nothing about time, wherever the origin is.
    times = None if spacing[2] == 1 else origin[2] + spacing[2] * np.arange(counts[2])
    return Flow(velocity, tuple(spacing[:2]), tuple(origin[:2]), times, dt=dt)


def _stored_times(files: Sequence[Path]) -> list[float] | None:
    times = []
    for file in files:
        with naming(file):
            time = stored_time(file)
        if time is None:
            return None
        times.append(time)
    return times


def _read_series(
    files: list[Path], listed: list[float] | None, array: Array, dt: float | None
) -> Flow:
    for file in files:
        if not file.is_file():
            raise MissingFileError(f"There is no file {file}.")
        if file.suffix.lower() not in IMAGE_SUFFIXES:
            raise InputError(f"{file}: A step must be an image in a .vti or .vtk file.")
    times = listed or _stored_times(files)
    if times:
        order = np.argsort(times, kind="stable")
        files, times = [files[k] for k in order], [times[k] for k in order]
    return image_flow(
        lambda step: read_image(files[step]),
        files,
        lambda: resolve_times(len(files), stated_times(times), dt),
        array,
    )


def read(
    source: Source, *, array: Array = None, dt: float | None = None, time_axis: str | None = None
) -> Flow:
    """Open a time series. The steps of a series of files are read when they are needed.

    Parameters
    ----------
    source
        A path, folder, glob or list: one .pvd file, numbered .vti or .vtk images, or an .npz
        file with ``velocity[t, y, x, 2]``, ``spacing``, ``origin`` and ``times``.
    array
        The name of the velocity, or the names of its two components. The default is the array
        that is plainly the velocity.
    dt
        The time between steps. It is required where the files have no times, or only 0, 1, 2...,
        and replaces any that they have.
    time_axis
        "z" reads one 3D image as a series of planes, with time along z.
    """
    if time_axis not in (None, "z"):
        raise InputError(f'time_axis must be "z" or None, not {time_axis!r}.')
    files = find_files(source)
    path, suffix = files[0], files[0].suffix.lower()
    if suffix not in (".pvd", ".npz", *IMAGE_SUFFIXES):
        raise InputError(f"{path}: rfcore reads .pvd, .vti, .vtk and .npz files.")
    if time_axis and suffix not in IMAGE_SUFFIXES:
        raise InputError(f"{path}: time_axis is for one .vti or .vtk file.")
    if suffix in IMAGE_SUFFIXES and not time_axis:
        if dt is not None and len(files) > 1:
            require_even_numbering(files)
        return _read_series(files, None, array, dt)
    if len(files) > 1:
        raise InputError(f"Name one series, not several: {', '.join(sorted(map(str, files))[:4])}.")
    if suffix == ".pvd":
        return _read_series(*read_collection(path), array, dt)
    with naming(path):
        return (_read_stack if time_axis else _read_npz)(path, array, dt)
