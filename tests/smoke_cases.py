"""Small smoke and repositories that the smoke tests share. Each is made once."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyvista as pv

from files import write_pvd
from rfcore.smoke import Synthesis, build_repository, simulate

SHAPES = {2: (40, 30), 3: (12, 16, 14)}
STEPS = 30


@functools.cache
def coarse(dimensions):
    return simulate(SHAPES[dimensions], STEPS, seed=101)


def arrays(smoke):
    return tuple(map(np.stack, zip(*smoke, strict=True)))


@functools.cache
def repository(dimensions):
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    path = Path(folder, "repository.zip")
    if dimensions == 2:
        return build_repository(path, dimensions=2, scenes=2)
    return build_repository(path, simulate((14, 16, 14), 36, seed=100, fine=True))


@functools.cache
def synthesis(dimensions):
    return Synthesis(coarse(dimensions), repository(dimensions))


def images(smoke, on_cells=False, axes=(0, 1, 2)):
    """An image for each step. A plane spans the first two of ``axes``."""
    axes, result = list(axes[: smoke.dimensions]), []
    counts, spacing = np.ones(3, int), smoke.grid.spacing[0]
    counts[axes] = np.add(smoke.grid.shape[::-1], on_cells)
    for density, velocity in smoke:
        origin = -on_cells * spacing / 2 * (counts > 1)
        image = pv.ImageData(dimensions=counts, spacing=[spacing] * 3, origin=origin)
        data = image.cell_data if on_cells else image.point_data
        vectors = np.zeros((density.size, 3), "f4")
        vectors[:, axes] = velocity.reshape(density.size, -1)
        data["pressure"], data["density"], data["velocity"] = (
            vectors[:, 0],
            density.ravel(),
            vectors,
        )
        result.append(image)
    return result


def write_images(folder, smoke, **layout):
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"step_{step}.vti" for step in range(len(smoke))]
    for name, image in zip(names, images(smoke, **layout), strict=True):
        image.save(folder / name)
    write_pvd(folder / "coarse.pvd", smoke.times.tolist(), names)
    return folder / "coarse.pvd"


def assert_same_smoke(actual, expected):
    assert np.abs(np.reshape(actual, expected.shape) - expected).sum() < 2e-3 * expected.sum()
