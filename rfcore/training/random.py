"""Random draws that the generators of training data share."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor


class Dice:
    """A seeded source of numbers and noise."""

    def __init__(self, *seed: int) -> None:
        self.numpy = np.random.default_rng(seed)
        self.torch = torch.Generator().manual_seed(self.integer(2**62))

    def chance(self, probability: float) -> bool:
        """True with the given probability."""
        return bool(self.numpy.random() < probability)

    def integer(self, count: int) -> int:
        """One of 0 to ``count - 1``."""
        return int(self.numpy.integers(count))

    def between(self, low: float, high: float) -> float:
        """Uniform in a range."""
        return float(self.numpy.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def sign(self) -> int:
        """1 or -1."""
        return 2 * self.integer(2) - 1

    def direction(self) -> complex:
        """A unit vector."""
        angle = self.between(0, 2 * math.pi)
        return complex(math.cos(angle), math.sin(angle))

    def normal(self, *shape: int) -> Tensor:
        """Standard normal noise."""
        return torch.randn(shape, generator=self.torch)

    def uniform(self, *shape: int) -> Tensor:
        """Noise between 0 and 1."""
        return torch.rand(shape, generator=self.torch)
