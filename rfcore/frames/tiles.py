"""Rectangles of a grid, and covering a grid with them. ParaView imports this: no torch."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

# Rows and columns, each with a start and a stop.
Box = tuple[slice, slice]


def as_box(parts: Iterable[slice]) -> Box:
    """The rows, and then the columns."""
    rows, columns = parts
    return rows, columns


def whole(shape: Sequence[int]) -> Box:
    """All of an image."""
    return as_box(slice(0, size) for size in shape)


def box_shape(box: Box) -> tuple[int, ...]:
    """The numbers of rows and columns."""
    return tuple(part.stop - part.start for part in box)


def grown(box: Box, halo: int, shape: Sequence[int], stride: int = 1) -> Box:
    """A box grown by ``halo``, then out to multiples of ``stride``, and cut to an image."""
    return as_box(
        slice(
            max(part.start - halo, 0) // stride * stride,
            min(-(-(part.stop + halo) // stride) * stride, size),
        )
        for part, size in zip(box, shape, strict=True)
    )


def within(box: Box, outer: Box) -> Box:
    """Where a box lies in an image that is cut to ``outer``."""
    return as_box(
        slice(part.start - around.start, part.stop - around.start)
        for part, around in zip(box, outer, strict=True)
    )


def coarser(box: Box, factor: int) -> Box:
    """The same place in an image with ``factor`` times fewer pixels a side."""
    return as_box(slice(part.start // factor, -(-part.stop // factor)) for part in box)


def cover(box: Box, sides: Sequence[int]) -> list[Box]:
    """Cut a box into about equal parts, which are at most ``sides`` long."""
    ranges = []
    for part, size, side in zip(box, box_shape(box), sides, strict=True):
        count = -(-size // side)
        edges = [part.start + size * k // count for k in range(count + 1)]
        ranges.append([slice(*pair) for pair in itertools.pairwise(edges)])
    return list(map(as_box, itertools.product(*ranges)))


def tiles(box: Box, points: int) -> list[Box]:
    """Cut a box into parts of at most about ``points``, as square as its shape allows."""
    height, width = box_shape(box)
    if height * width <= points:
        return [box]
    side = int(points**0.5)
    return cover(box, [max(side, points // other) for other in (width, height)])
