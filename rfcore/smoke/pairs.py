"""Pairs of patches: the same cage in a coarse simulation and in the fine one that it shadows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from rfcore.smoke import seeding, solver
from rfcore.smoke.descriptors import views
from rfcore.smoke.fields import cell_centres
from rfcore.smoke.moments import Leg, Moment
from rfcore.smoke.scenes import SHAPES, Scene
from rfcore.smoke.settings import FACTOR
from rfcore.training.random import Dice
from rfcore.weights import read_tensors, write_tensors

STEPS = 80
# The steps after which the coarse run restarts from the fine one: the paper's, and never.
INTERVALS = (40, STEPS)
# So many cages are seeded at a time, and followed for so many steps.
CAGES, LIFE = 128, 8
_KIND = "smoke-simulation"


class PairedRun(NamedTuple):
    """``fields[step, run, channel, ...]``, the coarse run first, and ``cages[step, n, ...]``."""

    fields: Tensor
    cages: Tensor


def moment_of(state: solver.State) -> Moment:
    """A state of the solver, with its velocity at the centres of the cells."""
    return Moment(state[0], solver.centred(state[1:]))


def _averaged_run(scene: Scene, path: Path) -> list[solver.State]:
    """The fine run on the coarse grid. It is the costly part, and so is kept in a file."""
    if not path.exists():
        states = [solver.coarsened(state, FACTOR) for state in scene.run(STEPS, fine=True)]
        parts = enumerate(zip(*states, strict=True))
        write_tensors(path, _KIND, {str(k): torch.stack(part) for k, part in parts})
    stored = read_tensors(path, _KIND)[0]
    fields = [stored[name].to(scene.device) for name in sorted(stored)]
    return [list(state) for state in zip(*fields, strict=True)]


def _followed_cages(moments: Sequence[Moment], dice: Dice) -> Iterable[Tensor]:
    for step, moment in enumerate(moments):
        if step % LIFE == 0:
            points = cell_centres(moment.density.shape[1:])[seeding.smoky(moment.density)[0].cpu()]
            centres = points[torch.randint(len(points), (CAGES,), generator=dice.torch)]
            centres = centres + dice.uniform(*centres.shape) - 0.5
            cages = seeding.oriented(moment.density, centres.to(moment.density.device))
        else:
            cages = Leg.between(moments[step - 1], moment).carry(cages)
        yield cages


def paired_run(
    folder: Path,
    dimensions: int,
    purpose: str,
    seed: int,
    interval: int,
    device: torch.device | None = None,
) -> PairedRun:
    """Both runs of a bundled scene, with cages that ride the fine one."""
    scene, dice = Scene(SHAPES[dimensions], purpose, seed, device=device), Dice(seed)
    averaged = _averaged_run(scene, folder / f"{purpose}-{dimensions}d-{seed}.safetensors")
    phase = dice.integer(interval) if interval < STEPS else 0
    coarse = map(moment_of, scene.shadow(averaged, interval, phase))
    fine = list(map(moment_of, averaged))
    fields = [torch.stack([torch.cat(a), torch.cat(b)]) for a, b in zip(coarse, fine, strict=True)]
    # The runs start as one, so their first step teaches nothing.
    cages = torch.stack(list(_followed_cages(fine, dice)))
    return PairedRun(torch.stack(fields[1:]).half(), cages[1:])


def _turned(cages: Tensor, dice: Dice) -> Tensor:
    """The same cages, with their own axes mirrored and exchanged at random."""
    dimensions = cages.shape[-1]
    block = cages.unflatten(1, [round(cages.shape[1] ** (1 / dimensions))] * dimensions)
    block = block.flip([axis + 1 for axis in range(dimensions) if dice.chance(0.5)])
    order = dice.numpy.permutation(dimensions) + 1
    return block.permute(0, *order.tolist(), -1).flatten(1, -2)


def draw_pairs(
    runs: Sequence[PairedRun], count: int, dice: Dice, *, together: int = 1, turn: bool = False
) -> Tensor:
    """The `views` ``[run, count, ...]`` of different pairs, ``together`` from each step."""
    steps = len(runs[0].cages)
    groups = CAGES // together
    drawn = dice.numpy.choice(len(runs) * steps * groups, count // together, replace=False)
    pairs = []
    for number in drawn.tolist():
        (run, step), group = divmod(number // groups, steps), number % groups
        cages = runs[run].cages[step, group::groups]
        cages = _turned(cages, dice) if turn and dice.chance(0.5) else cages
        both = runs[run].fields[step].float()
        pairs.append(torch.stack([views(Moment(own[:1], own[1:]), cages) for own in both]))
    return torch.cat(pairs, 1)
