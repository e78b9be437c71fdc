"""Make the frame agree with the network's marks, so that each core is a centre of the picture.

A small error in w moves the zero of v - w far at a weak vortex, or removes it. So near each mark
the observers are blended into the one observer that travels with the core.
"""

from __future__ import annotations

import torch
from torch import Tensor

from rfcore.frames.basis import Basis
from rfcore.frames.cnn.marks import Marks
from rfcore.frames.derivatives import Derivatives, directional
from rfcore.frames.filters import patches, sample
from rfcore.frames.windows import Tile

# The blend reaches this many cells from a core.
PIN_RADIUS = 5


def pin_cores(
    marks: Marks,
    flow: Derivatives,
    coefficients: Tensor,
    basis: Basis,
    valid: Tensor,
    stretch: Tensor,
    radius: int,
) -> Tensor:
    """Change w and a in ``coefficients`` around the marks; return maps of confidence and error."""
    height, width = valid.shape
    position = marks.position
    u_x, u_y = (position.new_tensor(basis.to_gradient) @ sample(coefficients, position)).split(2)

    line = torch.arange(-PIN_RADIUS, PIN_RADIUS + 1, device=valid.device)
    around = torch.cartesian_prod(line, line).T
    x, y = cells = position.round().long()[:, :, None] + around[:, None]
    dx, dy = cells - position[:, :, None]
    squared = dx**2 + dy**2
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (squared < PIN_RADIUS**2)
    # The corners of the core's own cell follow its observer fully.
    share = (1 - ((squared - 2) / (PIN_RADIUS**2 - 2)).clamp(0, 1)) ** 2
    claim = share / (squared + 1) ** 3 + 1e-20
    spacing = stretch[:, position[1].round().long().clamp(0, height - 1)]
    observer = u_x[..., None] * dx * spacing[0] + u_y[..., None] * dy * spacing[1]
    observer += sample(flow.v, position)[..., None]
    belief = marks.confidence[:, None] * (squared < 2.5**2)
    error = marks.error[:, None] * spacing.prod(0).abs().sqrt() * (squared < 2.5**2)
    values = torch.stack([torch.ones_like(share), share, belief, error, *observer]) * claim

    places, slot = (y * width + x)[inside].unique(return_inverse=True)
    sums = values.new_zeros(6, len(places)).index_add_(1, slot, values[:, inside])
    share, maps, observer = (sums[1:] / sums[0]).split([1, 2, 2])
    drift, acceleration = coefficients.view(2, -1, height * width)[:, :2]
    change = share * (observer - drift[:, places])
    drift[:, places] += change

    # The acceleration that suits a window depends on its w, through the mean Jacobian.
    reach, side = PIN_RADIUS + radius, 2 * PIN_RADIUS + 1
    nearby = torch.cat(
        [patches(part, position, reach) for part in (flow.v_x, flow.v_y, valid[None])]
    )
    nearby[:4] *= nearby[4]
    windows = Tile((slice(radius, radius + side),) * 2, nearby.shape[-2:], radius)
    totals = sums.new_empty(5, len(places))
    totals[:, slot] = windows.sum(nearby).mT.flatten(2)[:, inside]
    v_x, v_y = (totals[:4, :, None] / totals[4, :, None].clamp_min(1)).split(2)
    acceleration[:, places] += directional(v_x, v_y, change[..., None])[..., 0]
    return valid.new_zeros(2, height * width).index_copy_(1, places, maps).view(2, height, width)
