"""The classes of observers, each as a basis of polynomial vector fields. Needs only numpy."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfcore import defaults
from rfcore.errors import InputError

# A field maps (component, power of x, power of y) to that term's factor.
Field = dict[tuple[int, int, int], int]

_SHIFTS: list[Field] = [{(0, 0, 0): 1}, {(1, 0, 0): 1}]
_TURN: Field = {(0, 0, 1): -1, (1, 1, 0): 1}
_GROWTH: Field = {(0, 1, 0): 1, (1, 0, 1): 1}


def _overlap(first: Field, second: Field) -> float:
    """How much of ``first`` there is in ``second``."""
    shared = sum(factor * second.get(term, 0) for term, factor in first.items())
    return shared / sum(factor**2 for factor in first.values())


@dataclass(frozen=True)
class Basis:
    """An observer is u = Σ q_i B_i(x - x0), and its time derivative u_t = Σ p_i B_i(x - x0).

    Its coefficients are all q followed by all p. The first two fields are always the unit
    vectors, so each half starts with w or a.
    """

    invariance: str = defaults.INVARIANCES[0]
    order: int = defaults.ORDER

    def __post_init__(self) -> None:
        if self.invariance not in defaults.INVARIANCES:
            known = list(defaults.INVARIANCES)
            raise InputError(f"Unknown invariance {self.invariance!r}. Use one of {known}.")
        if self.order not in range(1, defaults.MAX_ORDER + 1):
            raise InputError(f"order must be from 1 to {defaults.MAX_ORDER}, not {self.order!r}.")

    @property
    def rigid(self) -> bool:
        """Whether the coefficients are just (ω, α, w, a) in another order."""
        return self.invariance == "objective"

    @cached_property
    def fields(self) -> list[Field]:
        """The B_i."""
        special = {"translation": [], "objective": [_TURN], "similarity": [_TURN, _GROWTH]}
        if self.invariance in special:
            return _SHIFTS + special[self.invariance]
        degrees = range(int(self.order) + 1 if self.invariance == "displacement" else 2)
        return [{(c, d - y, y): 1} for d in degrees for y in range(d + 1) for c in (0, 1)]

    @cached_property
    def degrees(self) -> list[int]:
        """The degree of each field."""
        return [sum(next(iter(field))[1:]) for field in self.fields]

    @cached_property
    def shifts(self) -> list[tuple[int, int, int, int, float]]:
        """Rows (i, j, a, b, f): about the point (x, y), field j holds f x^a y^b times field i."""
        rows = []
        for j, field in enumerate(self.fields):
            for (component, of_x, of_y), factor in field.items():
                for a, b in np.ndindex(of_x + 1, of_y + 1):
                    term = {
                        (component, of_x - a, of_y - b): math.comb(of_x, a) * math.comb(of_y, b)
                    }
                    shares = enumerate(factor * _overlap(other, term) for other in self.fields)
                    rows += [(i, j, a, b, share) for i, share in shares if share and (a or b)]
        return rows

    @cached_property
    def to_rigid(self) -> np.ndarray:
        """The matrix ``[6, coefficient]`` that gives (ω, α, w, a)."""
        parts = [[_overlap(part, field) for field in self.fields] for part in (_TURN, *_SHIFTS)]
        return np.kron(np.eye(2), parts)[[0, 3, 1, 2, 4, 5]].astype(np.float32)

    @cached_property
    def to_gradient(self) -> np.ndarray:
        """The matrix ``[4, coefficient]`` that gives u's x derivative, then its y derivative."""
        terms = [(component, 1 - y, y) for y in (0, 1) for component in (0, 1)]
        rows = [[field.get(term, 0) for field in self.fields] for term in terms]
        return np.kron([1, 0], rows).astype(np.float32)

    def rigid_part(self, coefficients: np.ndarray) -> np.ndarray:
        """(ω, α, w, a) from ``coefficients[..., n]``."""
        flat = coefficients.reshape(-1, coefficients.shape[-1])
        return (flat @ self.to_rigid.T).reshape(*coefficients.shape[:-1], 6)

    def of_rigid(self, parameters: np.ndarray) -> np.ndarray:
        """The coefficients of a `rigid` basis, from (ω, α, w, a)."""
        return parameters[..., self.to_rigid.argmax(0)]

    def units(self, length: float, duration: float) -> np.ndarray:
        """The unit of each coefficient."""
        return np.outer(
            [1 / duration, duration**-2], length ** (1.0 - np.array(self.degrees))
        ).ravel()


RIGID = Basis()
