"""Judging frames and cores against a clean flow."""

from __future__ import annotations

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree

from rfcore import defaults
from rfcore.flow import Flow
from rfcore.frames.derivatives import differentiate_window
from rfcore.frames.frame import Frame
from rfcore.frames.geometry import Geometry
from rfcore.frames.least_squares import WindowSums
from rfcore.frames.residual import time_partial_residual
from rfcore.frames.units import Window, to_tensor
from rfcore.frames.windows import Tile
from rfcore.grid import Grid

# Points this many cells from a border or mask do not count.
MARGIN = 8
# A core this many cells from a true one has found it.
MATCH = 3.0


def inner_points(field: np.ndarray, margin: int = MARGIN) -> np.ndarray:
    """``[y, x]``: the points of a step that count."""
    known = np.pad(np.isfinite(field[..., 0]), 1)
    return np.asarray(ndimage.distance_transform_cdt(known)[1:-1, 1:-1] > margin)


def among(points: np.ndarray, position: np.ndarray, grid: Grid) -> np.ndarray:
    """Which positions lie on the marked ``points[y, x]``."""
    columns, rows = np.rint(grid.to_cells(position)).astype(int).T
    return np.asarray(points[rows, columns])


def nearest(position: np.ndarray, others: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """For each position, the distance in cells to the nearest of the others, and its index."""
    distance, index = KDTree(others / grid.spacing).query(position / grid.spacing)
    return distance, index


class Judge:
    """The residuals that frames leave in one step of a clean flow, summed over the given points."""

    def __init__(self, clean: Flow, step: int, points: np.ndarray) -> None:
        self.clean, self.points = clean, points
        self.window = window = Window.around(clean, step, 1)
        spacing, tile = clean.grid.relative_spacing, Tile.whole(clean.grid.shape, defaults.RADIUS)
        fields = [to_tensor(clean[k], torch.device("cpu")) / window.speed for k in window.steps]
        flow = differentiate_window(fields, window.offsets, spacing)
        self._sums = WindowSums(flow.finite(), Geometry(flow.valid, spacing, tile))
        pointwise = flow.v_t.norm(dim=0).numpy()
        # The same two figures with no observer.
        self.unsteady = self._totals(pointwise, torch.zeros(6, *points.shape))

    def _totals(self, pointwise: np.ndarray, observers: torch.Tensor) -> np.ndarray:
        windowed = self._sums.mean_square(observers.double().unbind()).sqrt().numpy()
        return np.array([np.nansum(errors[self.points]) for errors in (pointwise, windowed)])

    def residuals(self, frame: Frame) -> np.ndarray:
        """|r| at each point for its own observer, and its RMS over that observer's window."""
        window = self.window
        pointwise = time_partial_residual(self.clean, frame) * (window.duration / window.speed)
        return self._totals(pointwise, to_tensor(window.observers(frame), torch.device("cpu")))
