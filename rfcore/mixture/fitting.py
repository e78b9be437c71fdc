"""Fitting the mixture to patches of a flow in its optimal frame, all patches in one batch."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from rfcore.defaults import METRICS
from rfcore.errors import InputError
from rfcore.flow import Flow
from rfcore.frames.estimation import reference_frame
from rfcore.frames.patch.domain import SIDE, SPEED
from rfcore.frames.units import Window, to_tensor
from rfcore.mixture.gaussians import HIGHEST, LOWEST, MAX_PRIMITIVES, Gaussians
from rfcore.mixture.model import steady_patches
from rfcore.training.random import Dice

ITERATIONS = 200
MAX_PATCHES = 50_000
# The default stride gives about this many patches.
USUAL_PATCHES = 800


@dataclass(frozen=True)
class Patches:
    """Steady fields ``[patch, 2, y, x]`` in the unit square, which are NaN where masked."""

    velocity: Tensor
    kept: np.ndarray  # [row, column]: which places on the lattice of patches have one
    stride: int


@dataclass(frozen=True)
class Fit:
    """The primitives ``[patch, m, 8]`` that fit best, and each patch's error."""

    patches: Patches
    primitives: np.ndarray
    error: np.ndarray  # the mean length of the difference, as a share of all patches' mean speed

    @property
    def gaussians(self) -> Gaussians:
        """The mean and standard deviation of each parameter."""
        rows = self.primitives.reshape(-1, 8).astype(float)
        mean, spread = (tuple(part.round(4).tolist()) for part in (rows.mean(0), rows.std(0)))
        return Gaussians(mean, spread, self.primitives.shape[1])

    @property
    def error_map(self) -> np.ndarray:
        """The errors on the lattice of patches."""
        errors = np.full(self.patches.kept.shape, np.nan)
        errors[self.patches.kept] = self.error
        return errors


def cut_patches(
    flow: Flow, step: int, method: str = "linear", stride: int | None = None
) -> Patches:
    """Patches of one step in its optimal frame, but for those that are mostly masked."""
    if flow.grid.geographic:
        raise InputError("The mixture is fitted to planar flows, not to longitude-latitude grids.")
    room = np.subtract(flow.grid.shape, SIDE)
    if room.min() < 0:
        raise InputError(f"A patch has {SIDE} x {SIDE} points, but the grid is {flow.grid}.")
    stride = math.ceil(math.sqrt((room + 1).prod() / USUAL_PATCHES)) if stride is None else stride
    if stride < 1 or (room // stride + 1).prod() > MAX_PATCHES:
        raise InputError(
            f"The stride must be at least 1, and give at most {MAX_PATCHES:,} patches."
        )
    frame = reference_frame(flow, step, method)
    to_unit_square = (
        SPEED * Window.around(flow, frame.step, 2).duration / np.array(flow.grid.spacing)
    )
    field = to_tensor((frame.velocity * to_unit_square).astype(np.float32), torch.device("cpu"))
    lattice = field.unfold(1, SIDE, stride).unfold(2, SIDE, stride).permute(1, 2, 0, 3, 4)
    kept = lattice.isnan().float().mean((2, 3, 4)) < 0.5
    if not lattice[kept].nan_to_num().any():
        raise InputError(f"Step {frame.step} has no patch with a flow in its steady frame to fit.")
    return Patches(lattice[kept], kept.numpy(), stride)


def _distance(primitives: Tensor, target: Tensor, known: Tensor, metric: str) -> Tensor:
    error = (steady_patches(primitives) - target) * known
    if metric == "l2":
        return error.square().mean((1, 2, 3))
    distance = error.abs().mean((1, 2, 3))
    if metric == "l1-gradient":
        for axis in (2, 3):
            both = known.narrow(axis, 0, SIDE - 1) * known.narrow(axis, 1, SIDE - 1)
            distance = distance + (error.diff(dim=axis) * both).abs().mean((1, 2, 3))
    return distance


def fit_mixture(
    patches: Patches, primitives: int = 3, metric: str = METRICS[0], seed: int = 0
) -> Fit:
    """Simulated annealing and then gradient descent, for 200 iterations each."""
    if not 1 <= primitives <= MAX_PRIMITIVES or metric not in METRICS or seed < 0:
        raise InputError(
            f"The fit needs 1 to {MAX_PRIMITIVES} primitives, a metric of {METRICS}, "
            "and a seed of at least 0."
        )
    dice, count = Dice(seed), len(patches.velocity)
    target, known = patches.velocity.nan_to_num(), patches.velocity.isfinite().float()
    lowest, highest = torch.tensor(LOWEST), torch.tensor(HIGHEST)
    # Each parameter moves in steps that suit it; the strengths' suit the patch's speed.
    strength = (10 * target.abs().mean((1, 2, 3))).clamp(1e-6, 2).view(-1, 1, 1)
    sizes = torch.cat([strength.expand(-1, 1, 4), torch.ones(count, 1, 4)], 2)
    current = torch.zeros(count, primitives, 8)
    current[..., 4:] = 2 * dice.uniform(count, primitives, 4) + torch.tensor([-1, -1, 0.5, 1])
    progress = tqdm(desc="Fitting", total=2 * ITERATIONS, disable=None, leave=False)

    distance = start = _distance(current, target, known, metric) + 1e-20
    for left in np.linspace(1, 0.01, ITERATIONS).tolist():
        moves = dice.normal(*current.shape) * (dice.uniform(*current.shape) < 0.5 / primitives)
        trial = (current + moves * sizes * (0.05 + 0.5 * left)).clamp(lowest, highest)
        trial_distance = _distance(trial, target, known, metric)
        temperature = 0.02 * left**2 * start
        taken = trial_distance < distance - temperature * dice.uniform(count).log()
        current, distance = (
            trial.where(taken[:, None, None], current),
            trial_distance.where(taken, distance),
        )
        progress.update()

    best, shift = current, torch.zeros_like(current, requires_grad=True)
    optimiser = torch.optim.Adam([shift])
    for left in np.linspace(1, 0.01, ITERATIONS).tolist():
        trial = (current + shift * sizes).clamp(lowest, highest)
        trial_distance = _distance(trial, target, known, metric)
        better = trial_distance.detach() < distance
        best = trial.detach().where(better[:, None, None], best)
        distance = trial_distance.detach().where(better, distance)
        optimiser.zero_grad()
        (trial_distance / start).sum().backward()
        optimiser.param_groups[0]["lr"] = 0.05 * left
        optimiser.step()
        progress.update()
    progress.close()

    error = (steady_patches(best) - patches.velocity).norm(dim=1).nanmean((1, 2))
    return Fit(patches, best.numpy(), (error / patches.velocity.norm(dim=1).nanmean()).numpy())
