"""Vortex cores: the centres of the flow as its steady frames show it."""

from __future__ import annotations

import numpy as np

from rfcore import defaults
from rfcore.errors import InputError
from rfcore.frames.frame import Frame
from rfcore.vortices.boundaries import measure_boundaries
from rfcore.vortices.neighbours import strongest_apart
from rfcore.vortices.results import TALLY, Cores
from rfcore.vortices.rings import Rings, bilinear, known_mean, planar, vortex_likeness
from rfcore.vortices.zeros import turning_zeros

# Zeros closer than this many cells are one core.
SEPARATION = 3.0
# So are those within this share of a vortex's radius.
INNER_SHARE = 0.6
# Differences below this share of the top speed, per cell, are rounding.
ROUNDING = 1e-5
# Candidates above this share of the minimum confidence may carry on a track.
FAINT_SHARE = 0.6
# The columns that the widest ring may need across the seam of a global grid.
RING_OVERLAP = 128


def _at(field: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Bilinear values. Beside a mask, the mean of the known corners of the cell."""
    values = bilinear(field, cells)
    missing = np.isnan(values[:, 0])
    if not missing.any():
        return values
    corner = np.minimum(cells[missing].astype(int), np.subtract(field.shape[1::-1], 2))
    corners = [field[corner[:, 1] + j, corner[:, 0] + i] for j in (0, 1) for i in (0, 1)]
    values[missing] = known_mean(np.stack(corners), 0)
    return values


def _swirl(rings: Rings, observer_gradient: np.ndarray) -> np.ndarray:
    """The imaginary part of the eigenvalues of J - ∇u, which is J - ωR for rigid u; or 0."""
    velocity, cells, centre, spacings = rings
    sides = np.array([-0.5, 0.5])[:, None, None, None]
    changes = bilinear(velocity, cells + sides * np.eye(2)[:, None]) - centre
    slopes = known_mean(changes / sides, 0) / spacings.T[..., None]
    u_x, v_x, u_y, v_y = np.concatenate(slopes.transpose(0, 2, 1)) - observer_gradient
    return np.asarray(np.sqrt(np.maximum(-((u_x - v_y) ** 2) / 4 - u_y * v_x, 0)))


def _continued(field: np.ndarray, columns: int) -> np.ndarray:
    """``field[y, x, .]`` with some columns from around the globe on each side."""
    return np.pad(field, ((0, 0), (columns, columns), (0, 0)), "wrap") if columns else field


def vortex_cores(frame: Frame, *, min_confidence: float = defaults.MIN_CONFIDENCE) -> Cores:
    """Find the zeros of ``frame.velocity`` around which the flow swirls.

    Parameters
    ----------
    frame
        From `reference_frame`.
    min_confidence
        From 0 to 1. Lower it to see weaker vortices, and more false ones.
    """
    return cores_in_piece(frame, min_confidence)


def require_confidence(value: float, name: str = "min_confidence") -> None:
    """Raise unless an option is a confidence."""
    if not 0 <= value <= 1:
        raise InputError(f"{name} must be from 0 to 1, not {value}.")


def cores_in_piece(
    frame: Frame,
    min_confidence: float,
    own: np.ndarray | None = None,
    top_speed: float | None = None,
) -> Cores:
    """The cores between the corners ``own[2, 2]``, in cells, of a frame with ghost cells.

    ``top_speed`` is that of the whole grid. Cores just outside are included, so that rounding
    loses none.
    """
    require_confidence(min_confidence)
    grid = frame.grid
    mirrored = grid.spacing[0] * grid.spacing[1] < 0
    seen = _continued(frame.velocity, int(grid.periodic))[:, int(grid.periodic) :]
    cells = turning_zeros(seen[..., ::-1] if mirrored else seen)
    cells = cells.clip(0, np.subtract(seen.shape[1::-1], 1))
    position = grid.to_coordinates(cells)
    low, high = (-np.inf, np.inf) if own is None else own
    counted, near = (
        np.asarray(((cells >= low - rim) & (cells < high + rim)).all(1)) for rim in (0, 0.05)
    )
    columns, rows = np.rint(cells).astype(int).T
    nearest = rows, columns % grid.shape[1]

    overlap = min(RING_OVERLAP, grid.shape[1]) * grid.periodic
    velocity, cells = (
        planar(_continued(frame.flow_velocity, overlap)),
        cells + np.array([overlap, 0]),
    )
    rings = Rings(velocity, cells, _at(velocity, cells), grid.metric(position) * grid.spacing)
    swirl = _swirl(rings, frame.basis.to_gradient @ frame.coefficients_at(nearest).T)
    if frame.confidence is None or frame.uncertainty is None:
        confidence, uncertainty = vortex_likeness(rings), np.full(len(cells), np.nan)
    else:
        confidence, uncertainty = (
            part[nearest].astype(float) for part in (frame.confidence, frame.uncertainty)
        )

    if top_speed is None:
        top_speed = max(np.fmax.reduce(velocity, axis=None), -np.fmin.reduce(velocity, axis=None))
    # The swirl is NaN where the nearest point is masked, which fails this test too.
    swirling = swirl * rings.cell_size > ROUNDING * top_speed
    likely = np.flatnonzero(swirling & (confidence >= FAINT_SHARE * min_confidence))
    places, room = grid.embedded(position), SEPARATION * rings.cell_size
    kept = likely[strongest_apart(places[likely], confidence[likely], room[likely])]
    shapes = measure_boundaries(rings.select(kept))
    # The middle of a wide vortex is vague, and can hold several zeros. The network's marks tell a
    # small vortex within a wide one apart, so there a difference in radius counts as distance.
    radius = shapes["radius"]
    places = np.column_stack([places[kept], radius * (frame.confidence is not None)])
    single = strongest_apart(places, confidence[kept], INNER_SHARE * radius)
    single = single[near[kept[single]]]
    kept, shapes = kept[single], {name: values[single] for name, values in shapes.items()}
    rows = {"position": position, "swirl": swirl, "drift": rings.drift, "confidence": confidence}
    rows = {name: values[kept] for name, values in {**rows, "uncertainty": uncertainty}.items()}
    rows, sure = rows | shapes, confidence[kept] >= min_confidence
    swirling &= counted
    passed = counted, swirling, swirling & (confidence >= min_confidence), sure & counted[kept]
    left = [int(np.count_nonzero(part)) for part in passed]
    counts = [left[0], *(-np.diff(left)).tolist(), int(np.isnan(top_speed))]
    return Cores(
        **{name: values[sure] for name, values in rows.items()},
        faint={name: values[~sure] for name, values in rows.items()},
        grid=grid,
        tally=dict(zip(TALLY, counts, strict=True)),
        step=frame.step,
        time=frame.time,
    )
