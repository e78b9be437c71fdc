"""Training examples: the evidence from a damaged clip, with the clean answers."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rfcore.frames.clips import Clip, Clips, split_steps
from rfcore.frames.cnn.cleaning import clean_steps
from rfcore.frames.cnn.evidence import MAX_ASPECT, REACH, Evidence, gather_evidence, survey
from rfcore.frames.derivatives import Derivatives, known
from rfcore.frames.filters import cell_positions, shrink
from rfcore.frames.plan import CPU_POINTS
from rfcore.frames.tiles import whole
from rfcore.mixture.gaussians import Gaussians
from rfcore.training.damage import damage
from rfcore.training.hard_cases import hard_clip
from rfcore.training.labels import Labels, exact_derivatives, label_cores
from rfcore.training.random import Dice
from rfcore.training.simulations import Simulation
from rfcore.training.vatistas import vatistas_clip

SIZE = 96
# Labels are made on a larger piece, so that they are right at the border too.
MARGIN = 8
ANALYTIC_SHARE, HARD_SHARE = 0.25, 0.13
CROWD = 20
# Where the user gives Gaussians, this share of the examples is drawn from them.
FITTED_SHARE = 0.3


class Case(NamedTuple):
    """A damaged series in cells and steps, with the truth about its step at offset 0."""

    damaged: Tensor
    offsets: list[float]
    aspect: float
    exact: Derivatives
    labels: Labels


class Targets(NamedTuple):
    """Where loss is taken and, at half resolution, what the core maps should say."""

    valid: Tensor
    near_core: Tensor
    certain: Tensor  # 0 where a label is in doubt
    core_offset: Tensor


class Example(NamedTuple):
    """One example, or a batch of them."""

    evidence: Evidence
    exact: Derivatives
    targets: Targets


def _random_offsets(dice: Dice) -> list[float]:
    """The times of a window, which may be cut short on either side, or uneven."""
    before = REACH if dice.chance(0.4) else int(REACH * dice.between(0, 1) ** 1.4)
    after = REACH if dice.chance(0.6) else int(REACH * dice.between(0, 1) ** 1.2)
    if dice.chance(0.1):
        before, after = dice.integer(4), dice.integer(6)
    if dice.chance(0.04):
        before, after = 0, 1 + dice.integer(2)
    before, after = (before, max(after, 1 - before))[:: dice.sign()]
    gaps = np.ones(before + after)
    if dice.chance(0.12):
        gaps = np.array([dice.scale(0.4, 2.5) for _ in gaps])
    elif dice.chance(0.05):
        gaps[dice.integer(len(gaps))] = 2 + dice.integer(4)
    times = np.concatenate([[0], np.cumsum(gaps / np.median(gaps))])
    return (times - times[before]).tolist()


def random_case(
    dice: Dice, simulations: Sequence[Simulation], gaussians: Gaussians | None, hard: bool = False
) -> Case:
    """Draw a flow, times and damage. With ``hard``, the flow may be one of the hard cases."""
    offsets = _random_offsets(dice)
    centre = offsets.index(0)
    aspect = MAX_ASPECT ** (dice.sign() * dice.between(0, 1) ** 1.5 * dice.chance(0.18))
    analytic = dice.chance(ANALYTIC_SHARE)
    source = vatistas_clip if analytic else simulations[dice.integer(len(simulations))].clip
    if gaussians and dice.chance(FITTED_SHARE):
        source = functools.partial(vatistas_clip, gaussians=gaussians)
    if hard and dice.chance(HARD_SHARE):
        source, aspect = hard_clip, aspect**0.3
    clip = source(dice, offsets, SIZE + 2 * MARGIN, aspect)
    exact = exact_derivatives(clip.velocity[centre], clip.rate)
    labels = label_cores(clip, exact, ~clip.solid[centre])
    inner = (..., slice(MARGIN, -MARGIN), slice(MARGIN, -MARGIN))
    return Case(
        damage(dice, clip.velocity[inner], clip.solid[inner], centre, clip.faint == np.inf),
        offsets,
        aspect,
        Derivatives(*(part[inner].clone() for part in exact)),
        Labels(*(circles - (MARGIN, MARGIN, 0) for circles in labels)),
    )


def _nearest(circles: np.ndarray, positions: Tensor, slack: float) -> tuple[Tensor, Tensor]:
    """The way from each position to the nearest circle's centre, and whether it is inside."""
    rows = torch.tensor([*circles.tolist(), [1e4, 1e4, 1.0]])[..., None, None]
    ways = rows[:, :2] - positions
    depth, nearest = (rows[:, 2] - torch.hypot(ways[:, 0], ways[:, 1])).max(0, keepdim=True)
    return ways.take_along_dim(nearest[None], 0)[0], depth > -slack


def crowd_weight(labels: Labels) -> float:
    """The weight of a clip's cores: a crowded clip may not outvote the others."""
    return float(min((CROWD / max(len(labels.cores), 1)) ** 0.7, 1))


def make_example(case: Case) -> Example:
    """Run the fixed part of the method on a case, and draw its labels as maps."""
    levels = clean_steps(case.damaged, CPU_POINTS)
    steps = split_steps({(0, name): level for name, level in levels.items()}, levels["full"][:, :2])
    clips, valid = Clips([Clip(steps, case.offsets)]), known(case.damaged[case.offsets.index(0)])
    positions = shrink(cell_positions(valid), 2)
    way, near = _nearest(case.labels.cores, positions, 0)
    doubt = _nearest(case.labels.doubtful, positions, 1)[1]
    certain = (near | ~doubt) & (shrink(valid, 2) > 0)
    targets = Targets(valid, near.float(), certain * crowd_weight(case.labels), way * near)
    wide, box = survey(clips, 0, CPU_POINTS), whole(valid.shape[1:])
    evidence = gather_evidence(clips, 0, wide, box, torch.tensor(case.aspect))
    return Example(Evidence(*(part[0] for part in evidence)), case.exact, targets)
