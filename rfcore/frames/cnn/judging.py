"""The last word on each mark: where its core is, how likely it is real, and how far it may be off.

The network's mark is robust, and the nearby zero of v - w is the more exact on clean data. A tiny
network, fitted on held-out flows after training, weighs the two and calibrates the result.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rfcore.frames.cnn.marks import Marks
from rfcore.frames.cnn.network import FrameNetwork
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.filters import patches, sample

CLUES, WIDTH = 10, 16
# The clues that count even before any fitting.
DISTANCE, ROUNDNESS, ABSENCE, EXACTNESS = 4, 5, 8, 9
# Roundness is -1 in pure shear and 1 in a round vortex. This is an ellipse of about 4 to 1.
LEAST_ROUNDNESS, VETO = -0.76, 10
# A zero is exact if the noise and its distance are within these, in cells.
CLEAN, NEAR_ZERO = 0.15, 3.0
# The noise is measured within this many cells of a mark.
NOISE_REACH = 6
_CROSS = ((0, 1, -1, 0, 0), (0, 0, 0, 1, -1))


class Clues(NamedTuple):
    """What is known about the marks of a step."""

    marks: Marks
    way: Tensor  # [2, n], from each mark to the zero of v - w
    values: Tensor  # [n, CLUES], each of about unit size


def _to_zero(seen: Tensor, start: Tensor) -> Tensor:
    """Newton's way from some points to zeros of ``seen[2, y, x]``."""
    around = start.new_tensor(_CROSS)[..., None] / 2
    position = start
    for _ in range(3):
        values = sample(seen, (position[:, None] + around).flatten(1)).view(2, 5, -1).double()
        (u, v), (u_x, v_x), (u_y, v_y) = (
            values[:, 0],
            values[:, 1] - values[:, 2],
            values[:, 3] - values[:, 4],
        )
        move = torch.stack([u_y * v - v_y * u, v_x * u - u_x * v]) / (u_x * v_y - u_y * v_x)
        position = position + move.nan_to_num().clamp(-8, 8).float()
    return position - start


def _against_the_recording(
    velocity: Tensor, noise: Tensor, position: Tensor
) -> tuple[Tensor, Tensor]:
    """The noise's variance at each mark, and from 0 to 1 how clearly its own step lacks the vortex.

    Without this, a vortex that lives for a few steps would echo in those around it.
    """
    pattern, taken = (
        patches(part, position, NOISE_REACH).flatten(2).double() for part in (velocity, noise)
    )
    seen = taken != 0
    pattern = (
        pattern - (pattern * seen).sum(2, keepdim=True) / seen.sum(2, keepdim=True).clamp_min(1)
    ) * seen
    variance, size = taken.square().sum(0).mean(1), pattern.square().sum((0, 2)) + 1e-60
    lack = -(pattern * taken).sum((0, 2)) / size
    clearly = (lack * (size / (variance / 2 + 1e-60)).sqrt() - 5).sigmoid()
    return variance, (2 * lack - 0.6).clamp(0, 1) * clearly


def gather_clues(marks: Marks, flow: Derivatives, observers: Tensor, noise: Tensor) -> Clues:
    """``noise`` is what denoising took away."""
    position, error = marks.position, marks.error
    drift, acceleration = observers.unflatten(0, (2, -1))[:, :2]
    # No clue may depend on how the camera accelerates.
    flow, seen = flow._replace(v_t=flow.v_t - acceleration), flow.v - drift
    way = _to_zero(seen, position)
    # The mean over a few cells, since the middle of a wide vortex is flat and noisy.
    nearby = (position[:, None] + position.new_tensor(_CROSS)[..., None] * 1.5).flatten(1)
    slopes = torch.cat([sample(part, nearby) for part in flow[1:3]]).view(4, 5, -1)
    u_x, v_x, u_y, v_y = slopes.mean(1).double()
    signal = u_x**2 + v_x**2 + u_y**2 + v_y**2 + 1e-60
    variance, absence = _against_the_recording(flow.v, noise, position)
    # The flow's own change, seen from the core, as a share of its turning.
    u, v = sample(flow.v, position)
    change = sample(flow.v_t, position) + torch.stack([u_x, v_x]) * u
    change += torch.stack([u_y, v_y]) * v
    distance = way.norm(dim=0)
    # On clean data a nearby zero is the core: it is objective, and no mask misleads it.
    doubt = variance / signal / CLEAN**2 + (distance / NEAR_ZERO) ** 2
    values = [
        marks.confidence.logit(1e-4) / 3,
        error.log(),
        (variance / signal + 1e-5).log().clamp_max(6) / 4,
        (distance + 0.05).log(),
        (distance / error).clamp_max(8) / 2 - 1,
        4 * (u_x * v_y - u_y * v_x) / signal - 1,
        signal.log().clamp(-20, 4) / 6 + 1,
        (change.square().sum(0) / signal**2 + 1e-4).log().clamp_max(8) / 4,
        absence,
        1 / (1 + doubt**3),
    ]
    return Clues(marks, way, torch.stack([value.float() for value in values], -1))


class Judge(nn.Module):
    """Untrained, it leaves the marks about as they are."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(CLUES, WIDTH)
        self.verdict = nn.Linear(WIDTH + CLUES, 3)
        nn.init.zeros_(self.verdict.weight)
        nn.init.zeros_(self.verdict.bias)

    def forward(self, clues: Clues) -> Marks:
        """Marks whose confidence is a probability, and whose error holds two cases out of three."""
        values, marks = clues.values, clues.marks
        odds, blend, spread = self.verdict(torch.cat([self.hidden(values).tanh(), values], -1)).T
        # A zero that is far from its mark belongs to something else.
        share = (blend - values[:, DISTANCE]).sigmoid()
        share = share + (1 - share) * values[:, EXACTNESS]
        shear = ((LEAST_ROUNDNESS - values[:, ROUNDNESS]) / 0.2).clamp(0, 1)
        # It may doubt the network freely, but on its few clues it may add only a little belief.
        odds = torch.minimum(odds, odds.tanh().clamp_min(0)) - VETO * (values[:, ABSENCE] + shear)
        confidence = (marks.confidence.logit(1e-4) + odds).sigmoid()
        return Marks(marks.position + share * clues.way, confidence, marks.error * spread.exp())


class JudgedNetwork(FrameNetwork):
    """What a weights file holds."""

    def __init__(self) -> None:
        super().__init__()
        self.judge = Judge()
