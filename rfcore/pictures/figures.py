"""The figures of the command line."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from rfcore.frames.chart import Chart
from rfcore.frames.frame import Frame
from rfcore.grid import Grid
from rfcore.pictures.texture import SENSE_COLORS, color_limit, flow_texture
from rfcore.units import with_unit
from rfcore.vortices.cores import vortex_cores
from rfcore.vortices.results import OUTWARD, Tracks

ANIMATED_STEPS, CHARTED_TRACKS = 240, 10


def panels(grid: Grid, titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Panels in a column for a wide grid, and in a row for a tall one."""
    x, y = grid.coordinates
    east, north = grid.metric(np.array([x.mean(), y.mean()]))
    ratio, count = float(np.clip(np.ptp(y) * north / (np.ptp(x) * east), 0.05, 8)), len(titles)
    if ratio < 0.7:
        layout, size = (count, 1), (10.0, count * (9.4 * ratio + 0.45) + 0.9)
    else:
        width = min(4.5, 8 / ratio)
        layout, size = (1, count), (count * max(width, 3.2) + 0.7, width * ratio + 1.2)
    figure = Figure(figsize=size, layout="constrained")
    places = list(figure.subplots(*layout, sharex=True, sharey=True, squeeze=False).flat)
    for axes, title in zip(places, titles, strict=True):
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), aspect=north / east)
        axes.set_title(title, loc="left", fontsize=10)
    names = ("longitude", "latitude") if grid.geographic else ["xyz"[axis] for axis in grid.axes]
    unit = "" if grid.geographic else grid.units.length
    for axes in places:
        axes.set(xlabel=with_unit(names[0], unit), ylabel=with_unit(names[1], unit))
        axes.label_outer()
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
    axes.imshow(
        picture, origin="lower", extent=(x[0], x[-1], y[0], y[-1]), aspect=axes.get_aspect()
    )


def _mark(axes: Axes, position: np.ndarray, sense: np.ndarray, size: float = 34) -> None:
    colors = [SENSE_COLORS[way] for way in sense]
    size *= min(30 / max(len(position), 1), 1) ** 0.7
    x, y = position.T
    axes.scatter(x, y, size, colors, edgecolors="white", linewidths=size / 30, zorder=3)


def _recorded_texture(velocity: np.ndarray, grid: Grid, limit: float) -> np.ndarray:
    chart = Chart(grid, torch.device("cpu"))
    vorticity = chart.vorticity(chart.draw(velocity) / grid.cell_length).numpy()
    return flow_texture(velocity, grid, vorticity, limit)


def _mark_step(axes: Axes, tracks: Tracks, step: int) -> None:
    """The cores and boundaries of one step."""
    rows, grid = np.flatnonzero((tracks.step == step) & ~tracks.interpolated), tracks.grid
    centres = grid.beside(tracks.position[rows])
    loops = grid.moved(centres[:, None], tracks.outline[rows, :, None] * OUTWARD)
    colors = [SENSE_COLORS[way] for way in tracks.sense[rows]]
    axes.add_collection(
        PolyCollection(list(loops), facecolors="none", edgecolors=colors, linewidths=0.8)
    )
    _mark(axes, centres, tracks.sense[rows])


def _trace(axes: Axes, tracks: Tracks, rows: np.ndarray) -> None:
    """Lines through some rows of the tracks."""
    lines = [
        part
        for part in np.split(rows, np.flatnonzero(np.diff(tracks.pieces[rows])) + 1)
        if len(part)
    ]
    places = tracks.grid.beside(tracks.position)
    colors = [SENSE_COLORS[tracks.sense[line[0]]] for line in lines]
    width = 1.5 if len(lines) < 100 else 0.8
    axes.add_collection(
        LineCollection([places[line] for line in lines], colors=colors, linewidths=width)
    )


def _moment(frame: Frame) -> str:
    units = frame.grid.units
    return (
        units.dates([frame.time])[0] if units.epoch else f"t = {frame.time:g} {units.time}".strip()
    )


def _focus(tracks: Tracks) -> tuple[slice, slice]:
    """The rows and columns around the tracks, if those fill little of the grid; or else all."""
    grid, sizes = tracks.grid, np.array(tracks.grid.shape[::-1])
    if len(tracks) and not grid.geographic:
        cells = grid.to_cells(tracks.boundary.reshape(-1, 2))
        margin = max(0.25 * np.ptp(cells, axis=0).max(), 30)
        low = (cells.min(0) - margin).clip(0).astype(int)
        high = np.minimum(cells.max(0) + margin, sizes).astype(int)
        if np.prod(high - low) < 0.4 * sizes.prod():
            return slice(low[1], high[1]), slice(low[0], high[0])
    return slice(0, sizes[1]), slice(0, sizes[0])


