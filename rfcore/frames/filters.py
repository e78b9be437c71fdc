"""Image filters on tensors whose last two axes are y and x."""

from __future__ import annotations

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional


@functools.lru_cache(maxsize=64)
def _gaussians(sigma: float, channels: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        reach = math.ceil(2.5 * sigma)
        taps = torch.arange(-reach, reach + 1, dtype=dtype, device=device)
        return torch.softmax(-0.5 * (taps / sigma) ** 2, 0).repeat(channels, 1, 1, 1)


def blur(images: Tensor, sigma: float) -> Tensor:
    """Gaussian blur of ``[channel, y, x]``, with the border repeated."""
    kernel = _gaussians(sigma, len(images), images.dtype, images.device)
    result = functional.pad(images[None], (kernel.shape[-1] // 2,) * 4, mode="replicate")
    # Depthwise convolutions are ten times as fast on a CPU with the channels last.
    result = result.contiguous(memory_format=torch.channels_last)
    for taps in (kernel.view(len(images), 1, -1, 1), kernel):
        result = functional.conv2d(result, taps, groups=len(images))
    return result[0].contiguous()


def shrink(images: Tensor, factor: int) -> Tensor:
    """Mean over blocks of ``factor`` cells a side, which is a power of 2."""
    if images.shape[-1] % factor or images.shape[-2] % factor:
        return functional.avg_pool2d(images, factor, ceil_mode=True)
    # On a CPU, this is six times as fast as pooling.
    for _ in range(factor.bit_length() - 1):
        rows = images[..., ::2, :] + images[..., 1::2, :]
        images = (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)
    return images


def enlarge(images: Tensor, factor: int) -> Tensor:
    """Bilinear enlargement: the inverse in size of `shrink`."""
    if factor == 1:
        return images
    planes = images.reshape(1, -1, *images.shape[-2:])
    larger = functional.interpolate(planes, scale_factor=factor, mode="bilinear")
    return larger.reshape(*images.shape[:-2], *larger.shape[-2:])


def cell_positions(image: Tensor) -> Tensor:
    """The (x, y) indices of an image's points, as ``[2, y, x]``."""
    y, x = (torch.arange(n, dtype=image.dtype, device=image.device) for n in image.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def interpolate(images: Tensor, positions: Tensor, outside: str = "border") -> Tensor:
    """Bilinear samples of ``images[n, channel, y, x]`` at ``positions[n, 2, ., .]``, in cells."""
    size = positions.new_tensor(images.shape[:-3:-1]).view(2, 1, 1)
    grid = torch.addcmul(1 / size - 1, positions, 2 / size).permute(0, 2, 3, 1)
    return functional.grid_sample(images, grid, padding_mode=outside, align_corners=False)


def sample(images: Tensor, points: Tensor) -> Tensor:
    """Values ``[channel, n]`` of ``images[channel, y, x]`` at ``points[2, n]``, in cells."""
    return interpolate(images[None], points[None, :, None])[0, :, 0]


def patches(images: Tensor, points: Tensor, reach: int) -> Tensor:
    """``[channel, n, side, side]`` about the nearest pixels to ``points[2, n]``; 0 outside."""
    height, width = images.shape[-2:]
    x, y = points.round().long()[..., None] + torch.arange(-reach, reach + 1, device=images.device)
    inside = ((y >= 0) & (y < height))[:, :, None] & ((x >= 0) & (x < width))[:, None]
    return images[:, y.clamp(0, height - 1)[:, :, None], x.clamp(0, width - 1)[:, None]] * inside


def dot(first: Tensor, second: Tensor) -> Tensor:
    """Scalar product of vector fields ``[..., 2, y, x]``."""
    (ax, ay), (bx, by) = first.unbind(-3), second.unbind(-3)
    return torch.addcmul(ax * bx, ay, by)


def quarter_turn(vectors: Tensor) -> Tensor:
    """Vectors ``[..., 2, y, x]`` turned counter-clockwise by a right angle."""
    x, y = vectors.unbind(-3)
    return torch.stack([-y, x], -3)
