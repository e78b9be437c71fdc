"""Cages: small deformable grids that ride the flow, and place a patch in it.

A batch of cages is ``[n, vertex, axis]``, in cells. A place in a cage runs from -1 to 1 along each
of its own axes, which may be mirrored against the world's.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rfcore.smoke.fields import cell_centres, lattice, look_up, look_up_each, sample

CELLS = 3
# The side of a cage at rest, in coarse cells.
WIDTH = 8
# The weight λ of a cage's shape against its advection, for a step of usual length.
STIFFNESS = 0.1


@functools.lru_cache(maxsize=16)
def places(side: int, dimensions: int, device: torch.device | None = None) -> Tensor:
    """An even lattice ``[side ** dimensions, axis]`` from corner to corner. Do not change it."""
    return lattice([torch.linspace(-1, 1, side, device=device)] * dimensions).flatten(0, -2)


@functools.lru_cache(maxsize=8)
def _interpolation(side: int, dimensions: int, device: torch.device) -> Tensor:
    """The matrix from a cage's vertices to its `places`."""
    single = torch.eye((CELLS + 1) ** dimensions, device=device)
    fields = single.view(1, len(single), *[CELLS + 1] * dimensions)
    return look_up(fields, places(side, dimensions, device)[None])[0]


def points_in(cages: Tensor, side: int) -> Tensor:
    """Where the `places` of each cage lie: ``[n, place, axis]``."""
    return (cages.mT @ _interpolation(side, cages.shape[-1], cages.device)).mT


def cut_out(field: Tensor, cages: Tensor, side: int) -> Tensor:
    """A field ``[channel, ...]`` as seen through cages: ``[n, channel, side, ...]``."""
    values = sample(field, points_in(cages, side))
    return values.transpose(0, 1).unflatten(-1, [side] * cages.shape[-1])


def at_rest(centres: Tensor, axes: Tensor) -> Tensor:
    """Undeformed cages, whose own axes are the rows of the orthogonal ``axes[n]``."""
    dimensions = centres.shape[-1]
    rest = places(CELLS + 1, dimensions, centres.device) * WIDTH / 2
    return centres[:, None] + rest @ axes


def affine_part(cages: Tensor) -> tuple[Tensor, Tensor]:
    """The centres and half-axes for which ``centre + place @ axes`` fits each cage best."""
    rest = places(CELLS + 1, cages.shape[-1], cages.device)
    return cages.mean(1), rest.T @ cages / rest[:, 0].square().sum()


class _Stencils(NamedTuple):
    """One row for each corner of each cell, over the vertices."""

    laplacian: Tensor  # a corner, less the centroid of its neighbours along the cell's edges
    offsets: Tensor  # [cell, corner, axis]: what that is at rest


@functools.lru_cache(maxsize=4)
def _stencils(dimensions: int, device: torch.device) -> _Stencils:
    strides = [(CELLS + 1) ** axis for axis in range(dimensions)]
    rows = []
    for cell in itertools.product(range(CELLS), repeat=dimensions):
        for corner in itertools.product((0, 1), repeat=dimensions):
            row = torch.zeros((CELLS + 1) ** dimensions)
            vertex = sum((c + k) * s for c, k, s in zip(cell, corner, strides, strict=True))
            row[vertex] = 1
            for upper, stride in zip(corner, strides, strict=True):
                row[vertex + (-stride if upper else stride)] = -1 / dimensions
            rows.append(row)
    laplacian = torch.stack(rows).to(device)
    rest = at_rest(laplacian.new_zeros(1, dimensions), torch.eye(dimensions, device=device))[0]
    return _Stencils(laplacian, (laplacian @ rest).view(-1, 2**dimensions, dimensions))


def _nearest_orthogonal(matrices: Tensor) -> Tensor:
    """The polar factors of ``[row, column, ...]``, by the iteration of Newton and Schulz."""
    size = matrices.square().sum((0, 1)).sqrt().clamp(min=1e-12)
    turn = matrices * (1.6 / size)
    for _ in range(6):
        gram = (turn[:, None] * turn[None]).sum(2)
        turn = 1.5 * turn - 0.5 * (gram[:, :, None] * turn[None]).sum(1)
    return turn


def _misfit(cages: Tensor) -> Tensor:
    """v - v* as ``[corner of a cell, axis, n]``, with each cell's turn fitted to the cage."""
    laplacian, offsets = _stencils(cages.shape[-1], cages.device)
    actual = torch.tensordot(laplacian, cages.permute(1, 2, 0), 1).unflatten(0, offsets.shape[:2])
    turns = _nearest_orthogonal(torch.einsum("cki,ckjn->ijcn", offsets, actual).contiguous())
    return (actual - torch.einsum("cki,ijcn->ckjn", offsets, turns)).flatten(0, 1)


