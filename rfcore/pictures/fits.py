"""Figures of a mixture fit."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rfcore.frames.patch.domain import SIDE
from rfcore.grid import Grid
from rfcore.mixture.fitting import Fit
from rfcore.mixture.gaussians import NAMES
from rfcore.pictures.figures import panels


def save_histograms(path: Path, fit: Fit) -> None:
    """Each parameter's histogram, with its Gaussian."""
    figure, gaussians = Figure(figsize=(11, 5), layout="constrained"), fit.gaussians
    for index, axes in enumerate(figure.subplots(2, 4).flat):
        mean, deviation = gaussians.mean[index], max(gaussians.deviation[index], 1e-6)
        x = np.linspace(mean - 3.5 * deviation, mean + 3.5 * deviation, 61)
        axes.hist(fit.primitives[..., index].ravel(), x.tolist(), density=True, color="#9db7d5")
        bell = np.exp(-0.5 * ((x - mean) / deviation) ** 2) / (deviation * np.sqrt(2 * np.pi))
        axes.plot(x, bell, color="#c1121f")
        axes.set(title=f"${NAMES[index]}$ = {mean:.2f} ± {deviation:.2f}", yticks=[])
    figure.savefig(path, dpi=110)


def save_error_maps(path: Path, grid: Grid, fits: Mapping[str, Fit]) -> None:
    """The error of each patch at its centre, for fits to the same patches."""
    titles = [f"{name}: mean error {fit.error.mean():.1%}" for name, fit in fits.items()]
    figure, places = panels(grid, titles)
    top = 100 * max(np.percentile(fit.error, 98) for fit in fits.values())
    for axes, fit in zip(places, fits.values(), strict=True):
        stride = fit.patches.stride
        edges = np.outer([0, stride], fit.error_map.shape[::-1]) + (SIDE - 1 - stride) / 2
        extent = grid.to_coordinates(edges).T.ravel()
        image = axes.imshow(
            100 * fit.error_map, vmin=0, vmax=top, origin="lower", extent=tuple(extent)
        )
    figure.colorbar(image, ax=places, label="% of mean speed")
    figure.savefig(path, dpi=110)
