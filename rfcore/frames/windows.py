"""Sums over square windows, tile by tile."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor

BLOCK = 8


def _accumulate_rows(images: Tensor) -> Tensor:
    """A running sum along y, in place. Adding whole rows in blocks is far faster than cumsum."""
    whole = images.shape[-2] // BLOCK * BLOCK
    blocks = images[..., :whole, :].unflatten(-2, (whole // BLOCK, BLOCK))
    for above, row in itertools.pairwise(blocks.unbind(-2)):
        row.add_(above)
    blocks[..., 1:, :, :].add_(blocks[..., :-1, -1:, :].cumsum(-3))
    for above, row in itertools.pairwise(images[..., max(whole - 1, 0) :, :].unbind(-2)):
        row.add_(above)
    return images


class Windows(Protocol):
    """A set of windows on an image."""

    def sum(self, images: Tensor) -> Tensor:
        """The sum over each window."""

    def centres(self, images: Tensor) -> Tensor:
        """The value at the centre of each window."""


class Tile:
    """The windows about the points of ``region``, on images that are cut to ``with_halo``."""

    def __init__(self, region: tuple[slice, slice], shape: tuple[int, ...], radius: int) -> None:
        self.region, self.radius = region, radius
        self.with_halo = tuple(
            slice(max(part.start - radius, 0), min(part.stop + radius, size))
            for part, size in zip(region, shape, strict=True)
        )
        self._rows, self._columns = (
            slice(part.start - outer.start, part.stop - outer.start)
            for part, outer in zip(region, self.with_halo, strict=True)
        )

    @classmethod
    def whole(cls, shape: tuple[int, ...], radius: int) -> Tile:
        """The windows about every point of an image."""
        return cls((slice(0, shape[0]), slice(0, shape[1])), shape, radius)

    def sum(self, images: Tensor) -> Tensor:
        """The sum over each window, at a cost that the radius does not change."""
        along_x = self._between(images.cumsum(-1), -1, self._columns)
        return self._between(_accumulate_rows(along_x), -2, self._rows)

    def _between(self, running: Tensor, axis: int, centres: slice) -> Tensor:
        """From running sums to sums over the windows, which the border cuts off."""
        size, first, count = running.shape[axis], centres.start, centres.stop - centres.start
        # Windows before `low` start at the border, and those from `high` on end at it.
        low = min(max(self.radius + 1 - first, 0), count)
        high = min(max(size - self.radius - first, 0), count)
        shape = list(running.shape)
        shape[axis] = count
        sums = running.new_empty(shape)
        for start, stop in itertools.pairwise(sorted({0, low, high, count})):
            part, length, centre = (
                sums.narrow(axis, start, stop - start),
                stop - start,
                first + start,
            )
            ahead = (centre + self.radius, length) if start < high else (size - 1, 1)
            if start < low:
                part.copy_(running.narrow(axis, *ahead))
            else:
                behind = running.narrow(axis, centre - self.radius - 1, length)
                torch.sub(running.narrow(axis, *ahead), behind, out=part)
        return sums

    def centres(self, images: Tensor) -> Tensor:
        """The value at the centre of each window."""
        return images[..., self._rows, self._columns]


def tiles(shape: tuple[int, ...], radius: int, sides: tuple[int, int]) -> Iterator[Tile]:
    """Cover an image with tiles of about ``sides``, or larger ones if the halo is wide."""
    ranges = []
    for size, side in zip(shape, sides, strict=True):
        count = max(1, round(size / max(side, 8 * radius)))
        edges = [size * k // count for k in range(count + 1)]
        ranges.append([slice(*pair) for pair in itertools.pairwise(edges)])
    return (Tile((y, x), shape, radius) for y, x in itertools.product(*ranges))
