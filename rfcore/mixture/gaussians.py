"""The distribution of each parameter of a primitive, and its file."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rfcore.errors import InputError, MissingFileError
from rfcore.grid import is_finite_list

FORMAT_VERSION = 1
# Rotation, in- and outflow, position, core radius and shape exponent, in the unit square.
NAMES = ("c_x", "c_y", "d_x", "d_y", "t_x", "t_y", "r_c", "n")
LOWEST = (-8.0, -8.0, -8.0, -8.0, -3.0, -3.0, 0.2, 0.7)
HIGHEST = (8.0, 8.0, 8.0, 8.0, 3.0, 3.0, 4.0, 5.0)
MAX_PRIMITIVES = 16


@dataclass(frozen=True)
class Gaussians:
    """Independent normal distributions, in the order of `NAMES`, for ``primitives`` at a time."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    primitives: int

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Parameters ``[count, primitives, 8]``, kept within the bounds of the fit."""
        draws = rng.normal(self.mean, self.deviation, (count, self.primitives, len(NAMES)))
        return draws.clip(LOWEST, HIGHEST).astype(np.float32)

    def write(self, path: Path) -> None:
        """Save as JSON."""
        rows = zip(NAMES, self.mean, self.deviation, strict=True)
        parameters = {name: {"mean": mean, "deviation": spread} for name, mean, spread in rows}
        content = {"rfcore_format": FORMAT_VERSION, "primitives": self.primitives, **parameters}
        path.write_text(json.dumps(content, indent=2) + "\n")

    @classmethod
    def read(cls, path: Path) -> Gaussians:
        """Load what `write` saved."""
        if not path.is_file():
            raise MissingFileError(f"There is no file {path}.")
        try:
            content = json.loads(path.read_bytes())
            version, count = content["rfcore_format"], content["primitives"]
            mean, spread = (np.array([content[n][k] for n in NAMES]) for k in ("mean", "deviation"))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a file from `rfcore fit`: {error!r}") from error
        if version != FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version!r}, not {FORMAT_VERSION}. Upgrade rfcore."
            )
        if not (is_finite_list(mean, 8) and is_finite_list(spread, 8)) or spread.min() < 0:
            raise InputError(f"{path}: Each mean must be a number, and each deviation at least 0.")
        if count not in range(1, MAX_PRIMITIVES + 1):
            raise InputError(f"{path}: primitives must be from 1 to {MAX_PRIMITIVES}.")
        return cls(tuple(mean.tolist()), tuple(spread.tolist()), int(count))
