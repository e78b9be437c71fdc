"""What the network is trained to make small."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.cnn.network import Estimate
from rfcore.frames.derivatives import gradient
from rfcore.frames.filters import dot
from rfcore.frames.geometry import Geometry
from rfcore.frames.least_squares import WindowSums
from rfcore.frames.windows import Terms, cut, evaluate
from rfcore.training.examples import Example

WEIGHTS = {"field": 1.0, "slope": 1.0, "change": 1.5, "residual": 3.0, "core": 8.0, "place": 0.15}
# The field is the slowest to come right, so the end of the run attends to it.
POLISHING_WEIGHTS = {"field": 4.0, "residual": 2.0}


@dataclass(frozen=True)
class _SomeWindows:
    """Windows that just tile the image, which is all that a loss needs."""

    radius: int

    def sums(self, groups: Sequence[Terms]) -> Sequence[Tensor]:
        size = 2 * self.radius + 1
        parts = (evaluate(terms)[..., 3:, 3:] for terms in groups)
        return [functional.avg_pool2d(part, size, divisor_override=1) for part in parts]

    def centres(self, images: Tensor) -> Tensor:
        first, size = 3 + self.radius, 2 * self.radius + 1
        return cut(images, [slice(first, -self.radius, size)] * 2)


def _length(vectors: Tensor) -> Tensor:
    return (dot(vectors, vectors) + 1e-24).sqrt()


def _mean(images: Tensor, weight: Tensor) -> Tensor:
    return (images * weight).sum((-1, -2)) / weight.sum((-1, -2)).clamp_min(1)


def _residual(estimate: Estimate, batch: Example, unit: Tensor) -> Tensor:
    """The clean flow's time partial as the estimated observers see it, above the best possible."""
    windows, valid = _SomeWindows(7), batch.targets.valid[:, 0]
    top_speed = batch.exact.v.abs().amax((1, 2, 3)).view(-1, 1, 1).double()
    geometry = Geometry(valid, (1, 1), windows)
    sums = WindowSums(estimate.derivatives(batch.evidence.motion), geometry)
    observers = sums.solve(top_speed, *map(windows.centres, (estimate.drift, estimate.damping)))
    truth = WindowSums(batch.exact, geometry)
    ours, best, unsteady = (
        _mean((truth.mean_square(parameters) + 1e-30).sqrt(), windows.centres(valid))
        for parameters in (
            observers,
            truth.solve(top_speed),
            [torch.zeros_like(term) for term in observers],
        )
    )
    return ((ours - best) / (0.5 * unsteady + 0.3 * unit)).float()


def losses(estimate: Estimate, batch: Example) -> dict[str, Tensor]:
    """Each term's mean over the batch. Errors count relative to the noise of their example."""
    evidence, exact, targets = batch
    valid = targets.valid[:, 0]
    unit = _mean((evidence.jitter + 0.05 * evidence.contrast)[:, 0], valid) + 1e-12
    error = estimate.velocity - exact.v
    error_x, error_y = gradient(error)
    odds = functional.binary_cross_entropy_with_logits(
        estimate.core_logit, targets.near_core, reduction="none"
    )
    miss = _length(estimate.core_offset - targets.core_offset)
    log_error = estimate.core_log_error[:, 0]
    near = (targets.near_core * targets.certain)[:, 0]
    # A wide vortex marks more pixels than a narrow one, but is not worth more.
    near = near / (1 + dot(targets.core_offset, targets.core_offset) / 9)
    terms = {
        "field": _mean(_length(error), valid) / unit,
        "slope": _mean(_length(error_x) + _length(error_y), valid) / unit,
        "change": _mean(_length(estimate.change - exact.along(evidence.motion)), valid) / unit,
        "residual": _residual(estimate, batch, unit),
        "core": _mean(odds * targets.certain, targets.certain > 0),
        "place": ((miss / log_error.exp() + log_error + 3) * near).sum() / (near.sum() + 10),
    }
    return {name: term.mean() for name, term in terms.items()}


def total(terms: dict[str, Tensor], polishing: bool = True) -> Tensor:
    """The weighted sum of the terms."""
    weights = WEIGHTS | POLISHING_WEIGHTS if polishing else WEIGHTS
    return torch.stack([weights[name] * term for name, term in terms.items()]).sum()
