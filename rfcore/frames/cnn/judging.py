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
from rfcore.frames.filters import constant, patches, sample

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
    """What is known about the marks of a batch."""

    marks: Marks
    way: Tensor  # [2, n], from each mark to the zero of v - w
    values: Tensor  # [n, CLUES], each of about unit size


def _to_zero(seen: Tensor, marks: Marks) -> Tensor:
    """Newton's way from the marks to zeros of ``seen[clip, 2, y, x]``."""
    position = marks.position
    around = constant(_CROSS, position)[..., None] / 2
    for _ in range(3):
        values = sample(seen, marks.clip, position[:, None] + around).double()
        (u, v), ((u_x, u_y), (v_x, v_y)) = values[:, 0], values[:, 1::2] - values[:, 2::2]
        move = torch.stack([u_y * v - v_y * u, v_x * u - u_x * v]) / (u_x * v_y - u_y * v_x)
        position = position + move.nan_to_num_().clamp_(-8, 8)
    return position - marks.position


def _against_the_recording(velocity: Tensor, noise: Tensor, marks: Marks) -> tuple[Tensor, Tensor]:
    """The noise's variance at each mark, and from 0 to 1 how clearly its own step lacks the vortex.

    Without this, a vortex that lives for a few steps would echo in those around it.
    """
    pattern, taken = (
        patches(part, marks.clip, marks.position, NOISE_REACH).flatten(2).double()
        for part in (velocity, noise)
    )
    seen = taken.sign().abs_()
    mean = (pattern * seen).sum(2, keepdim=True) / seen.sum(2, keepdim=True).clamp_min_(1)
    pattern = pattern.sub_(mean).mul_(seen)
    variance = (taken * taken).sum((1, 2)) / taken.shape[2]
    size = (pattern * pattern).sum((1, 2)) + 1e-60
    lack = -(pattern * taken).sum((1, 2)) / size
    clearly = (lack * (size / (variance / 2 + 1e-60)).sqrt() - 5).sigmoid()
    return variance, (2 * lack - 0.6).clamp(0, 1) * clearly


def gather_clues(marks: Marks, flow: Derivatives, observers: Tensor, noise: Tensor) -> Clues:
    """``noise`` is what denoising took away."""
    position, _, error, clip = marks
    drift, acceleration = observers.unflatten(1, (2, -1))[:, :, :2].unbind(1)
    way = _to_zero(flow.v - drift, marks)
    # The mean over a few cells, since the middle of a wide vortex is flat and noisy.
    nearby = position[:, None] + constant(_CROSS, position)[..., None] * 1.5
    slopes = torch.stack([sample(part, clip, nearby) for part in flow[1:3]]).mean(2).double()
    (u_x, v_x), (u_y, v_y) = slopes
    signal = (slopes * slopes).sum((0, 1)) + 1e-60
    variance, absence = _against_the_recording(flow.v, noise, marks)
    # The flow's own change, seen from the core. No clue may depend on how the camera accelerates.
    change = (slopes * sample(flow.v, clip, position)[:, None]).sum(0)
    change += sample(flow.v_t - acceleration, clip, position)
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
    return Clues(marks, way, torch.stack(values, -1).float())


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
        position = marks.position + share * clues.way
        return Marks(position, confidence, marks.error * spread.exp(), marks.clip)


class JudgedNetwork(FrameNetwork):
    """What a weights file holds."""

    def __init__(self) -> None:
        super().__init__()
        self.judge = Judge()
