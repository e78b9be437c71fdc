"""Image filters on tensors whose last two axes are y and x."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.tiles import Box, box_shape, tiles, within

# Up to this many pixels for each tap, one product with a matrix is faster than a sum of shifts.
CPU_DENSE_PIXELS, GPU_DENSE_PIXELS = 4, 32


@functools.lru_cache(maxsize=256)
def _constant(values: Any, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=dtype, device=device)


def constant(values: tuple[Any, ...], like: Tensor) -> Tensor:
    """A small tensor that must not be changed. Sending it to a GPU each time would stall that."""
    return _constant(values, like.dtype, like.device)


@functools.lru_cache(maxsize=64)
def _taps(sigma: float) -> list[float]:
    reach = math.ceil(2.5 * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return list(taps / taps.sum())


@functools.lru_cache(maxsize=64)
def _blurring(sigma: float, size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    taps, matrix, rows = _taps(sigma), np.zeros((size, size)), np.arange(size)
    for shift, tap in enumerate(taps, -(len(taps) // 2)):
        matrix[rows, (rows + shift).clip(0, size - 1)] += tap
    with torch.inference_mode(False):
        return torch.tensor(matrix, dtype=dtype, device=device)


def continued(images: Tensor, x: int, y: int) -> Tensor:
    """Images with their borders repeated ``x`` and ``y`` times."""
    planes = functional.pad(images.reshape(1, -1, *images.shape[-2:]), (x, x, y, y), "replicate")
    return planes.view(*images.shape[:-2], *planes.shape[-2:])


def _blur_along(images: Tensor, sigma: float, axis: int) -> Tensor:
    taps, size = _taps(sigma), images.shape[axis]
    if size <= (GPU_DENSE_PIXELS if images.is_cuda else CPU_DENSE_PIXELS) * len(taps):
        matrix = _blurring(sigma, size, images.dtype, images.device)
        return images @ matrix.T if axis == -1 else matrix @ images
    padded = continued(images, *(len(taps) // 2, 0)[:: 1 if axis == -1 else -1])
    images = padded.narrow(axis, 0, size) * taps[0]
    for shift in range(1, len(taps)):
        images.add_(padded.narrow(axis, shift, size), alpha=taps[shift])
    return images


def blur(images: Tensor, sigma: float, dimensions: int = 2) -> Tensor:
    """Gaussian blur of finite images, or of volumes, with the border repeated."""
    if dimensions == 3:
        images = _blur_along(images.flatten(-2), sigma, -2).view(images.shape)
    return _blur_along(_blur_along(images, sigma, -2), sigma, -1)


def shrink(images: Tensor, factor: int) -> Tensor:
    """Mean over blocks of ``factor`` cells a side, which is a power of 2."""
    if factor == 1:
        return images
    if images.shape[-1] % factor or images.shape[-2] % factor:
        return functional.avg_pool2d(images, factor, ceil_mode=True)
    # On a CPU, this is six times as fast as pooling.
    for _ in range(factor.bit_length() - 1):
        images = images[..., ::2, :] + images[..., 1::2, :]
    for _ in range(factor.bit_length() - 1):
        images = images[..., ::2] + images[..., 1::2]
    return images.mul_(factor**-2)


def interleaved(even: Tensor, odd: Tensor) -> Tensor:
    """The columns of two images in turn. As complex numbers they pair ten times as fast."""
    return torch.view_as_real(torch.complex(even, odd)).flatten(-2)


def enlarge(images: Tensor, factor: int) -> Tensor:
    """Bilinear enlargement by an even factor, or by 1: the inverse in size of `shrink`."""
    if factor == 1:
        return images
    # One axis at a time is four times as fast on a CPU as torch's own.
    if factor == 2:
        padded = continued(images, 1, 1)
        middle = padded[..., 1:-1]
        wide = interleaved(middle.lerp(padded[..., :-2], 0.25), middle.lerp(padded[..., 2:], 0.25))
    else:
        padded = continued(images, 0, 1)
        rows = functional.interpolate(padded.flatten(0, -2)[None], None, factor, "linear")
        wide = rows.view(*padded.shape[:-1], -1)
    shares = constant(tuple((k + 0.5) / factor for k in range(factor)), images)[:, None]
    wide = wide[..., None, :]
    larger = torch.addcmul(wide[..., :-1, :, :], shares, wide.diff(dim=-3))
    return larger.flatten(-3, -2)[..., factor // 2 : -factor // 2, :]


def by_tiles(function: Callable[[Box], Tensor], box: Box, points: int) -> Tensor:
    """``function(box)``, put together from parts of at most about ``points``."""
    first, *rest = tiles(box, points)
    part = function(first)
    if not rest:
        return part
    images = part.new_empty(*part.shape[:-2], *box_shape(box))
    images[..., *within(first, box)] = part
    for tile in rest:
        images[..., *within(tile, box)] = function(tile)
    return images


def cell_positions(image: Tensor) -> Tensor:
    """The (x, y) indices of an image's points, as ``[2, y, x]``."""
    y, x = (torch.arange(n, dtype=image.dtype, device=image.device) for n in image.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def interpolate(images: Tensor, positions: Tensor, outside: str = "border") -> Tensor:
    """Bilinear samples of ``images[n, channel, y, x]`` at ``positions[n, 2, ., .]``, in cells."""
    height, width = images.shape[-2:]
    scale = constant((2 / width, 2 / height), positions)
    start = constant((1 / width - 1, 1 / height - 1), positions)
    grid = torch.addcmul(start, positions.permute(0, 2, 3, 1), scale)
    return functional.grid_sample(images, grid, padding_mode=outside, align_corners=False)


def sample(images: Tensor, clip: Tensor, points: Tensor) -> Tensor:
    """Bilinear values ``[channel, ..., n]`` of ``images[clip[n]]`` at ``points[2, ..., n]``.

    Unlike `interpolate`, this is as exact in a large image as in a small one.
    """
    cells, points = images.unfold(2, 2, 1).unfold(3, 2, 1), points.movedim(0, -1)
    last = (cells.shape[3] - 1, cells.shape[2] - 1)
    corner = points.long().clamp_min_(0)
    corner.clamp_max_(constant(last, corner))
    s, t = (points - corner).clamp_(0, 1).to(images.dtype)[..., None].unbind(-2)
    x, y = corner.unbind(-1)
    left, right = cells[clip, :, y, x].unbind(-1)
    low, high = left.lerp(right, s[..., None]).unbind(-1)
    return low.lerp(high, t).movedim(-1, 0)


def patches(images: Tensor, clip: Tensor, points: Tensor, reach: int) -> Tensor:
    """``[n, channel, side, side]`` about the nearest pixels to ``points[2, n]``; 0 outside."""
    side = 2 * reach + 1
    windows = functional.pad(images, (side,) * 4).unfold(2, side, 1).unfold(3, side, 1)
    x, y = points.round().long() + (side - reach)
    return windows[clip, :, y.clamp(0, windows.shape[2] - 1), x.clamp(0, windows.shape[3] - 1)]


def dot(first: Tensor, second: Tensor) -> Tensor:
    """Scalar product of vector fields ``[..., 2, y, x]``."""
    (ax, ay), (bx, by) = first.unbind(-3), second.unbind(-3)
    return (ax * bx).addcmul_(ay, by)


def quarter_turn(vectors: Tensor) -> Tensor:
    """Vectors ``[..., 2, y, x]`` turned counter-clockwise by a right angle."""
    x, y = vectors.unbind(-3)
    return torch.stack([-y, x], -3)
