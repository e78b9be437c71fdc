"""Cut the sample series out of two full simulations.

python sample_data/make_samples.py CYLINDER.npz BOUSSINESQ.npz
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import torch

import rfcore
from rfcore.io.datasets import velocity_image
from rfcore.io.vtk_files import write_collection, write_dataset
from rfcore.training.damage import resample

HERE = Path(__file__).parent


def cut(path: str, steps: slice, rows: slice, columns: slice) -> rfcore.Flow:
    """A part of a flow, with its coordinates and times."""
    flow = rfcore.read(path)
    x, y = flow.grid.coordinates
    velocity = np.stack(list(flow))[steps, rows, columns]
    return rfcore.Flow(velocity, flow.grid.spacing, (x[columns][0], y[rows][0]), flow.times[steps])


def add_noise(flow: rfcore.Flow, share: float) -> rfcore.Flow:
    """Uniform noise up to a share of the top speed, then half the resolution and back."""
    clean = np.stack(list(flow))
    size = share * np.nanmax(np.linalg.norm(clean, axis=-1))
    noisy = np.nan_to_num(clean) + np.random.default_rng(0).uniform(-size, size, clean.shape)
    noisy = resample(torch.from_numpy(noisy).movedim(-1, 1), 0.5).movedim(1, -1).numpy()
    noisy[np.isnan(clean)] = np.nan
    return rfcore.Flow(noisy, flow.grid.spacing, flow.grid.origin, flow.times)


def save(name: str, flow: rfcore.Flow) -> None:
    """Write a .pvd series. Rounding to half precision makes it compress well."""
    files = {
        time: HERE / name / f"{name}_{k:02d}.vti" for k, time in enumerate(flow.times.round(9))
    }
    for file, velocity in zip(files.values(), flow, strict=True):
        rounded = velocity.astype(np.float16).astype(np.float32)
        write_dataset(file, velocity_image(rounded, flow.grid), small=True)
    write_collection(HERE / f"{name}.pvd", files)


if __name__ == "__main__":
    street = cut(sys.argv[1], slice(0, 25, 2), slice(8, 72), slice(20, 340))
    save("street_clean", street)
    save("street_noisy", add_noise(street, 0.05))
    save("plume", cut(sys.argv[2], slice(2, 19, 2), slice(130, 290), slice(8, 136)))
