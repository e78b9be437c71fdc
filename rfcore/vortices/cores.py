"""Vortex cores: the centres of the flow as its steady frames show it."""

from __future__ import annotations

import numpy as np

from rfcore import defaults
from rfcore.errors import InputError
from rfcore.frames.frame import Frame
from rfcore.vortices.neighbours import strongest_apart
from rfcore.vortices.results import Cores
from rfcore.vortices.rings import bilinear, known_mean, radius_and_circulation, vortex_likeness
from rfcore.vortices.zeros import turning_zeros

# Zeros closer than this many cells are one core.
SEPARATION = 3.0
# Without the network's marks, so are those within this share of a vortex's radius.
INNER_SHARE = 0.6
# Differences below this share of the top speed, per cell, are rounding.
ROUNDING = 1e-5


def _at(field: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Bilinear values. Beside a mask, the mean of the known corners of the cell."""
    values = bilinear(field, cells)
    missing = np.isnan(values[:, 0])
    corner = np.minimum(cells[missing].astype(int), np.subtract(field.shape[1::-1], 2))
    corners = [field[corner[:, 1] + j, corner[:, 0] + i] for j in (0, 1) for i in (0, 1)]
    values[missing] = known_mean(np.stack(corners), 0)
    return values


def _swirl(velocity: np.ndarray, frame: Frame, cells: np.ndarray) -> np.ndarray:
    """The imaginary part of the eigenvalues of J - ∇u, which is J - ωR for rigid u; or 0."""
    centre, slopes = _at(velocity, cells), []
    for way, spacing in zip(np.eye(2) / 2, frame.grid.spacing, strict=True):
        sides = [side * (bilinear(velocity, cells + side * way) - centre) for side in (-1, 1)]
        slopes.append(known_mean(np.stack(sides), 0).T * (2 / spacing))
    columns, rows = np.rint(cells).astype(int).T
    observer = frame.basis.to_gradient @ frame.coefficients[rows, columns].T
    u_x, v_x, u_y, v_y = np.concatenate(slopes) - observer
    return np.sqrt(np.maximum(-((u_x - v_y) ** 2) / 4 - u_y * v_x, 0))


def vortex_cores(frame: Frame, *, min_confidence: float = defaults.MIN_CONFIDENCE) -> Cores:
    """Find the zeros of ``frame.velocity`` around which the flow swirls.

    Parameters
    ----------
    frame
        From `reference_frame`.
    min_confidence
        From 0 to 1. Lower it to see weaker vortices, and more false ones.
    """
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence must be from 0 to 1, not {min_confidence}.")
    grid = frame.grid
    mirrored = grid.spacing[0] * grid.spacing[1] < 0
    cells = turning_zeros(frame.velocity[..., ::-1] if mirrored else frame.velocity)
    cells = cells.clip(0, np.subtract(grid.shape[::-1], 1))
    velocity = frame.flow_velocity
    drift = _at(velocity, cells)
    if frame.confidence is None:
        confidence = vortex_likeness(velocity, grid, cells, drift)
    else:
        confidence = _at(frame.confidence[..., None], cells)[:, 0]
    swirl = _swirl(velocity, frame, cells)

    top_speed = np.fmax.reduce(np.abs(velocity), axis=None)
    # The swirl is NaN where the nearest point is masked, which fails this test too.
    swirling = swirl * grid.cell_size > ROUNDING * top_speed
    kept = np.flatnonzero(swirling & (confidence >= min_confidence))
    kept = kept[strongest_apart(cells[kept] * grid.relative_spacing, confidence[kept], SEPARATION)]
    radius, circulation = radius_and_circulation(velocity, grid, cells[kept], drift[kept])
    if frame.confidence is None:
        # w is poorly determined inside a wide vortex, which can give it several zeros.
        single = strongest_apart(cells[kept] * grid.spacing, confidence[kept], INNER_SHARE * radius)
        kept, radius, circulation = kept[single], radius[single], circulation[single]
    return Cores(
        position=grid.to_coordinates(cells[kept]),
        sense=np.where(circulation < 0, -1, 1),
        circulation=circulation,
        radius=radius,
        swirl=swirl[kept],
        drift=drift[kept],
        confidence=confidence[kept],
        grid=grid,
        step=frame.step,
        time=frame.time,
    )
