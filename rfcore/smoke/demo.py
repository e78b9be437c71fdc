"""The demo: a coarse plume, its synthesised version, and an animation of both."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rfcore.devices import choose_device
from rfcore.errors import InputError
from rfcore.smoke import files, pictures
from rfcore.smoke.scenes import Scene
from rfcore.smoke.simulation import coarse_series
from rfcore.smoke.synthesis import Synthesis

RESULTS = (*files.RESULTS, "coarse.npz", "smoke.gif", "smoke.png")
# The coarse grid and the steps, by dimension.
SIZES = {2: ((80, 60), 170), 3: ((32, 48, 32), 110)}
MAX_STEPS = 500


def write_demo(
    folder: Path, dimensions: int, steps: int | None, device: str, **options: Any
) -> None:
    """Write the `RESULTS` into a folder. ``options`` are those of `Synthesis`."""
    shape, usual = SIZES[dimensions]
    steps = usual if steps is None else steps
    if not 1 <= steps <= MAX_STEPS:
        raise InputError(f"--steps must be from 1 to {MAX_STEPS}, not {steps}.")
    scene = Scene(shape, "demo", 3, clouds=7, sources=2, device=choose_device(device))
    smoke = coarse_series(scene, steps)
    synthesis = Synthesis(smoke, device=device, **options)
    files.write_series(synthesis, folder)
    density, velocity = map(np.stack, zip(*smoke, strict=True))
    spacing, times = smoke.grid.spacing, smoke.times
    np.savez(
        folder / "coarse.npz", density=density, velocity=velocity, spacing=spacing, times=times
    )

    def sheet(step: int) -> Image.Image:
        both = {"Coarse": density[step], "Synthesised": synthesis[step]}
        return pictures.side_by_side(
            {f"{name}, {' x '.join(map(str, own.shape[::-1]))}": own for name, own in both.items()}
        )

    still = sheet(steps * 3 // 4)
    still.save(folder / "smoke.png")
    pictures.save_animation(folder / "smoke.gif", map(sheet, range(steps)), still)
