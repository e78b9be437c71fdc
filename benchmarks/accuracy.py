"""The default method beside its rivals, without some of its parts, and against its own confidence.

python benchmarks/accuracy.py [--clips N] [--weights FILE]
"""

from __future__ import annotations

import argparse
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import ndimage

import rfcore
from rfcore.experiments.setup import smoothed
from rfcore.frames.cnn import cleaning, evidence
from rfcore.frames.cnn import method as cnn_method
from rfcore.frames.cnn.judging import Judge
from validation import DAMAGES, trials

# A method's frame, if it has one, its velocity field, and its cores.
Answer = tuple[rfcore.Frame | None, np.ndarray, np.ndarray]
ABLATED_DAMAGES = ("10% uniform", "outliers")
LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9, 1.0)


def answer(frame: rfcore.Frame) -> Answer:
    """What a frame gives by default."""
    return frame, frame.flow_velocity, rfcore.vortex_cores(frame).position


def middle_frame(
    flow: rfcore.Flow, method: str = "cnn", reach: int = 99, **options: object
) -> rfcore.Frame:
    """The frame of the middle step, from at most ``reach`` steps on each side."""
    middle = len(flow) // 2
    first = max(middle - reach, 0)
    part = rfcore.Flow.lazy(
        lambda k: flow[first + k], flow.grid, flow.times[first : middle + reach + 1]
    )
    return rfcore.reference_frame(part, middle - first, method, **options)  # type: ignore[arg-type]


def swirl_peaks(field: np.ndarray) -> Answer:
    """Peaks of the swirling strength above a fifth of its top, placed by parabolas."""
    (u_y, v_y), (u_x, v_x) = np.moveaxis(np.gradient(field, axis=(0, 1)), -1, 1)
    swirl = np.sqrt(np.nan_to_num(-((u_x - v_y) ** 2) / 4 - u_y * v_x).clip(0))
    peaks = (swirl == ndimage.maximum_filter(swirl, 9)) & (swirl > 0.2 * swirl.max())
    cells = np.argwhere(peaks[1:-1, 1:-1]) + 1
    shifts = []
    for way in np.eye(2, dtype=int):
        before, top, after = (swirl[*(cells + side * way).T] for side in (-1, 0, 1))
        shifts.append((after - before) / (2 * (2 * top - before - after) + 1e-30))
    return None, field, (cells + np.transpose(shifts))[:, ::-1]


def rivals(flow: rfcore.Flow) -> Iterator[tuple[str, Answer]]:
    """What users would run in place of the default."""
    smooth = smoothed(flow)
    yield "linear", answer(middle_frame(flow, "linear"))
    yield "smoothed linear", answer(middle_frame(smooth, "linear"))
    yield "patch-cnn", answer(middle_frame(flow, "patch-cnn", stride=4))
    yield "swirl peaks", swirl_peaks(smooth[len(flow) // 2])


def ablations(
    flow: rfcore.Flow, frame: rfcore.Frame, weights: Path | None
) -> Iterator[tuple[str, Answer]]:
    """The default, each time without one part. The network is not trained anew."""
    yield "nothing", answer(frame)
    for reach in (4, 1):
        yield (
            f"all but {2 * reach + 1} steps",
            answer(middle_frame(flow, reach=reach, weights=weights)),
        )
    for name, owner, part, stand_in in (
        (
            "following the motion",
            evidence,
            "estimate_motion",
            lambda quarter, *_: 0 * quarter.centre()[:, :2],
        ),
        ("the median test", cleaning, "replace_outliers", lambda velocity: velocity),
        (
            "removing divergence",
            cnn_method,
            "without_noisy_divergence",
            lambda velocity, *_: velocity,
        ),
        ("the judge", Judge, "forward", lambda _, clues: clues.marks),
    ):
        with mock.patch.object(owner, part, stand_in):
            result = answer(middle_frame(flow, weights=weights))
        yield name, result
    with mock.patch.object(
        Judge, "forward", lambda _, clues: clues.marks.select(clues.marks.error < 0)
    ):
        unmarked = dataclasses.replace(middle_frame(flow, weights=weights), confidence=None)
    yield "the core map", answer(unmarked)


def print_table(heads: str, totals: Mapping[tuple[str, str], Counter[str]]) -> None:
    """One row for each damage and method."""
    print(
        f"| {heads} | Excess residual | Field error | Missed | False | Offset |\n"
        + "|---" * 7
        + "|"
    )
    for (damage, method), total in totals.items():
        excess = f"{total['excess'] / total['unsteady']:.3f}".replace("nan", "")
        print(
            f"| {damage} | {method} | {excess} | {total['field'] / total['clips']:.2%} "
            f"| {1 - total['hits'] / total['true']:.0%} | {total['false'] / total['true']:.0%} "
            f"| {total['offset'] / max(total['hits'], 1e-9):.2f} |"
        )
    print()


def print_calibration(cores: np.ndarray) -> None:
    """From rows of weight, confidence, uncertainty, and distance to the true core or NaN."""
    weight, confidence, uncertainty, distance = cores.T
    real, bins = np.isfinite(distance), np.digitize(confidence, LEVELS[1:-1])
    print(
        "| Confidence | Cores | Mean confidence | Real | Within the uncertainty |\n"
        + "|---" * 5
        + "|"
    )
    for index in range(len(LEVELS) - 1):
        share = weight * (bins == index)
        mean, right = (np.average(values, weights=share) for values in (confidence, real))
        covered = np.average(distance < uncertainty, weights=share * real)
        print(
            f"| {LEVELS[index]} to {LEVELS[index + 1]} | {(bins == index).sum()} "
            f"| {mean:.2f} | {right:.2f} | {covered:.2f} |"
        )
    gaps = np.bincount((10 * confidence).astype(int).clip(0, 9), weight * (confidence - real))
    print(f"\nCalibration error over ten bins: {np.abs(gaps).sum() / weight.sum():.3f}")
    print(
        f"Within the uncertainty: {np.average(distance < uncertainty, weights=weight * real):.2f}"
    )


def main() -> None:
    """Print the tables in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=112)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--weights", type=Path)
    options = parser.parse_args()
    compared: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    ablated: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    rated, true = [], 0
    for trial in trials(options.seed, options.clips):
        true += len(trial.labels.cores)
        for damage in DAMAGES:
            flow = trial.flow(damage)
            frame = middle_frame(flow, weights=options.weights)
            for name, result in (*rivals(flow), ("cnn", answer(frame))):
                compared[damage, name].update(trial.score(*result))
            for name, result in (
                ablations(flow, frame, options.weights) if damage in ABLATED_DAMAGES else ()
            ):
                ablated[damage, name].update(trial.score(*result))
            cores = rfcore.vortex_cores(frame, min_confidence=LEVELS[0])
            distance, counted = trial.match(cores.position)
            columns = [
                np.full(len(cores), trial.weight),
                cores.confidence,
                cores.uncertainty,
                distance,
            ]
            rated.append(np.column_stack(columns)[counted])
    print(f"{true} true cores in {options.clips} clips\n")
    print_table("Damage | Method", compared)
    print_table("Damage | Without", ablated)
    print_calibration(np.concatenate(rated))


if __name__ == "__main__":
    main()
