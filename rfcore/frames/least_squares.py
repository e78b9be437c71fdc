"""The observer who sees the flow in a window as steadily as possible.

An observer u, whose time derivative is u_t, sees the time partial r = v_t + J u - (∇u) v - u_t. It
is linear in the coefficients of u and u_t in a `Basis`, and we minimise the sum of |r|² over a
window about each point (Günther, Gross & Theisel 2017).

All windows of a tile use polynomials about the tile's middle, so that they can share their sums.
The normal equations are solved by elimination, with an image in the place of each number: first
u_t, then u. The solutions are then moved to each window's own centre.
"""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from rfcore.frames.basis import RIGID, Basis, Field
from rfcore.frames.derivatives import Derivatives, Spacing
from rfcore.frames.windows import Windows, tiles

# Rows and columns of a tile, by the basis's degree. Small tiles keep the sums in cache, and keep
# the powers of the coordinates from drowning their differences.
TILE_SIDES = ((96, 320), (96, 320), (80, 128), (48, 48), (24, 24))
# Damping that only acts where the system is singular: a share of the window's squared gradient,
# and a gradient per cell, as a share of the top speed, that is lost in single precision.
RELATIVE_DAMPING = 1e-8
NEGLIGIBLE_GRADIENT = 1e-6

Polynomial = dict[tuple[int, int], int]
Monomials = Callable[[int, int], Tensor]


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


def _total(terms: Sequence[tuple[float, Tensor, Tensor]]) -> Tensor:
    """The sum of the products of a number and two tensors."""
    (factor, first, second), *rest = terms
    total = (first if factor == 1 else factor * first) * second
    for factor, first, second in rest:
        total.addcmul_(first, second, value=factor)
    return total


def _evaluate(polynomial: Polynomial, monomial: Monomials) -> Tensor:
    terms = [monomial(*p) if f == 1 else f * monomial(*p) for p, f in polynomial.items()]
    return functools.reduce(torch.add, terms)


def _column(field: Field, flow: Derivatives, monomial: Monomials) -> Tensor:
    """J B - (∇B) v, with the components first."""
    column = _total([(f, monomial(a, b), flow[1 + c]) for (c, a, b), f in field.items()])
    for (c, a, b), f in field.items():
        if a:
            column[c].addcmul_(monomial(a - 1, b), flow.v[0], value=-f * a)
        if b:
            column[c].addcmul_(monomial(a, b - 1), flow.v[1], value=-f * b)
    return column


