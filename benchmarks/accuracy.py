"""Both methods on simulated flows that neither trained the network nor chose its weights.

python benchmarks/accuracy.py [--clips N] [--weights FILE]
"""

from __future__ import annotations

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy import optimize, spatial
from torch import Tensor
from tqdm import trange

import rfcore
from rfcore.frames.derivatives import Derivatives
from rfcore.frames.least_squares import WindowSums
from rfcore.frames.windows import Tile
from rfcore.training.damage import resample
from rfcore.training.labels import Labels, exact_derivatives, label_cores
from rfcore.training.random import Dice
from rfcore.training.trainer import simulate

SIZE, MARGIN = 128, 8
OFFSETS = [float(step) for step in range(-6, 7)]
DAMAGES = ("clean", "1% uniform", "5% uniform", "10% uniform", "3% Gaussian", "outliers")


def damaged(velocity: Tensor, kind: str, dice: Dice, top: float) -> Tensor:
    """Noise as a share of the top speed. Uniform noise is then resampled to half and back."""
    if kind == "clean":
        return velocity
    uniform = 2 * dice.uniform(*velocity.shape) - 1
    if kind == "outliers":
        spurious = dice.uniform(len(velocity), 1, SIZE, SIZE) < 0.02
        noisy = velocity + 0.01 * top * dice.normal(*velocity.shape)
        return torch.where(spurious, top * uniform, noisy)
    size = float(kind.split("%")[0]) / 100 * top
    if kind.endswith("uniform"):
        return resample(velocity + size * uniform, 0.5)
    return velocity + size * dice.normal(*velocity.shape)


def inside(points: np.ndarray) -> np.ndarray:
    """Which points are clear of the border, where the labels' windows are cut short."""
    return np.abs(points[:, :2] - (SIZE - 1) / 2).max(1) < SIZE / 2 - MARGIN


def count_cores(found: np.ndarray, labels: Labels) -> dict[str, float]:
    """Match found cores one to one with the labels."""
    true = labels.cores[inside(labels.cores)]
    distance = spatial.distance.cdist(true[:, :2], found)
    near = distance < true[:, 2:]
    rows, columns = optimize.linear_sum_assignment(np.where(near, distance, 1e6))
    rows, columns = rows[near[rows, columns]], columns[near[rows, columns]]
    rest = np.delete(found, columns, 0)
    excused = np.concatenate([labels.doubtful, labels.cores[~inside(labels.cores)]])
    doubtful = (spatial.distance.cdist(rest, excused[:, :2]) < excused[:, 2]).any(1)
    return {
        "true": len(true),
        "hits": len(rows),
        "false": (inside(rest) & ~doubtful).sum(),
        "offset": distance[rows, columns].sum(),
    }


def frame_errors(
    frame: rfcore.Frame, exact: Derivatives, fluid: Tensor, top: float
) -> dict[str, float]:
    """The clean flow's windowed time partial with and without the frame, and the field's error."""
    sums = WindowSums(exact, fluid, (1, 1), Tile.whole(fluid.shape, 7))
    parameters = torch.from_numpy(frame.coefficients).movedim(-1, 0).double()
    observers = {
        "residual": parameters,
        "unsteady": 0 * parameters,
        "floor": sums.solve(torch.tensor(top)),
    }
    errors = {
        name: float(sums.mean_square(p).sqrt()[fluid].mean()) / top for name, p in observers.items()
    }
    error = torch.from_numpy(frame.flow_velocity).movedim(-1, 0) - exact.v
    return {**errors, "field": float(error.norm(dim=0)[fluid].mean()) / top}


def main() -> None:
    """Print a table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=140)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--weights", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        simulations = simulate(Path(folder), (options.seed, 0), 14)
        totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for number in trange(options.clips, disable=None, leave=False):
            dice = Dice(options.seed, 1, number)
            clip = simulations[number % len(simulations)].clip(dice, OFFSETS, SIZE, 1.0)
            exact, fluid = exact_derivatives(clip.velocity[6], clip.rate), ~clip.solid[6]
            labels, top = label_cores(clip, exact, fluid), float(exact.v.norm(dim=0).max())
            for kind in DAMAGES:
                velocity = damaged(clip.velocity, kind, dice, top)
                velocity = velocity.masked_fill(clip.solid[:, None], torch.nan)
                flow = rfcore.Flow(velocity.movedim(1, -1).numpy(), (1, 1), times=OFFSETS)
                for method, weights in (("linear", None), ("cnn", options.weights)):
                    frame = rfcore.reference_frame(flow, 6, method, weights=weights)
                    totals[kind, method].update(frame_errors(frame, exact, fluid, top))
                    totals[kind, method].update(
                        count_cores(rfcore.vortex_cores(frame).position, labels)
                    )

    print("| Damage | Method | Excess residual | Field error | Found | False | Offset |")
    print("|---|---|---|---|---|---|---|")
    for (kind, method), total in totals.items():
        print(
            f"| {kind} | {method} | {(total['residual'] - total['floor']) / total['unsteady']:.3f} "
            f"| {total['field'] / options.clips:.2%} | {total['hits'] / total['true']:.0%} "
            f"| {total['false'] / max(total['hits'] + total['false'], 1):.0%} "
            f"| {total['offset'] / max(total['hits'], 1):.2f} |"
        )
    print(f"\n{total['true']} true cores in {options.clips} clips")


if __name__ == "__main__":
    main()
