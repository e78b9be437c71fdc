"""AmiraMesh lattices of two components, with time along z."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from rfcore.errors import InputError
from rfcore.grid import require_size
from rfcore.io.options import ReadOptions
from rfcore.io.recording import Recording
from rfcore.io.regridding import Regridder

HEADER_BYTES = 1 << 16
_NUMBER = r"\s+([-+.\deE]+)"


def _find(expression: str, header: str, what: str) -> re.Match[str]:
    if match := re.search(expression, header):
        return match
    raise InputError(f"The file is not an AmiraMesh lattice that rfcore reads: it has no {what}.")


def read_amira(path: Path, options: ReadOptions) -> Recording:
    """Binary steps are read when they are needed."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES).decode("latin-1")
    encoding = _find(r"^# (?:AmiraMesh|Avizo) (?:3D )?(\S+)", header, "AmiraMesh header")[1]
    start = _find(r"\n@1 *\r?\n", header, "data section").end()
    header = header[:start]
    nx, ny, count = map(
        int, _find(r"define\s+Lattice\s+(\d+)\s+(\d+)\s+(\d+)", header, "lattice").groups()
    )
    box = np.array(_find("BoundingBox" + _NUMBER * 6, header, "bounding box").groups(), float)
    _find(r'CoordType\s+"uniform"', header, "uniform coordinates")
    kind, name, packing = _find(
        r"Lattice\s*\{\s*(float|double)\[2\]\s+(\w+)\s*\}\s*=?\s*@1(\(.*\))?",
        header,
        "vectors of two components, as a series with time along z has",
    ).groups()
    if packing:
        raise InputError(f"The data is compressed {packing}. Save it without compression.")
    require_size((ny, nx))
    shape, size = (count, ny, nx, 2), count * ny * nx * 2
    values: np.ndarray
    if encoding == "ASCII":
        try:
            values = np.array(path.read_bytes()[start:].split()[:size], dtype=float)
        except ValueError as error:
            raise InputError(f"The file is damaged: {error}.") from error
    else:
        dtype = np.dtype(
            ("<" if "LITTLE" in encoding else ">") + ("f4" if kind == "float" else "f8")
        )
        stored = min((path.stat().st_size - start) // dtype.itemsize, size)
        values = np.memmap(path, dtype, "r", start, stored) if stored else np.empty(0)
    if len(values) < size:
        raise InputError(f"The file is truncated: it has {len(values):,} of {size:,} numbers.")
    fields = values.reshape(shape)
    regrid = Regridder(np.linspace(box[0], box[1], nx), np.linspace(box[2], box[3], ny), options)
    return Recording(
        "AmiraMesh with time along z",
        regrid.grid,
        lambda step: regrid(fields[step][regrid.window]),
        [f"{path}, layer {step}" for step in range(count)],
        [name],
        times=np.linspace(box[4], box[5], count),
        counted=bool(box[5] - box[4] == count - 1),
        notes=regrid.notes,
    )
