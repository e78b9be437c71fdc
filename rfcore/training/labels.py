"""The cores of a clean clip, as the linear method finds them at three window sizes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage, spatial
from torch import Tensor

from rfcore.frames.derivatives import Derivatives
from rfcore.frames.least_squares import fit_observers
from rfcore.training.clip import Clip
from rfcore.vortices.zeros import turning_zeros

RADII = (7, 4, 10)


class Labels(NamedTuple):
    """Positions (x, y) in cells. Doubtful cores count neither as right nor as wrong."""

    cores: np.ndarray
    doubtful: np.ndarray
    tolerance: float  # a core this many cells away is still the same core


def exact_derivatives(velocity: Tensor, rate: Tensor) -> Derivatives:
    """Derivatives in cell units, of fourth order away from the border."""
    slopes = []
    for axis, slope in zip((-1, -2), torch.gradient(velocity, dim=(-1, -2)), strict=True):
        inner = slope.shape[axis] - 4
        slope.narrow(axis, 2, inner).sub_(slope.diff(n=2, dim=axis).narrow(axis, 1, inner) / 6)
        slopes.append(slope)
    return Derivatives(velocity, slopes[0], slopes[1], rate)


def _distance(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return spatial.distance.cdist(points, others).min(1, initial=np.inf)


def label_cores(clip: Clip, exact: Derivatives, fluid: Tensor) -> Labels:
    """A core is a centre in the steady frame, on a peak of vorticity, that two windows agree on."""
    spacing = (clip.aspect**-0.5, clip.aspect**0.5)
    stretch = torch.tensor(spacing).view(2, 1, 1)
    v, v_x, v_y, v_t = (part * stretch for part in exact)
    flow = Derivatives(v, v_x / spacing[0], v_y / spacing[1], v_t)
    scale = max(1.0, clip.core_size / 7)

    curl = ((flow.v_x[1] - flow.v_y[0]) * fluid).numpy()
    swirl_squared = (-((flow.v_x[0] - flow.v_y[1]) ** 2) / 4 - flow.v_y[0] * flow.v_x[1]).numpy()
    roundness = 2 * np.sqrt(swirl_squared.clip(0)) / (np.abs(curl) + 1e-20) * fluid.numpy()
    near = 2 * round(3 * scale) + 1
    highest = np.where(
        curl > 0, ndimage.maximum_filter(curl, near), ndimage.minimum_filter(curl, near)
    )
    peakedness = np.abs(curl) / (np.abs(highest) + 1e-20)
    excess = (curl - ndimage.uniform_filter(curl, 4 * near)) * np.sign(curl)
    strength = excess / np.maximum(max(clip.faint, 0.03 * np.abs(curl).max()), 0.15 * abs(highest))
    sure = (roundness > 0.45) & (peakedness > 0.8) & (strength > 1)
    possible = (roundness > 0.3) & (peakedness > 0.65) & (strength > 0.5)

    def where(points: np.ndarray, condition: np.ndarray) -> np.ndarray:
        columns, rows = np.rint(points).astype(int).T
        return points[condition[rows, columns]]

    views = []
    for radius in RADII:
        drift = fit_observers(flow, fluid, spacing, round(radius * scale))[2:4]
        views.append(where(turning_zeros((v - drift).permute(1, 2, 0).numpy()), possible))
    cores = where(views[0], sure)
    cores = cores[_distance(cores, np.concatenate(views[1:])) < 1.5 * scale]
    twins = np.triu(spatial.distance.cdist(cores, cores) < 4 * scale, 1).any(0)
    cores = cores[~twins]
    peaks = np.argwhere(sure & (curl == highest) & (roundness > 0.7))[:, ::-1]
    doubtful = np.concatenate([*views, peaks])
    return Labels(cores, doubtful[_distance(doubtful, cores) > 3 * scale], 3 * scale)
