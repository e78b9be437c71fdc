"""Simulated flows that neither trained the network nor chose its weights, and damage to them."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

import rfcore
from rfcore.frames.filters import blur, enlarge
from rfcore.frames.geometry import Geometry
from rfcore.frames.least_squares import WindowSums
from rfcore.frames.windows import Tile
from rfcore.training.damage import interrogate, resample
from rfcore.training.examples import crowd_weight
from rfcore.training.labels import exact_derivatives, label_cores, match_cores
from rfcore.training.random import Dice
from rfcore.training.scenes import KINDS
from rfcore.training.simulations import Simulation
from rfcore.training.trainer import simulate

SIZE, MARGIN, REACH = 128, 8, 12
DAMAGES = (
    *("clean", "5% uniform", "10% uniform", "3% Gaussian", "outliers"),
    *("correlated", "uneven", "PIV windows", "every 4th step"),
)


def _damaged(velocity: Tensor, kind: str, dice: Dice, top: float) -> Tensor:
    """Noise as a share of the top speed."""
    uniform, normal = (
        top * (2 * dice.uniform(*velocity.shape) - 1),
        top * dice.normal(*velocity.shape),
    )
    if kind.endswith("uniform"):
        return resample(velocity + float(kind.split("%")[0]) / 100 * uniform, 0.5)
    if kind == "outliers":
        spurious = dice.uniform(len(velocity), 1, SIZE, SIZE) < 0.02
        return torch.where(spurious, uniform, velocity + 0.01 * normal)
    if kind == "correlated":
        smooth = blur(normal.flatten(0, 1), 2.0).view_as(normal)
        return velocity + smooth * (0.02 * top / smooth.std())
    if kind == "uneven":
        return velocity + 0.02 * normal * enlarge(0.8 * dice.normal(1, 8, 8), SIZE // 8).exp()
    if kind == "PIV windows":
        return interrogate(velocity + 0.08 * normal, 4)
    return velocity + {"clean": 0, "3% Gaussian": 0.03, "every 4th step": 0.005}[kind] * normal


class Trial:
    """One clip, with the truth about its middle step."""

    def __init__(self, simulation: Simulation, dice: Dice) -> None:
        self.dice, self.times = dice, np.arange(-REACH, REACH + 1.0)
        clip = self.clip = simulation.clip(dice, self.times.tolist(), SIZE, 1.0)
        self.exact, self.fluid = (
            exact_derivatives(clip.velocity[REACH], clip.rate),
            ~clip.solid[REACH],
        )
        self.labels = label_cores(clip, self.exact, self.fluid)
        self.weight, self.top = crowd_weight(self.labels), float(self.exact.v.norm(dim=0).max())
        self._sums = WindowSums(
            self.exact, Geometry(self.fluid, (1, 1), Tile.whole(self.fluid.shape, 7))
        )
        best = torch.stack(self._sums.solve(torch.tensor(self.top)))
        self.floor, self.unsteady = self._residual(best), self._residual(0 * best)

    def flow(self, damage: str) -> rfcore.Flow:
        """A damaged copy, whose middle step is the one that counts."""
        velocity = _damaged(self.clip.velocity, damage, self.dice, self.top)
        velocity = velocity.masked_fill(self.clip.solid[:, None], torch.nan)
        kept = slice(None, None, 4 if damage == "every 4th step" else 1)
        return rfcore.Flow(velocity.movedim(1, -1).numpy()[kept], (1, 1), times=self.times[kept])

    def _residual(self, observers: Tensor) -> float:
        return (
            float(self._sums.mean_square(observers.unbind()).sqrt()[self.fluid].mean()) / self.top
        )

    def match(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each found core, the distance to its true one or NaN, and whether it counts."""
        matches, counted = match_cores(found, self.labels)
        true = np.r_[self.labels.cores[:, :2], [[np.nan, np.nan]]][matches]
        return np.linalg.norm(found - true, axis=1), counted & _inside(
            np.where(np.isnan(true), found, true)
        )

    def score(
        self, frame: rfcore.Frame | None, field: np.ndarray, found: np.ndarray
    ) -> Counter[str]:
        """The sums of which the tables are made."""
        distance, counted = self.match(found)
        hits = counted & np.isfinite(distance)
        error = (torch.from_numpy(field).movedim(-1, 0) - self.exact.v).norm(dim=0)[self.fluid]
        observers = None if frame is None else torch.from_numpy(frame.coefficients).movedim(-1, 0)
        sums = {
            "excess": np.nan
            if observers is None
            else self._residual(observers.double()) - self.floor,
            "unsteady": self.unsteady,
            "field": float(error.nanmean()) / self.top,
            "clips": 1,
            "true": self.weight * _inside(self.labels.cores).sum(),
            "hits": self.weight * hits.sum(),
            "false": self.weight * (counted & ~hits).sum(),
            "offset": self.weight * distance[hits].sum(),
        }
        return Counter(sums)


def _inside(points: np.ndarray) -> np.ndarray:
    """Which points are clear of the border, where the labels' windows are cut short."""
    return np.asarray(np.abs(points[:, :2] - (SIZE - 1) / 2).max(1) < SIZE / 2 - MARGIN)


def trials(seed: int, count: int) -> Iterator[Trial]:
    """Clips at random zoom, drift and time step, from one simulation of each kind."""
    with tempfile.TemporaryDirectory() as folder:
        simulations = simulate(Path(folder), (seed, 0), len(KINDS))
    for number in trange(count, disable=None, leave=False):
        yield Trial(simulations[number % len(simulations)], Dice(seed, 1, number))
