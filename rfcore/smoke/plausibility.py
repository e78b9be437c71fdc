"""Whether smoke moves as its velocity, spacing and times say."""

from __future__ import annotations

import torch

from rfcore.errors import InputError
from rfcore.smoke.fields import cell_centres, sample
from rfcore.smoke.moments import Moment
from rfcore.smoke.seeding import smoky

FEWEST, POINTS = 200, 2000
GROWTH = 0.05
# Another speed must leave less than this share of the error, and so must moving at all.
CLEARLY = 0.8


def check_step(step: int, before: Moment | None, after: Moment, steps: float) -> None:
    """Raise if a very different multiple of the velocity clearly explains a step better.

    Only steps 1, 2, 4, 8... are looked at, which finds a wrong unit early and costs little.
    """
    if before is None or step.bit_count() > 1:
        return
    cells = (smoky(before.density) & smoky(after.density))[0]
    points = cell_centres(cells.shape, cells.device)[cells]
    # Smoke that is small or young is mostly its source, which tells nothing of the motion.
    if len(points) < FEWEST or abs(after.density.sum() / before.density.sum() - 1) > GROWTH:
        return
    points = points[:: len(points) // POINTS + 1]
    motion = sample(before.velocity + after.velocity, points).T * (steps / 2)
    powers = 2.0 ** torch.arange(-20, 20.1, 0.5, device=cells.device)
    factors = torch.cat([powers.new_zeros(1), powers, -powers])
    came = sample(before.density, points - factors[:, None, None] * motion)[0]
    present = sample(after.density, points)
    # Medians ignore sources, which stay in place. Each step is scaled on its own, and may decay.
    misfit = (came.clamp(min=1e-3) / present.clamp(min=1e-3)).log()
    offset = misfit.median(1, keepdim=True).values
    errors = (misfit - offset).abs().median(1).values + (offset[:, 0].abs() - 0.3).relu()
    accepted = (factors == 0) | ((factors > 0.1) & (factors < 5))
    if errors.min() + 1e-3 < CLEARLY * errors[accepted].min():
        raise InputError(
            f"The smoke moves about {float(factors[errors.argmin()]):.2g} times as fast as its "
            "velocity says. Check the time step, and that velocity, spacing and time have "
            "consistent units. To go on anyway, use check=False (--no-check)."
        )
