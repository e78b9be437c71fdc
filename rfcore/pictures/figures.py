"""The figures of the command line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rfcore.frames.derivatives import curl
from rfcore.frames.frame import Frame
from rfcore.frames.units import to_tensor
from rfcore.grid import Grid
from rfcore.pictures.texture import SENSE_COLORS, color_limit, flow_texture
from rfcore.vortices.cores import vortex_cores
from rfcore.vortices.results import Cores, Tracks


def panels(grid: Grid, titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Panels in a column for a wide grid, and in a row for a tall one."""
    x, y = grid.coordinates
    ratio, count = float(np.clip(np.ptp(y) / np.ptp(x), 0.05, 8)), len(titles)
    if ratio < 0.7:
        layout, size = (count, 1), (10.0, count * (9.4 * ratio + 0.45) + 0.7)
    else:
        width = min(4.5, 8 / ratio)
        layout, size = (1, count), (count * max(width, 3.2) + 0.7, width * ratio + 1.2)
    figure = Figure(figsize=size, layout="constrained")
    places = list(figure.subplots(*layout, sharex=True, sharey=True, squeeze=False).flat)
    for axes, title in zip(places, titles, strict=True):
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), aspect="equal")
        axes.set_title(title, loc="left", fontsize=10)
    return figure, places


def _save_with_legend(figure: Figure, path: Path) -> None:
    markers = [
        Line2D([], [], marker="o", linestyle="", color=SENSE_COLORS[sense], label=label)
        for sense, label in ((1, "counter-clockwise"), (-1, "clockwise"))
    ]
    figure.legend(handles=markers, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)


def _draw(axes: Axes, grid: Grid, picture: np.ndarray) -> None:
    x, y = grid.coordinates
    axes.imshow(picture, origin="lower", extent=(x[0], x[-1], y[0], y[-1]))


def _mark(axes: Axes, position: np.ndarray, sense: np.ndarray, size: float = 34) -> None:
    colors = [SENSE_COLORS[way] for way in sense]
    axes.scatter(position[:, 0], position[:, 1], size, colors, edgecolors="white", zorder=3)


def _recorded_texture(velocity: np.ndarray, grid: Grid, limit: float) -> np.ndarray:
    vorticity = curl(to_tensor(velocity, torch.device("cpu")), grid.spacing).numpy()
    return flow_texture(velocity, grid, vorticity, limit)


def save_overview(
    path: Path, recorded: np.ndarray, frame: Frame, cores: Cores, tracks: Tracks
) -> None:
    """One step as recorded and in its steady frame, and the tracks of all steps."""
    grid, count = frame.grid, len(tracks.lengths)
    titles = [
        f"As recorded, t = {frame.time:g}",
        f"In the steady frame: {len(cores)} cores",
        f"All steps: {count} tracks, ending in dots",
    ]
    figure, (first, second, third) = panels(grid, titles)
    limit = color_limit(frame.vorticity)
    _draw(first, grid, _recorded_texture(recorded, grid, limit))
    steady = flow_texture(frame.velocity, grid, frame.vorticity, limit)
    _draw(second, grid, steady)
    _mark(second, cores.position, cores.sense)
    _draw(third, grid, 255 - (255 - steady) // 4)
    ends = tracks.lengths.cumsum()
    colors = [SENSE_COLORS[way] for way in tracks.sense[ends - 1]]
    third.add_collection(LineCollection(np.split(tracks.position, ends)[:-1], colors=colors))
    _mark(third, tracks.position[ends - 1], tracks.sense[ends - 1], 22)
    _save_with_legend(figure, path)


def save_comparison(path: Path, recorded: np.ndarray, frames: Mapping[str, Frame]) -> None:
    """One step as recorded, and in several frames by their titles. The last sets the colours."""
    *_, last = frames.values()
    grid, limit = last.grid, color_limit(last.vorticity)
    figure, places = panels(grid, ["As recorded", *frames])
    _draw(places[0], grid, _recorded_texture(recorded, grid, limit))
    for axes, frame in zip(places[1:], frames.values(), strict=True):
        _draw(axes, grid, flow_texture(frame.velocity, grid, frame.vorticity, limit))
        cores = vortex_cores(frame)
        _mark(axes, cores.position, cores.sense)
    _save_with_legend(figure, path)
