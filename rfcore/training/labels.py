"""The cores of a clean clip, as the linear method finds them at several window sizes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage, optimize, spatial
from torch import Tensor

from rfcore import defaults
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.observers import ObserverFit
from rfcore.training.clip import Clip
from rfcore.vortices.neighbours import strongest_apart
from rfcore.vortices.results import OUTWARD
from rfcore.vortices.rings import RADII, bilinear, known_mean
from rfcore.vortices.zeros import turning_zeros

WINDOWS = (4, 7, 10, 16, 26)
# Up to this half-width of its vorticity, in cells, a vortex suits the default window.
USUAL_HALF_WIDTH = 7.0
# Where eddies are sluggish: the ratio of speed and gradient that counts as their usual size, and
# the width of the mean that gives the broad current, both in cells; and the least speed around an
# eddy, as a share of the usual speed nearby.
EDDY_LENGTH, BROAD_CURRENT, CLOSURE = 1.8, 8.0, 0.05


class Labels(NamedTuple):
    """Rows of x, y and the distance within which a core counts as found, in cells.

    Doubtful cores count neither as right nor as wrong.
    """

    cores: np.ndarray
    doubtful: np.ndarray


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


def _judge(
    points: np.ndarray, curl: np.ndarray, roundness: np.ndarray, faint: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which points are surely on a vortex, which possibly, and how much wider than usual it is."""
    centre, shape = bilinear(np.stack([curl, roundness], -1), points).T
    rings = bilinear(curl[..., None], points[:, None, None] + RADII[:, None, None] * OUTWARD)
    rings = rings[..., 0] * np.sign(centre)[:, None, None]
    known = ~np.isnan(rings).all(2)
    height, profile = np.abs(centre), np.where(known, known_mean(rings, 2), np.inf)
    excess = height - profile.min(1).clip(0)
    half_width = RADII[(profile < (height - excess / 2)[:, None]).argmax(1)]
    scale = np.maximum(half_width / USUAL_HALF_WIDTH, 1)
    near = (3.5 * scale[:, None] >= RADII)[..., None]
    peakedness = height / (np.where(near, np.nan_to_num(rings), 0).max((1, 2)) + 1e-20)
    strength = excess / np.maximum(max(faint, 0.03 * np.abs(curl).max(), 1e-20), 0.2 * height)
    sure = (shape > 0.45) & (peakedness > 0.8) & (strength > 1)
    return sure, (shape > 0.3) & (peakedness > 0.65) & (strength > 0.5), scale


def _eddies(flow: Derivatives, spacing: tuple[float, float]) -> tuple[np.ndarray, float]:
    """The centres of closed streamlines once the broad current is taken away, and their scale."""
    v = flow.v.permute(1, 2, 0).numpy()
    slopes = float((flow.v_x**2 + flow.v_y**2).sum(0).mean())
    scale = max(float(np.sqrt(v.var((0, 1)).sum() / (slopes + 1e-30))) / EDDY_LENGTH, 0.8)
    widths = (*(BROAD_CURRENT * scale / step for step in spacing[::-1]), 0)
    anomaly = v - ndimage.gaussian_filter(v, widths, truncate=3)
    usual = np.sqrt(ndimage.gaussian_filter((anomaly**2).sum(-1, keepdims=True), widths))
    points = turning_zeros(anomaly)
    rings = points[:, None, None] + scale * np.multiply.outer([1, 2], OUTWARD) / spacing
    relative = bilinear(v, rings) - bilinear(v, points)[:, None, None]
    around = np.nan_to_num((relative * OUTWARD[:, ::-1] * (-1, 1)).sum(-1))
    slowest = (around * np.sign(around[:, :1].sum(2, keepdims=True))).min(2).mean(1)
    closed = np.flatnonzero(slowest > CLOSURE * bilinear(usual, points)[:, 0])
    return points[closed[strongest_apart(points[closed], slowest[closed], 3 * scale)]], scale


def label_cores(clip: Clip, exact: Derivatives, fluid: Tensor) -> Labels:
    """A core is a centre in the steady frame, on a peak of vorticity, that two windows agree on.

    Sluggish eddies are crowded, and often on no peak. Oceanographers count all that are closed.
    """
    if clip.cores is not None:
        radius, share = clip.cores[:, 2:].T
        circles = np.column_stack([clip.cores[:, :2], 3 * np.maximum(radius / USUAL_HALF_WIDTH, 1)])
        return Labels(circles[share > 0.25], circles[(share <= 0.25) & (share > 0.05)])
    spacing = (clip.aspect**-0.5, clip.aspect**0.5)
    stretch = torch.tensor(spacing).view(2, 1, 1)
    v, v_x, v_y, v_t = (part * stretch for part in exact)
    flow = Derivatives(v, v_x / spacing[0], v_y / spacing[1], v_t)
    curl = ((flow.v_x[1] - flow.v_y[0]) * fluid).numpy()
    swirl_squared = (-((flow.v_x[0] - flow.v_y[1]) ** 2) / 4 - flow.v_y[0] * flow.v_x[1]).numpy()
    roundness = 2 * np.sqrt(swirl_squared.clip(0)) / (np.abs(curl) + 1e-20) * fluid.numpy()

    views = []
    for radius in WINDOWS:
        batch, top_speed = Derivatives(*(part[None] for part in flow)), flow.v.abs().max()[None]
        drift = ObserverFit(radius)(batch, fluid[None], spacing, top_speed)[0, :2]
        zeros = turning_zeros((v - drift).permute(1, 2, 0).numpy())
        views.append(zeros[bilinear(roundness[..., None], zeros)[:, 0] > 0.3])
    peaks = (np.abs(curl) == ndimage.maximum_filter(np.abs(curl), 7)) & (roundness > 0.7)
    views.append(np.argwhere(peaks & (np.abs(curl) > clip.faint))[:, ::-1])
    points = np.concatenate(views)
    window = np.repeat([*WINDOWS, np.inf], [len(view) for view in views])
    sure, possible, scale = _judge(points, curl, roundness, clip.faint)

    misfit = np.abs(np.log(window / (defaults.RADIUS * scale)))
    confirms = (window[:, None] != window) & (misfit < 0.7)
    agreed = ((spatial.distance.cdist(points, points) < 1.5 * scale[:, None]) & confirms).any(1)
    chosen = np.flatnonzero(sure & agreed & (misfit < 0.45))
    chosen = chosen[strongest_apart(points[chosen], -misfit[chosen], 4 * scale[chosen])]
    circles = np.column_stack([points, 3 * scale])
    if clip.sluggish:
        eddies, size = _eddies(flow, spacing)
        others = circles[chosen][_distance(points[chosen], eddies) > 3 * size]
        return Labels(np.column_stack([eddies, np.full(len(eddies), 2.5 * size)]), others)
    doubtful = possible & (_distance(points, points[chosen]) > 3 * scale)
    return Labels(circles[chosen], circles[doubtful])


def match_cores(found: np.ndarray, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """For each found core, the true one that it matches or -1, and whether it counts at all."""
    distance = spatial.distance.cdist(found, labels.cores[:, :2])
    near = distance < labels.cores[:, 2]
    rows, columns = optimize.linear_sum_assignment(np.where(near, distance, 1e6))
    matches = np.full(len(found), -1)
    matches[rows] = np.where(near[rows, columns], columns, -1)
    doubtful = spatial.distance.cdist(found, labels.doubtful[:, :2]) < labels.doubtful[:, 2]
    return matches, (matches >= 0) | ~doubtful.any(1)