def _part(grid: Grid, box: tuple[slice, slice]) -> Grid:
    origin = np.add(grid.origin, np.multiply((box[1].start, box[0].start), grid.spacing))
    return dataclasses.replace(
        grid, shape=tuple(s.stop - s.start for s in box), origin=tuple(origin)
    )


def save_overview(path: Path, recorded: np.ndarray, frame: Frame, tracks: Tracks) -> None:
    """One step as recorded and in its steady frame, and the tracks of all steps."""
    box, count = _focus(tracks), len(tracks.lengths)
    grid = _part(frame.grid, box)
    titles = [
        f"As recorded, {_moment(frame)}",
        f"In the steady frame: {((tracks.step == frame.step) & ~tracks.interpolated).sum()} cores",
        f"All steps: {count} tracks, ending in dots",
    ]
    figure, (first, second, third) = panels(grid, titles)
    limit = color_limit(frame.vorticity[box])
    _draw(first, grid, _recorded_texture(recorded[box], grid, limit))
    steady = flow_texture(frame.velocity[box], grid, frame.vorticity[box], limit)
    _draw(second, grid, steady)
    _mark_step(second, tracks, frame.step)
    _draw(third, grid, 255 - (255 - steady) // 4)
    _trace(third, tracks, np.arange(len(tracks)))
    ends = tracks.lengths.cumsum() - 1
    _mark(third, grid.beside(tracks.position[ends]), tracks.sense[ends], 22)
    _save_with_legend(figure, path)


def save_animation(path: Path, frame_of: Callable[[int], Frame], tracks: Tracks) -> None:
    """A GIF of the steady frames, with the vortices and their latest paths."""
    first, last = tracks.span
    steps = range(first, last + 1, (last - first) // ANIMATED_STEPS + 1)
    box, pictures = _focus(tracks), []
    grid = _part(tracks.grid, box)
    limit = max(
        color_limit(frame_of(steps[k * (len(steps) - 1) // 2]).vorticity, 0) for k in range(3)
    )
    figure, (axes,) = panels(grid, [""])
    figure.set_dpi(90)
    canvas = FigureCanvasAgg(figure)
    for frame in map(frame_of, steps):
        for artist in (*axes.images, *axes.collections):
            artist.remove()
        axes.set_title(_moment(frame), loc="left", fontsize=10)
        _draw(axes, grid, flow_texture(frame.velocity[box], grid, frame.vorticity[box], limit or 1))
        alive = np.isin(tracks.track, tracks.track[tracks.step == frame.step])
        _trace(axes, tracks, np.flatnonzero(alive & (tracks.step <= frame.step)))
        _mark_step(axes, tracks, frame.step)
        canvas.draw()
        # Laying out each step anew would make the picture tremble.
        figure.set_layout_engine("none")
        pictures.append(
            Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3]).quantize(
                method=Image.Quantize.FASTOCTREE
            )
        )
    pictures[0].save(path, save_all=True, append_images=pictures[1:], duration=120, loop=0)


def save_properties(path: Path, tracks: Tracks) -> None:
    """The properties of the longest tracks over time."""
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    places = figure.subplots(2, 2, sharex=True)
    units, lengths = tracks.units, tracks.lengths
    days = units["time"] == "s" and tracks.grid.geographic
    since = f"days from {tracks.grid.units.epoch}" if tracks.grid.units.epoch else "days"
    times, starts = tracks.time / (86400 if days else 1), lengths.cumsum() - lengths
    strengths = np.bincount(tracks.track, np.abs(tracks.circulation))
    chosen = np.lexsort((-strengths, -lengths))[:CHARTED_TRACKS]
    for axes, name in zip(
        places.flat, ("circulation", "radius", "peak_speed", "ellipticity"), strict=True
    ):
        for track in chosen:
            rows = slice(starts[track], starts[track] + lengths[track])
            axes.plot(
                times[rows], getattr(tracks, name)[rows], ".-", markersize=3, label=str(track)
            )
        axes.set_ylabel(with_unit(name.replace("_", " "), units.get(name, "")))
    for axes in places[1]:
        axes.locator_params("x", nbins=6)
        axes.set_xlabel(since if days else with_unit("time", units["time"]))
    if len(chosen):
        figure.legend(
            handles=list(axes.lines), title="track", loc="outside right upper", frameon=False
        )
    figure.savefig(path, dpi=110)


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
