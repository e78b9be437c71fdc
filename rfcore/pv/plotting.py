"""Drawing frames and tracks with PyVista."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyvista as pv

import rfcore
from rfcore import defaults
from rfcore.errors import InputError
from rfcore.io import datasets, markers
from rfcore.io.images import require_image
from rfcore.pictures.texture import COLORMAP, SENSE_COLORS, color_limit, flow_texture

_BY_SENSE: dict[str, Any] = {
    "scalars": "Sense",
    "cmap": [SENSE_COLORS[-1], SENSE_COLORS[1]],
    "clim": (-1, 1),
    "show_scalar_bar": False,
}


def _new_plotter(options: dict[str, Any]) -> pv.Plotter:
    # As in pyvista.plot, which also keeps the two kinds of options apart.
    return pv.Plotter(
        off_screen=options.pop("off_screen", None), window_size=options.pop("window_size", None)
    )


def _lic(frame: rfcore.Frame) -> pv.ImageData:
    grid = frame.grid
    picture = flow_texture(frame.velocity, grid, frame.vorticity, color_limit(frame.vorticity))
    shape = picture.shape[:2]
    spacing = tuple(grid.spacing * (np.subtract(grid.shape, 1) / np.subtract(shape, 1))[::-1])
    image = pv.ImageData(
        datasets.grid_image(rfcore.Grid(shape, spacing, grid.origin, grid.axes, grid.level))
    )
    image["LIC"] = picture.reshape(-1, 3)
    return image


def _streamlines(image: pv.ImageData, cores: pv.PolyData, grid: rfcore.Grid) -> pv.PolyData:
    """Short lines from a lattice of seeds, and rings from seeds beside each core."""
    gap = max(round(np.sqrt(image.n_points / 700)), 2)
    seeds = [image.points.reshape(*grid.shape, 3)[gap // 2 :: gap, gap // 2 :: gap].reshape(-1, 3)]
    aside = np.outer(
        cores["Radius"] / grid.metric(cores.points[:, grid.axes])[:, 0], np.eye(3)[grid.axes[0]]
    )
    seeds += [cores.points + share * aside for share in (0.4, 0.8)]
    image = image.copy(deep=False)
    image["Steady"] = np.nan_to_num(image["SteadyVelocity"])
    return image.streamlines_from_source(
        pv.PolyData(np.concatenate(seeds)),
        vectors="Steady",
        max_length=3 * gap * grid.cell_size,
        max_step_length=0.5,
        terminal_speed=0.0,
        compute_vorticity=False,
    )


def plot_frame(
    frame: pv.ImageData,
    style: str = "lic",
    *,
    min_confidence: float = defaults.MIN_CONFIDENCE,
    plotter: pv.Plotter | None = None,
    **options: Any,
) -> Any:
    """Draw a step in its steady frame, over its vorticity, with its cores.

    Parameters
    ----------
    frame
        From `reference_frame`.
    style
        "lic" or "streamlines".
    plotter
        Draw into this one, and do not show it.
    **options
        ``off_screen``, ``window_size``, and those of ``Plotter.show``, such as ``screenshot``.
    """
    if style not in ("lic", "streamlines"):
        raise InputError(f"style must be 'lic' or 'streamlines', not {style!r}.")
    result = datasets.image_to_frame(require_image(frame))
    grid = result.grid
    found = rfcore.vortex_cores(result, min_confidence=min_confidence)
    cores = pv.PolyData(markers.cores_to_mesh(found))
    scene: Any = plotter or _new_plotter(options)
    if style == "lic":
        scene.add_mesh(_lic(result), scalars="LIC", rgb=True, lighting=False)
    else:
        limit = 1.5 * color_limit(result.vorticity)
        colors = {"cmap": COLORMAP, "clim": (-limit, limit), "show_scalar_bar": False}
        scene.add_mesh(frame.copy(deep=False), scalars="FlowVorticity", lighting=False, **colors)
        if (lines := _streamlines(frame, cores, grid)).n_points:
            scene.add_mesh(lines, color="#333333", lighting=False)
    normal = np.cross(*np.eye(3)[list(grid.axes)])
    if cores.n_points:
        above = cores.translate(normal * grid.cell_size)
        scene.add_mesh(
            pv.PolyData(markers.boundaries_of(above)), line_width=2, lighting=False, **_BY_SENSE
        )
        scene.add_mesh(
            above, point_size=13, render_points_as_spheres=True, ambient=0.4, **_BY_SENSE
        )
    scene.view_vector(normal, np.eye(3)[grid.axes[1]])
    scene.enable_parallel_projection()
    width, height = (np.ptp(axis) for axis in grid.coordinates)
    scene.camera.parallel_scale = 0.52 * max(height, width / scene.renderer.GetTiledAspectRatio())
    return None if plotter else scene.show(**options)


def plot_tracks(tracks: pv.PolyData, *, plotter: pv.Plotter | None = None, **options: Any) -> Any:
    """Draw the result of `track` or `link` as corelines in space-time, with time upwards.

    ``plotter`` and ``options`` are as in `plot_frame`.
    """
    grid = markers.mesh_grid(tracks)
    x, y = grid.coordinates
    times = datasets.get_array(tracks.GetPointData(), "Time") if tracks.n_points else np.zeros(0)
    start, end = (times.min(), times.max()) if len(times) else (0.0, 1.0)
    height = 0.35 * max(np.ptp(x), np.ptp(y))
    bounds = (x.min(), x.max(), y.min(), y.max(), 0, height)
    scene: Any = plotter or _new_plotter(options)
    scene.add_mesh(pv.Box(bounds).outline(), color="grey")
    if tracks.n_points:
        lifted = tracks.copy()
        rise = (times - start) * height / ((end - start) or 1)
        lifted.points = np.column_stack([tracks.points[:, list(grid.axes)], rise])
        scene.add_mesh(lifted, line_width=5, point_size=5, lighting=False, **_BY_SENSE)
    scene.view_vector((0.35, -1, 0.7), (0, 0, 1))
    first, second = ("xyz"[axis] for axis in grid.axes)
    scene.show_bounds(
        bounds=bounds,
        axes_ranges=(*bounds[:4], start, end),
        xtitle=first,
        ytitle=second,
        ztitle="time",
        location="outer",
        n_xlabels=3,
        n_ylabels=2,
        n_zlabels=2,
        font_size=14,
        use_3d_text=False,
        fmt="%.4g",
    )
    return None if plotter else scene.show(**options)
