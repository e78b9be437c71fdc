"""Sums over square windows."""

from __future__ import annotations

import itertools
import math
from bisect import bisect
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from rfcore.frames.tiles import Box, as_box, grown, whole, within

CACHED_POINTS = 400_000

# A sum of products, each of images ``[n, ..., y, x]`` and of a factor, or None for 1.
Terms = Sequence[tuple[Tensor, Tensor | None]]


def evaluate(terms: Terms, out: Tensor | None = None) -> Tensor:
    """The value of some terms. Only a single one may lack its factor."""
    (images, factor), *rest = terms
    if factor is None:
        return images if out is None else out.copy_(images)
    result = torch.mul(images, factor, out=out)
    for images, factor in rest:
        assert factor is not None
        result.addcmul_(images, factor)
    return result


def _accumulate(rows: Tensor) -> None:
    """A running sum along the first axis, in place."""
    if rows.is_cuda:
        rows.cumsum_(0)
        return
    # On a CPU, this is several times as fast.
    for above, row in itertools.pairwise(rows.unbind()):
        row.add_(above)


def cut(images: Tensor, parts: Sequence[slice]) -> Tensor:
    """Some rows and columns of images, in which an axis of length 1 stands for all its places."""
    sides = zip(parts, images.shape[-2:], strict=True)
    return images[..., *as_box(part if size > 1 else slice(None) for part, size in sides)]


class Windows(Protocol):
    """A set of windows on an image."""

    def sums(self, groups: Sequence[Terms]) -> Sequence[Tensor]:
        """The sum over each window, for several groups of images."""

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

    def sums(self, groups: Sequence[Terms]) -> Sequence[Tensor]:
        """The sum over each window, at a cost that the radius does not change."""
        images, sizes = groups[0][0][0], [len(terms[0][0]) for terms in groups]
        running = images.new_empty(sum(sizes), *images.shape[1:])
        for terms, part in zip(groups, running.split(sizes), strict=True):
            evaluate(terms, part)
        _accumulate(running.movedim(-2, 0))
        # The sums replace the running sums, a few images at a time, which stay in the cache.
        shape = (*running.shape[:-2], len(self._rows), len(self._columns))
        sums = running.view(-1)[: math.prod(shape)].view(shape)
        count = len(running) if running.is_cuda else max(CACHED_POINTS // running[0].numel(), 1)
        along_y = running.new_empty(min(count, len(running)), *shape[1:-1], running.shape[-1])
        for part, done in zip(running.split(count), sums.split(count), strict=True):
            between = self._between(part, -2, self._rows, along_y[: len(part)])
            self._between(between.cumsum_(-1), -1, self._columns, done)
        return sums.split(sizes)

    def _between(self, running: Tensor, axis: int, centres: range, sums: Tensor) -> Tensor:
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
        return sums

    def centres(self, images: Tensor) -> Tensor:
        """The value at the centre of each window."""
        return cut(images, [slice(r.start, r.stop, r.step) for r in (self._rows, self._columns)])
