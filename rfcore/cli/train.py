"""``rfcore train``."""

from __future__ import annotations

from pathlib import Path

from rfcore.errors import InputError
from rfcore.training import trainer
from rfcore.training.recipe import Recipe


def train(out: Path, device: str, workers: int | None, **recipe: int) -> None:
    """Train, or go on training, and say where the weights are."""
    if workers is not None and workers < 0:
        raise InputError(f"--workers must be at least 0, not {workers}.")
    print(f"The weights are in {trainer.train(out, Recipe(**recipe), device, workers)}")
