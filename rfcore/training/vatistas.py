"""Mixtures of analytic vortices on plain backgrounds, seen by a moving observer.

Points and vectors are complex numbers here, so that a rotation is a product.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from rfcore.frames.patch.domain import CELL, SPEED
from rfcore.mixture.gaussians import Gaussians
from rfcore.mixture.model import mixture_velocity
from rfcore.training.clip import Clip
from rfcore.training.random import Dice


def _turn(angle: Tensor) -> Tensor:
    return torch.polar(torch.ones_like(angle), angle)


def _angular_speed(dice: Dice, squared_radius: Tensor) -> Tensor:
    """Mostly Vatistas's profile; sometimes Lamb-Oseen's, or a shielded vortex."""
    if dice.chance(0.6):
        n = dice.between(1, 3)
        return torch.exp(torch.log1p(torch.exp(n * (squared_radius + 1e-6).log())) / -n)
    if dice.chance(0.5):
        spread = 1.256 * squared_radius + 1e-6
        return -torch.expm1(-spread) / spread
    return torch.exp(-0.5 * squared_radius.clamp_max(60))


def _vortex(dice: Dice, z: Tensor, t: Tensor, radius: float, speed: float, lively: float) -> Tensor:
    """A vortex about z = 0, which wanders, tumbles and grows in proportion to ``lively``."""
    stretch = dice.scale(1, 2.2) if dice.chance(0.6) else 1.0
    wander = dice.direction() * lively * min(speed, 2.0) * dice.between(0, 0.4)
    tumble = lively * min(speed / radius, 0.3) * dice.between(0, 0.4)
    sense = dice.sign()
    axis = dice.direction() * _turn(sense * tumble * t)
    local = (z - wander * t) * (axis.conj() / radius)
    x, y = local.real / stretch**0.5, local.imag * stretch**0.5
    growth = torch.exp(lively * dice.between(-0.04, 0.04) * t.clamp(-15, 15))
    swirl = _angular_speed(dice, x * x + y * y) * (sense * speed * growth)
    return torch.complex(-y * swirl * stretch**0.5, x * swirl / stretch**0.5) * axis


def _gyres(dice: Dice, z: Tensor, t: Tensor, radius: float, speed: float, lively: float) -> Tensor:
    """A lattice of counter-rotating cells, whose walls sway in proportion to ``lively``."""
    axis = dice.direction() if dice.chance(0.5) else 1 + 0j
    local = (z - dice.direction() * 2 * radius) * axis.conjugate() * (torch.pi / 2 / radius)
    stretch = dice.scale(0.7, 1.4)
    sway = 0.6 * lively * torch.sin(min(speed / radius, 0.3) * dice.between(0, 1) * t + 1)
    x, y = local.real * stretch + sway * torch.sin(local.real * stretch / 2), local.imag
    slope = stretch * (1 + sway / 2 * torch.cos(local.real * stretch / 2))
    return torch.complex(x.sin() * y.cos(), -slope * x.cos() * y.sin()) * (speed * axis)


def _fitted(dice: Dice, z: Tensor, size: int, gaussians: Gaussians) -> Tensor:
    """Two patches' worth of primitives, at the size and speed of the flow they were fitted to."""
    primitives = torch.from_numpy(gaussians.sample(dice.numpy, 2))
    primitives[..., 4:6] += (dice.uniform(2, 1, 2) - 0.5) * (0.7 * size * CELL)
    return (
        torch.complex(*mixture_velocity(primitives.flatten(0, 1), z.real * CELL, z.imag * CELL))
        / SPEED
    )


def _background(dice: Dice, z: Tensor, rate: float, speed: float) -> Tensor:
    """Shear, strain, a straight shear layer or a boundary layer: flows that hold no vortex."""
    axis = dice.direction() if dice.chance(0.7) else 1 + 0j
    local = z * axis.conjugate()
    kind = dice.integer(4)
    if kind == 0:
        return local.imag * (dice.sign() * rate * axis)
    if kind == 1:
        return local.conj() * (rate * axis)
    across = (local.imag - dice.between(-45, 45)) / dice.scale(1.5, 12)
    across = across.clamp_min(0) if kind == 3 else across
    return torch.tanh(across) * (dice.sign() * speed * axis)


def vatistas_clip(
    dice: Dice,
    offsets: Sequence[float],
    size: int,
    aspect: float,
    gaussians: Gaussians | None = None,
) -> Clip:
    """A square piece with up to six vortices, a lattice of gyres, a fitted mixture, or none."""
    radius = dice.scale(1.8, 10) if dice.chance(0.7) else dice.scale(10, 40)
    radius = max(dice.scale(1.8, 3) * max(aspect, 1 / aspect) ** 0.5, radius)
    speed = dice.scale(0.1, 8)
    count = 0 if dice.chance(0.15) else 1 + dice.integer(6 if radius < 10 else 3)
    instant = 0.02
    pace = dice.scale(0.01, 0.5) if dice.chance(0.15) else 1.0
    t = torch.tensor([*(pace * t for t in offsets), -instant, instant]).view(-1, 1, 1)
    line = torch.arange(size) - size / 2
    z = torch.complex(*torch.meshgrid(line * aspect**-0.5, line * aspect**0.5, indexing="xy"))

    drift = dice.direction() * dice.scale(0.02, 9) * dice.chance(0.85)
    push = dice.direction() * dice.scale(0.003, 0.25) * dice.chance(0.35)
    spin = dice.sign() * min(dice.scale(0.005, 0.15), 0.3 * speed / radius) * dice.chance(0.25)
    carried = z - (drift + push * t / 2) * t
    heading = _turn(spin * t)
    own = carried * heading.conj()

    velocity = torch.zeros_like(own)
    lively = dice.between(0, 1) * dice.chance(0.6)
    placed: list[tuple[complex, float]] = []
    spread = 4 if dice.chance(0.3) else 1.4
    cellular = count > 0 and dice.chance(0.12)
    if gaussians:
        velocity += _fitted(dice, own, size, gaussians)
        count, speed = 1, float(velocity.abs().max()) + 1e-9
    elif cellular:
        velocity += _gyres(dice, own, t, 1.5 * radius + 2, speed, lively)
    for _ in range(0 if cellular or gaussians else count):
        centre = complex(dice.between(-0.45, 0.45), dice.between(-0.45, 0.45)) * size
        width = min(max(radius * dice.scale(1 / spread, spread), min(radius, 2.0)), 44)
        if all(abs(centre - other) > 1.25 * (width + wide) for other, wide in placed):
            placed.append((centre, width))
            strength = speed * dice.scale(0.25, 1)
            velocity += _vortex(dice, own - centre, t, width, strength, lively)
    if dice.chance(0.3 if count else 0.7):
        rate = speed / radius * dice.scale(0.02, 0.2 if count else 1)
        velocity += _background(dice, own, rate, speed * dice.scale(0.1, 0.7))
    velocity = velocity * heading + 1j * spin * carried + drift + push * t

    fields = torch.stack([velocity.real * aspect**0.5, velocity.imag / aspect**0.5], 1) * pace
    solid = torch.zeros(len(offsets), size, size, dtype=torch.bool)
    rate_of_change = (fields[-1] - fields[-2]) * pace / (2 * instant)
    faint = 0.1 * pace * speed / radius if count else float("inf")
    return Clip(fields[:-2], rate_of_change, solid, aspect, faint)
