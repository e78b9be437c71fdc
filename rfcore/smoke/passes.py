"""The forward and backward passes, which decide where each stored patch is shown."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from rfcore.smoke import cages as cage
from rfcore.smoke import seeding
from rfcore.smoke.descriptors import views
from rfcore.smoke.fields import sample
from rfcore.smoke.moments import Leg, Moment
from rfcore.smoke.repository import Repository

# Tracks play at this share of their own pace. Blending adds change of its own, which this offsets.
PLAYBACK = 0.5
# However short the steps are, a fade takes at most so many. That bounds the look-ahead.
LONGEST_FADE = 16
# The backward pass runs once in so many steps.
BATCH = 8
# Patches are checked, and new ones seeded, after this many ticks or steps.
REVIEW_TICKS, REVIEW_STEPS = 3.0, 6
# The cages that are described at a time, and that are tried for each new patch.
AT_ONCE = 512
CANDIDATES = {2: 12, 3: 6}
# A patch fades out once its squared descriptor distance, or its cage's deformation, is above these.
WORST_MATCH, WORST_DEFORMATION = 1.3, 0.3


class Patches(NamedTuple):
    """All that is needed, beside the coarse density, to render one step.

    Attributes
    ----------
    ids
        ``[n]``: which patch of the `Repository` each one shows.
    cages
        ``[n, vertex, axis]``: where it lies, in coarse cells.
    weights
        ``[n]``: how far it has faded in, from 0 to 1.
    """

    ids: Tensor
    cages: Tensor
    weights: Tensor

    def where(self, chosen: Tensor | slice) -> Patches:
        """Some of the patches."""
        return Patches(*(values[chosen] for values in self))

    def joined(self, others: Patches) -> Patches:
        """These patches and some others."""
        return Patches(*map(torch.cat, zip(self, others, strict=True)))


@dataclass
class _Step:
    leg: Leg | None  # from the step before
    shown: Patches
    born: Patches  # those that the backward pass has yet to anticipate


class Passes:
    """Takes the steps of a series in order, and gives their patches a few steps later."""

    def __init__(
        self, repository: Repository, *, stiffness: float, anticipation: bool, seed: int
    ) -> None:
        self.repository, self.stiffness, self.anticipation = repository, stiffness, anticipation
        self._random = torch.Generator().manual_seed(seed)
        nothing, dimensions = torch.zeros(0, device=repository.device), repository.dimensions
        no_cages = nothing.view(0, (cage.CELLS + 1) ** dimensions, dimensions)
        self._alive = self._none = Patches(nothing.double(), no_cages, nothing)
        self._fading = nothing.bool()
        self.latest: Moment | None = None
        self._waiting: deque[_Step] = deque()
        self._unreviewed = 1.0

    def add(self, moment: Moment, steps: float, *, last: bool) -> list[Patches]:
        """Take the next moment, ``steps`` after the one before. Returns the finished steps."""
        leg = None if self.latest is None else Leg.between(self.latest, moment, steps)
        if leg:
            self._move_on(leg)
            self._unreviewed += max(leg.ticks / REVIEW_TICKS, 1 / REVIEW_STEPS)
        born = self._none
        if self._unreviewed >= 1:
            self._review(moment)
            born, self._unreviewed = self._seed(moment), 0.0
        if leg and not self.anticipation:
            born = born._replace(weights=0 * born.weights)
        self._alive = self._alive.joined(born)
        self._fading = torch.cat([self._fading, self._fading.new_zeros(len(born.ids))])
        self._waiting.append(_Step(leg, self._alive, born if self.anticipation else self._none))
        self.latest = moment
        if not last and len(self._waiting) < LONGEST_FADE + BATCH:
            return []
        self._anticipate()
        return [self._waiting.popleft().shown for _ in range(len(self._waiting) if last else BATCH)]

    def _played(self, patches: Patches, leg: Leg, way: int) -> tuple[Patches, Tensor]:
        """Patches at a leg's other end, and how much of a fade the leg is for each."""
        length, fade = self.repository.length, self.repository.fade
        tracks = patches.ids // length
        # On a long step, a fade would otherwise be a jump.
        steps = (PLAYBACK * leg.ticks / self.repository.pace[tracks.long()]).clamp(max=fade / 3)
        ids = (patches.ids + way * steps).clamp(tracks * length, (tracks + 1) * length - 1)
        cages = leg.carry(patches.cages, self.stiffness, backwards=way < 0)
        return Patches(ids, cages, patches.weights), (steps / fade).clamp(min=1 / LONGEST_FADE)

    def _move_on(self, leg: Leg) -> None:
        if not len(self._alive.ids):
            return
        moved, change = self._played(self._alive, leg, 1)
        length, fade = self.repository.length, self.repository.fade
        self._fading |= moved.ids % length > length - 1 - fade
        weights = (moved.weights + torch.where(self._fading, -change, change)).clamp(max=1)
        kept = (weights > 1e-3) | ~self._fading
        self._alive, self._fading = moved._replace(weights=weights).where(kept), self._fading[kept]

    def _review(self, moment: Moment) -> None:
        """Start to fade out the patches that no longer fit."""
        steady = self._alive.where(~self._fading)
        if not len(steady.ids):
            return
        describe = self.repository.network.describe
        seen = torch.cat([describe(views(moment, part)) for part in steady.cages.split(AT_ONCE)])
        distance = (seen - self.repository.descriptors(steady.ids)).square().sum(1)
        smoke = sample(seeding.smoky(moment.density).float(), steady.cages)[0].amax(1)
        deformed = cage.deformation(steady.cages) > WORST_DEFORMATION
        self._fading[~self._fading] = (distance > WORST_MATCH) | deformed | (smoke == 0)

    def _seed(self, moment: Moment) -> Patches:
        """New patches where the smoke lacks them: for each, the best of a few nearby cages."""
        weights = torch.where(self._fading, self._alive.weights, 1)
        covered = seeding.coverage(self._alive.cages, weights, moment.density.shape[1:])
        centres = seeding.bare_spots(moment.density, covered)
        count, dimensions = centres.shape
        if not count:
            return self._none
        tries = CANDIDATES[dimensions]
        chance = torch.rand(2, count * tries, dimensions, generator=self._random).to(centres.device)
        jitter = (chance[0] - 0.5) * cage.WIDTH / 4
        cages = seeding.oriented(moment.density, centres.repeat_interleave(tries, 0) + jitter)
        matches = (self.repository.match(views(moment, part)) for part in cages.split(AT_ONCE))
        ids, agreement = map(torch.cat, zip(*matches, strict=True))
        best = agreement.view(count, tries).argmax(1) + tries * torch.arange(count).to(ids.device)
        return Patches(ids[best].double(), cages[best], centres.new_ones(count))

    def _anticipate(self) -> None:
        """The backward pass: fade new patches in before their birth, along the reversed flow."""
        early = self._none
        for step in reversed(self._waiting):
            step.shown = step.shown.joined(early)
            early, step.born = early.joined(step.born), self._none
            if step.leg and len(early.ids):
                early, change = self._played(early, step.leg, -1)
                early = early._replace(weights=early.weights - change)
                early = early.where(early.weights > 1e-3)
