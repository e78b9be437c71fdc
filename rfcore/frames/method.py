"""What the methods have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from torch import Tensor

from rfcore.frames.units import Window


class Solution(NamedTuple):
    """A step's result in the units of its window. Masked points may hold anything."""

    velocity: Tensor  # [2, y, x], as recorded or denoised
    coefficients: Tensor  # [coefficient, y, x]
    confidence: Tensor | None = None
    uncertainty: Tensor | None = None  # of the cores' positions


class Method(Protocol):
    """A way to estimate frames on one chart."""

    def prepare(self, velocity: Tensor) -> Any:
        """Do the work that depends on one step ``[2, y, x]`` alone, in cells per usual step."""

    def solve(self, prepared: Sequence[Any], window: Window) -> Solution:
        """Estimate the central step of a window from its prepared steps."""
