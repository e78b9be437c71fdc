"""Opening the series that a command names."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import rfcore
from rfcore.errors import InputError
from rfcore.io.arrays import array_names
from rfcore.io.paths import find_files
from rfcore.io.vtk_files import read_collection


def open_flow(
    inputs: list[str],
    dt: float | None,
    array: str | None,
    time_axis: str | None,
    replaced: Iterable[Path],
) -> rfcore.Flow:
    """Read a series, unless it lies among the results that the command is about to replace."""
    doomed = {path.resolve() for path in replaced}
    files = find_files(inputs)
    if files[0].suffix.lower() == ".pvd":
        files += read_collection(files[0])[0]
    for path in map(Path.resolve, files):
        if doomed & {path, *path.parents}:
            raise InputError(f"The results would replace the input {path}. Choose another folder.")
    return rfcore.read(inputs, array=array_names(array), dt=dt, time_axis=time_axis)
