"""The settings of a training run."""

from __future__ import annotations

from dataclasses import dataclass

from rfcore.errors import InputError


@dataclass(frozen=True)
class Recipe:
    """All that decides the weights. A round makes new examples, then takes as many steps."""

    seed: int = 0
    rounds: int = 280
    round_size: int = 128
    simulations: int = 140

    def __post_init__(self) -> None:
        if self.seed < 0 or min(self.rounds, self.round_size, self.simulations) < 1:
            raise InputError("Training needs a seed of at least 0, and counts of at least 1.")
