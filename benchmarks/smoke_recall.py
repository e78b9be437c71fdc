"""Recall over rank of the smoke descriptors and of unlearned ones, on the test scenes.

python benchmarks/smoke_recall.py FOLDER [--hinge WEIGHTS_2D WEIGHTS_3D]

FOLDER keeps the simulations between runs, and gets smoke-recall.png.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from skimage.feature import hog
from torch import Tensor
from torch.nn import functional

from flows import print_heads, print_row
from rfcore.resources import SMOKE_WEIGHTS
from rfcore.smoke.descriptors import combined, load_descriptors
from rfcore.smoke.pairs import INTERVALS, draw_pairs, paired_run
from rfcore.smoke.training import partner_ranks
from rfcore.training.random import Dice

SCENES, PAIRS = {2: 12, 3: 4}, 10_000
RANKS = np.arange(1, 72)
# The curl's weight beside the density that suits the raw distance best on the validation scenes.
RAW_CURL = 0.4


def histograms(seen: Tensor) -> Tensor:
    """scikit-image's HOG, on the density at the fine run's 32 cells a side."""
    images = functional.interpolate(seen[:, :1], (32, 32), mode="bicubic")[:, 0].numpy()
    return torch.from_numpy(np.stack([hog(image, cells_per_block=(2, 2)) for image in images]))


def learned(path: Path, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """The density's descriptors of both runs, and the combined ones."""
    network = load_descriptors(path, pairs.ndim - 3, torch.device("cpu"))
    density, curl = map(torch.cat, zip(*map(network, pairs.flatten(0, 1).split(500)), strict=True))
    return density.unflatten(0, (2, -1)), combined(density, curl).unflatten(0, (2, -1))


def curves(folder: Path, dimensions: int, interval: int, hinge: Path | None) -> dict[str, Tensor]:
    """The ranks of the true partners, by descriptor."""
    runs = [paired_run(folder, dimensions, "test", k, interval) for k in range(SCENES[dimensions])]
    pairs = draw_pairs(runs, PAIRS, Dice(0))
    described = {"HOG": torch.stack(list(map(histograms, pairs)))} if dimensions == 2 else {}
    described["Raw L2, density"] = pairs[:, :, :1]
    described["Raw L2, density and curl"] = torch.cat(
        [pairs[:, :, :1], RAW_CURL * pairs[:, :, 1:]], 2
    )
    if hinge:
        described["CNN, density and curl, hinge loss"] = learned(hinge, pairs)[1]
    density, both = learned(SMOKE_WEIGHTS[dimensions], pairs)
    described |= {"CNN, density": density, "CNN, density and curl": both}
    return {name: partner_ranks(*values) for name, values in described.items()}


def main() -> None:
    """Print the misses at rank 10, and plot the curves."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hinge", type=Path, nargs=2, default=[None, None])
    options = parser.parse_args()
    figure = Figure((10, 7), layout="constrained")
    colours: dict[str, str] = {}
    misses: dict[str, dict[str, float]] = {}
    panels = figure.subplots(2, 2, sharex=True)
    for column, dimensions in enumerate((2, 3)):
        for row, interval in enumerate(INTERVALS):
            title, axes = f"{dimensions}D, up to {interval} steps apart", panels[row, column]
            found = curves(options.folder, dimensions, interval, options.hinge[column])
            for name, ranks in found.items():
                recall = 100 * (ranks.numpy()[:, None] <= RANKS).mean(0)
                colour = colours.setdefault(name, f"C{len(colours)}")
                axes.plot(RANKS, recall, "-" if "CNN" in name else "--", color=colour, label=name)
                misses.setdefault(title, {})[name] = 100 - recall[9]
            axes.set(title=title, xlabel="Rank" * row, ylabel="Recall (%)" * (column == 0))
            axes.grid(alpha=0.3)
    panels[0, 0].legend()
    figure.savefig(options.folder / "smoke-recall.png", dpi=90)
    print_heads("Misses at rank 10", *misses)
    for name in colours:
        cells = (f"{case[name]:.2f}%" if name in case else "" for case in misses.values())
        print_row(name, *cells)


if __name__ == "__main__":
    main()
