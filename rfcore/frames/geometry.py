"""The part of the least squares that depends only on the windows' shapes, and not on the flow."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict

import torch
from torch import Tensor

from rfcore.frames.basis import RIGID, Basis, Field
from rfcore.frames.derivatives import Spacing
from rfcore.frames.windows import Windows

Polynomial = dict[tuple[int, int], int]


def _product(first: Field, second: Field) -> Polynomial:
    """The scalar product of two fields. It is empty where they share no component."""
    terms: Polynomial = defaultdict(int)
    for ((c, a, b), f), ((k, i, j), g) in itertools.product(first.items(), second.items()):
        if c == k:
            terms[a + i, b + j] += f * g
    return {powers: factor for powers, factor in terms.items() if factor}


@functools.cache
def _products(basis: Basis) -> dict[tuple[int, int], Polynomial]:
    """The products B_i·B_j, with i <= j, that are not zero."""
    pairs = itertools.combinations_with_replacement(enumerate(basis.fields), 2)
    return {(i, j): product for (i, a), (j, b) in pairs if (product := _product(a, b))}


class Geometry:
    """The fields B_i about the middle of an image, made orthogonal within each window.

    Only points at which ``valid[..., y, x]`` is 1 count. All images are in double precision.

    Attributes
    ----------
    count
        The points of each window, or 1 if it has none.
    scales, shares
        Field p, less its parts along earlier ones, has unit size if multiplied by ``scales[p]``.
        A later field i holds ``shares[p][i]`` of that unit field.
    sizes
        The mean square of field p, less those parts.
    products, variance
        For (i, j): B_i·B_j at the window's centre, and their covariance over the window.
    """

    def __init__(
        self, valid: Tensor, spacing: Spacing, windows: Windows, basis: Basis = RIGID
    ) -> None:
        self.valid, self.windows, self.basis = valid, windows, basis
        # Finding out would stall a GPU for longer than it saves.
        self.full = not valid.is_cuda and bool(valid.all())
        valid, (height, width) = valid.double(), valid.shape[-2:]
        dy = valid.new_ones(height, 1) * spacing[1]
        x = (torch.arange(width, device=valid.device).to(valid)[None] - width / 2) * spacing[0]
        y = dy.cumsum(0) - (dy + dy.sum()) / 2
        # A power of one coordinate stays a row or a column.
        monomial = functools.cache(lambda a, b: x**a * y**b if a and b else x**a if a else y**b)
        self.monomial = monomial
        self.at_centre = functools.cache(lambda a, b: windows.centres(monomial(a, b)))

        keys = {pair: tuple(terms.items()) for pair, terms in _products(basis).items()}
        images = {
            key: functools.reduce(torch.add, (f * monomial(*powers) for powers, f in key))
            for key in dict.fromkeys(keys.values())
        }
        sums = windows.sums([[(valid[None], image)] for image in images.values()])
        moments = {key: total[0] for key, total in zip(images, sums, strict=True)}
        self.products = {pair: windows.centres(images[key]) for pair, key in keys.items()}
        cell = dy.abs().min().clamp_max(abs(spacing[0]))
        self._orthogonalise({pair: moments[key] for pair, key in keys.items()}, cell)

    def _orthogonalise(self, overlaps: dict[tuple[int, int], Tensor], cell: Tensor) -> None:
        """``overlaps`` holds the sums of B_i·B_j that are not zero throughout."""
        self.count = count = overlaps[0, 0].clamp_min(1)
        self.variance: dict[tuple[int, int], Tensor] = {}
        self.scales: list[Tensor] = []
        self.sizes: list[Tensor | None] = []
        self.shares: list[dict[int, Tensor]] = []
        for p, degree in enumerate(self.basis.degrees):
            if p == 2:
                # With the constants gone, what remains measures how u varies over the window.
                self.variance = {pair: o / count for pair, o in overlaps.items() if pair[0] > 1}
            pivot = count
            if degree:
                pivot = (1e-3 * cell ** (2 * degree) * count).clamp_min_(overlaps[p, p])
            self.sizes.append(pivot / count if degree else None)
            self.scales.append(self.scales[0] if p == 1 else pivot.rsqrt())
            later = [i for i in range(p + 1, len(self.basis.fields)) if (p, i) in overlaps]
            shares = {i: overlaps[p, i] * self.scales[p] for i in later}
            for i, j in itertools.combinations_with_replacement(later, 2):
                before = overlaps.get((i, j), pivot.new_zeros(()))
                overlaps[i, j] = torch.addcmul(before, shares[i], shares[j], value=-1)
            self.shares.append(shares)
