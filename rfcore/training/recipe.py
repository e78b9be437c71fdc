"""The settings of a training run."""

from __future__ import annotations

from dataclasses import dataclass

from rfcore.defaults import PATCHES
from rfcore.errors import InputError
from rfcore.mixture.gaussians import Gaussians


@dataclass(frozen=True)
class Recipe:
    """All that decides the default network. A round makes new examples, and takes as many steps."""

    seed: int = 0
    rounds: int = 405
    round_size: int = 128
    simulations: int = 168
    gaussians: Gaussians | None = None

    def __post_init__(self) -> None:
        if self.seed < 0 or min(self.rounds, self.round_size, self.simulations) < 1:
            raise InputError("Training needs a seed of at least 0, and counts of at least 1.")


@dataclass(frozen=True)
class PatchRecipe:
    """All that decides the patch network. The defaults are the paper's, for noise up to 10%."""

    gaussians: Gaussians
    seed: int = 0
    noise: tuple[float, ...] = (0.0, 0.1)
    patches: int = PATCHES
