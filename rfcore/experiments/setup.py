"""What the experiments work on, and the methods that they compare."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rfcore.flow import Flow
from rfcore.frames.estimation import FrameEstimator
from rfcore.frames.filters import blur
from rfcore.frames.units import to_array, to_tensor
from rfcore.training.damage import resample

METHODS = ("linear", "smoothed linear", "patch-cnn", "cnn")
# As wide as the paper's three passes of a 7 x 7 Gaussian.
SMOOTHING = 2.4


@dataclass(frozen=True)
class Setup:
    """The clean flows, the folder for the figures, and the options."""

    folder: Path
    cylinder: Flow
    boussinesq: Flow
    patch_weights: Path | None
    stride: int
    patches: int
    device: str

    @property
    def flows(self) -> dict[str, Flow]:
        """Both flows, by name."""
        return {"cylinder": self.cylinder, "boussinesq": self.boussinesq}

    def estimator(self, flow: Flow, method: str, **options: Any) -> FrameEstimator:
        """Frames by one of `METHODS`."""
        if method == "smoothed linear":
            flow, method = smoothed(flow), "linear"
        if method == "patch-cnn":
            options = {"stride": self.stride, "weights": self.patch_weights, **options}
        return FrameEstimator(flow, method, device=self.device, **options)


def smoothed(flow: Flow) -> Flow:
    """Each step after a Gaussian blur that leaves masks out."""

    def load(step: int) -> np.ndarray:
        field = to_tensor(flow[step], torch.device("cpu"))
        known = field[:1].isfinite()
        total = blur(torch.cat([field.nan_to_num(), known]), SMOOTHING)
        return to_array(torch.where(known, total[:2] / total[2:], torch.nan))

    return Flow.lazy(load, flow.grid, flow.times)


def degraded(flow: Flow, share: float, kind: str = "uniform") -> Flow:
    """Seeded noise, sized as a share of the top speed, then half the resolution and back.

    The size is the bound of "uniform" noise, and the standard deviation of "Gaussian" noise.
    """
    size = share * max(np.linalg.norm(np.nan_to_num(field), axis=-1).max() for field in flow)

    def load(step: int) -> np.ndarray:
        clean, rng = flow[step], np.random.default_rng(step)
        noise = (
            rng.uniform(-1, 1, clean.shape) if kind == "uniform" else rng.normal(0, 1, clean.shape)
        )
        noisy = to_tensor(np.nan_to_num(clean) + size * noise, torch.device("cpu"))
        return to_array(resample(noisy[None], 0.5)[0]) + 0 * clean

    return Flow.lazy(load, flow.grid, flow.times) if share else flow
