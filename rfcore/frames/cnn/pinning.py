"""Make the frame agree with the network's marks, so that each core is a centre of the picture.

A small error in w moves the zero of v - w far at a weak vortex, or removes it. So near each mark
the observers are blended into the one observer that travels with the core.
"""

from __future__ import annotations

import itertools

import torch
from torch import Tensor

from rfcore.frames.basis import Basis
from rfcore.frames.cnn.marks import Marks
from rfcore.frames.filters import constant, sample

# The blend reaches this many cells from a core.
PIN_RADIUS = 5
_AROUND = tuple(zip(*itertools.product(range(-PIN_RADIUS, PIN_RADIUS + 1), repeat=2), strict=True))


def pin_cores(marks: Marks, velocity: Tensor, fit: Tensor, basis: Basis, stretch: Tensor) -> Tensor:
    """Change w and a around the marks, and return maps ``[clip, 2, y, x]`` of confidence and error.

    ``fit[clip, ., y, x]`` holds the coefficients, and then the mean v_x and v_y of each window.
    """
    (height, width), count = velocity.shape[-2:], len(basis.fields)
    position, clip = marks.position, marks.clip
    to_gradient = constant(tuple(map(tuple, basis.to_gradient[:, :count].tolist())), velocity)
    u_x, u_y = (to_gradient @ sample(fit[:, :count], clip, position))[..., None].split(2)

    x, y = cells = position.round()[:, :, None] + constant(_AROUND, position)[:, None]
    dx, dy = (cells - position[:, :, None]).float()
    squared = (dx * dx).addcmul_(dy, dy)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (squared < PIN_RADIUS**2)
    # The corners of the core's own cell follow its observer fully.
    share = ((PIN_RADIUS**2 - squared) / (PIN_RADIUS**2 - 2)).clamp_(0, 1).square_()
    claim = (share / (squared + 1) ** 3).add_(1e-20)
    spacing = stretch[:, position[1].round().long().clamp_(0, height - 1)]
    observer = (u_x * (dx * spacing[0])).addcmul_(u_y, dy * spacing[1])
    observer += sample(velocity, clip, position)[..., None]
    near = (squared < 2.5**2).to(share.dtype)
    # Of several zeros under one mark, the one at the mark must come out as the likeliest.
    belief = marks.confidence[:, None] * near * (1 - 1e-3 * squared)
    error = marks.error[:, None] * spacing.prod(0).abs().sqrt() * near
    values = torch.stack([torch.ones_like(share), share, belief, error, *observer]).mul_(claim)

    chosen = inside.flatten().nonzero()[:, 0]
    places = ((clip[:, None] * height + y.long()) * width + x.long()).take(chosen)
    places, slot = places.unique(return_inverse=True)
    values = values.flatten(1).T.contiguous().index_select(0, chosen)
    sums = values.new_zeros(len(places), 6).index_add_(0, slot, values).T
    share, maps, observer = (sums[1:] / sums[0]).split([1, 2, 2])

    owner, pixel = places // (height * width), places % (height * width)

    def indices(channels: tuple[int, ...], of: int) -> Tensor:
        return (owner * of + constant(channels, owner)[:, None]) * (height * width) + pixel

    drift, acceleration = (indices((first, first + 1), fit.shape[1]) for first in (0, count))
    change = share * (observer - fit.take(drift))
    # The acceleration that suits a window depends on its w, through the mean Jacobian.
    v_x, v_y = fit.take(indices(tuple(range(2 * count, 2 * count + 4)), fit.shape[1])).split(2)
    fit.put_(drift, change, accumulate=True)
    fit.put_(acceleration, (v_x * change[0]).addcmul_(v_y, change[1]), accumulate=True)
    return velocity.new_zeros(velocity.shape).put_(indices((0, 1), 2), maps)
