"""A pseudo-spectral solver for planar incompressible flow in a periodic box, in cell units."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass
class Scene:
    """What to simulate. Fields are ``[y, x]``."""

    vorticity: Tensor
    viscosity: float
    stream: tuple[float, float] = (0.0, 0.0)
    body: Tensor | None = None  # 1 where the fluid is held at rest
    sponge: Tensor | None = None  # 1 where it is pulled back to the stream
    heat: Tensor | None = None  # buoyancy, towards +y, at which the body is held
    # The inverse square of the deformation radius. The solver then carries potential vorticity.
    screening: float = 0.0
    frequencies: Tensor | None = None  # at which the phase of each wave turns by itself


def wavenumbers(height: int, width: int) -> tuple[Tensor, Tensor]:
    """The x and y wavenumbers of a real two-dimensional FFT."""
    return 2 * math.pi * torch.fft.rfftfreq(width), 2 * math.pi * torch.fft.fftfreq(height)[:, None]


class Solver:
    """Vorticity form with penalised bodies, Boussinesq buoyancy and Runge-Kutta steps."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.shape = tuple(scene.vorticity.shape)
        kx, ky = wavenumbers(*self.shape)
        squared = kx**2 + ky**2
        limit = 2 * math.pi / 3
        self.kept = (squared < limit**2).float()
        self.d_x, self.d_y = 1j * kx * self.kept, 1j * ky * self.kept
        inverse = torch.where(squared > 0, 1 / (squared + scene.screening), 0)
        self.to_vorticity = squared * inverse
        self.to_velocity = torch.stack([self.d_y * inverse, -self.d_x * inverse])
        self.decay = scene.viscosity * squared + 0.5 * (squared / limit**2) ** 6
        if scene.frequencies is not None:
            self.decay = self.decay + 1j * scene.frequencies
        self.stream = torch.tensor(scene.stream).view(2, 1, 1)
        spectrum = torch.fft.rfft2(scene.vorticity) * self.kept
        spectrum = torch.where(squared > 0, spectrum / self.to_vorticity, spectrum)
        self.state = torch.stack([spectrum] + [0 * spectrum] * (scene.heat is not None))
        self.top_speed = 0.0
        self._tendency(self.state)

    def _tendency(self, state: Tensor) -> Tensor:
        scene = self.scene
        fields = torch.fft.irfft2(torch.cat([self.to_velocity * state[0], state]), self.shape)
        velocity = fields[:2] + self.stream
        self.top_speed = float(velocity.abs().sum(0).max())
        force = torch.stack([velocity[1], -velocity[0]]) * fields[2]
        if scene.body is not None:
            force.addcmul_(scene.body, velocity, value=-1.5)
        if scene.sponge is not None:
            force.addcmul_(scene.sponge, fields[:2], value=-0.3)
        if scene.heat is None:
            spectra = torch.fft.rfft2(force)
            return (self.d_x * spectra[1] - self.d_y * spectra[0])[None]
        assert scene.body is not None
        assert scene.sponge is not None
        warmth = fields[3]
        force[1] += warmth
        source = scene.body * (scene.heat - warmth) - 0.3 * scene.sponge * warmth
        spectra = torch.fft.rfft2(torch.cat([force, velocity * warmth, source[None]]))
        curl = self.d_x * spectra[1] - self.d_y * spectra[0]
        flux = self.d_x * spectra[2] + self.d_y * spectra[3]
        return torch.stack([curl, self.kept * spectra[4] - flux])

    def advance(self, duration: float) -> None:
        """Run for the given time, in as many steps as stability needs."""
        while duration > 1e-9:
            dt = duration / math.ceil(duration * max(self.top_speed / 1.2, 0.8))
            half = torch.exp(-0.5 * dt * self.decay)
            state = self.state
            a = self._tendency(state)
            b = self._tendency(half * (state + dt / 2 * a))
            c = self._tendency(half * state + dt / 2 * b)
            d = self._tendency(half * (half * state + dt * c))
            self.state = half * (half * (state + dt / 6 * a) + dt / 3 * (b + c)) + dt / 6 * d
            duration -= dt
