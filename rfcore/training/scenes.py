"""Random set-ups for the solver. Each function gives a scene and how long it needs to develop."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from rfcore.frames.filters import cell_positions
from rfcore.training.random import Dice
from rfcore.training.solver import Scene, wavenumbers


def _random_vorticity(
    dice: Dice, shape: tuple[int, int], length: float, speed: float, steepness: float = 0
) -> Tensor:
    """Eddies of about the given wavelength and root-mean-square speed."""
    kx, ky = wavenumbers(*shape)
    k = (kx**2 + ky**2).sqrt()
    ratio = k * length / (2 * math.pi)
    falloff = 1 + ratio ** (steepness or dice.between(3, 7))
    spectrum = torch.fft.rfft2(dice.normal(*shape)) * ratio**2 / falloff
    speeds = torch.fft.irfft2(spectrum / k.clamp_min(1e-6), shape)
    return torch.fft.irfft2(spectrum, shape) * speed / speeds.std()


def _soft(depth: Tensor, width: float = 0.6) -> Tensor:
    return torch.sigmoid(depth / width)


def turbulence(dice: Dice) -> tuple[Scene, float]:
    """Decaying turbulence, from young filaments to old, lone vortices."""
    length = dice.scale(18, 70)
    scene = Scene(_random_vorticity(dice, (192, 192), length, 0.35), dice.scale(0.001, 0.03))
    return scene, length * dice.scale(1.5, 14)


def shear_layers(dice: Dice) -> tuple[Scene, float]:
    """Two opposite layers that roll up: a jet when close, mixing layers when far apart."""
    shape = (144, 216)
    y = cell_positions(torch.empty(shape))[1]
    thickness, gap = dice.scale(1.5, 4), dice.scale(8, 72)
    layers = [torch.cosh((y - 72 + side * gap / 2) / thickness) ** -2 for side in (1, -1)]
    vorticity = (layers[0] - layers[1]) * 0.45 / thickness
    vorticity += _random_vorticity(dice, shape, 14 * thickness, dice.scale(0.003, 0.03))
    return Scene(vorticity, dice.scale(0.003, 0.03), (-0.3, 0.0)), thickness * dice.between(25, 130)


def wake(dice: Dice) -> tuple[Scene, float]:
    """The street behind one or two blunt bodies, in the open or between walls."""
    shape = (96, 384)
    x, y = cell_positions(torch.empty(shape))
    size, speed = dice.scale(3, 10), 0.55
    body = torch.zeros(shape)
    for index in range(1 + dice.chance(0.25)):
        centre = complex(
            45 + index * dice.between(0, 60), 48 + (1 + 6 * index) * dice.between(-4, 4)
        )
        local = (torch.complex(x, y) - centre) * dice.direction()
        power, stretch = dice.scale(2, 5), dice.scale(0.7, 1.4)
        reach = (local.real / stretch).abs() ** power + (local.imag * stretch).abs() ** power
        body = body.maximum(_soft(size - reach ** (1 / power)))
    if dice.chance(0.4):
        body = body.maximum(_soft((y - 48).abs() - dice.between(34, 45)) * _soft(x - 20, 3))
    viscosity = speed * 2 * size / dice.scale(70, 700)
    vorticity = _random_vorticity(dice, shape, 8 * size, 0.08)
    sponge = _soft((x - 186).abs() - 176, 3)
    return Scene(vorticity, viscosity, (speed, 0.0), body, sponge), dice.between(800, 1100)


def plume(dice: Dice) -> tuple[Scene, float]:
    """Warm fluid rising from a heated body."""
    shape = (256, 128)
    x, y = cell_positions(torch.empty(shape))
    size = dice.scale(3, 10)
    body = _soft(size - torch.hypot(x - 64, y - 40))
    sponge = _soft((y - 128).abs() - 120, 2)
    heat = torch.tensor(dice.between(0.006, 0.012))
    vorticity = _random_vorticity(dice, shape, 60, 0.03)
    scene = Scene(vorticity, dice.scale(0.005, 0.04), (0.0, 0.0), body, sponge, heat)
    return scene, dice.between(250, 800)


def collisions(dice: Dice) -> tuple[Scene, float]:
    """Pairs of vortices that merge, or travel as dipoles, often towards a wall."""
    shape = (160, 160)
    x, y = cell_positions(torch.empty(shape))
    vorticity, size = torch.zeros(shape), dice.scale(3, 8)
    for _ in range(2 + dice.integer(5)):
        middle, radius = complex(dice.between(25, 135), dice.between(30, 130)), size
        radius *= dice.scale(0.6, 1.5)
        apart, peak = dice.direction() * radius * dice.between(1.3, 2), dice.sign() * 1.4 / radius
        for centre, share in ((middle + apart, 1), (middle - apart, dice.sign())):
            squared = (torch.complex(x, y) - centre).abs() ** 2 / radius**2
            vorticity += torch.exp(-squared) * (peak * share * dice.scale(0.6, 1))
    wall = _soft((y - 80).abs() - 66) if dice.chance(0.7) else None
    return Scene(vorticity, dice.scale(0.004, 0.03), body=wall), size * dice.between(5, 50)


def ocean(dice: Dice) -> tuple[Scene, float]:
    """Small, crowded eddies of uneven strength, which move far slower than the water in them."""
    shape, length = (160, 160), dice.scale(11, 17)
    liveliness = _random_vorticity(dice, shape, 90, 1, steepness=9)
    eddies = _random_vorticity(dice, shape, length, 0.25, steepness=6)
    eddies *= torch.exp(liveliness / liveliness.std() * dice.between(0.2, 0.55))
    currents = _random_vorticity(dice, shape, length * dice.scale(2, 6), dice.scale(0.08, 0.22), 5)
    # Forcing and layers that the solver lacks make real eddies come and go.
    frequencies = torch.fft.rfft2(dice.normal(*shape), norm="ortho").imag * dice.scale(0.006, 0.05)
    screening = (2 * math.pi / length) ** 2 * dice.scale(4, 20)
    scene = Scene(eddies + currents, 0.002, screening=screening, frequencies=frequencies)
    return scene, dice.between(1, 10)


# Simulation k is of kind k modulo their number.
KINDS = (
    *(turbulence, wake, shear_layers, ocean, plume, collisions),
    *(turbulence, wake, shear_layers, ocean, plume, turbulence, wake, turbulence),
)
