"""How unsteady a flow still is in a frame."""

from __future__ import annotations

import numpy as np
import torch

from rfcore.errors import InputError
from rfcore.flow import Flow
from rfcore.frames.chart import Chart
from rfcore.frames.derivatives import differentiate_window, directional
from rfcore.frames.frame import Frame
from rfcore.frames.units import Window
from rfcore.times import require_series, step_at


def _matching_step(flow: Flow, frame: Frame) -> int:
    if not flow.grid.matches(frame.grid):
        raise InputError(f"The flow's grid is {flow.grid}, but the frame's is {frame.grid}.")
    require_series(len(flow))
    step = step_at(flow.times, frame.time, np.diff(flow.times).min())
    if step is None:
        raise InputError(f"The flow has no step at the frame's time, {frame.time:g}.")
    return step


def time_partial_residual(flow: Flow, frame: Frame) -> np.ndarray:
    """The size of the flow's time partial as the observer at each point sees it.

    ``flow`` need not be the one that the frame came from: a clean flow can judge the frame of its
    noisy copy. It must have the frame's grid, and a step at the frame's time.

    Returns
    -------
    numpy.ndarray
        ``[y, x]``: |v_t + J w - (∇u) v - a|, in velocity per time. It is NaN where the flow is
        masked, and at points with no unmasked neighbour along x, y or time.
    """
    window = Window.around(flow, _matching_step(flow, frame), 1)
    chart = Chart(flow.grid, torch.device("cpu"))
    fields = [chart.draw(flow[step]) / window.speed for step in window.steps]
    derivatives = differentiate_window(fields, window.offsets, chart.spacing)
    observers = chart.draw(window.observers(frame), 2 * frame.basis.degrees)
    drift, acceleration = observers.unflatten(0, (2, -1))[:, :2]
    u_x, u_y = torch.tensordot(torch.from_numpy(frame.basis.to_gradient), observers, 1).split(2)
    seen = derivatives.along(drift) - directional(u_x, u_y, derivatives.v) - acceleration
    x, y = chart.on_grid(seen) * chart.powers([0])
    return (torch.hypot(x, y) * (window.speed / window.duration)).numpy()
