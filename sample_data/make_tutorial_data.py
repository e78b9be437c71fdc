"""Write the tutorials' data, in the formats of a PIV program, an ocean service and a solver.

python sample_data/make_tutorial_data.py
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyvista as pv
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

import rfcore
from rfcore.grid import DEGREE
from rfcore.io.vtk_files import write_collection
from rfcore.training.random import Dice
from rfcore.training.scenes import KINDS, ocean
from rfcore.training.simulations import Simulation

HERE = Path(__file__).parent
STREET = rfcore.read(HERE / "street_clean.pvd")
# No run of `rfcore train` is likely to use this seed.
SEED = 20270102


def write_piv() -> None:
    """The street, 100 mm to its unit of length, in a stream of 0.5 m/s, as DaVis text."""
    rng, part = np.random.default_rng(SEED), np.s_[62:0:-2, :160:2]
    x, y = (100 * axis[part] for axis in np.meshgrid(*STREET.grid.coordinates))
    (HERE / "piv").mkdir(exist_ok=True)
    for number, step in enumerate(range(0, 20, 2), 1):
        velocity = 0.5 * STREET[step][part] + rng.normal(scale=0.015, size=(*x.shape, 2))
        spurious = rng.random(x.shape) < 0.01
        velocity[spurious] += rng.uniform(-0.6, 0.6, (spurious.sum(), 2))
        table = pd.DataFrame(np.dstack([x, y, np.nan_to_num(velocity)]).reshape(-1, 4)).round(3)
        head = f"#DaVis 10.2 2D-vector 16 {x.shape[1]} {x.shape[0]} "
        units = '"position" "mm" "position" "mm" "velocity" "m/s"'
        body = table.to_csv(sep="\t", decimal=",", header=False, index=False)
        (HERE / "piv" / f"B{number:05d}.txt").write_text(f"{head}{units}\n{body}")


def write_ocean() -> None:
    """Twenty days of simulated eddies around an island, across the date line."""
    with tempfile.TemporaryDirectory() as folder:
        simulation = Simulation(Path(folder), (SEED,), KINDS.index(ocean))
    days = [float(day) for day in range(20)]
    clips = (simulation.clip(Dice(SEED, number), days, 64, 1.25) for number in range(100))
    # The first whose currents are as fast as the ocean's.
    clip = next(
        clip
        for clip in clips
        if 0.4 < clip.velocity.std((0, 2, 3)).mean() < 0.8
        and clip.velocity.mean((0, 2, 3)).norm() < 0.15
    )
    cells = clip.velocity.numpy()[:, :, :48]
    longitude, latitude = 172 + np.arange(64) / 4, -43 + np.arange(48) / 4
    east = np.cos(np.radians(latitude))[:, None]
    island = np.hypot(*np.meshgrid((longitude - 176) / 1.5, latitude + 35)) < 1
    variables = {
        name: (
            ("time", "latitude", "longitude"),
            np.where(island, np.nan, part * (DEGREE / 4 / 86400)),
            {"units": "m s-1", "standard_name": f"{way}ward_sea_water_velocity"},
        )
        for name, way, part in (("uo", "east", cells[:, 0] * east), ("vo", "north", cells[:, 1]))
    }
    coordinates = {
        "time": pd.date_range("2024-03-01", periods=len(days)),
        "latitude": ("latitude", latitude, {"units": "degrees_north"}),
        "longitude": ("longitude", longitude, {"units": "degrees_east"}),
    }
    packing = {"dtype": "int16", "scale_factor": 1e-3, "_FillValue": -32767, "zlib": True}
    dataset = xr.Dataset(variables, coordinates, {"title": "Simulated currents: not real data"})
    dataset.to_netcdf(HERE / "currents.nc", encoding=dict.fromkeys(variables, packing))


def write_mesh() -> None:
    """The street on triangles, with a hole for the cylinder."""
    x, y = STREET.grid.coordinates
    nodes = np.dstack(np.meshgrid(x[:200:2], y[::2], 0.0))
    nodes[1:-1, 1:-1, :2] += np.random.default_rng(SEED).uniform(-0.006, 0.006, (30, 98, 2))
    mesh = pv.PolyData(nodes.reshape(-1, 3)).delaunay_2d()
    files = {STREET.times[step]: HERE / "mesh" / f"wake_{step}.vtu" for step in range(0, 12, 2)}
    for step, file in zip(range(0, 12, 2), files.values(), strict=True):
        values = RegularGridInterpolator((y, x), STREET[step])(mesh.points[:, 1::-1])
        mesh["U"] = np.pad(values, ((0, 0), (0, 1))).astype(np.float16).astype(np.float32)
        fluid = mesh.extract_points(
            np.isfinite(values[:, 0]),
            adjacent_cells=False,
            pass_point_ids=False,
            pass_cell_ids=False,
        )
        file.parent.mkdir(exist_ok=True)
        fluid.points_to_single().save(file)
    write_collection(HERE / "mesh" / "wake.pvd", files)


if __name__ == "__main__":
    write_piv()
    write_ocean()
    write_mesh()
