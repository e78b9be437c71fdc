"""The rigid observer who sees the flow in a window as steadily as possible.

With R the quarter turn, the observer u = w + ω R (x - x0), whose time derivative is
u_t = a + α R (x - x0), sees the time partial r = v_t + J u - ω R v - u_t. We minimise the sum of
|r|² over a window about each point x0 (Günther, Gross & Theisel 2017). α and a drop out by
centring the window sums, which leaves three unknowns.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from rfcore.frames.derivatives import Derivatives
from rfcore.frames.filters import box_sum, dot, quarter_turn

# Tiles keep the sums in cache and their coordinates small, which keeps the centring exact.
TILE = 256
# Damping that only acts where the system is singular: a share of the window's squared gradient,
# and a gradient per cell, as a share of the top speed, that is lost in single precision.
RELATIVE_DAMPING = 1e-8
NEGLIGIBLE_GRADIENT = 1e-6

_TURN, _X, _Y, _TIME = range(4)


@dataclass(frozen=True)
class Windows:
    """A square window about every grid point."""

    radius: int

    def sum(self, images: Tensor) -> Tensor:
        """The sum over each window."""
        return box_sum(images, self.radius)

    def centres(self, images: Tensor) -> Tensor:
        """The value at the centre of each window."""
        return images


class WindowSums:
    """The normal equations of each window, in double precision.

    The four columns are the factors of ω, w_x, w_y and 1 in r. Only points at which
    ``valid[..., y, x]`` is 1 count; the derivatives must be finite everywhere.
    """

    def __init__(
        self, flow: Derivatives, valid: Tensor, spacing: Sequence[float], windows: Windows
    ) -> None:
        valid = valid.double()
        y, x = (torch.arange(n).to(valid) - n / 2 for n in valid.shape[-2:])
        x, y = (x * spacing[0]).expand_as(valid), (y * spacing[1])[:, None].expand_as(valid)
        around = torch.stack([-y, x], -3)
        weight = valid.unsqueeze(-3)
        v, v_x, v_y, v_t = (part * weight for part in flow)
        turn = torch.addcmul(-quarter_turn(v), v_x, around[..., :1, :, :])
        columns = [turn.addcmul_(v_y, around[..., 1:, :, :]), v_x, v_y, v_t]

        share = 1 / windows.sum(valid).clamp_min(1)
        middle = windows.sum(around * weight) * share.unsqueeze(-3)
        spread = windows.sum(dot(around, around) * valid) * share - dot(middle, middle)
        self.spread = spread.clamp_min(1e-3 * min(map(abs, spacing)) ** 2)
        self.means = [windows.sum(column) * share.unsqueeze(-3) for column in columns]
        torques = [
            windows.sum(dot(column, around)).mul_(share).sub_(dot(mean, middle))
            for column, mean in zip(columns, self.means, strict=True)
        ]
        self.spins = [torque / self.spread for torque in torques]
        self.gram = {}
        for i, j in itertools.combinations_with_replacement(range(4), 2):
            entry = windows.sum(dot(columns[i], columns[j])).mul_(share)
            if i == j == _X:
                self.squared_gradient = entry.clone()
            elif i == j == _Y:
                self.squared_gradient = (self.squared_gradient + entry).clamp_min(0)
            entry.sub_(dot(self.means[i], self.means[j]))
            self.gram[i, j] = entry.addcmul_(torques[i], self.spins[j], value=-1)
        self.around = windows.centres(around)
        self.off_centre = middle - self.around

    def _weights(self, omega: Tensor, drift: Tensor) -> list[Tensor]:
        """The factors of the first three columns, which turn about the image's middle."""
        return [omega, *(drift - omega.unsqueeze(-3) * self.around).unbind(-3)]

    def _change(self, weights: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The best α and a for the given ω and w."""
        alpha, mean = self.spins[_TIME], self.means[_TIME]
        for column, weight in enumerate(weights):
            alpha = torch.addcmul(alpha, self.spins[column], weight)
            mean = torch.addcmul(mean, self.means[column], weight.unsqueeze(-3))
        return alpha, torch.addcmul(mean, alpha.unsqueeze(-3), self.off_centre, value=-1)

    def solve(
        self, top_speed: Tensor, prior: Tensor | None = None, damping: Tensor | None = None
    ) -> Tensor:
        """The best parameters ``[..., 6, y, x]``.

        ``damping[..., 2, y, x]`` pulls ω towards 0 and w towards ``prior``, with a strength given
        as a share of the window's squared gradient.
        """
        gram = self.gram
        least = RELATIVE_DAMPING * self.squared_gradient + (NEGLIGIBLE_GRADIENT * top_speed) ** 2
        hold_turn = hold_drift = least + 1e-60
        if damping is not None:
            extra = damping * self.squared_gradient.unsqueeze(-3)
            hold_turn, hold_drift = (extra + hold_turn.unsqueeze(-3)).unbind(-3)

        # Move the centre of rotation to each window's own centre.
        sx, sy = self.around.unbind(-3)
        tx = gram[_TURN, _X] - sx * gram[_X, _X] - sy * gram[_X, _Y]
        ty = gram[_TURN, _Y] - sx * gram[_X, _Y] - sy * gram[_Y, _Y]
        tt = gram[_TURN, _TURN] - sx * (gram[_TURN, _X] + tx) - sy * (gram[_TURN, _Y] + ty)
        pull_turn = sx * gram[_X, _TIME] + sy * gram[_Y, _TIME] - gram[_TURN, _TIME]
        pull_x, pull_y = -gram[_X, _TIME], -gram[_Y, _TIME]
        if prior is not None:
            pull_x = torch.addcmul(pull_x, hold_drift, prior[..., 0, :, :])
            pull_y = torch.addcmul(pull_y, hold_drift, prior[..., 1, :, :])

        # Gaussian elimination. Rounding may not push a pivot below its damping.
        xx = gram[_X, _X].clamp_min(0) + hold_drift
        y_by_x, t_by_x = gram[_X, _Y] / xx, tx / xx
        yy = (gram[_Y, _Y] - y_by_x * gram[_X, _Y]).clamp_min(0) + hold_drift
        ty, pull_y = ty - y_by_x * tx, pull_y - y_by_x * pull_x
        t_by_y = ty / yy
        tt = (tt - t_by_x * tx - t_by_y * ty).clamp_min(0) + hold_turn * self.spread
        omega = (pull_turn - t_by_x * pull_x - t_by_y * pull_y) / tt
        w_y = pull_y / yy - t_by_y * omega
        drift = torch.stack([pull_x / xx - y_by_x * w_y - t_by_x * omega, w_y], -3)

        alpha, acceleration = self._change(self._weights(omega, drift))
        return torch.cat([omega.unsqueeze(-3), alpha.unsqueeze(-3), drift, acceleration], -3)

    def mean_square(self, parameters: Tensor) -> Tensor:
        """The mean of |r|² over each window, for the observer given at its centre."""
        weights = self._weights(parameters[..., 0, :, :], parameters[..., 2:4, :, :])
        alpha, acceleration = self._change(weights)
        spin = parameters[..., 1, :, :] - alpha
        push = parameters[..., 4:, :, :] - acceleration + spin.unsqueeze(-3) * self.off_centre
        total = dot(push, push) + spin**2 * self.spread
        weights.append(torch.ones_like(alpha))
        for (i, j), entry in self.gram.items():
            total = total + (1 if i == j else 2) * entry * weights[i] * weights[j]
        return total.clamp_min(0)


def _tiles(size: int, halo: int) -> list[tuple[slice, slice, slice]]:
    """Each tile along an axis: its range, that range with a halo, and the first in the second."""
    count = max(1, round(size / max(TILE, 16 * halo)))
    edges = [size * k // count for k in range(count + 1)]
    return [
        (slice(a, b), slice(max(a - halo, 0), b + halo), slice(min(a, halo), min(a, halo) + b - a))
        for a, b in itertools.pairwise(edges)
    ]


def fit_observers(
    flow: Derivatives,
    valid: Tensor,
    spacing: Sequence[float],
    radius: int,
    guidance: Sequence[Tensor] = (),
) -> Tensor:
    """Parameters ``[6, y, x]`` of one field; ``guidance`` is the prior and damping, if any."""
    top_speed = flow.v.abs().max().double()
    parameters = flow.v.new_empty(6, *valid.shape)
    for y, x in itertools.product(*(_tiles(size, radius) for size in valid.shape)):
        tile = Derivatives(*(part[:, y[1], x[1]] for part in flow))
        sums = WindowSums(tile, valid[y[1], x[1]], spacing, Windows(radius))
        solution = sums.solve(top_speed, *(part[:, y[1], x[1]] for part in guidance))
        parameters[:, y[0], x[0]] = solution[:, y[2], x[2]]
    return parameters
