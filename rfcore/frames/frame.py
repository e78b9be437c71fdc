"""The result of a method for one step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, cast

import numpy as np

from rfcore.frames.basis import Basis
from rfcore.grid import Grid


class _Later(NamedTuple):
    compute: Callable[[], np.ndarray]


def later(compute: Callable[[], np.ndarray]) -> np.ndarray:
    """A stand-in for an array of a `Frame`, which is computed when it is first asked for."""
    return cast(np.ndarray, _Later(compute))


@dataclass(frozen=True, eq=False)
class Frame:
    """At each point, the moving observer who sees the nearby flow as steady.

    All arrays are float32 in the flow's units, and NaN where the flow is masked. Each is made, or
    fetched from the GPU, when it is first used.

    Attributes
    ----------
    parameters
        ``[y, x, 6]``: (ω, α, w_x, w_y, a_x, a_y), the observer's angular velocity, its rate of
        change, the observer's velocity and that velocity's time partial.
    coefficients, basis
        ``[y, x, n]``: the full observer, whose rigid part is ``parameters``, and its `Basis`.
    velocity
        ``[y, x, 2]``: the flow v - w as each observer sees it. The "cnn" method denoises v.
    vorticity
        ``[y, x]``: the curl of v.
    confidence
        ``[y, x]``: the network's belief in the core at each place, or None for other methods.
    uncertainty
        ``[y, x]``: likewise, the distance within which that core lies in two cases out of three.
    """

    parameters: np.ndarray = field(repr=False)
    velocity: np.ndarray = field(repr=False)
    vorticity: np.ndarray = field(repr=False)
    coefficients: np.ndarray = field(repr=False)
    basis: Basis
    grid: Grid
    step: int
    time: float
    confidence: np.ndarray | None = field(default=None, repr=False)
    uncertainty: np.ndarray | None = field(default=None, repr=False)

    def __getattribute__(self, name: str) -> Any:
        value = object.__getattribute__(self, name)
        if isinstance(value, _Later):
            value = value.compute()
            object.__setattr__(self, name, value)
        return value

    def __getstate__(self) -> dict[str, Any]:
        return self.fetch()

    def fetch(self, *names: str) -> dict[str, Any]:
        """Some attributes, or else all. Then the frame holds nothing more on a GPU."""
        return {name: getattr(self, name) for name in names or [f.name for f in fields(self)]}

    def coefficients_at(self, points: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """``coefficients[points]``, without making those of all other points."""
        if self.basis.rigid:
            return self.basis.of_rigid(self.parameters[points])
        return np.asarray(self.coefficients[points])

    @property
    def invariance(self) -> str:
        """The class of the observers."""
        return self.basis.invariance

    @property
    def flow_velocity(self) -> np.ndarray:
        """``[y, x, 2]``: v itself, the flow that the frame was fitted to."""
        velocity = self.velocity.copy("K")
        # One component at a time is fast however the two lie in memory.
        for component in (0, 1):
            velocity[..., component] += self.parameters[..., 2 + component]
        return velocity
