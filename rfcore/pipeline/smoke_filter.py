"""The filter that adds fine detail to coarse smoke."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from rfcore.errors import RfcoreError, SetupError
from rfcore.grid import Grid
from rfcore.pipeline.algorithm import announce
from rfcore.pipeline.temporal import TemporalFilter
from rfcore.pipeline.upstream import peek
from rfcore.smoke.images import density_image, image_grid, image_step
from rfcore.smoke.series import refined
from rfcore.smoke.settings import SCALE
from rfcore.times import resolve_times, stated_times

_PASSED_ON = {"repository": None, "weights": None, "device": "auto", "seed": 0, "check": True}


class SmokeFilter(TemporalFilter):
    """The fine density of a series of coarse images.

    The worker's passes take the steps in order, one at a time, so the series is never in memory.
    """

    title = "Smoke Up-Res"

    def __init__(self) -> None:
        super().__init__(density=None, velocity=None, dt=None, scale=SCALE, **_PASSED_ON)
        self._identity = uuid.uuid4().hex
        self._grid: Grid | None = None
        self._noted = ""

    def digest_options(self) -> tuple[Any, ...]:
        """The choice of arrays."""
        return self.options["density"], self.options["velocity"]

    def digest(self, port: int, data: Any) -> dict[str, np.ndarray]:
        """The density and velocity of a step."""
        density, velocity = self.digest_options()
        self._grid = self._grid or image_grid(data, density)
        return image_step(data, density, velocity, self._grid)._asdict()

    def RequestInformation(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        """Announce the fine grid. Only the data tells whether the density is on cells."""
        self._grid = None
        with contextlib.suppress(RfcoreError):  # RequestData reports it
            self._grid = image_grid(
                peek(inputs[0].GetInformationObject(0)), self.options["density"]
            )
            announce(outputs.GetInformationObject(0), refined(self._grid, self.options["scale"]))
        return 1

    def _series(self) -> str:
        settings = {name: value for name, value in self.options.items() if name != "scale"}
        return repr((self._identity, self.inputs[0].version, settings))

    def wanted(self, step: int) -> list[Sequence[int]]:
        """Hand the worker the steps that have arrived. It needs the next, and at last ``step``."""
        upstream = self.inputs[0]
        count, stated = max(len(upstream.times), 1), stated_times(upstream.times)
        times = resolve_times(count, stated, self.options["dt"], "the Time Step property")
        # No step has the number ``count``. While that is wanted, the pipeline keeps asking.
        if self._grid is None:
            return [[0, count]]
        refined(self._grid, self.options["scale"])
        if self._noted != self._series() and self.options["repository"] is None:
            dimensions, weights = len(self._grid.shape), self.options["weights"]
            if note := self.call("smoke.note", dimensions=dimensions, weights=weights):
                self.tell(note, "")
        self._noted = self._series()
        lacking = self.call(
            "smoke.advance",
            upstream.steps.__getitem__,
            series=self._series(),
            grid=self._grid,
            times=times,
            options={name: self.options[name] for name in _PASSED_ON},
            step=step,
            at_hand=list(upstream.steps),
        )
        upstream.keep_only([step])
        return [[step] if lacking is None else [lacking, count]]

    def compute(self, step: int) -> Any:
        """Render a step."""
        assert self._grid is not None
        scale, load = self.options["scale"], self.inputs[0].steps.__getitem__
        fine = self.call("smoke.render", load, series=self._series(), step=step, scale=scale)
        if fine is None:
            self.Modified()
            raise SetupError("rfcore's worker process lost its work. Apply the filter again.")
        return density_image(fine, refined(self._grid, scale))
