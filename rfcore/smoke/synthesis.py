"""Fine smoke from coarse smoke: the library's entry point."""

from __future__ import annotations

import io
import os
import tempfile
import weakref
from collections.abc import Iterator

import numpy as np
import torch

from rfcore.errors import InputError
from rfcore.smoke import rendering
from rfcore.smoke.building import open_repository
from rfcore.smoke.cages import STIFFNESS
from rfcore.smoke.moments import Moments
from rfcore.smoke.passes import Passes, Patches
from rfcore.smoke.plausibility import check_step
from rfcore.smoke.repository import Repository
from rfcore.smoke.series import Smoke, refined
from rfcore.smoke.settings import SCALE
from rfcore.times import step_index


class Synthesis:
    """The fine version of coarse smoke. Index it, or iterate, for densities ``[(z,) y, x]``.

    The passes run through the series once, as far as is needed, and leave each step's `Patches` in
    a temporary file. A step is then rendered on its own, whatever was asked for before.

    Parameters
    ----------
    smoke
        The coarse series.
    repository
        A `Repository` or its file. The default is built from the bundled scenes at its first use.
    scale
        The fine cells along each axis of a coarse one, from 1 to 16.
    weights
        The descriptor networks that the repository was built with, if not the bundled ones.
    device
        "auto", "cpu", "cuda" or "cuda:N". An open `Repository` brings its own, and its weights.
    seed
        Another seed gives other detail.
    check
        Refuse smoke that does not move as its velocity, spacing and times say.
    stiffness
        The weight of the cages' shape against their advection.
    anticipation
        Whether new patches fade in before the step that they were matched at, or after it.

    Attributes
    ----------
    grid, times
        Those of the result.
    steps_read
        How many steps the forward pass has taken.
    """

    def __init__(
        self,
        smoke: Smoke,
        repository: Repository | str | os.PathLike[str] | None = None,
        *,
        scale: int = SCALE,
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
        seed: int = 0,
        check: bool = True,
        stiffness: float = STIFFNESS,
        anticipation: bool = True,
    ) -> None:
        if not isinstance(smoke, Smoke):
            raise InputError(f"Expected rfcore.smoke.Smoke, not {type(smoke).__name__}.")
        if not 0 <= stiffness < np.inf or not 0 <= seed < 2**63:
            raise InputError(f"stiffness and seed must be at least 0, not {stiffness} and {seed}.")
        self.smoke, self.scale, self.times = smoke, scale, smoke.times
        self.grid = refined(smoke.grid, scale)
        # Bad data is refused before the default repository is built.
        smoke[0]
        self.repository = open_repository(repository, smoke.dimensions, weights, device)
        self.steps_read, self._check = 0, check
        self._moments = Moments(smoke, self.repository.device)
        self._passes = Passes(
            self.repository, stiffness=stiffness, anticipation=anticipation, seed=int(seed)
        )
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._offsets: list[int] = []

    def __len__(self) -> int:
        return len(self.smoke)

    def is_ready(self, step: int) -> bool:
        """Whether a step's patches are decided."""
        return step < len(self._offsets)

    def advance(self) -> None:
        """Give the next step to the passes."""
        moment, steps = self._moments[self.steps_read]
        if self._check:
            check_step(self.steps_read, self._passes.latest, moment, steps)
        finished = self._passes.add(moment, steps, last=self.steps_read == len(self) - 1)
        self.steps_read += 1
        for patches in finished:
            self._offsets.append(self._spool.seek(0, io.SEEK_END))
            for values in patches:
                np.lib.format.write_array(self._spool, values.cpu().numpy(), allow_pickle=False)

    def patches(self, step: int) -> Patches:
        """The ids, cages and weights of a step's patches."""
        step = step_index(step, len(self))
        while not self.is_ready(step):
            self.advance()
        self._spool.seek(self._offsets[step])
        arrays = [np.lib.format.read_array(self._spool) for _ in Patches._fields]
        return Patches(*map(torch.from_numpy, arrays))

    def render(self, step: int, scale: int | None = None) -> np.ndarray:
        """The fine density of a step, at the synthesis' own scale or at another."""
        scale = self.scale if scale is None else scale
        refined(self.smoke.grid, scale)
        patches = self.patches(step)
        return rendering.render(self.smoke[step].density, patches, self.repository, scale)

    def __getitem__(self, step: int) -> np.ndarray:
        return self.render(step)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.render, range(len(self)))
