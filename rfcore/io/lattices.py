"""Points, in any order, that lie in rows and columns. ParaView imports this: numpy only."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rfcore.grid import require_size
from rfcore.io.regridding import even_step

# Programs leave out masked points, but a lattice holds at least this share of them.
LEAST_FILL = 0.1


class Lattice(NamedTuple):
    """The rising coordinates of the columns and of the rows."""

    x: np.ndarray
    y: np.ndarray

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.x) * len(self.y)

    def locate(self, points: np.ndarray) -> np.ndarray | None:
        """The node of each of ``points[n, 2]``, counting row by row; None if one is at no node."""
        index = []
        for line, values in zip(self, points.T, strict=True):
            nearest = np.searchsorted((line[1:] + line[:-1]) / 2, values)
            if (np.abs(values - line[nearest]) > 0.3 * np.gradient(line)[nearest]).any():
                return None
            index.append(nearest)
        return np.asarray(index[1] * len(self.x) + index[0])

    def spread(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """``[y, x, 2]`` with ``values[n, 2]`` at the given nodes, and NaN elsewhere."""
        field = np.full(self.size, complex(np.nan, np.nan), np.complex64)
        pairs = np.empty(len(values), np.complex64)
        with np.errstate(over="ignore"):
            pairs.real, pairs.imag = values.T
        field[nodes] = pairs
        return field.view(np.float32).reshape(len(self.y), len(self.x), 2)


def _line(values: np.ndarray) -> np.ndarray:
    """The coordinates that the values stand for, despite rounding and missing lines."""
    distinct = np.unique(values)
    gaps = np.diff(distinct)
    if len(gaps) < 2:
        return distinct
    # The usual gap is taken by length, so that many tiny ones from rounding do not count.
    ordered = np.sort(gaps)
    usual = ordered[np.searchsorted(ordered.cumsum(), 0.25 * gaps.sum())]
    usual = gaps[(gaps > 0.6 * usual) & (gaps < 1.5 * usual)].mean()
    places = np.r_[0, np.rint(gaps / usual).cumsum()]
    if places[-1] < len(values) and (fit := even_step(distinct, places)):
        return np.asarray(fit[0] + fit[1] * np.arange(places[-1] + 1))
    return np.asarray(distinct[np.r_[True, gaps > 1e-6 * gaps.sum()]])


def _neighbours(marked: np.ndarray, distance: int) -> np.ndarray:
    padded = np.pad(marked, 2).astype(np.uint8)
    sides = [np.roll(padded, way * distance, axis) for way in (1, -1) for axis in (0, 1)]
    return np.asarray(np.sum(sides, 0)[2:-2, 2:-2])


def _is_masked_lattice(taken: np.ndarray) -> bool:
    """Whether nodes are missing as a mask would have it, and not in the pattern of some mesh."""
    lonely = [marked & (_neighbours(marked, 1) == 0) for marked in (taken, ~taken)]
    regular = sum((marked & (_neighbours(marked, 2) == 4)).sum() for marked in lonely)
    return bool(regular <= 0.003 * taken.sum() + 2 and lonely[0].sum() <= 0.3 * taken.sum())


def find_lattice(points: np.ndarray) -> tuple[Lattice, np.ndarray] | None:
    """The lattice of ``points[n, 2]`` with the node of each point, or None if they have none."""
    lattice = Lattice(*map(_line, points.T))
    if min(map(len, lattice)) < 2 or len(points) < LEAST_FILL * lattice.size:
        return None
    require_size((len(lattice.y), len(lattice.x)))
    nodes = lattice.locate(points)
    if nodes is None:
        return None
    taken = np.zeros(lattice.size, bool)
    taken[nodes] = True
    if not taken.all() and not _is_masked_lattice(taken.reshape(len(lattice.y), -1)):
        return None
    return lattice, nodes
