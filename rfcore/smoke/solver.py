"""A solver for buoyant smoke in a closed box: a staggered grid, with MacCormack advection.

Lengths are in cells and times in steps. A state is the density, then the velocity on the faces
across x, y and perhaps z, each ``[1, (z,) y, x]``.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from rfcore.smoke.fields import block_mean, cell_centres, extended, neighbours, sample

State = list[Tensor]


def _midway(field: Tensor, axis: int) -> Tensor:
    return torch.lerp(*neighbours(field, axis), 0.5)


def on_faces(field: Tensor, component: int) -> Tensor:
    """A field on the cells, at the faces across an axis."""
    return _midway(extended(field, -1 - component), -1 - component)


def centred(faces: Sequence[Tensor]) -> Tensor:
    """The velocity ``[axis, ...]`` at the centres of the cells."""
    return torch.cat([_midway(face, -1 - component) for component, face in enumerate(faces)])


def divergence(faces: Sequence[Tensor]) -> Tensor:
    """What flows out of each cell."""
    return functools.reduce(torch.add, (face.diff(dim=-1 - k) for k, face in enumerate(faces)))


@functools.lru_cache(maxsize=8)
def _cosines(count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The eigenvectors, as rows, and the eigenvalues of the Laplacian between two walls."""
    angles = torch.arange(count, dtype=torch.float64) * math.pi / count
    vectors = torch.cos(angles[:, None] * (torch.arange(count) + 0.5))
    vectors /= vectors.norm(dim=1, keepdim=True)
    return vectors.float().to(device), (2 * angles.cos() - 2).float().to(device)


def project(faces: Sequence[Tensor]) -> list[Tensor]:
    """The nearest velocity without divergence or flow through the walls, by a direct solve."""
    faces = [face.clone() for face in faces]
    for component, face in enumerate(faces):
        face.select(-1 - component, 0).zero_()
        face.select(-1 - component, -1).zero_()
    pressure = divergence(faces)[0]
    bases = [_cosines(count, pressure.device) for count in pressure.shape]
    eigenvalues = pressure.new_zeros(())
    # Each product moves the first axis to the end, so that a whole round restores their order.
    for vectors, values in bases:
        pressure = torch.tensordot(pressure, vectors, ([0], [1]))
        eigenvalues = eigenvalues[..., None] + values
    eigenvalues.view(-1)[0] = torch.inf
    pressure /= eigenvalues
    for vectors, _ in bases:
        pressure = torch.tensordot(pressure, vectors, ([0], [0]))
    for component, face in enumerate(faces):
        axis = -1 - component
        face.narrow(axis, 1, face.shape[axis] - 2).sub_(pressure.diff(dim=axis))
    return faces


def advect(field: Tensor, motion: Tensor) -> Tensor:
    """A MacCormack step by ``motion[axis, ...]``, of first order where it would overshoot."""
    points, motion = cell_centres(field.shape[1:], field.device), motion.movedim(0, -1)
    origin = points - motion
    forward = sample(field, origin)
    corrected = forward + 0.5 * (field - sample(forward, points + motion))
    bounds = torch.cat([-field, field])
    for axis in range(1, field.ndim):
        bounds = torch.maximum(*neighbours(bounds, axis))
    low, high = sample(bounds, origin - 0.5, "nearest")
    return torch.where((corrected < -low) | (corrected > high), forward, corrected)


def step(state: State, force: Tensor) -> State:
    """The state one step later, under the acceleration ``force[axis, ...]``."""
    density, *faces = state
    velocity = centred(faces)
    moved = [
        advect(face, on_faces(velocity, k)) + on_faces(force[k : k + 1], k)
        for k, face in enumerate(faces)
    ]
    return [advect(density, velocity), *project(moved)]


def coarsened(state: State, factor: int) -> State:
    """The state on a coarser grid. Its velocity is still free of divergence."""
    density, *faces = state
    result = [block_mean(density, factor)]
    for component, face in enumerate(faces):
        across = face.ndim - 1 - component
        shared = face.movedim(across, 0)[::factor].movedim(0, across)
        others = [axis for axis in range(1, face.ndim) if axis != across]
        result.append(block_mean(shared, factor, others) / factor)
    return result
