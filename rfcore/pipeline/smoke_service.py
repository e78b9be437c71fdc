"""The worker's operations for the smoke filter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rfcore.grid import Grid
from rfcore.memory import remember
from rfcore.smoke.building import building_note
from rfcore.smoke.series import Smoke
from rfcore.smoke.synthesis import Synthesis

# How many series are kept. Each holds a repository's index.
KEPT = 3


class SmokeService:
    """``load`` fetches a step from the filter. Calls with one ``series`` have the same data."""

    def __init__(self, load: Callable[[int], Any]) -> None:
        self._load = load
        self._running: dict[str, Synthesis] = {}

    def _step(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        arrays = self._load(step)
        return arrays["density"], arrays["velocity"]

    def note(self, dimensions: int, weights: str | None) -> str | None:
        """What to tell the user, if the default repository has yet to be built."""
        return building_note(dimensions, weights)

    def advance(
        self,
        series: str,
        grid: Grid,
        times: np.ndarray,
        options: dict[str, Any],
        step: int,
        at_hand: list[int],
    ) -> int | None:
        """Run the passes towards ``step``. Returns the step that they lack, or None at the end."""
        synthesis = self._running.get(series)
        if synthesis is None:
            if 0 not in at_hand:
                return 0
            synthesis = Synthesis(Smoke.lazy(self._step, grid, times), scale=1, **options)
        remember(self._running, series, synthesis, KEPT)
        while not synthesis.is_ready(step):
            if synthesis.steps_read not in at_hand:
                return synthesis.steps_read
            synthesis.advance()
        return None

    def render(self, series: str, step: int, scale: int) -> np.ndarray | None:
        """The fine density of a step, or None if this process has not seen the series."""
        return self._running[series].render(step, scale) if series in self._running else None
