"""What the command line, ParaView and the library share. It imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass

from rfcore.errors import InputError

# The fine cells along a coarse one: in the repository and the bundled scenes, and in a result.
FACTOR = 4
SCALE, MAX_SCALE = FACTOR, 16
# How many of the bundled scenes a repository is built from, by dimension.
REPOSITORY_SCENES = {2: 32, 3: 7}
# The first is the default.
LOSSES = ("contrastive", "hinge")


@dataclass(frozen=True)
class SmokeRecipe:
    """All that decides the descriptor networks. ``simulations`` of None suits the dimension."""

    dimensions: int = 2
    loss: str = LOSSES[0]
    seed: int = 0
    rounds: int = 30
    round_size: int = 200
    simulations: int | None = None

    def __post_init__(self) -> None:
        counts = (self.rounds, self.round_size, 1 if self.simulations is None else self.simulations)
        if self.seed < 0 or min(counts) < 1:
            raise InputError("Training needs a seed of at least 0, and counts of at least 1.")
