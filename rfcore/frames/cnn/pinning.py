"""Make the frame agree with the network's marks, so that each core is a centre of the picture.

A small error in w moves the zero of v - w far at a weak vortex, or removes it. So near each mark
the observers are blended into the one observer that travels with the core.
"""

from __future__ import annotations

import torch
from torch import Tensor

from rfcore.frames.basis import Basis
from rfcore.frames.cnn.marks import Marks
from rfcore.frames.derivatives import Derivatives, directional, gradient
from rfcore.frames.filters import blur, dot, sample, shrink
from rfcore.frames.windows import Tile

# The blend reaches this many cells from a core.
PIN_RADIUS = 5
# The least squares' own zero counts within this many cells of a mark, or more for a vague mark.
AGREEMENT = 2.5
# It counts half where the noise equals the change of the velocity over this many cells.
NOISE_CELLS = 0.6


def refine_marks(marks: Marks, flow: Derivatives, drift: Tensor, noise: Tensor) -> Marks:
    """Move each mark towards the nearby zero of v - w, which is the more exact on clean data."""
    seen = flow.v - drift
    fields = torch.cat([seen, *gradient(seen)])
    position = marks.position
    for _ in range(3):
        u, v, u_x, v_x, u_y, v_y = sample(fields, position).double()
        move = torch.stack([u_y * v - v_y * u, v_x * u - u_x * v]) / (u_x * v_y - u_y * v_x)
        position = position + move.nan_to_num().clamp(-8, 8).float()
    way = position - marks.position
    trust = torch.exp(-((way.square().sum(0) / (AGREEMENT * marks.error.clamp_min(1)) ** 2) ** 2))

    variance = sample(blur(shrink(dot(noise, noise)[None], 4), 1.0), (marks.position - 1.5) / 4)[0]
    signal = NOISE_CELLS**2 * sum(
        sample(part, marks.position).square().sum(0) for part in flow[1:3]
    )
    return marks._replace(
        position=marks.position + trust * signal / (signal + variance + 1e-36) * way
    )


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
    totals = Tile.whole(valid.shape, radius).sum(
        torch.cat([flow.v_x, flow.v_y, torch.ones_like(valid)[None]]) * valid
    )
    totals = totals.view(5, -1)[:, places, None]
    v_x, v_y = (totals[:4] / totals[4].clamp_min(1)).split(2)
    acceleration[:, places] += directional(v_x, v_y, change[..., None])[..., 0]
    return valid.new_zeros(2, height * width).index_copy_(1, places, maps).view(2, height, width)
