"""Analytic flows that the simulations hold too seldom: brief vortices, rims and fast billows.

Points and vectors are complex numbers here.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rfcore.training.clip import Clip
from rfcore.training.random import Dice


class _Flow(NamedTuple):
    stream: Callable[[Tensor, Tensor], Tensor]  # the stream function at points and times
    faint: float
    # Where the cores are known: each one's place, radius, and strength as a share of the usual.
    cores: list[tuple[complex, float, float]] | None = None
    body: tuple[complex, float] = (0j, 0.0)


class _Brief(NamedTuple):
    centre: complex
    radius: float
    strength: float
    peak: float
    life: float
    sharpness: int
    broad: bool


def _brief_vortices(dice: Dice) -> _Flow:
    """Vatistas vortices in a stream, most of which come and go within a few steps."""
    speed, radius = dice.scale(0.1, 5), dice.scale(2.5, 11)
    drift = dice.direction() * dice.scale(0.05, 4) * dice.chance(0.85)
    vortices: list[_Brief] = []
    for _ in range(3 + dice.integer(6)):
        centre = complex(dice.between(-42, 42), dice.between(-42, 42))
        life = dice.scale(0.6, 5) if dice.chance(0.8) else 1e3
        peak = dice.between(-1, 1) * (min(life, 5) + 4 * dice.chance(0.4))
        size, strength = radius * dice.scale(0.8, 1.25), dice.sign() * dice.scale(0.5, 1)
        if all(abs(centre - other.centre) > 5 * radius for other in vortices):
            sharpness = 2 if dice.chance(0.6) else 8
            vortices.append(_Brief(centre, size, strength, peak, life, sharpness, dice.chance(0.5)))

    def stream(z: Tensor, t: Tensor) -> Tensor:
        total = (z * drift.conjugate()).imag + 0 * t
        for centre, size, strength, peak, life, sharpness, broad in vortices:
            way = (z - centre - drift * t) / size
            squared = way.real**2 + way.imag**2
            envelope = torch.exp(-(((t - peak) / life) ** sharpness))
            profile = squared.log1p() if broad else squared.asinh() * 0.5**0.5
            total = total - speed * strength * size * envelope * profile
        return total

    cores = [(v.centre, v.radius, math.exp(-((v.peak / v.life) ** v.sharpness))) for v in vortices]
    return _Flow(stream, 0.1 * speed / radius, cores)


def _rim(dice: Dice) -> _Flow:
    """Flow that sticks to a round body, and leaves it without a wake."""
    centre, radius = complex(dice.between(-30, 30), dice.between(-30, 30)), dice.scale(4, 28)
    heading, thickness, speed = dice.direction(), dice.scale(1.2, 9), dice.scale(0.1, 5)
    pulse = dice.scale(0.02, 0.4) * dice.chance(0.3)

    def stream(z: Tensor, t: Tensor) -> Tensor:
        distance = (z - centre).abs().clamp_min(radius)
        layer = (1 - (radius / distance) ** 2) * torch.tanh((distance - radius) / thickness)
        return ((z - centre) / heading).imag * layer * speed * (1 + 0.2 * torch.sin(pulse * t))

    return _Flow(stream, 0.0, [], (centre, radius))


def _billows(dice: Dice) -> _Flow:
    """Stuart's row of vortices at the edge of a fast jet: uneven, changing, and slowing down."""
    heading = dice.direction() if dice.chance(0.5) else 1 + 0j
    width, speed, place = dice.scale(1.8, 6), dice.scale(1, 7), dice.between(-44, 44)
    jump, slowing = dice.sign() * speed * dice.between(0.6, 1), dice.between(-0.003, 0.009)
    waves = [
        (dice.scale(0.05, 0.3) / width, dice.between(0, 7), dice.between(-0.2, 0.2))
        for _ in range(3)
    ]
    depth = dice.between(0.12, 0.5)

    def stream(z: Tensor, t: Tensor) -> Tensor:
        x, y = (z / heading).real, (z / heading).imag - place
        along = torch.expm1(slowing * x) / slowing - speed * t
        phase, strength, sway = (
            torch.sin(k * along + start + rate * t) for k, start, rate in waves
        )
        across = (y / width + 0.4 * sway).abs()
        ripple = depth * (1 + 0.7 * strength) * torch.cos(0.8 * along / width + phase)
        layer = across + torch.log1p((-2 * across).exp() + 2 * ripple * (-across).exp())
        return jump * width * layer + speed * y * torch.exp(-slowing * x)

    return _Flow(stream, 0.1 * speed / width)


def hard_clip(dice: Dice, offsets: Sequence[float], size: int, aspect: float) -> Clip:
    """A square piece of one of these flows."""
    kinds = (_brief_vortices, _brief_vortices, _rim, _billows)
    flow, instant = kinds[dice.integer(len(kinds))](dice), 0.02
    t = torch.tensor([*offsets, -instant, instant], dtype=torch.float64).view(-1, 1, 1)
    line = torch.arange(-1, size + 1, dtype=torch.float64) - size / 2
    z = torch.complex(*torch.meshgrid(line * aspect**-0.5, line * aspect**0.5, indexing="xy"))
    # Cells have an area of 1, so differences of the stream function are in cells per step.
    u, v = torch.gradient(flow.stream(z, t), dim=(1, 2))
    fields = torch.stack([u, -v], 1)[..., 1:-1, 1:-1]
    rate = (fields[-1] - fields[-2]) / (2 * instant)
    solid = ((z - flow.body[0]).abs() < flow.body[1])[1:-1, 1:-1].expand(len(offsets), -1, -1)
    clip = Clip(fields[:-2].float(), rate.float(), solid, aspect, flow.faint)
    if flow.cores is None:
        return clip
    rows = [
        (place.real * aspect**0.5 + size / 2, place.imag / aspect**0.5 + size / 2, radius, share)
        for place, radius, share in flow.cores
    ]
    return clip._replace(cores=np.reshape(rows, (-1, 4)))
