"""Line integral convolution, coloured by vorticity."""

from __future__ import annotations

import numpy as np
import torch
from matplotlib import colormaps
from torch.nn import functional

from rfcore.frames.filters import blur, cell_positions, interpolate
from rfcore.frames.units import to_tensor
from rfcore.grid import Grid

PIXELS = 300_000
# How many pixels each streak reaches to either side.
STREAK = 12
# Counter-clockwise is red and clockwise blue, for vorticity and for markers.
COLORMAP = "RdBu_r"
SENSE_COLORS = {1: "#c1121f", -1: "#0b4fa8"}


def color_limit(curl: np.ndarray, default: float = 1.0) -> float:
    """A vorticity at which the colours saturate, which thin boundary layers do not dominate."""
    known = np.abs(curl[np.isfinite(curl)])
    limit = float(np.percentile(known, 99.5)) if known.any() else 0.0
    return limit or default


def _streaks(direction: torch.Tensor) -> torch.Tensor:
    """Noise smeared along unit vectors ``[2, y, x]``, with a standard deviation of 1."""
    noise = torch.randn(1, *direction.shape[1:], generator=torch.Generator().manual_seed(0))
    fields = torch.cat([direction, blur(noise, 0.7)])[None]
    total = fields[0, 2].clone()
    for way in (1, -1):
        position, heading, last = cell_positions(direction), direction, direction
        for step in range(STREAK):
            # Two-step Adams-Bashforth: Euler steps would turn centres into spirals.
            position = position + way * (1.5 * heading - 0.5 * last)
            seen = interpolate(fields, position[None], "zeros")[0]
            heading, last = seen[:2], heading
            total += seen[2] * (1 - step / STREAK)
    return total / total.std()


def flow_texture(velocity: np.ndarray, grid: Grid, curl: np.ndarray, limit: float) -> np.ndarray:
    """RGB ``[y, x, 3]`` in square pixels, from the first grid point to the last."""
    sides = np.abs(grid.spacing[::-1]) * np.subtract(grid.shape, 1)
    shape = np.clip(sides * np.sqrt(PIXELS / sides.prod()), 2, 4096).astype(int).tolist()
    y = grid.coordinates[1]
    heading = velocity * np.sign(grid.spacing) / grid.metric(np.stack([y, y], -1))[:, None]
    heading /= np.abs(np.nan_to_num(heading)).max() or 1
    layers = np.dstack([heading, curl / limit, np.isnan(velocity[..., 0])]).astype(np.float32)
    fields = to_tensor(layers, torch.device("cpu")).nan_to_num()[None]
    fields = functional.interpolate(fields, shape, mode="bilinear", align_corners=True)[0]
    direction = fields[:2] / torch.hypot(fields[0], fields[1]).clamp_min(1e-20)
    shade = (0.8 + 0.13 * _streaks(direction)).clamp(0.3, 1).numpy()
    colors = colormaps[COLORMAP](0.5 + 0.35 * fields[2].clamp(-1, 1).numpy())[..., :3]
    picture = colors * shade[..., None]
    picture[fields[3].numpy() > 0.5] = 0.25
    return np.asarray(255 * picture, dtype=np.uint8)
