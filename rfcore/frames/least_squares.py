"""The observer who sees the flow in a window as steadily as possible.

An observer u, whose time derivative is u_t, sees the time partial r = v_t + J u - (∇u) v - u_t. It
is linear in the coefficients of u and u_t in a `Basis`, and we minimise the sum of |r|² over a
window about each point (Günther, Gross & Theisel 2017).

All windows of a tile use polynomials about the tile's middle, so that they can share their sums.
The normal equations are solved by elimination, with an image in the place of each number: first
u_t, then u. The solutions are then moved to each window's own centre.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from rfcore.frames.basis import Field
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.geometry import Geometry
from rfcore.frames.windows import Terms

# Damping that only acts where the system is singular: a share of the window's squared gradient,
# and a gradient per cell, as a share of the top speed, that is lost in single precision.
RELATIVE_DAMPING = 1e-8
NEGLIGIBLE_GRADIENT = 1e-6

Monomials = Callable[[int, int], Tensor]


def _add(total: Tensor, factor: int, powers: tuple[int, int], at: Monomials, image: Tensor) -> None:
    """Add a multiple of a monomial times an image to ``total``."""
    if any(powers):
        total.addcmul_(at(*powers), image, value=factor)
    else:
        total.add_(image, alpha=factor)


def _along(field: Field, vectors: Tensor, at: Monomials) -> Terms:
    """The scalar product of a field with ``vectors``, whose components come first."""
    return [(vectors[c], f * at(a, b) if a or b else None) for (c, a, b), f in field.items()]


def _columns(flow: Derivatives, geometry: Geometry) -> Tensor:
    """J B - (∇B) v for each field B, and then v_t, as ``[component, column, ..., y, x]``."""
    fields, at = geometry.basis.fields, geometry.monomial
    v, v_x, v_y, v_t = (part.movedim(-3, 0) for part in flow)
    if not geometry.full:
        v, v_x, v_y, v_t = (part * geometry.valid for part in (v, v_x, v_y, v_t))
    columns = v.new_empty(2, len(fields) + 1, *v.shape[1:], dtype=torch.float64)
    columns[:, 0], columns[:, 1], columns[:, -1], columns[:, 2:-1] = v_x, v_y, v_t, 0
    for i, field in enumerate(fields[2:], 2):
        for (c, a, b), f in field.items():
            _add(columns[:, i], f, (a, b), at, columns[:, c])
            for power, lower, part in ((a, (a - 1, b), v[0]), (b, (a, b - 1), v[1])):
                if power:
                    _add(columns[c, i], -f * power, lower, at, part)
    return columns


def _applied(row: Tensor, observer: Sequence[Tensor], in_place: bool) -> Tensor:
    """A row times the observer's coefficients, and then 1."""
    total = row[-1] if in_place else row[-1].clone()
    for index, coefficient in enumerate(observer):
        total.addcmul_(row[index], coefficient)
    return total


