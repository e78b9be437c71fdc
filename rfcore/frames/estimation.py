"""Reference frames for the steps of a flow."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rfcore import defaults
from rfcore.devices import choose_device, full_precision
from rfcore.errors import InputError
from rfcore.flow import Flow
from rfcore.frames.cnn.method import CnnMethod
from rfcore.frames.derivatives import curl
from rfcore.frames.frame import Frame
from rfcore.frames.linear import LinearMethod
from rfcore.frames.method import Method
from rfcore.frames.units import Window, to_array, to_tensor
from rfcore.resources import DEFAULT_WEIGHTS
from rfcore.times import step_index

Weights = str | os.PathLike[str] | None


class FrameEstimator:
    """Frames of one flow, in any order. Neighbouring frames share the work on their steps."""

    def __init__(
        self,
        flow: Flow,
        method: str = defaults.METHOD,
        *,
        radius: int = defaults.RADIUS,
        device: str = "auto",
        weights: Weights = None,
    ) -> None:
        if not isinstance(flow, Flow):
            raise InputError(
                f"Expected an rfcore.Flow, not {type(flow).__name__}: see rfcore.read."
            )
        if method not in defaults.REACH:
            raise InputError(f"Unknown method {method!r}. Use one of {list(defaults.REACH)}.")
        if not isinstance(radius, int | np.integer) or radius < 1:
            raise InputError(f"radius must be a whole number of cells from 1, not {radius!r}.")
        if weights is not None and method != "cnn":
            raise InputError(f"The {method} method takes no weights.")
        self.flow = flow
        self.reach = defaults.REACH[method]
        place = choose_device(device)
        solver: Method = (
            CnnMethod(flow.grid, int(radius), Path(weights or DEFAULT_WEIGHTS), place)
            if method == "cnn"
            else LinearMethod(flow.grid, int(radius))
        )

        @functools.lru_cache(maxsize=2 * self.reach + 2)
        def prepared(step: int) -> tuple[Any, Tensor]:
            velocity = to_tensor(flow[step], place)
            return solver.prepare(velocity), velocity[0].isnan()

        self._solver = solver
        self._prepared = prepared
        self._last = 0

    @torch.inference_mode()
    def frame(self, step: int) -> Frame:
        """The frame at one step."""
        step = step_index(step, len(self.flow))
        window = Window.around(self.flow, step, self.reach)
        # Going the way of the caller leaves the steps that it needs next in the cache.
        order = window.steps if step >= self._last else window.steps[::-1]
        self._last = step
        with full_precision():
            steps = {index: self._prepared(index) for index in order}
            velocity, parameters, confidence = self._solver.solve(
                [steps[index][0] for index in window.steps], window
            )
        grid, keep = self.flow.grid, torch.where(steps[step][1], torch.nan, 1.0)
        return Frame(
            to_array((parameters * window.parameter_units(parameters)).mul_(keep)),
            to_array((velocity - parameters[2:4]).mul_(keep * window.speed)),
            (curl(velocity * keep, grid.relative_spacing) / window.duration).cpu().numpy(),
            grid,
            step,
            float(self.flow.times[step]),
            None if confidence is None else (confidence * keep).cpu().numpy(),
        )


def reference_frame(
    flow: Flow,
    step: int,
    method: str = defaults.METHOD,
    *,
    radius: int = defaults.RADIUS,
    device: str = "auto",
    weights: Weights = None,
) -> Frame:
    """Estimate, at each point of one step, the moving frame in which the flow is steady.

    Parameters
    ----------
    flow
        The series. Only the steps near ``step`` are read.
    step
        The step's index; negative ones count from the end.
    method
        "cnn" is robust to noise, outliers and fast motion. "linear" is the optimisation of
        Günther, Gross & Theisel (2017), for clean data.
    radius
        Half the width of the window in which the flow should be steady, in cells.
    device
        "auto" takes CUDA where there is one. Or "cpu", "cuda", "cuda:N".
    weights
        A file from ``rfcore train``, in place of the bundled one.
    """
    return FrameEstimator(flow, method, radius=radius, device=device, weights=weights).frame(step)


def reference_frames(
    flow: Flow,
    method: str = defaults.METHOD,
    *,
    radius: int = defaults.RADIUS,
    device: str = "auto",
    weights: Weights = None,
) -> Iterator[Frame]:
    """Yield `reference_frame` for every step, reading and preparing each step once."""
    estimator = FrameEstimator(flow, method, radius=radius, device=device, weights=weights)
    return map(estimator.frame, range(len(flow)))
