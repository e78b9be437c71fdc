"""NumPy archives of ``velocity[t, y, x, 2]``, ``spacing``, ``origin`` and ``times``."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rfcore.errors import InputError
from rfcore.flow import require_fields
from rfcore.grid import Grid, require_size
from rfcore.io.options import ReadOptions
from rfcore.io.recording import Recording
from rfcore.io.regridding import Regridder
from rfcore.times import resolve_times


def _arrays(path: Path, name: str) -> dict[str, Any]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        for required in (name, "spacing"):
            if required not in archive:
                listing = ", ".join(archive.files)
                raise InputError(f"There is no array {required!r}. The arrays are: {listing}.")
        with zipfile.ZipFile(path) as members, members.open(f"{name}.npy") as member:
            if np.lib.format.read_magic(member) == (1, 0):
                require_size(np.lib.format.read_array_header_1_0(member)[0][1:3])
        return {k: archive[k] for k in (name, "spacing", "origin", "times") if k in archive}


def read_npz(path: Path, options: ReadOptions) -> Recording:
    """The whole archive is read at once."""
    name, *more = options.names or ["velocity"]
    if more:
        raise InputError("An .npz flow keeps both components in one array.")
    try:
        data = _arrays(path, name)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, KeyError) as error:
        raise InputError(f"The file is damaged or is not a plain .npz archive: {error}") from error
    fields = require_fields(data[name])
    grid = Grid(fields.shape[1:3], data["spacing"], data.get("origin", (0, 0)))
    names = [f"{path}, step {step}" for step in range(len(fields))]
    recording = Recording("NumPy .npz", grid, fields.__getitem__, names, [name])
    if "times" in data and options.dt is None:
        recording.times = resolve_times(len(fields), data["times"], None)
    if options.regrids:
        x, y = grid.coordinates
        regrid = Regridder(x, y, options)
        recording.grid, recording.notes = regrid.grid, regrid.notes
        recording.load = lambda step: regrid(fields[step][regrid.window])
    return recording
