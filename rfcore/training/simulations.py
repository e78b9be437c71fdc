"""Recorded simulations, and clips cut from them at any zoom, drift and times."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from rfcore.io.staging import staged_file
from rfcore.training.clip import Clip
from rfcore.training.random import Dice
from rfcore.training.scenes import KINDS
from rfcore.training.solver import Solver, wavenumbers

FRAMES = 150
INTERVAL = 1.25


def _simulate(dice: Dice, index: int) -> dict[str, Tensor]:
    scene, warm_up = KINDS[index % len(KINDS)](dice)
    solver = Solver(scene)
    solver.advance(warm_up)
    height, width = solver.shape
    rows = torch.fft.fftfreq(height).abs() <= 1 / 3
    spectra = []
    for _ in range(FRAMES):
        solver.advance(INTERVAL)
        spectra.append((solver.state[0] * solver.to_vorticity)[rows, : width // 3 + 1])
    body = torch.zeros(solver.shape) if scene.body is None else scene.body
    curl = torch.fft.irfft2(solver.state[0] * solver.to_vorticity, solver.shape)
    return {
        "spectra": torch.view_as_real(torch.stack(spectra)),
        "solid": body > 0.5,
        "stream": torch.tensor(scene.stream),
        "curl": curl.abs() * (body < 0.05),
        "sluggish": torch.tensor(scene.screening > 0),
    }


def _cubic_weights(position: float) -> tuple[int, np.ndarray, np.ndarray]:
    """The first of four frames around a position, and their weights for value and slope."""
    first = min(max(int(position) - 1, 0), FRAMES - 4)
    basis = np.linalg.inv(np.vander(np.arange(4.0), increasing=True))
    t = position - first
    return first, np.array([1, t, t * t, t**3]) @ basis, np.array([0, 1, 2 * t, 3 * t * t]) @ basis


class Simulation:
    """The vorticity spectra of one run, computed once and kept in ``folder``."""

    def __init__(self, folder: Path, seed: Sequence[int], index: int) -> None:
        path = folder / f"{'-'.join(map(str, seed))}-{index}.safetensors"
        if not path.exists():
            record = _simulate(Dice(*seed, index), index)
            with staged_file(path) as draft:
                save_file(record, draft)
        record = load_file(path)
        self.spectra = torch.view_as_complex(record["spectra"])
        self.solid, self.stream, self.curl = record["solid"], record["stream"], record["curl"]
        self.sluggish = bool(record["sluggish"])
        height, width = self.solid.shape
        kx, ky = wavenumbers(height, width)
        self.kx, self.ky = kx[: width // 3 + 1], ky[torch.fft.fftfreq(height).abs() <= 1 / 3]
        squared = self.kx**2 + self.ky**2
        # Columns other than the first also stand for their mirror images.
        gain = torch.where(squared > 0, 1j / squared, 0) * (1 + (self.kx > 0)) / (height * width)
        self.to_velocity = torch.stack([self.ky * gain, -self.kx * gain])

    def _pick_centre(self, dice: Dice) -> Tensor:
        """A place that is more likely where the flow is lively."""
        odds = self.curl.clamp_max(0.1 * float(self.curl.max())).flatten()
        index = int(torch.multinomial(odds + 0.1 * odds.mean(), 1, generator=dice.torch))
        row, column = divmod(index, self.curl.shape[1])
        return torch.tensor([column + dice.between(-20, 20), row + dice.between(-20, 20)])

    def _spectrum(self, position: float, slope: bool = False) -> Tensor:
        first, *weights = _cubic_weights(position)
        mix = torch.tensor(weights[slope], dtype=torch.complex64)
        return torch.tensordot(mix, self.spectra[first : first + 4], 1)

    def clip(self, dice: Dice, offsets: Sequence[float], size: int, aspect: float) -> Clip:
        """A square piece, seen by an observer who may drift."""
        zoom = dice.scale(0.75, 1.8) if dice.chance(0.75) else dice.scale(1.8, 5)
        zoom = 0.66 * zoom**0.9 if self.sluggish else zoom
        zoom *= max(aspect, 1 / aspect) ** 0.35
        cell = torch.tensor([aspect**-0.5, aspect**0.5]) / zoom
        duration = dice.scale(0.6, 2.5) if dice.chance(0.6) else dice.scale(0.03, 16)
        pace = min(duration / zoom / INTERVAL, (FRAMES - 1) / (offsets[-1] - offsets[0]))
        duration = pace * INTERVAL
        start = dice.between(0, max(FRAMES - 1 - pace * (offsets[-1] - offsets[0]), 0))
        start -= pace * offsets[0]
        drifting = dice.chance(0.25 if self.solid.any() else 0.7)
        drift = dice.normal(2) * dice.scale(0.05, 0.5) * drifting

        times = torch.tensor([*offsets, 0.0]) * duration
        centres = self._pick_centre(dice) - times[:, None] * drift
        x, y = (centres[..., None] + cell[:, None] * (torch.arange(size) - size / 2)).unbind(1)
        rate = self._spectrum(start, slope=True) * pace
        rate -= 1j * duration * (self.kx * drift[0] + self.ky * drift[1]) * self._spectrum(start)
        spectra = torch.stack([*(self._spectrum(start + pace * t) for t in offsets), rate])
        waves_y = torch.polar(torch.ones(()), y[:, None, :, None] * self.ky[:, 0])
        waves_x = torch.polar(torch.ones(()), x[:, None, None, :] * self.kx[:, None])
        fields = (waves_y @ (spectra[:, None] * self.to_velocity) @ waves_x).real
        to_cells = (duration / cell).view(2, 1, 1)
        velocity = (fields[:-1] + (self.stream + drift).view(2, 1, 1)) * to_cells

        height, width = self.solid.shape
        rows, columns = y[:-1].round().long() % height, x[:-1].round().long() % width
        solid = self.solid[rows[:, :, None], columns[:, None, :]]
        faint = 0.01 * float(self.curl.max()) * duration
        return Clip(velocity, fields[-1] * to_cells, solid, aspect, faint, self.sluggish)
