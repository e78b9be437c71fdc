"""What the methods have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from torch import Tensor

from rfcore.frames.clips import Clips, Step
from rfcore.frames.tiles import Box


class Solution(NamedTuple):
    """Results ``[clip, channel, y, x]`` in the units of their windows."""

    velocity: Tensor  # as recorded or denoised, and NaN where masked
    coefficients: Tensor
    marks: Tensor | None = None  # the confidence, and the uncertainty of the cores' positions


class Method(Protocol):
    """A way to estimate frames on one chart. It works on about ``points`` of a step at a time."""

    def prepare(self, velocity: Tensor, points: int) -> list[Step]:
        """Do the work on single steps ``[step, 2, y, x]``, which are in cells per usual step."""

    def solver(self, clips: Clips, points: int) -> Callable[[Box], Solution]:
        """Do the work that needs the whole chart. The function returned solves any part of it."""
