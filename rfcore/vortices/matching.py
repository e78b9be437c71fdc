"""Which core of a later step continues which earlier one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from rfcore.grid import Grid

# A core may miss its predicted place by some cells, or by a share of its radius if that is more,
# plus a share of the way that it travelled.
SLACK_CELLS, SLACK_RADII, SLACK_TRAVEL = 3.5, 0.2, 0.35
# A core that is left over may still continue one that lies within this share of its radius: the
# centre jumps when two vortices merge, and wanders in a wide, flat one.
JUMP_RADII = 0.9
# A vortex joins another if it vanishes within these multiples of the other's radius and its own.
JOIN_RADII, JOIN_OWN_RADII = 1.6, 1.2
GROUP_PAIRS = 500

Rows = dict[str, np.ndarray]


class _Pairs(NamedTuple):
    """Cores of the same sense that lie near each other, once their drift is allowed for."""

    old: np.ndarray  # indices into the two lists of rows
    new: np.ndarray
    miss: np.ndarray


def _near(grid: Grid, rows: Rows, old: np.ndarray, new: np.ndarray, room: np.ndarray) -> _Pairs:
    """The pairs that may be within ``room`` of each other. The rows ``new`` are of one step."""
    elapsed = (rows["time"][new[0]] - rows["time"][old])[:, None]
    start, travel = rows["position"][old], rows["drift"][old] * elapsed
    distance = np.linalg.norm(travel, axis=1)
    ahead = grid.embedded(grid.moved(start, travel))
    near = KDTree(grid.embedded(rows["position"][new])).query_ball_point(ahead, room + distance)
    first = np.repeat(np.arange(len(old)), [len(found) for found in near])
    second = np.array([index for found in near for index in found], dtype=int)
    same = rows["sense"][old[first]] == rows["sense"][new[second]]
    first, second = first[same], second[same]
    expected = (travel[first] + rows["drift"][new[second]] * elapsed[first]) / 2
    miss = grid.way(start[first], rows["position"][new[second]]) - expected
    return _Pairs(first, second, np.linalg.norm(miss, axis=1))


def _cheapest_of_group(old: np.ndarray, new: np.ndarray, cost: np.ndarray) -> np.ndarray:
    (olds, old), (news, new) = (np.unique(part, return_inverse=True) for part in (old, new))
    singles = np.arange(len(olds))
    places = np.r_[old, singles], np.r_[new, len(news) + singles]
    # The matcher reads a weight of zero as no edge.
    weights = 1 + np.r_[cost, np.ones(len(olds))]
    graph = sparse.csr_matrix((weights, places), shape=(len(olds), len(olds) + len(news)))
    rows, columns = min_weight_full_bipartite_matching(graph)
    paired = columns < len(news)
    return np.stack([olds[rows[paired]], news[columns[paired]]])


def _cheapest_pairs(
    old: np.ndarray, new: np.ndarray, cost: np.ndarray, counts: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """A one-to-one choice among the listed pairs, in which staying single costs 1."""
    links = sparse.csr_matrix((np.ones(len(old)), (old, counts[0] + new)), (sum(counts),) * 2)
    # The matcher's time grows with the square of its input, so it gets whole clusters in groups.
    cluster = connected_components(links, directed=False)[1][old]
    group = (np.bincount(cluster).cumsum() // GROUP_PAIRS)[cluster]
    order = np.argsort(group, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(order) else []
    chosen = [_cheapest_of_group(old[part], new[part], cost[part]) for part in parts]
    first, second = np.concatenate([np.empty((2, 0), int), *chosen], 1)
    return first, second


def match(
    grid: Grid, rows: Rows, old: np.ndarray, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair the last rows of the open tracks with those of a new step. Returns indices into both."""
    radius, strength = rows["radius"], rows["circulation"]
    cell = np.abs(grid.metric(rows["position"][old]) * grid.spacing).max(1)
    slack = np.maximum(SLACK_CELLS * cell, SLACK_RADII * radius[old])
    travel = np.linalg.norm(rows["drift"][old], axis=1) * (rows["time"][new[0]] - rows["time"][old])
    slack += SLACK_TRAVEL * travel
    pairs = _near(grid, rows, old, new, np.maximum(slack, 2 * radius[old]))
    before, after = old[pairs.old], new[pairs.new]
    miss = pairs.miss / slack[pairs.old]
    jump = pairs.miss / (JUMP_RADII * np.minimum(radius[after], 2 * radius[before]))
    unlike = np.abs(strength[before] - strength[after]) / (
        np.abs(strength[before] + strength[after]) + 1e-300
    )
    # Between equals, the track that was seen more recently goes on.
    elapsed = rows["time"][new[0]] - rows["time"][before]
    absence = 1 - elapsed.min(initial=np.inf) / elapsed
    nearness = np.where(miss < 1, 0.55 * miss**2, 0.55 + 0.05 * jump)
    faint = np.mean([rows["region"][part] == 0 for part in (before, after)], 0)
    cost = nearness + 0.15 * unlike + 0.12 * absence + 0.12 * faint
    possible = np.minimum(miss, jump) < 1
    counts = len(old), len(new)
    return _cheapest_pairs(pairs.old[possible], pairs.new[possible], cost[possible], counts)


def hosts(grid: Grid, rows: Rows, ends: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each end of a track, the row of an adjacent step that it lies in, or else -1."""
    found = np.full(len(ends), -1)
    if len(ends) and len(others):
        radius = rows["radius"]
        pairs = _near(grid, rows, ends, others, JOIN_RADII * radius[others].max() + radius[ends])
        reach = JOIN_RADII * radius[others[pairs.new]] + JOIN_OWN_RADII * radius[ends[pairs.old]]
        depth = pairs.miss / reach
        # The nearest is written last.
        order = np.argsort(-depth)[(depth >= 1).sum() :]
        found[pairs.old[order]] = others[pairs.new[order]]
    return found
