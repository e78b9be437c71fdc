"""Reference frames for the steps of a flow."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
import torch
from torch import Tensor

from rfcore import defaults
from rfcore.devices import choose_device, full_precision
from rfcore.errors import InputError
from rfcore.flow import Flow
from rfcore.frames.basis import Basis
from rfcore.frames.chart import Chart
from rfcore.frames.cnn.judging import JudgedNetwork
from rfcore.frames.cnn.method import CnnMethod
from rfcore.frames.cnn.network import KIND
from rfcore.frames.frame import Frame
from rfcore.frames.linear import LinearMethod
from rfcore.frames.method import Method
from rfcore.frames.patch.method import PatchMethod
from rfcore.frames.units import Window, to_array
from rfcore.resources import DEFAULT_WEIGHTS, PATCH_WEIGHTS
from rfcore.times import step_index
from rfcore.weights import load_network


class Options(TypedDict, total=False):
    """The options of `reference_frame`."""

    radius: int
    invariance: str
    order: int
    stride: int
    device: str
    weights: str | os.PathLike[str] | None


def _method(
    name: str,
    chart: Chart,
    basis: Basis,
    radius: int,
    stride: int,
    weights: str | os.PathLike[str] | None,
) -> Method:
    for option, value in (("radius", radius), ("stride", stride)):
        if not isinstance(value, int | np.integer) or value < 1:
            raise InputError(f"{option} must be a whole number of cells from 1, not {value!r}.")
    if name == "patch-cnn":
        if basis.invariance != "objective":
            raise InputError("patch-cnn gives objective frames only. Use cnn or linear for others.")
        return PatchMethod(chart, int(stride), Path(weights or PATCH_WEIGHTS))
    if (2 * radius + 1) ** 2 < len(basis.fields):
        raise InputError(f"A radius of {radius} has too few points for {basis.invariance} frames.")
    if name == "cnn":
        network = load_network(Path(weights or DEFAULT_WEIGHTS), KIND, JudgedNetwork, chart.device)
        return CnnMethod(chart, int(radius), basis, network)
    if weights is not None:
        raise InputError("The linear method takes no weights.")
    return LinearMethod(chart, int(radius), basis)


class FrameEstimator:
    """Frames of one flow, in any order. Neighbouring frames share the work on their steps."""

    def __init__(
        self,
        flow: Flow,
        method: str = defaults.METHOD,
        *,
        radius: int = defaults.RADIUS,
        invariance: str = defaults.INVARIANCES[0],
        order: int = defaults.ORDER,
        stride: int = 1,
        device: str = "auto",
        weights: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(flow, Flow):
            kind = type(flow).__name__
            raise InputError(
                f"Expected a Flow, not {kind}. See rfcore.read, or rfcore.pv for PyVista."
            )
        if method not in defaults.REACH:
            raise InputError(f"Unknown method {method!r}. Use one of {list(defaults.REACH)}.")
        self.flow = flow
        self.reach = defaults.REACH[method]
        self.basis = Basis(invariance, order)
        speed = flow.grid.cell_length / flow.usual_step
        chart = self._chart = Chart(flow.grid, choose_device(device))
        solver = _method(method, chart, self.basis, radius, stride, weights)

        @functools.lru_cache(maxsize=2 * self.reach + 2)
        def prepared(step: int) -> tuple[Any, Tensor]:
            velocity = chart.draw(flow[step]) / speed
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
            solution = self._solver.solve([steps[index][0] for index in window.steps], window)

        chart, keep = self._chart, torch.where(steps[step][1], torch.nan, 1.0)
        velocity, observers = solution.velocity * keep, solution.coefficients
        units = observers.new_tensor(self.basis.units(window.length, window.duration))
        scaled = (observers * units.view(-1, 1, 1)).mul_(keep)
        coefficients = to_array(chart.undraw(scaled, 2 * self.basis.degrees))
        confidence = uncertainty = None
        if solution.confidence is not None and solution.uncertainty is not None:
            confidence = chart.undraw(solution.confidence * keep).cpu().numpy()
            distance = (solution.uncertainty * keep * window.length)[None]
            uncertainty = chart.undraw(distance)[0].cpu().numpy()
        return Frame(
            parameters=self.basis.rigid_part(coefficients),
            velocity=to_array(chart.undraw((velocity - observers[:2]).mul_(window.speed))),
            vorticity=(chart.vorticity(velocity) / window.duration).cpu().numpy(),
            coefficients=coefficients,
            basis=self.basis,
            grid=self.flow.grid,
            step=step,
            time=float(self.flow.times[step]),
            confidence=confidence,
            uncertainty=uncertainty,
        )


def reference_frame(
    flow: Flow, step: int, method: str = defaults.METHOD, **options: Unpack[Options]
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
        Günther, Gross & Theisel (2017), for clean data. "patch-cnn" is the network of
        Kim & Günther (2019).
    radius : default 7
        Half the width of the window in which the flow should be steady, in cells.
    invariance : default "objective"
        The class of observers. "objective" ones move rigidly, "translation" ones do not turn,
        "similarity" ones may also grow, "affine" ones may also shear, and "displacement" ones
        are polynomials.
    order : default 2
        The degree of those polynomials.
    stride : default 1
        The cells between the patches of "patch-cnn", which has no use for ``radius``.
    device : default "auto"
        "auto" takes CUDA where there is one. Or "cpu", "cuda", "cuda:N".
    weights
        A file from ``rfcore train``, in place of the bundled one.
    """
    return FrameEstimator(flow, method, **options).frame(step)


def reference_frames(
    flow: Flow, method: str = defaults.METHOD, **options: Unpack[Options]
) -> Iterator[Frame]:
    """Yield `reference_frame` for every step, reading and preparing each step once."""
    return map(FrameEstimator(flow, method, **options).frame, range(len(flow)))
