"""DaVis .vc7 vector fields, through LaVision's own library."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from rfcore.errors import InputError, SetupError
from rfcore.io.options import ReadOptions
from rfcore.io.recording import Recording, naming
from rfcore.io.regridding import Regridder


def _frame(path: Path) -> Any:
    try:
        import lvpyio
    except ImportError as error:
        raise SetupError(
            f"{path}: .vc7 files need LaVision's lvpyio: pip install 'rfcore[davis]'. "
            "Or export them from DaVis as text."
        ) from error
    try:
        frame = lvpyio.read_buffer(str(path))[0]
    except (RuntimeError, ValueError, IndexError, OSError) as error:
        raise InputError(f"The file is damaged or is not a DaVis vector field: {error}") from error
    if not hasattr(frame, "grid") or len(frame) != 1:
        raise InputError("The file holds an image or a volume, not one plane of vectors.")
    return frame


def _lines(frame: Any) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the interrogation windows."""
    axes = zip(
        (frame.scales.x, frame.scales.y),
        (frame.grid.x, frame.grid.y),
        frame.shape[::-1],
        strict=True,
    )
    x, y = (s.offset + s.slope * pixels * (np.arange(count) + 0.5) for s, pixels, count in axes)
    return x, y


def read_davis(files: list[Path], options: ReadOptions) -> Recording:
    """One file for each step."""
    with naming(files[0]):
        first = _frame(files[0])
        lines = _lines(first)
        regrid = Regridder(*lines, options)

    def load(step: int) -> np.ndarray:
        frame = _frame(files[step]) if step else first
        if not all(map(np.array_equal, _lines(frame), lines)):
            raise InputError("The grid changes within the series.")
        vectors = frame.as_masked_array()
        return regrid(np.stack([vectors[name].filled(np.nan) for name in "uv"], -1)[regrid.window])

    return Recording(
        "DaVis .vc7",
        regrid.grid,
        load,
        files,
        ["u", "v"],
        length_unit=first.scales.x.unit,
        velocity_unit=first.scales.i.unit,
        notes=regrid.notes,
    )
