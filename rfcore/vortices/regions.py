"""The insides of the vortices, as a label image. ParaView imports this, so it needs only numpy."""

from __future__ import annotations

import numpy as np

from rfcore.errors import InputError
from rfcore.frames.frame import Frame
from rfcore.vortices.results import ANGLES, Cores


def vortex_regions(frame: Frame, cores: Cores) -> np.ndarray:
    """``[y, x]``: k + 1 inside the boundary of core k, and 0 elsewhere and on masks.

    Where boundaries overlap, a point belongs to the vortex in which it lies deeper.
    """
    grid = frame.grid
    if not grid.matches(cores.grid) or frame.step != cores.step:
        raise InputError("The cores are not those of this frame: their grid or step differs.")
    height, width = grid.shape
    labels, depth = np.zeros(grid.shape, np.int32), np.ones(grid.shape, np.float32)
    places = grid.to_cells(cores.position), grid.metric(cores.position) * grid.spacing
    for index, (centre, spacing, outline) in enumerate(zip(*places, cores.outline, strict=True)):
        reach = outline.max() / np.abs(spacing)
        x, y = map(np.arange, np.ceil(centre - reach).astype(int), (centre + reach + 1).astype(int))
        x, y = x if grid.periodic else x[(x >= 0) & (x < width)], y[(y >= 0) & (y < height)]
        way = (x - centre[0]) * spacing[0] + 1j * spacing[1] * (y[:, None] - centre[1])
        share = np.abs(way) / np.interp(np.angle(way), ANGLES, outline, period=2 * np.pi)
        box = np.ix_(y, x % width)
        labels[box] = np.where(share < depth[box], index + 1, labels[box])
        depth[box] = np.minimum(share, depth[box])
    labels[np.isnan(frame.vorticity)] = 0
    return labels