class WindowSums:
    """The normal equations of each window, in double precision, with u_t eliminated.

    The derivatives must be finite everywhere. Sums that are made to be used ``once`` serve only
    one call of `solve`, and cost less.
    """

    def __init__(self, flow: Derivatives, geometry: Geometry, once: bool = False) -> None:
        self._geometry, self._once = geometry, once
        fields, columns = geometry.basis.fields, _columns(flow, geometry)
        x, y, count, rows = columns[0], columns[1], len(fields), range(len(fields) + (not once))
        # Row i starts at the diagonal, and ends with the product with v_t.
        groups: list[Terms] = [[(x[i:], x[i]), (y[i:], y[i])] for i in rows]
        groups += [_along(field, columns, geometry.monomial) for field in fields]
        sums = geometry.windows.sums(groups)
        del columns, x, y, groups
        # Each coupling is the columns' part along one of the orthogonal fields.
        self._rows, self._couplings = sums[:-count], sums[-count:]
        self._squared_gradient = (self._rows[0][0] + self._rows[1][0]).clamp_min_(0)
        for p, coupling in enumerate(self._couplings):
            coupling.mul_(geometry.scales[p])
            for i, share in geometry.shares[p].items():
                self._couplings[i].addcmul_(share, coupling, value=-1)
            for i, row in enumerate(self._rows):
                row.addcmul_(coupling[i], coupling[i:], value=-1)

    def _shift(self, coefficients: Sequence[Tensor], way: int) -> list[Tensor]:
        """Re-expand about each window's centre or, with ``way`` -1, about the tile's middle."""
        moved, at = list(coefficients), self._geometry.at_centre
        for i, j, a, b, factor in self._geometry.basis.shifts:
            value = factor * way ** (a + b)
            moved[i] = torch.addcmul(moved[i], at(a, b), coefficients[j], value=value)
        return moved

    def _damped_row(
        self, i: int, hold_shape: Tensor, hold_drift: Tensor, pull: Tensor | None
    ) -> Tensor:
        geometry, row = self._geometry, self._rows[i] if self._once else self._rows[i].clone()
        for j in range(i, len(self._couplings)):
            if (i, j) in geometry.products:
                row[j - i].addcmul_(hold_drift, geometry.products[i, j])
            if (i, j) in geometry.variance:
                row[j - i].addcmul_(hold_shape, geometry.variance[i, j])
        if pull is not None:
            for (c, a, b), f in geometry.basis.fields[i].items():
                _add(row[-1], -f, (a, b), geometry.at_centre, pull[c])
        return row

    def solve(
        self, top_speed: Tensor, prior: Tensor | None = None, damping: Tensor | None = None
    ) -> list[Tensor]:
        """The best coefficients, each ``[..., y, x]``.

        ``damping[..., 2, y, x]`` pulls u's variation over the window towards 0, and w towards
        ``prior``, with strengths given as shares of the window's squared gradient.
        """
        geometry, floor = self._geometry, (NEGLIGIBLE_GRADIENT * top_speed) ** 2 + 1e-60
        least = (floor * geometry.count).add_(self._squared_gradient, alpha=RELATIVE_DAMPING)
        hold_shape = hold_drift = least
        if damping is not None:
            strengths = damping.movedim(-3, 0).double()
            hold_shape, hold_drift = torch.addcmul(least, strengths, self._squared_gradient)
        pull = None if prior is None else prior.movedim(-3, 0).double() * hold_drift

        rows: list[Tensor] = []
        shares: list[Tensor] = []
        for i, size in enumerate(geometry.sizes):
            row = self._damped_row(i, hold_shape, hold_drift, pull)
            for p in range(i):
                row.addcmul_(shares[p][i - p - 1], rows[p][i - p :])
            rows.append(row)
            # Rounding may not push a pivot below its damping.
            shares.append(row[1:] / row[0].maximum(least if size is None else least * size).neg_())
        observer: list[Tensor] = []
        for share in reversed(shares):
            observer.insert(0, _applied(share, observer, self._once))

        change = [_applied(coupling, observer, self._once) for coupling in self._couplings]
        for p in reversed(range(len(change))):
            for i, share in geometry.shares[p].items():
                change[p].addcmul_(share, change[i], value=-1)
            change[p].mul_(geometry.scales[p])
        return self._shift(observer, 1) + self._shift(change, 1)

    def mean_gradient(self) -> list[Tensor]:
        """The components of the mean v_x, and then of the mean v_y, over each window."""
        scale = self._geometry.scales[0]
        return [coupling[axis] * scale for axis in (0, 1) for coupling in self._couplings[:2]]

    def mean_square(self, coefficients: Sequence[Tensor]) -> Tensor:
        """The mean of |r|² over each window, for the observer given at its centre."""
        geometry, count = self._geometry, len(self._couplings)
        steady, change = (self._shift(h, -1) for h in (coefficients[:count], coefficients[count:]))
        observer = torch.stack([*steady, torch.ones_like(steady[0])])
        terms = [
            observer[i] * (2 * (row * observer[i:]).sum(0) - row[0] * observer[i])
            for i, row in enumerate(self._rows)
        ]
        for p, coupling in enumerate(self._couplings):
            miss = change[p] / geometry.scales[p] - (coupling * observer).sum(0)
            terms.append(sum((s * change[i] for i, s in geometry.shares[p].items()), miss) ** 2)
        return (torch.stack(terms).sum(0) / geometry.count).clamp_min(0)
