"""The fully convolutional network that feeds the least squares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rfcore.frames.cnn import evidence as fits
from rfcore.frames.cnn.evidence import Evidence
from rfcore.frames.derivatives import Derivatives, directional, gradient
from rfcore.frames.filters import enlarge, interleaved

KIND = "frame-cnn"
WIDTHS = (32, 64, 96)
# The inner widths of the two deepest blocks. Training leaves any more of their channels unused.
MIDDLE_WIDTHS = (16, 24)


class Estimate(NamedTuple):
    """What the network makes of a step, in cells and steps. Each is ``[batch, channel, y, x]``."""

    velocity: Tensor
    change: Tensor  # the velocity's time derivative along the pattern's motion
    drift: Tensor  # the w that the least squares falls back on
    damping: Tensor  # how strongly it does so, for ω and for w
    # At half resolution:
    core_logit: Tensor  # log-odds that a core is near
    core_offset: Tensor  # the way to that core
    core_log_error: Tensor  # the log of that offset's expected error

    def derivatives(self, motion: Tensor) -> Derivatives:
        """The denoised flow with its partial derivatives."""
        v_x, v_y = gradient(self.velocity)
        return Derivatives(self.velocity, v_x, v_y, self.change - directional(v_x, v_y, motion))


class _Convolution(nn.Module):
    """A convolution whose kernel is stored as a matrix, the form that the Muon optimiser needs."""

    def __init__(self, inputs: int, outputs: int, size: int, gain: float = 1.0) -> None:
        super().__init__()
        fan_in = size * size * inputs
        self.size = size
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, images: Tensor) -> Tensor:
        kernel = self.weight.view(len(self.weight), self.size, self.size, -1).permute(0, 3, 1, 2)
        if images.is_contiguous():
            # The kernel's layout would force the channels of the images last, which takes long.
            kernel = kernel.contiguous()
        stride = 2 if self.size == 2 else 1
        return functional.conv2d(images, kernel, self.bias, stride, (self.size - 1) // 2)


class _Block(nn.Module):
    def __init__(self, width: int, inner: int | None = None) -> None:
        super().__init__()
        self.first = _Convolution(width, inner or width, 3, gain=1.4)
        self.second = _Convolution(inner or width, width, 3, gain=0.3)

    def forward(self, images: Tensor) -> Tensor:
        return self.second(self.first(images).relu_()).add_(images)


def _mix(total: Tensor, gates: Tensor, fields: Tensor, gains: Sequence[float]) -> Tensor:
    """Add vector fields ``[batch, 2 * n, y, x]``, each times its gate and over its gain."""
    first, *rest = zip(gates.split(1, 1), fields.split(2, 1), gains, strict=True)
    total = torch.addcmul(total, *first[:2], value=1 / first[2])
    for gate, field, gain in rest:
        total.addcmul_(gate, field, value=1 / gain)
    return total


class FrameNetwork(nn.Module):
    """A U-Net that mixes the fits of the evidence, corrects them, and marks cores."""

    def __init__(self) -> None:
        super().__init__()
        a, b, c = WIDTHS
        self.detail = _Convolution(fits.DETAIL_CHANNELS, a, 2, gain=0.7)
        self.context = _Convolution(fits.CONTEXT_CHANNELS, a, 1, gain=0.7)
        self.down = nn.ModuleList(
            [_Block(a)]
            + [nn.Sequential(_Convolution(m, n, 2), _Block(n)) for m, n in ((a, b), (b, c))]
        )
        self.middle = nn.Sequential(*(_Block(c, inner) for inner in MIDDLE_WIDTHS))
        self.up = nn.ModuleList([_Convolution(c, b, 1), _Convolution(b, a, 1)])
        self.merge = nn.ModuleList([_Block(b), _Block(a)])
        self.head = _Convolution(a, 32, 3, gain=0.05)
        self.smooth_head = _Convolution(a, 4, 1, gain=0.05)

    def _features(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        detail, context = (part.clamp(-6, 6) for part in evidence[:2])
        images, skips = self.detail(detail).add_(self.context(context)), []
        images = images.contiguous(memory_format=torch.channels_last)
        for level in self.down:
            images = level(images)
            skips.append(images)
        images = self.middle(skips.pop())
        for up, merge in zip(self.up, self.merge, strict=True):
            larger = functional.interpolate(up(images), scale_factor=2, mode="bilinear")
            images = merge(larger.add_(skips.pop()))
        return self.head(images).float().contiguous(), self.smooth_head(images).float().contiguous()

    def forward(self, evidence: Evidence) -> Estimate:
        """Estimate a batch of steps."""
        outputs, smooth = self._features(evidence)
        corrections, near_gates, far_gates, trust, cores = outputs.split([16, 7, 4, 1, 4], 1)
        detail, context = evidence[:2]
        nothing = outputs.new_zeros(())
        far = [
            _mix(nothing, far_gates[:, :2] + 0.3, context[:, fits.CONTEXT_VALUES], (2, 2)),
            _mix(nothing, far_gates[:, 2:], context[:, fits.CONTEXT_SLOPES], fits.FAR_GAINS),
        ]
        coarse = enlarge(torch.cat([*far, near_gates, trust, smooth[:, :2]], 1), 2)
        far_value, far_slope, value_gates, slope_gates, trust, drift = coarse.split(
            [2, 2, 4, 3, 1, 2], 1
        )
        # Each channel's four corrections are those of the four cells in a pixel.
        rows = interleaved(corrections[:, ::2], corrections[:, 1::2]).unflatten(1, (-1, 2))
        value, slope = rows.transpose(2, 3).flatten(2, 3).split(2, 1)
        value = _mix(value + far_value, value_gates, detail[:, fits.DETAIL_VALUES], (1, 1, 1, 1))
        slope = torch.add(far_slope, slope, alpha=0.2)
        slope = _mix(slope, slope_gates, detail[:, fits.DETAIL_SLOPES], fits.NEAR_GAINS)
        velocity = torch.addcmul(evidence.base, value, evidence.jitter)
        drift = torch.addcmul(evidence.motion, drift, evidence.contrast)
        return Estimate(
            velocity=velocity,
            change=torch.addcmul(evidence.trend, slope, evidence.jitter),
            drift=torch.lerp(drift, velocity, (trust - 3).sigmoid()),
            damping=enlarge((2 * smooth[:, 2:] - 4).clamp(-12, 4).exp(), 2),
            core_logit=4 * cores[:, :1] - 4,
            core_offset=4 * cores[:, 1:3],
            core_log_error=cores[:, 3:].clamp(-4, 3),
        )
