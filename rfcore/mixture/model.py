"""The mixture of flow primitives with Vatistas's velocity profile."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from rfcore.frames.patch.domain import STEPS, patch_points


def mixture_velocity(primitives: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The two components of a steady field.

    ``primitives[..., m, 8]`` has the columns of `gaussians.NAMES`. Its leading axes broadcast
    against the points.
    """
    u = v = torch.zeros(())
    for primitive in primitives.unbind(-2):
        c_x, c_y, d_x, d_y, t_x, t_y, r_c, n = primitive.unbind(-1)
        dx, dy = (x - t_x) / r_c, (y - t_y) / r_c
        # Powers with a tensor as exponent are several times slower than this.
        power = torch.exp((n * torch.log(torch.addcmul(dx * dx, dy, dy) + 1e-12)).clamp(-30, 60))
        profile = torch.exp(torch.log(power + 1) / -n) / (2 * math.pi * r_c)
        u = torch.addcmul(u, profile, torch.addcmul(d_x * dx, c_x, dy))
        v = torch.addcmul(v, profile, torch.addcmul(d_y * dy, -c_y, dx))
    return u, v


def steady_patches(primitives: Tensor) -> Tensor:
    """Fields ``[patch, 2, y, x]`` from ``primitives[patch, m, 8]``."""
    return torch.stack(mixture_velocity(primitives[:, None, None], *patch_points()), 1)


def unsteady_patches(primitives: Tensor, frames: Tensor) -> Tensor:
    """Fields ``[patch, step, 2, y, x]``: the steady ones, carried by ``frames[patch, 6]``."""
    t = torch.linspace(-1, 1, STEPS).view(-1, 1, 1)
    spin, spin_rate, c_x, c_y, c_x_rate, c_y_rate = frames.T[..., None, None, None]
    angle = (spin + spin_rate * t / 2) * t
    cos, sin, spin = angle.cos(), angle.sin(), spin + spin_rate * t
    x, y = patch_points()
    x, y = x - (c_x + c_x_rate * t / 2) * t, y - (c_y + c_y_rate * t / 2) * t
    u, v = mixture_velocity(primitives[:, None, None, None], cos * x + sin * y, cos * y - sin * x)
    return torch.stack(
        [
            cos * u - sin * v - spin * y + (c_x + c_x_rate * t),
            sin * u + cos * v + spin * x + (c_y + c_y_rate * t),
        ],
        2,
    )
