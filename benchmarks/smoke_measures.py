"""What synthesised smoke is measured by, and the two simple methods that it is compared with."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import fft, ndimage
from torch import Tensor
from torch.nn import functional

from rfcore.smoke import Smoke
from rfcore.smoke.fields import block_mean, cell_centres, sample
from rfcore.smoke.moments import Moments
from rfcore.smoke.settings import FACTOR

SHELLS = 64  # to a wavenumber of one cycle per fine cell
NOISE_PERIOD = 20


def _wavenumbers(shape: Sequence[int]) -> np.ndarray:
    axes = np.meshgrid(*map(fft.fftfreq, shape), indexing="ij", sparse=True)
    return np.sqrt(sum(axis**2 for axis in axes))


def log_spectrum(frames: Sequence[np.ndarray]) -> np.ndarray:
    """log10 of the mean power in each shell, from the coarse grid's limit to the fine grid's.

    The cosine transform mirrors the walls, where a Fourier transform would see a jump.
    """
    halves = _wavenumbers([2 * count for count in frames[0].shape])
    shells = (SHELLS * halves[tuple(map(slice, frames[0].shape))]).astype(int).ravel()
    power = np.mean([fft.dctn(frame) ** 2 for frame in frames], 0).ravel()
    wanted = slice(SHELLS // (2 * FACTOR), SHELLS // 2)
    return np.log10(np.bincount(shells, power)[wanted] / np.bincount(shells)[wanted])


def averaged(frame: np.ndarray) -> np.ndarray:
    """A fine density on the coarse grid."""
    return block_mean(torch.from_numpy(frame)[None], FACTOR)[0].numpy()


def coarse_error(frame: np.ndarray, coarse: np.ndarray) -> float:
    """The relative L1 distance from the input, on the coarse grid."""
    return float(np.abs(averaged(frame) - coarse).sum() / coarse.sum())


def _motion(smoke: Smoke, step: int) -> Tensor:
    """From a step to the next, in the smoke's cells."""
    moments = Moments(smoke, torch.device("cpu"))
    return (moments[step][0].velocity + moments[step + 1][0].velocity) / 2


def _enlarged(field: Tensor, shape: Sequence[int]) -> Tensor:
    """Positions or motion in coarse cells, on and in the cells of a finer grid."""
    mode = "bilinear" if len(shape) == 2 else "trilinear"
    return functional.interpolate(field[None], tuple(shape), mode=mode)[0] * (
        shape[0] / field.shape[1]
    )


def carried(field: Tensor, motion: Tensor) -> Tensor:
    """The field after a semi-Lagrangian step by ``motion[axis, ...]``."""
    points = cell_centres(field.shape[1:], field.device)
    midway = sample(motion, points - motion.movedim(0, -1) / 2)
    return sample(field, points - midway.movedim(0, -1))


def change(before: np.ndarray, after: np.ndarray, flow: Smoke, step: int) -> float:
    """What differs in the next frame after following a flow, as a share of the smoke's mass."""
    followed = carried(torch.from_numpy(before)[None], _enlarged(_motion(flow, step), before.shape))
    return float(np.abs(followed[0].numpy() - after).sum() / after.sum())


def cubic(coarse: np.ndarray) -> np.ndarray:
    """Cubic spline upsampling."""
    return np.asarray(ndimage.zoom(coarse, FACTOR, order=3, mode="reflect", grid_mode=True).clip(0))


def advected_noise(smoke: Smoke, steps: Sequence[int]) -> Iterator[np.ndarray]:
    """Noise of unit variance with Kolmogorov's spectrum, in two layers that ride the flow.

    Each layer's texture coordinates are reset while it is faded out.
    """
    shape = [FACTOR * count for count in smoke.grid.shape]
    wavenumber = _wavenumbers(shape)
    slope = (5 / 3 + len(shape) - 1) / 2
    gain = np.where(wavenumber > 0.5 / FACTOR, wavenumber.clip(0.01) ** -slope, 0)
    white = np.random.default_rng(0).standard_normal((2, *shape))
    textures = torch.tensor(np.stack([fft.ifftn(gain * fft.fftn(w)).real for w in white])).float()
    textures /= textures.std()
    shifts = torch.zeros(2, len(shape), *smoke.grid.shape)
    for step in range(max(steps) + 1):
        noise = torch.zeros(shape) if step in steps else None
        for layer in range(2):
            age = (step + layer * NOISE_PERIOD // 2) % NOISE_PERIOD
            if step and age:
                motion = _motion(smoke, step - 1)
                shifts[layer] = carried(shifts[layer], motion) - motion
            else:
                shifts[layer] = 0
            if noise is not None:
                points = cell_centres(shape) + _enlarged(shifts[layer], shape).movedim(0, -1)
                weight = math.sin(math.pi * age / NOISE_PERIOD)
                noise += weight * sample(textures[layer : layer + 1], points)[0]
        if noise is not None:
            yield noise.numpy()
