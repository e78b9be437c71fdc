"""The bundled scenes as series."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from rfcore.devices import choose_device
from rfcore.errors import InputError
from rfcore.smoke import solver
from rfcore.smoke.scenes import SHAPES, Scene
from rfcore.smoke.series import Smoke, array_grid, refined
from rfcore.smoke.settings import FACTOR

STEP = 0.04


def scene_series(scene: Scene, steps: int, *, fine: bool) -> Smoke:
    """A run that is computed as its steps are asked for, and starts again to go back."""
    states: Iterator[tuple[int, solver.State]] = iter(())
    latest: tuple[int, solver.State] = steps, []
    grid = array_grid(scene.shape, 1 / scene.shape[-1], None)
    grid = refined(grid, FACTOR) if fine else grid

    def load(step: int) -> tuple[np.ndarray, np.ndarray]:
        nonlocal states, latest
        if step < latest[0]:
            states = enumerate(scene.run(steps, fine=fine))
        while latest[0] != step:
            latest = next(states)
        density, *faces = latest[1]
        velocity = solver.centred(faces).movedim(0, -1) * (grid.spacing[0] / STEP)
        return density[0].cpu().numpy(), velocity.cpu().numpy()

    return Smoke.lazy(load, grid, STEP * np.arange(steps))


def coarse_series(scene: Scene, steps: int) -> Smoke:
    """The coarse run, in memory."""
    run = scene_series(scene, steps, fine=False)
    density, velocity = map(np.stack, zip(*run, strict=True))
    return Smoke(density, velocity, run.grid.spacing, times=run.times)


def simulate(
    shape: Sequence[int] = SHAPES[2],
    steps: int = 80,
    *,
    seed: int = 0,
    fine: bool = False,
    device: str = "auto",
) -> Smoke:
    """Buoyant smoke in a closed box, from a random scene that no network or repository has seen.

    Parameters
    ----------
    shape
        The coarse grid: (ny, nx) or (nz, ny, nx). y is up.
    fine
        Simulate the same scene with four times as many cells along each axis.
    """
    if len(shape) not in SHAPES or steps < 1 or seed < 0:
        raise InputError(
            "A simulation needs 2 or 3 axes, at least 1 step and a seed of at least 0."
        )
    refined(array_grid(shape, 1, None), FACTOR)
    scene = Scene(shape, "test", seed, device=choose_device(device))
    return scene_series(scene, steps, fine=True) if fine else coarse_series(scene, steps)
