"""The benchmark of Kim & Günther: damaged unsteady patches with their true frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rfcore.defaults import PATCHES
from rfcore.errors import InputError
from rfcore.frames.patch.domain import FRAME_RANGE, SIDE, STEPS
from rfcore.mixture.gaussians import Gaussians
from rfcore.mixture.model import unsteady_patches
from rfcore.training.damage import resample
from rfcore.training.random import Dice

FORMAT_VERSION = 1
MAX_PATCHES = 500_000
# This many patches at a time stay in the processor's cache.
CHUNK = 100


@dataclass(frozen=True)
class Dataset:
    """Patches in the unit cube. The last tenth is the test split."""

    velocity: Tensor  # [patch, step, y, x, 2]
    frame: Tensor  # [patch, 6]
    primitives: Tensor  # [patch, m, 8]
    noise: Tensor  # [patch], the noise's largest size

    @property
    def splits(self) -> dict[str, slice]:
        """The ranges of "train" and "test"."""
        cut = len(self.frame) - len(self.frame) // 10
        return {"train": slice(0, cut), "test": slice(cut, len(self.frame))}

    def write(self, path: Path) -> None:
        """Save as a plain .npz archive."""
        arrays = {
            f"{split}_{name}": getattr(self, name)[part].numpy()
            for split, part in self.splits.items()
            for name in ("velocity", "frame", "primitives", "noise")
        }
        with path.open("wb") as file:
            np.savez(file, rfcore_format=FORMAT_VERSION, **arrays)


def make_dataset(
    gaussians: Gaussians, noise: Sequence[float] = (0.01,), count: int = PATCHES, seed: int = 0
) -> Dataset:
    """Draw mixtures and frames, add uniform noise, and resample to half the resolution and back.

    ``noise`` is one level, or the lowest and highest of levels that vary from patch to patch.
    """
    if len(noise) not in (1, 2) or not 0 <= noise[0] <= noise[-1] <= 1:
        raise InputError(f"noise must be one level, or two rising ones, from 0 to 1: not {noise}.")
    if not 20 <= count <= MAX_PATCHES or seed < 0:
        raise InputError(
            f"A data set needs 20 to {MAX_PATCHES:,} patches and a seed of at least 0."
        )
    dice = Dice(seed)
    primitives = torch.from_numpy(gaussians.sample(dice.numpy, count))
    frames = (2 * dice.uniform(count, 6) - 1) * torch.tensor(FRAME_RANGE)
    levels = noise[0] + (noise[-1] - noise[0]) * dice.uniform(count)
    velocity = torch.empty(count, STEPS, SIDE, SIDE, 2)
    # Resampling is linear and alike for all patches, so along each axis it is one small matrix.
    identity = torch.eye(SIDE)[:, None, :, None].expand(-1, 1, -1, SIDE)
    along_y = resample(identity, 0.5)[:, 0, :, 0].T.contiguous()
    along_x = torch.kron(along_y, torch.eye(2)).T
    for first in range(0, count, CHUNK):
        chunk = slice(first, first + CHUNK)
        clean = unsteady_patches(primitives[chunk], frames[chunk]).movedim(2, -1)
        size = levels[chunk].view(-1, 1, 1, 1, 1)
        noisy = torch.addcmul(clean - size, dice.uniform(*clean.shape), 2 * size)
        velocity[chunk] = (along_y @ (noisy.flatten(3) @ along_x)).view(clean.shape)
    return Dataset(velocity, frames, primitives, levels)
