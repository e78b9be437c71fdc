"""Building a repository, by following cages through fine simulations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rfcore.errors import InputError
from rfcore.smoke import cages as cage
from rfcore.smoke import seeding
from rfcore.smoke.archive import new_archive
from rfcore.smoke.descriptors import DescriptorNetwork, edges, views
from rfcore.smoke.fields import block_mean, blur, sample, typical
from rfcore.smoke.moments import Leg, Moment
from rfcore.smoke.plausibility import check_step
from rfcore.smoke.refining import Blocks
from rfcore.smoke.repository import VECTOR_SCALE
from rfcore.smoke.settings import FACTOR
from rfcore.weights import state_checksum

LENGTH, FADE = 20, 5
# The steps between two sets of new tracks.
SEEDING_INTERVAL = {2: 5, 3: 8}
# Detail is stored in bytes, as multiples of this share of the coarse range.
UNIT = 1 / 20
# Detail is interpolated twice on its way to the result. This much sharpening makes up for that.
SHARPENING = 0.7


@dataclass
class _Cohort:
    """Tracks that started at the same step."""

    cages: Tensor
    detail: list[Tensor] = field(default_factory=list)
    descriptors: list[Tensor] = field(default_factory=list)
    edges: list[Tensor] = field(default_factory=list)
    ticks: float = 0.0


def _bytes(values: Tensor) -> Tensor:
    return values.round().clamp_(-127, 127).to(torch.int8).cpu()


def _detail(fine: Tensor, coarse: Tensor) -> Tensor:
    """What a fine density has beyond its coarse one, as a share of the coarse range nearby."""
    blocks = Blocks(coarse, FACTOR)
    low, high = blocks.envelope()
    beyond = (blocks.of(fine[0]) - blocks.smooth(coarse)) / (high - low + 0.02)
    whole = blocks.whole(beyond, torch.zeros_like(coarse))[None]
    return whole + SHARPENING * (whole - blur(whole, 0.7))


def _stored(detail: Tensor, cages: Tensor) -> Tensor:
    """The bytes ``[n, side, ...]`` that cages see. The corners are never shown, and so are 0."""
    dimensions = cages.shape[-1]
    side = FACTOR * cage.WIDTH
    inside = cage.places(side, dimensions, cages.device).norm(dim=1) < 1
    points = cage.points_in((cages + 0.5) * FACTOR - 0.5, side)[:, inside]
    blocks = torch.zeros(len(cages), side**dimensions, dtype=torch.int8)
    blocks[:, inside.cpu()] = _bytes(sample(detail, points)[0] / UNIT)
    return blocks.unflatten(1, [side] * dimensions)


def _cohorts(
    run: Iterable[tuple[Moment, float]], network: DescriptorNetwork, check: bool
) -> Iterator[_Cohort]:
    """Yield the finished tracks of a fine run, given as moments and the steps since the last."""
    alive: list[_Cohort] = []
    before, count, waited = None, 0, 0.0
    for step, ((density, velocity), steps) in enumerate(run):
        moment = Moment(block_mean(density, FACTOR), block_mean(velocity, FACTOR) / FACTOR)
        if check:
            check_step(step, before, moment, steps)
        if before is not None:
            leg = Leg.between(before, moment, steps)
            waited += leg.ticks
            for cohort in alive:
                cohort.cages, cohort.ticks = leg.carry(cohort.cages), cohort.ticks + leg.ticks
        before = moment
        # A run with very short steps would give tracks in which nothing happens.
        if count and waited < 0.4:
            continue
        if count % SEEDING_INTERVAL[len(velocity)] == 0:
            centres = seeding.bare_spots(moment.density, torch.zeros_like(moment.density[0]))
            alive += [_Cohort(seeding.oriented(moment.density, centres))] if len(centres) else []
        count, waited = count + 1, 0.0
        level = typical(moment.density)
        detail = _detail(density / level, moment.density / level)
        for cohort in alive:
            cohort.detail.append(torch.cat([_stored(detail, c) for c in cohort.cages.split(16)]))
            seen = views(moment, cohort.cages)
            cohort.descriptors.append(_bytes(network.describe(seen) * VECTOR_SCALE))
            cohort.edges.append(_bytes(edges(seen) * VECTOR_SCALE))
        if alive and len(alive[0].detail) == LENGTH:
            yield alive.pop(0)


def record(
    path: Path,
    runs: Iterable[Iterable[tuple[Moment, float]]],
    network: DescriptorNetwork,
    *,
    check: bool,
) -> None:
    """Write the repository of some fine runs. Only unfinished tracks are held in memory."""
    descriptors, starts = [], []
    pace: list[float] = []
    with new_archive(path) as archive:
        for cohort in (cohort for run in runs for cohort in _cohorts(run, network, check)):
            for track in torch.stack(cohort.detail, 1):
                archive.add(f"tracks/{len(pace)}", track.numpy())
                pace.append(cohort.ticks / (LENGTH - 1))
            descriptors.append(torch.stack(cohort.descriptors, 1).flatten(0, 1))
            # A patch needs its track's past to fade in, and some future to be worth its place.
            starts.append(torch.stack(cohort.edges[FADE : LENGTH - 2 * FADE], 1))
            archive.header["dimensions"] = cohort.cages.shape[-1]
        if not pace:
            raise InputError(
                f"No patch could be followed for {LENGTH} steps. The simulations must hold smoke "
                "that moves, for at least that long; very short steps count for less than one."
            )
        archive.add("descriptors", torch.cat(descriptors).numpy())
        archive.add("edges", torch.cat(starts).numpy())
        archive.add("pace", np.array(pace, dtype=np.float32))
        archive.header.update(length=LENGTH, fade=FADE, unit=UNIT, weights=state_checksum(network))
