"""The networks that describe a patch, so that a coarse run and a fine one of it lie close."""

from __future__ import annotations

import itertools
import os
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from rfcore.resources import SMOKE_WEIGHTS
from rfcore.smoke import cages as cage
from rfcore.smoke.fields import blur, gradient
from rfcore.smoke.moments import Moment
from rfcore.weights import load_network

# The length of each of the two descriptors, and their shares in the combined one.
LENGTH = 64
SHARES = (0.866, 0.5)
# The samples along each side of a patch.
SIDE = 8
_CHANNELS = {2: (32, 64, 128), 3: (16, 32, 64)}


def kind(dimensions: int) -> str:
    """What the weights are called in their file."""
    return f"smoke-{dimensions}d"


def views(moment: Moment, cages: Tensor) -> Tensor:
    """What the networks see of patches: ``[n, channel, ...]``, the density and then the curl.

    The curl is in the cage's axes. Both are scaled patch by patch, so that units do not matter.
    """
    dimensions = cages.shape[-1]
    fields = cage.cut_out(torch.cat(moment), cages, SIDE).flatten(2)
    density = fields[:, :1] - fields[:, :1].amin(2, keepdim=True)
    density = density / (density.amax(2, keepdim=True) + 1e-3 * fields[:, :1, :1] + 1e-20)
    axes = functional.normalize(cage.affine_part(cages)[1], dim=2)
    shape = [SIDE] * dimensions
    slopes = gradient((axes @ fields[:, 1:]).unflatten(2, shape), dimensions).flatten(3)
    planes = itertools.combinations(range(dimensions), 2)
    curl = torch.stack([slopes[i, :, j] - slopes[j, :, i] for i, j in planes], 1)
    curl = curl / (curl.square().mean((1, 2), keepdim=True).sqrt() + 1e-5)
    return torch.cat([density, curl], 1).unflatten(2, shape)


def _branch(dimensions: int, inputs: int) -> nn.Sequential:
    """Unpadded convolutions down to two cells a side, then a dense layer."""
    convolution = {2: nn.Conv2d, 3: nn.Conv3d}[dimensions]
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise((inputs, *_CHANNELS[dimensions])):
        layers += [convolution(before, after, 3), nn.ReLU()]
        nn.init.kaiming_normal_(layers[-2].get_parameter("weight"), nonlinearity="relu")
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(after * 2**dimensions, LENGTH))


def combined(density: Tensor, curl: Tensor) -> Tensor:
    """One descriptor of unit length from the two."""
    return torch.cat([SHARES[0] * density, SHARES[1] * curl], 1)


class DescriptorNetwork(nn.Module):
    """One Siamese network for the density, and one for the curl."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.density = _branch(dimensions, 1)
        self.curl = _branch(dimensions, dimensions * (dimensions - 1) // 2)

    def forward(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        """The two descriptors of `views`, each of unit length."""
        density, curl = self.density(4 * seen[:, :1] - 1), self.curl(seen[:, 1:])
        return functional.normalize(density.float()), functional.normalize(curl.float())

    def describe(self, seen: Tensor) -> Tensor:
        """The combined descriptors of `views`."""
        return combined(*self(seen))


def edges(seen: Tensor) -> Tensor:
    """The edges and ridges of the density in the middle of `views`, as vectors of unit length.

    Descriptors forgive a small shift. These do not, and so tell which match lies best.
    """
    window = cage.kernel(cage.places(SIDE, seen.ndim - 2, seen.device).T / 1.1)
    sharp = (seen[:, 0] - blur(seen[:, 0], 0.7)).flatten(1) * window
    return functional.normalize(sharp[:, window > 0])


_MAKERS = {2: lambda: DescriptorNetwork(2), 3: lambda: DescriptorNetwork(3)}


def weights_path(dimensions: int, weights: str | os.PathLike[str] | None) -> Path:
    """The given weights, or else the bundled ones."""
    return Path(weights).expanduser() if weights else SMOKE_WEIGHTS[dimensions]


def load_descriptors(path: Path, dimensions: int, device: torch.device) -> DescriptorNetwork:
    """The networks in a file."""
    return load_network(path, kind(dimensions), _MAKERS[dimensions], device)
