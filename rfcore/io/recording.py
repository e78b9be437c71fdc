"""A series as its files state it, before units and times are settled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rfcore.errors import InputError
from rfcore.grid import Grid

FILL_VALUES = np.array([999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 32767, 32768], np.float32)


@dataclass
class Recording:
    """What every format's reader gives. Units are texts as the files spell them, or ""."""

    format: str
    grid: Grid
    load: Callable[[int], np.ndarray]  # ``[y, x, 2]`` with NaN where masked, in the files' units
    names: Sequence[object]  # of each step, for messages
    arrays: Sequence[str]
    times: np.ndarray | None = None
    counted: bool = False  # whether ``times``, if they have no unit, are only the steps' numbers
    length_unit: str = ""
    velocity_unit: str = ""
    time_unit: str = ""
    epoch: str = ""
    calendar: str = ""
    files: Sequence[Path] = ()
    notes: list[str] = field(default_factory=list)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of the file or step in front of any complaint about it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from error


def mask_blank_patches(velocity: np.ndarray) -> np.ndarray:
    """Mask, in place, the zeros and fill values that many programs write in the place of a mask.

    A lone zero stays, since it may be the very centre of a vortex.
    """
    alike = velocity[..., 0] == velocity[..., 1]
    if not alike.any():
        return velocity
    size = np.abs(velocity[..., 0][alike])
    filled = alike.copy()
    filled[alike] = (size >= 1e9) | np.isin(size.astype(np.float32), FILL_VALUES)
    velocity[filled] = np.nan
    zero = alike & (velocity[..., 0] == 0)
    if zero.any():
        blank = np.pad(zero | np.isnan(velocity[..., 0]), 1)
        beside = blank[1:-1, :-2] | blank[1:-1, 2:] | blank[:-2, 1:-1] | blank[2:, 1:-1]
        velocity[zero & beside] = np.nan
    return velocity
