"""From rows and columns at any coordinates to an even grid. ParaView imports this: numpy only."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rfcore.errors import InputError
from rfcore.grid import MAX_POINTS, Grid, require_size
from rfcore.io.options import ReadOptions

# Unless the user asks for more, a resampled grid has at most this many points for each of the
# input's, and this many in all unless the input has as many. It may always have the least number.
MOST_PER_POINT, MOST_POINTS, LEAST_POINTS = 24, 2048 * 2048, 256 * 256


def even_step(
    values: np.ndarray, places: np.ndarray, rounding: float = 0.25
) -> tuple[float, float] | None:
    """The origin and step at which ``values`` lie at whole ``places``, or None.

    The values may be rounded by up to ``rounding`` steps.
    """
    if not np.ptp(places):
        return None
    centred = places - places.mean()
    step = float(centred @ values / (centred @ centred))
    origin = float(values.mean() - step * places.mean())
    misfit = (values - origin) / step - places
    # Rounding errors jump from one value to the next, while a stretched grid bends smoothly.
    allowed = np.clip(np.abs(np.diff(misfit)).max(), 0.02, rounding)
    if np.abs(misfit).max() > allowed:
        return None
    ends = float(values[0]), float(values[-1] - values[0]) / float(places[-1])
    return ends if np.abs(misfit).max() < 1e-3 else (origin, step)


def covering_grid(
    low: np.ndarray,
    high: np.ndarray,
    cell: Sequence[float],
    points: int,
    options: ReadOptions,
    **more: Any,
) -> Grid:
    """The grid to resample an input of ``points`` to, whose usual ``cell`` is (dx, dy)."""
    if options.bounds is not None:
        extent = ", ".join(f"{a:g} to {b:g}" for a, b in zip(low, high, strict=True))
        low, high = np.maximum(low, options.bounds[::2]), np.minimum(high, options.bounds[1::2])
        if (low >= high).any():
            raise InputError(f"The bounds {options.bounds} lie outside the data, at {extent}.")
    spacing = np.array(cell if options.cell_size is None else [options.cell_size] * 2, dtype=float)
    if options.cell_size is None:
        most = min(
            max(MOST_PER_POINT * points, LEAST_POINTS),
            max(MOST_POINTS, min(2 * points, MAX_POINTS // 2)),
        )
        spacing *= max(math.sqrt(np.prod((high - low) / spacing) / most), 1)
    counts = [int(count + 0.02) + 1 for count in (high - low) / spacing]
    require_size((counts[1], counts[0]))
    # A side that is a whole number of cells, but for rounding, may not reach out of the data.
    spacing = np.minimum(spacing, (high - low) / np.maximum(np.subtract(counts, 1), 1))
    origin = (low + high - spacing * np.subtract(counts, 1)) / 2
    return Grid((counts[1], counts[0]), tuple(spacing), tuple(origin), **more)


class _Axis(NamedTuple):
    """For each new point, an index into the input, and the share of the way to ``after``."""

    before: np.ndarray
    after: np.ndarray
    share: np.ndarray

    def apply(self, field: np.ndarray, axis: int) -> np.ndarray:
        first = field.take(self.before, axis)
        if not self.share.any():
            return first
        share = self.share.reshape(-1, *[1] * (field.ndim - axis - 1))
        return np.where(share > 0, first + share * (field.take(self.after, axis) - first), first)


class Regridder:
    """Sorts and crops fields whose columns and rows are at ``x`` and ``y``; resamples if need be.

    Attributes
    ----------
    window
        The rows and columns of the input that are needed. `__call__` takes only those.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, options: ReadOptions, **more: Any) -> None:
        lines = [np.asarray(line, dtype=float) for line in (x, y)]
        for name, line in zip("xy", lines, strict=True):
            if len(line) < 3 or not np.isfinite(line).all() or len(np.unique(line)) < len(line):
                raise InputError(f"The {name} coordinates must be at least 3 different numbers.")
        orders = [np.argsort(line) for line in lines]
        lines = [line[order] for line, order in zip(lines, orders, strict=True)]
        fits = [even_step(line, np.arange(len(line))) for line in lines]
        evens = [fit for fit in fits if fit]
        self.notes = []
        if len(evens) == 2 and options.cell_size is None:
            spots = [np.arange(len(line), dtype=float) for line in lines]
            if options.bounds is not None:
                limits = zip(spots, lines, options.bounds[::2], options.bounds[1::2], strict=True)
                spots = [spot[(line >= a) & (line <= b)] for spot, line, a, b in limits]
                if min(map(len, spots)) < 3:
                    raise InputError(f"The bounds {options.bounds} hold under 3 x 3 points.")
            origin = [
                start + step * spot[0] for (start, step), spot in zip(evens, spots, strict=True)
            ]
            spacing = tuple(step for _, step in evens)
            self.grid = Grid((len(spots[1]), len(spots[0])), spacing, tuple(origin), **more)
        else:
            low, high = np.array([[line[0], line[-1]] for line in lines]).T
            cell = [
                fit[1] if fit else np.median(np.diff(line))
                for fit, line in zip(fits, lines, strict=True)
            ]
            self.grid = covering_grid(low, high, cell, len(x) * len(y), options, **more)
            targets = zip(self.grid.coordinates, lines, strict=True)
            spots = [np.interp(new, old, np.arange(len(old))).round(6) for new, old in targets]
            self.notes = [f"The grid of {len(x)} x {len(y)} points is resampled to {self.grid}."]

        self._axes, window = [], []
        for order, spot in zip(orders, spots, strict=True):
            before, after = order[spot.astype(int)], order[np.ceil(spot).astype(int)]
            first, last = min(before.min(), after.min()), max(before.max(), after.max())
            window.append(slice(int(first), int(last) + 1))
            self._axes.append(_Axis(before - first, after - first, spot % 1))
        self.window = window[1], window[0]
        require_size(tuple((part.stop - part.start) // 2 for part in self.window))
        self._same = all(
            np.array_equal(a.before, np.arange(len(a.before))) and not a.share.any()
            for a in self._axes
        )

    def __call__(self, field: np.ndarray) -> np.ndarray:
        """``[y, x, 2]`` on the even grid, from that of the `window`."""
        if self._same:
            return field[: self.grid.shape[0], : self.grid.shape[1]]
        return self._axes[0].apply(self._axes[1].apply(field, 0), 1)
