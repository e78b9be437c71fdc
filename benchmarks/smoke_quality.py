"""Synthesised smoke against the true fine simulation, on the test scenes, with ablations.

python benchmarks/smoke_quality.py FOLDER [--3d]

FOLDER gets a picture of each scene.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

import smoke_measures as measures
from flows import print_heads, print_row
from rfcore.smoke import Patches, Smoke, Synthesis, cages, pictures, seeding, simulate
from rfcore.smoke.building import open_repository
from rfcore.smoke.scenes import SHAPES
from rfcore.smoke.settings import FACTOR

SCENES, STEPS = {2: 8, 3: 3}, 80
SAMPLED = range(10, STEPS, 13)
# The steps whose change is measured: all in 2D, and in 3D a few out of step with the seeding.
CHANGES = {2: range(STEPS - 1), 3: range(3, STEPS - 1, 7)}
# The strength of the noise that gives the least spectrum error on the validation scenes.
NOISE = {2: 0.14, 3: 0.35}
VARIANTS: dict[str, dict[str, Any]] = {
    "rfcore": {},
    "without the cage energy": {"stiffness": 0},
    "with ten times the energy": {"stiffness": 10 * cages.STIFFNESS},
    "without anticipation": {"anticipation": False},
    "without patches": {},
}
Figures = dict[str, float]


class Bare(Synthesis):
    """The rendering alone, which only sharpens the coarse smoke."""

    def patches(self, step: int) -> Patches:
        """None of the patches."""
        return super().patches(0).where(slice(0))


def averaged_series(fine: Smoke) -> Smoke:
    """The fine run on the coarse grid: an input whose true detail is known."""
    density = [measures.averaged(step.density) for step in fine]
    velocity = [
        np.stack([measures.averaged(part) for part in np.moveaxis(step.velocity, -1, 0)], -1)
        for step in fine
    ]
    return Smoke(density, velocity, FACTOR * fine.grid.spacing[0], times=fine.times)


def patch_figures(synthesis: Synthesis) -> Figures:
    """How deformed the cages are, and how much of the smoke lacks patches."""
    bent, bare = [], []
    for step in range(len(synthesis)):
        _, own, weights = synthesis.patches(step)
        density = torch.from_numpy(synthesis.smoke[step].density)
        bent.append(float(cages.deformation(own) @ weights / weights.sum()))
        lacking = seeding.coverage(own, weights, density.shape) < seeding.COVERED
        bare.append(float(density[lacking].sum() / density.sum()))
    return {"Deformation": float(np.mean(bent)), "Bare smoke": float(np.mean(bare))}


def scene_figures(dimensions: int, seed: int, folder: Path) -> dict[tuple[str, str], Figures]:
    """The figures of each input and method. The fine run is held in memory."""
    run = simulate(SHAPES[dimensions], STEPS, seed=seed, fine=True)
    densities, velocities = map(np.stack, zip(*run, strict=True))
    fine = Smoke(densities, velocities, run.grid.spacing, times=run.times)
    inputs = {"Coarse run": simulate(SHAPES[dimensions], STEPS, seed=seed)}
    inputs["Averaged fine run"] = truth = averaged_series(fine)
    spectrum = measures.log_spectrum(list(densities[SAMPLED]))
    steps = CHANGES[dimensions]
    natural = np.array([measures.change(densities[k], densities[k + 1], fine, k) for k in steps])
    repository, table = open_repository(None, dimensions, None, "auto"), {}

    def spectrum_error(frames: list[np.ndarray]) -> float:
        return float(np.abs(measures.log_spectrum(frames) - spectrum).mean())

    for source, smoke in inputs.items():
        smooth = [measures.cubic(smoke[k].density) for k in SAMPLED]
        noise = list(measures.advected_noise(smoke, SAMPLED))
        noisy = [
            (a * (1 + NOISE[dimensions] * b)).clip(0) for a, b in zip(smooth, noise, strict=True)
        ]
        frames = {"Cubic": smooth, "Advected noise": noisy}
        for name in ("Cubic", *VARIANTS):
            shown_at = sorted({*SAMPLED, *steps, *(k + 1 for k in steps)})
            if name == "Cubic":
                made, figures = {k: measures.cubic(smoke[k].density) for k in shown_at}, {}
            else:
                kind = Bare if name == "without patches" else Synthesis
                synthesis = kind(smoke, repository, **VARIANTS[name])
                made = {k: synthesis[k] for k in shown_at}
                figures = {} if kind is Bare else patch_figures(synthesis)
            frames[name] = [made[k] for k in SAMPLED]
            changes = np.array([measures.change(made[k], made[k + 1], smoke, k) for k in steps])
            table[source, name] = figures | {
                "Change": changes.mean() / natural.mean(),
                "Worst scene": changes.mean() / natural.mean(),
                "Worst step": (changes / natural).max(),
            }
        for name, own in frames.items():
            errors = [
                measures.coarse_error(a, smoke[k].density)
                for a, k in zip(own, SAMPLED, strict=True)
            ]
            figures = {"Spectrum error": spectrum_error(own), "Worst coarse error": max(errors)}
            if smoke is truth and name != "Cubic":
                added, real = (np.subtract(x, smooth).ravel() for x in (own, densities[SAMPLED]))
                figures["Correlation"] = np.corrcoef(added, real)[0, 1]
            table[source, name] = figures | table.get((source, name), {})
        if smoke is not truth:
            shown = {name: frames[name][-2] for name in ("Cubic", "Advected noise", "rfcore")}
            shown["Fine simulation"] = densities[SAMPLED[-2]]
            pictures.side_by_side(shown, 440).save(folder / f"smoke-{dimensions}d-{seed}.png")
    return table


def main() -> None:
    """Print the mean of each figure over the scenes, or its largest if it is a worst one."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--3d", action="store_const", const=3, default=2, dest="dimensions")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    found: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(SCENES[options.dimensions]):
        for row, figures in scene_figures(options.dimensions, seed, options.folder).items():
            for name, value in figures.items():
                found[row][name].append(value)
    columns = list(found["Averaged fine run", "rfcore"])
    print_heads("Input", "Method", *columns)
    for row, values in found.items():
        cells = [
            f"{(max if 'Worst' in name else np.mean)(values[name]):.3f}" if name in values else ""
            for name in columns
        ]
        print_row(*row, *cells)


if __name__ == "__main__":
    main()
