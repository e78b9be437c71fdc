"""The numerics count in cells and steps, so that the input's units and origin cannot matter."""

from __future__ import annotations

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

    @classmethod
    def around(cls, flow: Flow, step: int, reach: int) -> Window:
        """The steps at most ``reach`` away from ``step``."""
        steps = steps_around(step, reach, len(flow))
        times = flow.times[steps.start : steps.stop] - flow.times[step]
        duration = float(np.median(np.diff(times)))
        return cls(steps, (times / duration).tolist(), duration, flow.grid.cell_size)

    @property
    def speed(self) -> float:
        """One cell per step, in the input's units."""
        return self.length / self.duration

    def observers(self, frame: Frame) -> Tensor:
        """A frame's coefficients in these units, as ``[coefficient, y, x]``."""
        scaled = frame.coefficients / frame.basis.units(self.length, self.duration)
        return to_tensor(scaled.astype(np.float32), torch.device("cpu"))


def to_tensor(field: np.ndarray, device: torch.device) -> Tensor:
    """From ``[y, x, channel]`` to ``[channel, y, x]``."""
    return torch.from_numpy(field).to(device).permute(2, 0, 1).contiguous()


def to_array(images: Tensor) -> np.ndarray:
    """From ``[channel, y, x]`` to ``[y, x, channel]``."""
    return images.permute(1, 2, 0).contiguous().cpu().numpy()
