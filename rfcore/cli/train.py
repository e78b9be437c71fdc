"""``rfcore train``."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

from rfcore import defaults
from rfcore.errors import InputError
from rfcore.mixture.gaussians import Gaussians
from rfcore.resources import GAUSSIANS
from rfcore.smoke.settings import SmokeRecipe
from rfcore.smoke.training import train_descriptors
from rfcore.training.patch_trainer import train_patches
from rfcore.training.recipe import PatchRecipe, Recipe
from rfcore.training.trainer import train as train_default

# Each method's settings, and its options beside them.
_RECIPES: dict[str, tuple[Any, ...]] = {
    "cnn": (Recipe, "workers"),
    "patch-cnn": (PatchRecipe, "epochs"),
    "smoke": (SmokeRecipe,),
}


def train(out: Path, method: str, device: str, gaussians: Path | None, **options: Any) -> None:
    """Train, or go on training, and say where the weights are."""
    given = {name: value for name, value in options.items() if value is not None}
    kind, *extra = _RECIPES[method]
    allowed = {*extra, *(field.name for field in dataclasses.fields(kind))}
    for name in {*given, *["gaussians"] * bool(gaussians)} - allowed:
        raise InputError(f"--{name.replace('_', '-')} does not apply to --method {method}.")
    if method == "cnn":
        workers = given.pop("workers", None)
        if workers is not None and workers < 0:
            raise InputError(f"--workers must be at least 0, not {workers}.")
        recipe = Recipe(gaussians=Gaussians.read(gaussians) if gaussians else None, **given)
        weights = train_default(out, recipe, device, workers)
    elif method == "smoke":
        weights = train_descriptors(out, SmokeRecipe(**given), device)
    else:
        epochs = given.pop("epochs", defaults.EPOCHS)
        patch_recipe = PatchRecipe(Gaussians.read(gaussians or GAUSSIANS), **given)
        weights = train_patches(out, patch_recipe, epochs, device)
    print(f"The weights are in {weights}")
