"""The numerics count in cells and steps, so that the input's units and origin cannot matter."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rfcore.flow import Flow
from rfcore.frames.frame import Frame
from rfcore.times import steps_around


@dataclass(frozen=True)
class Window:
    """The steps around one step, and the units that suit them."""

    steps: range
    offsets: list[float]  # each step's time from the central one, in `duration`
    duration: float
    length: float
    pace: float  # `duration` as a multiple of the flow's usual step

    @classmethod
    def around(cls, flow: Flow, step: int, reach: int) -> Window:
        """The steps at most ``reach`` away from ``step``."""
        steps = steps_around(step, reach, len(flow))
        times = flow.times[steps.start : steps.stop] - flow.times[step]
        usual = flow.usual_step
        pace = statistics.median(np.diff(times).tolist()) / usual
        # Steps are prepared in the usual units, which then need no conversion.
        pace = 1.0 if abs(pace - 1) < 0.1 else pace
        duration = pace * usual
        return cls(steps, (times / duration).tolist(), duration, flow.grid.cell_length, pace)

    @property
    def speed(self) -> float:
        """One cell per step, in the input's units."""
        return self.length / self.duration

    def observers(self, frame: Frame) -> np.ndarray:
        """A frame's coefficients in these units."""
        scaled = frame.coefficients / frame.basis.units(self.length, self.duration)
        return np.asarray(scaled, np.float32)


def to_tensor(field: np.ndarray, device: torch.device) -> Tensor:
    """From ``[y, x, channel]`` to ``[channel, y, x]``."""
    return torch.from_numpy(field).to(device).permute(2, 0, 1).contiguous()


def to_array(images: Tensor) -> np.ndarray:
    """From ``[channel, y, x]`` to ``[y, x, channel]``. In memory, the channels stay apart."""
    return images.cpu().permute(1, 2, 0).numpy()