class WindowSums:
    """The normal equations of each window, in double precision, with u_t eliminated.

    Only points at which ``valid[..., y, x]`` is 1 count; the derivatives must be finite everywhere.
    """

    def __init__(
        self,
        flow: Derivatives,
        valid: Tensor,
        spacing: Spacing,
        windows: Windows,
        basis: Basis = RIGID,
    ) -> None:
        self.basis, fields, valid = basis, basis.fields, valid.double()
        height, width = valid.shape[-2:]
        dy = valid.new_ones(height, 1) * spacing[1]
        x = (torch.arange(width).to(valid) - width / 2) * spacing[0]
        y = dy.cumsum(0) - (dy + dy.sum()) / 2
        monomial = functools.cache(lambda a, b: x**a * y**b)
        self._at_centre: Monomials = lambda a, b: windows.centres(monomial(a, b))
        flow = Derivatives(*(part.movedim(-3, 0) * valid for part in flow))
        columns = torch.stack([*(_column(B, flow, monomial) for B in fields), flow.v_t], 1)

        # Row i starts at the diagonal, and ends with the product with v_t.
        self._rows = [
            windows.sum(_total([(1, part[i], part[i:]) for part in columns]))
            for i in range(len(fields) + 1)
        ]
        self._squared_gradient = (self._rows[0][0] + self._rows[1][0]).clamp_min(0)
        self._products = _products(basis)
        moment = functools.cache(lambda a, b: windows.sum(valid * monomial(a, b)))
        self._count = moment(0, 0).clamp_min(1)
        overlaps = {pair: _evaluate(product, moment) for pair, product in self._products.items()}
        couplings = [
            windows.sum(_total([(f, monomial(a, b), columns[c]) for (c, a, b), f in field.items()]))
            for field in fields
        ]
        self._eliminate(overlaps, couplings, dy.abs().min().clamp_max(abs(spacing[0])))

    def _eliminate(
        self, overlaps: dict[tuple[int, int], Tensor], couplings: list[Tensor], cell: Tensor
    ) -> None:
        """Take u_t out. ``overlaps`` holds the sums of B_i·B_j that are not zero throughout."""
        self._variance: dict[tuple[int, int], Tensor] = {}
        self._pivots, self._shares, self._change = [], {}, []
        for p, degree in enumerate(self.basis.degrees):
            if p == 2:
                # With the constants gone, what remains measures how u varies over the window.
                self._variance = {
                    pair: o / self._count for pair, o in overlaps.items() if pair[0] > 1
                }
            pivot = overlaps[p, p].maximum(1e-3 * cell ** (2 * degree) * self._count)
            later = [i for i in range(p + 1, len(couplings)) if (p, i) in overlaps]
            self._shares[p] = {i: overlaps[p, i] / pivot for i in later}
            for i, j in itertools.combinations_with_replacement(later, 2):
                before = overlaps.get((i, j), pivot.new_zeros(()))
                overlaps[i, j] = torch.addcmul(before, self._shares[p][i], overlaps[p, j], value=-1)
            for i, share in self._shares[p].items():
                couplings[i].addcmul_(share, couplings[p], value=-1)
            self._pivots.append(pivot)
            self._change.append(couplings[p] / pivot)
        for i, row in enumerate(self._rows):
            for change, coupling in zip(self._change, couplings, strict=True):
                row.addcmul_(change[i], coupling[i:], value=-1)

    def _shift(self, coefficients: Sequence[Tensor], way: int) -> list[Tensor]:
        """Re-expand about each window's centre or, with ``way`` -1, about the tile's middle."""
        moved = list(coefficients)
        for i, j, a, b, factor in self.basis.shifts:
            value = factor * way ** (a + b)
            moved[i] = torch.addcmul(moved[i], self._at_centre(a, b), coefficients[j], value=value)
        return moved

    def _damped_row(
        self, i: int, hold_shape: Tensor, hold_drift: Tensor, prior: Tensor | None
    ) -> Tensor:
        row = self._rows[i].clone()
        for j in range(i, len(self._pivots)):
            if (i, j) in self._products:
                row[j - i].addcmul_(hold_drift, _evaluate(self._products[i, j], self._at_centre))
            if (i, j) in self._variance:
                row[j - i].addcmul_(hold_shape, self._variance[i, j])
        if prior is not None:
            for (c, a, b), f in self.basis.fields[i].items():
                row[-1].addcmul_(hold_drift * self._at_centre(a, b), prior[..., c, :, :], value=-f)
        return row

    def solve(
        self, top_speed: Tensor, prior: Tensor | None = None, damping: Tensor | None = None
    ) -> Tensor:
        """The best coefficients ``[..., coefficient, y, x]``.

        ``damping[..., 2, y, x]`` pulls u's variation over the window towards 0, and w towards
        ``prior``, with strengths given as shares of the window's squared gradient.
        """
        floor = (NEGLIGIBLE_GRADIENT * top_speed) ** 2 + 1e-60
        least = torch.add(floor * self._count, self._squared_gradient, alpha=RELATIVE_DAMPING)
        hold_shape = hold_drift = least
        if damping is not None:
            hold_shape, hold_drift = least + damping.movedim(-3, 0) * self._squared_gradient
        least = least / self._count

        rows: list[Tensor] = []
        shares: list[Tensor] = []
        for i, size in enumerate(self._pivots):
            row = self._damped_row(i, hold_shape, hold_drift, prior)
            for p in range(i):
                row.addcmul_(shares[p][i - p - 1], rows[p][i - p :], value=-1)
            rows.append(row)
            # Rounding may not push a pivot below its damping.
            shares.append(row[1:] / row[0].maximum(least * size))
        observer = torch.ones_like(least)[None]
        for share in reversed(shares):
            observer = torch.cat([-(share * observer).sum(0, keepdim=True), observer])

        change = [(row * observer).sum(0) for row in self._change]
        for p in reversed(range(len(change))):
            for i, share in self._shares[p].items():
                change[p] = torch.addcmul(change[p], share, change[i], value=-1)
        return torch.stack(self._shift(observer.unbind()[:-1], 1) + self._shift(change, 1), -3)

    def mean_square(self, coefficients: Tensor) -> Tensor:
        """The mean of |r|² over each window, for the observer given at its centre."""
        steady, change = (self._shift(half.unbind(-3), -1) for half in coefficients.chunk(2, -3))
        observer = torch.stack([*steady, torch.ones_like(steady[0])])
        terms = [
            observer[i] * (2 * (row * observer[i:]).sum(0) - row[0] * observer[i])
            for i, row in enumerate(self._rows)
        ]
        for p, pivot in enumerate(self._pivots):
            miss = change[p] - (self._change[p] * observer).sum(0)
            terms.append(
                pivot * sum((s * change[i] for i, s in self._shares[p].items()), miss) ** 2
            )
        return (torch.stack(terms).sum(0) / self._count).clamp_min(0)


def fit_observers(
    flow: Derivatives,
    valid: Tensor,
    spacing: Spacing,
    radius: int,
    basis: Basis = RIGID,
    guidance: Sequence[Tensor] = (),
) -> Tensor:
    """Coefficients ``[coefficient, y, x]`` of one field; ``guidance`` is a prior and a damping."""
    top_speed = flow.v.abs().max().double()
    coefficients = flow.v.new_empty(2 * len(basis.fields), *valid.shape)
    dy = valid.new_ones(len(valid), 1, dtype=torch.float64) * spacing[1]
    for tile in tiles(valid.shape, radius, TILE_SIDES[basis.degrees[-1]]):
        piece = Derivatives(*(part[:, *tile.with_halo] for part in flow))
        sums = WindowSums(
            piece, valid[tile.with_halo], (spacing[0], dy[tile.with_halo[0]]), tile, basis
        )
        solution = sums.solve(top_speed, *(part[:, *tile.region] for part in guidance))
        coefficients[:, *tile.region] = solution
    return coefficients
