"""The flat map of a grid on which the methods work.

A longitude-latitude grid is seen in Mercator's projection. That keeps shapes, so a rigid observer
on the map is rigid on the globe too, over a window. The map's rows are then unevenly spaced.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rfcore.frames.derivatives import Spacing, curl
from rfcore.frames.filters import constant
from rfcore.frames.tiles import Box, grown, whole
from rfcore.frames.units import to_tensor
from rfcore.grid import MAX_LATITUDE, Grid

# The columns that are repeated on each side of a grid that goes around the globe.
OVERLAP = 64


class Chart:
    """A grid as the methods see it, with lengths in units of `Grid.cell_length`.

    Attributes
    ----------
    spacing
        dx, and dy as a number or as one for each row.
    stretch
        The same as ``[2, y, 1]``.
    square
        Whether all of those are 1.
    """

    def __init__(self, grid: Grid, device: torch.device) -> None:
        self.grid, self.device = grid, device
        height, width = grid.shape
        self.overlap = min(OVERLAP, width) * grid.periodic
        self.shape = (height, width + 2 * self.overlap)
        self.spacing: Spacing = grid.relative_spacing
        self._scale = torch.ones(height, 1, device=device)
        if grid.geographic:
            latitude = self._scale.new_tensor(grid.coordinates[1]).abs()[:, None]
            self._scale = latitude.clamp_max(MAX_LATITUDE).deg2rad().cos()
            self._polar = latitude > MAX_LATITUDE
            self.spacing = (self.spacing[0], self.spacing[1] / self._scale)
        self.square = not grid.geographic and self.spacing == (1, 1)
        self.stretch = torch.stack([step * torch.ones_like(self._scale) for step in self.spacing])

    def box_of(self, region: Box | None) -> Box:
        """The part of the chart that gives a region of the grid, or all of it, with its curl."""
        rows, columns = region or whole(self.grid.shape)
        columns = slice(columns.start + self.overlap, columns.stop + self.overlap)
        return grown((rows, columns), 1, self.shape)

    def spacing_in(self, box: Box) -> Spacing:
        """`spacing` in a part of the chart."""
        return (self.spacing[0], self.spacing[1][box[0]]) if self.grid.geographic else self.spacing

    def draw(self, field: np.ndarray, degrees: Sequence[int] = (0,)) -> Tensor:
        """Vectors ``[y, x, 2]``, or coefficients of the given degrees, as ``[., y, x]``."""
        return self.place(to_tensor(field, self.device), degrees)

    def place(self, images: Tensor, degrees: Sequence[int] = (0,)) -> Tensor:
        """`draw`, for images ``[..., channel, y, x]`` of the grid."""
        if self.grid.geographic:
            images = (images / self.powers(degrees)).masked_fill_(self._polar, torch.nan)
        if self.overlap:
            sides = images[..., -self.overlap :], images[..., : self.overlap]
            images = torch.cat([sides[0], images, sides[1]], -1)
        return images

    def on_grid(self, images: Tensor) -> Tensor:
        """Without the columns that are repeated."""
        return images[..., self.overlap : self.overlap + self.grid.shape[1]]

    def powers(self, degrees: Sequence[int]) -> Tensor:
        """``[degree, y or 1, 1]``: from coefficients of some degrees on the map to true ones."""
        scale = self._scale if self.grid.geographic else self._scale[:1]
        return scale ** (1 - constant(tuple(degrees), scale).view(-1, 1, 1))

    def vorticity(self, velocity: Tensor) -> Tensor:
        """The true curl, on the grid, of a velocity on the map."""
        if not self.grid.geographic:
            return curl(velocity, self.spacing)
        return self.on_grid(curl(velocity * self._scale**2, self.spacing) / self._scale**2)
