"""Sums over square windows."""

from __future__ import annotations

import itertools
from bisect import bisect
from collections.abc import Iterable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from rfcore.frames.tiles import Box, as_box, grown, whole, within


def _accumulate_rows(images: Tensor) -> Tensor:
    """A running sum along y, in place."""
    if images.is_cuda:
        return images.cumsum_(-2)
    # On a CPU, this is several times as fast.
    for above, row in itertools.pairwise(images.unbind(-2)):
        row.add_(above)
    return images


def cut(images: Tensor, parts: Sequence[slice]) -> Tensor:
    """Some rows and columns of images, in which an axis of length 1 stands for all its places."""
    sides = zip(parts, images.shape[-2:], strict=True)
    return images[..., *as_box(part if size > 1 else slice(None) for part, size in sides)]


class Windows(Protocol):
    """A set of windows on an image."""

    def sums(self, groups: Iterable[Tensor], sizes: Sequence[int]) -> Sequence[Tensor]:
        """The sum over each window, for groups of images whose first axes have ``sizes``."""

    def centres(self, images: Tensor) -> Tensor:
        """The value at the centre of each window."""


class Tile:
    """The windows about every ``stride``-th point of ``region``, on images cut to ``with_halo``."""

    def __init__(self, region: Box, shape: Sequence[int], radius: int, stride: int = 1) -> None:
        self.radius, self.with_halo = radius, grown(region, radius, shape)
        own = within(region, self.with_halo)
        self._rows, self._columns = (range(part.start, part.stop, stride) for part in own)

    @classmethod
    def whole(cls, shape: Sequence[int], radius: int) -> Tile:
        """The windows about every point of an image."""
        return cls(whole(shape), shape, radius)

    def sums(self, groups: Iterable[Tensor], sizes: Sequence[int]) -> Sequence[Tensor]:
        """The sum over each window, at a cost that the radius does not change."""
        height, width = len(self._rows), len(self._columns)
        # Each group is summed along x while it is still in the cache.
        for index, group in enumerate(groups):
            if not index:
                # With y first in memory, a row of all images is one block.
                rows = group.new_empty(group.shape[-2], sum(sizes), *group.shape[1:-2], width)
                along_x = rows.movedim(0, -2)
                parts = along_x.split(list(sizes))
            self._between(group.cumsum(-1), -1, self._columns, parts[index])
        sums = along_x.new_empty(*along_x.shape[:-2], height, width)
        self._between(_accumulate_rows(along_x), -2, self._rows, sums)
        return sums.split(list(sizes))

    def _between(self, running: Tensor, axis: int, centres: range, sums: Tensor) -> None:
        """From running sums to ``sums`` over the windows, which the border cuts off."""
        size = running.shape[axis]

        def shifted(places: range, way: int) -> Tensor:
            part = slice(places[0] + way, places[-1] + way + 1, places.step)
            return running[..., part] if axis == -1 else running[..., part, :]

        # Windows before `low` start at the border, and those from `high` on end at it.
        low, high = bisect(centres, self.radius), bisect(centres, size - 1 - self.radius)
        for start, stop in itertools.pairwise(sorted({0, low, high, len(centres)})):
            part, places = sums.narrow(axis, start, stop - start), centres[start:stop]
            ahead = shifted(places, self.radius) if start < high else running.narrow(axis, -1, 1)
            if start < low:
                part.copy_(ahead)
            else:
                torch.sub(ahead, shifted(places, -self.radius - 1), out=part)

    def centres(self, images: Tensor) -> Tensor:
        """The value at the centre of each window."""
        return cut(images, [slice(r.start, r.stop, r.step) for r in (self._rows, self._columns)])
