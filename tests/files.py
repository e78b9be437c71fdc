"""Test inputs, written by PyVista rather than by the code under test."""

import numpy as np
import pyvista as pv


def image(flow, step, *, axes=(0, 1), on_cells=False, names=("Velocity",), components=3):
    """One step as ImageData, whose values lie at the flow's points."""
    field, axes = flow[step].reshape(-1, 2), list(axes)
    counts, spacing, origin = np.ones(3, int), np.ones(3), np.full(3, 2.5)
    counts[axes] = np.add(flow.grid.shape[::-1], on_cells)
    spacing[axes] = flow.grid.spacing
    origin[axes] = flow.grid.origin - spacing[axes] / 2 * on_cells
    result = pv.ImageData(dimensions=counts, spacing=spacing, origin=origin)
    data = result.cell_data if on_cells else result.point_data
    data["Pressure"] = np.arange(len(field), dtype=float)
    if len(names) == 2:
        data[names[0]], data[names[1]] = field.T
    elif components == 2:
        data[names[0]] = field
    else:
        vectors = np.full((len(field), 3), 7, np.float32)
        vectors[:, axes] = field
        data[names[0]] = vectors
    return result


def write_pvd(path, times, names):
    rows = "".join(
        f'<DataSet timestep="{float(time)!r}" part="0" file="{name}"/>'
        for time, name in zip(times, names, strict=True)
    )
    path.write_text(f'<VTKFile type="Collection"><Collection>{rows}</Collection></VTKFile>')
    return path


def write_series(folder, flow, suffix=".vti", **layout):
    """Numbered files from step_7 on, so that text order is not their order, and a .pvd file."""
    folder.mkdir(exist_ok=True)
    names = [f"step_{step + 7}{suffix}" for step in range(len(flow))]
    for step, name in enumerate(names):
        image(flow, step, **layout).save(folder / name)
    return write_pvd(folder / "flow.pvd", flow.times, names)


def write_npz(path, flow, **changes):
    grid = flow.grid
    arrays = {"velocity": list(flow), "spacing": grid.spacing, "origin": grid.origin}
    arrays = {**arrays, "times": flow.times, **changes}
    np.savez(path, **{name: value for name, value in arrays.items() if value is not None})
    return path


# The ways in which an image can hold a velocity.
LAYOUTS = {
    "vectors": {},
    "two-components": {"components": 2},
    "u-and-v": {"names": ("U", "V")},
    "cells": {"on_cells": True},
    "xz-plane": {"axes": (0, 2)},
    "yz-plane-cells": {"axes": (1, 2), "on_cells": True, "names": ("u", "v")},
}
