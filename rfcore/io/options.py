"""What a user may say about the input. ParaView imports this, so it imports no library."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rfcore.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """The options of `rfcore.read`, which describes them."""

    array: str | Sequence[str] | None = None
    dt: float | None = None
    time_axis: str | None = None
    level: float | None = None
    plane: str | None = None
    bounds: Sequence[float] | None = None
    cell_size: float | None = None
    length_unit: str | None = None
    velocity_unit: str | None = None
    time_unit: str | None = None
    flip_v: bool = False
    check: bool = True

    def __post_init__(self) -> None:
        if self.time_axis not in (None, "z"):
            raise InputError(f'time_axis must be "z" or None, not {self.time_axis!r}.')
        if self.cell_size is not None and not 0 < self.cell_size < math.inf:
            raise InputError(f"cell_size must be a positive number, not {self.cell_size}.")
        box = self.bounds
        if box is not None and not (len(box) == 4 and box[0] < box[1] and box[2] < box[3]):
            raise InputError(f"bounds must be x0, x1, y0, y1 with x0 < x1 and y0 < y1, not {box}.")
        self.cut()

    @property
    def names(self) -> tuple[str, ...]:
        """The one or two names in ``array``, or none."""
        if isinstance(self.array, str):
            return (self.array,)
        return tuple(self.array or ())

    @property
    def regrids(self) -> bool:
        """Whether even a regular grid is to be changed."""
        return self.bounds is not None or self.cell_size is not None

    def cut(self) -> tuple[int, float | None] | None:
        """The axis across ``plane`` and the plane's place on it, which is None for the middle."""
        if not self.plane:
            return None
        match = re.fullmatch(
            r"([xyz])(?:=([-+]?\d*\.?\d+(?:e[-+]?\d+)?))?", self.plane.lower().replace(" ", "")
        )
        if not match:
            raise InputError(
                f'plane must be like "z=0.5", or "z" for the middle, not {self.plane!r}.'
            )
        return "xyz".index(match[1]), float(match[2]) if match[2] else None
