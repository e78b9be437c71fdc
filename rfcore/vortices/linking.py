"""Joining the cores of successive steps into tracks."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from rfcore import defaults
from rfcore.errors import InputError
from rfcore.vortices.results import PROPERTIES, Cores, Tracks

# A core may miss its predicted place by some cells, or by a share of its radius if that is more,
# plus a share of the way that it travelled.
SLACK_CELLS, SLACK_RADII, SLACK_TRAVEL = 3.5, 0.2, 0.35


def _cheapest_pairs(
    old: np.ndarray, new: np.ndarray, cost: np.ndarray, counts: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """A one-to-one choice among the listed pairs, in which staying single costs 1."""
    singles = np.arange(counts[0])
    places = np.r_[old, singles], np.r_[new, counts[1] + singles]
    # The matcher reads a weight of zero as no edge.
    weights = 1 + np.r_[cost, np.ones(counts[0])]
    graph = sparse.csr_matrix((weights, places), shape=(counts[0], sum(counts)))
    rows, columns = min_weight_full_bipartite_matching(graph)
    return rows[columns < counts[1]], columns[columns < counts[1]]


def _match(rows: dict[str, np.ndarray], ends: np.ndarray, cores: Cores) -> tuple[np.ndarray, ...]:
    """Pair the last rows of the open tracks with cores, where their drift meets halfway."""
    cell = max(map(abs, cores.grid.spacing))
    elapsed = (cores.time - rows["time"][ends])[:, None]
    start, travel = rows["position"][ends], rows["drift"][ends] * elapsed
    slack = np.maximum(SLACK_CELLS * cell, SLACK_RADII * rows["radius"][ends])
    distance = np.linalg.norm(travel, axis=1)
    slack += SLACK_TRAVEL * distance
    near = KDTree(cores.position).query_ball_point(start + travel, slack + distance)
    old = np.repeat(np.arange(len(ends)), [len(found) for found in near])
    new = np.array([index for found in near for index in found], dtype=int)

    expected = start[old] + (travel[old] + cores.drift[new] * elapsed[old]) / 2
    miss = np.linalg.norm(cores.position[new] - expected, axis=1) / slack[old]
    possible = (miss < 1) & (rows["sense"][ends][old] == cores.sense[new])
    # Between equals, the track that was seen more recently goes on.
    cost = 0.7 * miss**2 + 0.3 * (1 - elapsed.min() / elapsed[old, 0])
    return _cheapest_pairs(old[possible], new[possible], cost[possible], (len(ends), len(cores)))


def link(cores_per_step: Iterable[Cores], *, max_gap: int = defaults.MAX_GAP) -> Tracks:
    """Join cores into tracks, the corelines of the vortices in space-time.

    Parameters
    ----------
    cores_per_step
        The result of `vortex_cores` for each step, in order of time.
    max_gap
        A track goes on if its vortex is missed in at most this many steps in a row. Those steps
        have no row.
    """
    steps = list(cores_per_step)
    if not steps:
        raise InputError("link needs the cores of at least one step.")
    if any(np.diff([cores.time for cores in steps]) <= 0):
        raise InputError("link needs the cores of each step once, in order of time.")
    if max_gap < 0:
        raise InputError(f"max_gap must be at least 0, not {max_gap}.")
    counts = [len(cores) for cores in steps]
    rows = {name: np.concatenate([getattr(cores, name) for cores in steps]) for name in PROPERTIES}
    rows["time"] = np.repeat([cores.time for cores in steps], counts)
    rows["step"] = np.repeat([cores.step for cores in steps], counts)
    track = rows["track"] = np.full(sum(counts), -1)

    firsts = np.cumsum([0, *counts])
    ends, born = np.empty(0, dtype=int), 0
    for index, cores in enumerate(steps):
        ends = ends[ends >= firsts[max(index - 1 - max_gap, 0)]]
        here = np.arange(firsts[index], firsts[index + 1])
        if len(ends) and len(here):
            old, new = _match(rows, ends, cores)
            track[here[new]] = track[ends[old]]
            ends = np.delete(ends, old)
        newborn = here[track[here] < 0]
        track[newborn] = born + np.arange(len(newborn))
        ends, born = np.r_[ends, here], born + len(newborn)
    order = np.argsort(track, kind="stable")
    return Tracks(grid=steps[0].grid, **{name: values[order] for name, values in rows.items()})