def deformation(cages: Tensor) -> Tensor:
    """The root of the energy Σ|v - v*|², as a share of that of a cage collapsed to a point."""
    offsets = _stencils(cages.shape[-1], cages.device).offsets
    return _misfit(cages).square().sum((0, 1)).sqrt() / offsets.norm()


def relaxed(advected: Tensor, stiffness: float) -> Tensor:
    """The cages v that minimise λ Σ|v - v*|² + Σ|v - v'|², for the advected ones v'.

    v* is where a corner would lie, seen from its neighbours, if its cell were undeformed. The
    turn of each cell is frozen at v', so that all cages share one linear system.
    """
    laplacian = _stencils(advected.shape[-1], advected.device).laplacian
    system = stiffness * laplacian.T @ laplacian
    system.diagonal().add_(1)
    response = torch.linalg.solve(system, stiffness * laplacian.T)
    return advected - torch.tensordot(response, _misfit(advected), 1).permute(2, 0, 1)


def advected(cages: Tensor, motion: Tensor, stiffness: float) -> Tensor:
    """Cages after a step of ``motion[axis, ...]``, by the midpoint rule, and `relaxed`."""
    midway = cages + sample(motion, cages).movedim(0, -1) / 2
    return relaxed(cages + sample(motion, midway).movedim(0, -1), stiffness)


def kernel(place: Tensor) -> Tensor:
    """A patch's weight at ``place[axis, ...]``: 1 in the middle, and smoothly 0 at radius 1."""
    inside = (1 - place.square().sum(0).sqrt()).mul_(1.5).clamp_(0, 1)
    return inside * inside * (3 - 2 * inside)


class Footprint(NamedTuple):
    """For each cage, a box of the grid's points around it."""

    points: Tensor  # [n, box...]: the flat index of a point, or one past the last if it is outside
    place: Tensor  # [axis, n, box...]: where the point lies in the cage


class AffineFit(NamedTuple):
    """The `affine_part` of cages, and how far each vertex is off it."""

    centres: Tensor
    axes: Tensor
    bends: Tensor

    @classmethod
    def of(cls, cages: Tensor) -> AffineFit:
        """The fit of each cage."""
        centres, axes = affine_part(cages)
        rest = places(CELLS + 1, cages.shape[-1], cages.device)
        return cls(centres, axes, cages - centres[:, None] - rest @ axes)

    def extent(self, *, exact: bool) -> Tensor:
        """How far the `kernel` of each cage reaches from its centre, along any axis."""
        return (self.axes.norm(dim=1) + exact * self.bends.abs().amax(1)).amax(1)


def footprint(cages: Tensor, shape: Sequence[int], *, exact: bool) -> Footprint:
    """The points of a grid that cages cover. Unless ``exact``, the cages count as affine."""
    count, _, dimensions = cages.shape
    centres, axes, bends = fit = AffineFit.of(cages)
    # The ridge keeps a collapsed cage invertible.
    gram = axes @ axes.mT + 1e-3 * torch.eye(dimensions, device=cages.device)
    to_place = torch.linalg.solve(gram, axes)
    reach = min(int(fit.extent(exact=exact).max()) + 1, WIDTH)
    box = cell_centres([2 * reach + 2] * dimensions, cages.device).movedim(-1, 0) - reach
    nearest = centres.floor()
    starts = (to_place @ (nearest - centres)[..., None]).transpose(0, 1)
    place = (to_place.transpose(0, 1).contiguous() @ box.flatten(1).contiguous()).add_(starts)

    index, stride = nearest.new_zeros(count, 1, dtype=torch.long), 1
    total = int(torch.tensor(shape).prod())
    for axis, size in enumerate(shape[::-1]):
        along = nearest[:, axis, None].long() + torch.arange(-reach, reach + 2, device=cages.device)
        along = torch.where((along < 0) | (along >= size), total, along * stride)
        index, stride = (along[:, :, None] + index[:, None]).flatten(1), stride * size
    index.clamp_(max=total)

    if exact:
        blocks = (to_place @ bends.mT).unflatten(-1, [CELLS + 1] * dimensions)
        radius = 1.4 + blocks.flatten(2).norm(dim=1).amax(1, keepdim=True) / 2
        near = ((place.square().sum(0) < radius**2) & (index < total)).flatten().nonzero()[:, 0]
        which, affine = near // index.shape[1], place.flatten(1).index_select(1, near)
        found = affine
        for _ in range(2):
            found = affine - look_up_each(blocks, which, found)
        place.flatten(1).index_copy_(1, near, found)
    return Footprint(index.view(count, *box.shape[1:]), place.view(-1, count, *box.shape[1:]))
