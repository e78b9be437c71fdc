"""Cut the sample series out of two full simulations.

python sample_data/make_samples.py CYLINDER.npz BOUSSINESQ.npz
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

import rfcore
from rfcore.experiments.setup import degraded
from rfcore.io.datasets import velocity_image
from rfcore.io.vtk_files import write_collection, write_dataset

HERE = Path(__file__).parent


def cut(path: str, steps: slice, rows: slice, columns: slice) -> rfcore.Flow:
    """A part of a flow, with its coordinates and times."""
    flow = rfcore.read(path)
    x, y = flow.grid.coordinates
    velocity = np.stack(list(flow))[steps, rows, columns]
    return rfcore.Flow(velocity, flow.grid.spacing, (x[columns][0], y[rows][0]), flow.times[steps])


def save(name: str, flow: rfcore.Flow) -> None:
    """Write a .pvd series. Rounding to half precision makes it compress well."""
    files = {
        time: HERE / name / f"{name}_{k:02d}.vti" for k, time in enumerate(flow.times.round(9))
    }
    for file, velocity in zip(files.values(), flow, strict=True):
        rounded = velocity.astype(np.float16).astype(np.float32)
        write_dataset(file, velocity_image(rounded, flow.grid), compressor="ZLib")
    write_collection(HERE / f"{name}.pvd", files)


if __name__ == "__main__":
    street = cut(sys.argv[1], slice(2, 23), slice(8, 72), slice(20, 340))
    save("street_clean", street)
    save("street_noisy", degraded(street, 0.05))
    save("plume", cut(sys.argv[2], slice(4, 17), slice(130, 290), slice(8, 136)))
