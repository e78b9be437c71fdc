"""What the speed benchmarks share: a flow of any size, and a clock. It needs only numpy."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

import rfcore

SPACING = 30


def lattice_flow(width: int, height: int, steps: int) -> rfcore.Flow:
    """A noisy lattice of vortices that drifts past a masked block. Steps are made when read."""
    x, y = (np.arange(size, dtype=np.float32) * (np.pi / SPACING) for size in (width, height))
    noise = 0.005 * np.random.default_rng(0).standard_normal((height, width + 97, 2), np.float32)

    def load(step: int) -> np.ndarray:
        phase, first = x - step * np.pi / SPACING, 37 * step % 97
        velocity = noise[:, first : first + width].copy()
        velocity[..., 0] += 2 + np.outer(np.cos(y), np.sin(phase))
        velocity[..., 1] -= np.outer(np.sin(y), np.cos(phase))
        velocity[height // 3 : height // 2, width // 10 : width // 7] = np.nan
        return velocity

    return rfcore.Flow.lazy(
        load, rfcore.Grid((height, width), (1, 1), (0, 0)), np.arange(steps) / 2
    )


def in_memory(flow: rfcore.Flow) -> rfcore.Flow:
    """The same flow, with all its steps made."""
    return rfcore.Flow.lazy(list(flow).__getitem__, flow.grid, flow.times)


def fastest(job: Callable[[], object], runs: int = 3) -> float:
    """The seconds of the best run."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def print_row(*cells: object) -> None:
    """A row of a table in Markdown."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heads(*heads: str) -> None:
    """The start of a table in Markdown."""
    print()
    print_row(*heads)
    print("|---" * len(heads) + "|")
