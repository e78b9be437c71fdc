"""Whether cores stay the same through time, and from one observer to another."""

from __future__ import annotations

import itertools

import numpy as np
from scipy import ndimage

from rfcore.experiments.accuracy import Rows
from rfcore.experiments.measures import MATCH, among, inner_points, nearest
from rfcore.experiments.setup import METHODS, Setup, degraded
from rfcore.flow import Flow
from rfcore.pictures.charts import save_corelines
from rfcore.vortices.cores import vortex_cores
from rfcore.vortices.linking import link
from rfcore.vortices.results import Tracks

# A whole series at the paper's stride of 1 would take many minutes.
SERIES_STRIDE = 4
# Observers in cells and steps: velocity, acceleration, and the speed that their turning gives the
# farthest point of the grid.
VIEWS = {
    "translating": (-0.5 + 0.25j, 0j, 0.0),
    "accelerating": (0j, -0.04 + 0.02j, 0.0),
    "rotating": (0j, 0j, 0.5),
}


def _tracks(setup: Setup, flow: Flow, method: str) -> Tracks:
    frames = map(
        setup.estimator(flow, method, stride=max(setup.stride, SERIES_STRIDE)).frame,
        range(len(flow)),
    )
    return link(map(vortex_cores, frames))


def corelines(setup: Setup) -> Rows:
    """The cylinder's corelines under uniform noise, against those of the clean linear method.

    A line is unbroken if one track lies within 3 cells of it at every step.
    """
    clean = setup.cylinder
    true = _tracks(setup, clean, "linear")
    inside = among(inner_points(clean[0]), true.position, clean.grid)
    lasting = np.flatnonzero(np.bincount(true.track, inside) >= 0.8 * len(clean))
    counted = np.flatnonzero(inside & np.isin(true.track, lasting))
    for percent in (1, 5):
        flow = degraded(clean, percent / 100)
        results = {method: _tracks(setup, flow, method) for method in METHODS}
        save_corelines(
            setup.folder / f"corelines_{percent}.png", {"linear, clean": true, **results}
        )
        for method, tracks in results.items():
            follower = np.full(len(true), -1)
            for step in range(len(clean)):
                rows, here = counted[true.step[counted] == step], tracks.step == step
                distance, index = nearest(true.position[rows], tracks.position[here], clean.grid)
                follower[rows[distance <= MATCH]] = tracks.track[here][index[distance <= MATCH]]
            followers = [set(follower[counted][true.track[counted] == line]) for line in lasting]
            unbroken = sum(len(ids) == 1 and -1 not in ids for ids in followers)
            yield {
                "noise": f"{percent}%",
                "method": method,
                "unbroken": f"{unbroken} of {len(lasting)}",
                "share of points found": (follower >= 0).sum() / max(len(counted), 1),
                "tracks": len(tracks.lengths),
            }


def viewed(flow: Flow, step: int, velocity: complex, acceleration: complex, rim: float) -> Flow:
    """The flow with a rigid motion added, which leaves every point in its place at ``step``."""
    grid, duration = flow.grid, float(np.median(np.diff(flow.times)))
    (dx, dy), (rows, columns) = grid.relative_spacing, np.indices(grid.shape)
    z = (columns - columns.mean()) * dx + 1j * (rows - rows.mean()) * dy
    spin = rim / np.abs(z).max()

    def load(index: int) -> np.ndarray:
        t = (flow.times[index] - flow.times[step]) / duration
        carried, heading = z - (velocity + acceleration * t / 2) * t, np.exp(1j * spin * t)
        source = carried / heading
        places = [source.imag / dy + rows.mean(), source.real / dx + columns.mean()]
        field = flow[index] @ [1, 1j]
        known = ndimage.map_coordinates(
            np.isfinite(field) * 1.0, places, order=1, mode="grid-constant"
        )
        seen = heading * ndimage.map_coordinates(
            np.nan_to_num(field), places, order=5, mode="nearest"
        )
        seen += (velocity + acceleration * t + 1j * spin * carried) * (grid.cell_size / duration)
        return np.where(known[..., None] > 0.999, np.stack([seen.real, seen.imag], -1), np.nan)

    return Flow.lazy(load, grid, flow.times)


def objectivity(setup: Setup) -> Rows:
    """How many cells the cores of a clean flow move when another observer records it."""
    for (name, flow), method in itertools.product(
        setup.flows.items(), ("linear", "patch-cnn", "cnn")
    ):
        step = len(flow) // 2
        still = vortex_cores(setup.estimator(flow, method).frame(step)).position
        still = still[among(inner_points(flow[step]), still, flow.grid)]
        for view, motion in VIEWS.items():
            frame = setup.estimator(viewed(flow, step, *motion), method).frame(step)
            distance = nearest(still, vortex_cores(frame).position, flow.grid)[0]
            moves = distance[distance <= MATCH]
            yield {
                "flow": name,
                "method": method,
                "observer": view,
                "mean move": moves.mean() if len(moves) else np.nan,
                "largest move": moves.max() if len(moves) else np.nan,
                "cores lost": f"{len(still) - len(moves)} of {len(still)}",
            }
