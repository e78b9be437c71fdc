"""How time and memory grow with points, steps, vortices and threads, and how near the limits are.

python benchmarks/scale.py [growth] [threads] [tracking] [limits]
"""

from __future__ import annotations

import multiprocessing
import resource
import sys
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

import rfcore
from flows import fastest, in_memory, lattice_flow, print_heads, print_row
from rfcore.frames.estimation import FrameEstimator
from rfcore.vortices.results import ANGLES, SCALARS

METHODS = ("cnn", "linear")
# The width, height and steps of a series, and how many of its middle steps are timed.
SERIES = (
    (640, 80, 30, 6),
    (640, 80, 300, 270),
    (6400, 80, 30, 4),
    (640, 800, 30, 4),
    (6400, 800, 30, 2),
    (4096, 4096, 30, 2),
)


def _in_its_own_process(method: str, series: tuple[int, int, int, int]) -> tuple[float, float]:
    """The seconds of a step with its cores, and the peak bytes of the whole process."""
    torch.set_num_threads(1)
    *size, count = series
    estimator = FrameEstimator(lattice_flow(*size), method, device="cpu")
    # The first batch also prepares the steps around it.
    first, batch = (size[2] - count) // 2, estimator.plan.batch
    for frame in estimator.frames(range(first - batch, first + count)):
        rfcore.vortex_cores(frame)
        if frame.step == first - 1:
            start = time.perf_counter()
    seconds = (time.perf_counter() - start) / count
    return seconds, 1024.0 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def growth() -> None:
    """Ten times the usual size in each direction."""
    print_heads("Method", "Grid", "Steps", "ns a point", "As a ratio", "Peak memory, GB")
    for method in METHODS:
        costs = []
        for series in SERIES:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, memory = pool.submit(_in_its_own_process, method, series).result()
            width, height, steps, _ = series
            costs.append(seconds / (width * height))
            figures = f"{costs[-1] * 1e9:.0f}", f"{costs[-1] / costs[0]:.2f}", f"{memory / 1e9:.2f}"
            print_row(method, f"{width} x {height}", steps, *figures)


def _series(flow: rfcore.Flow, job: str) -> None:
    frames = rfcore.reference_frames(flow, job.removesuffix(", cores"), device="cpu")
    deque(map(rfcore.vortex_cores if job.endswith("cores") else id, frames), 0)


def threads() -> None:
    """Two threads against one, over a series."""
    jobs = ("cnn", "cnn, cores", "linear")
    print_heads("Grid", *jobs)
    for width, height, steps in ((128, 128, 96), (640, 80, 48), (1024, 1024, 4)):
        flow, ratios = in_memory(lattice_flow(width, height, steps)), []
        for job in jobs:
            seconds = {1: np.inf, 2: np.inf}
            for count in (1, 2) * 3:
                torch.set_num_threads(count)
                took = fastest(lambda: _series(flow, job), 1)  # noqa: B023
                seconds[count] = min(seconds[count], took)
            ratios.append(f"{seconds[1] / seconds[2]:.2f}")
        print_row(f"{width} x {height}", *ratios)


def _crowd(count: int, steps: int) -> list[rfcore.Cores]:
    """The cores of drifting vortices, of which each step misses one in fifty."""
    rng, side = np.random.default_rng(0), round(count**0.5)
    grid = rfcore.Grid((30 * side, 30 * side), (1, 1), (0, 0))
    home = 30 * np.indices((side, side)).reshape(2, -1).T + rng.uniform(10, 20, (side**2, 2))
    sense, series = rng.choice([-1, 1], side**2), []
    for step in range(steps):
        seen = rng.random(side**2) > 0.02
        ones = np.ones(seen.sum())
        rows: dict[str, Any] = dict.fromkeys(SCALARS, ones)
        rows |= {"sense": sense[seen], "circulation": sense[seen] * ones, "radius": 5 * ones}
        rows["position"] = home[seen] + (0.1 * step, 0) + rng.normal(0, 0.3, (len(ones), 2))
        rows |= {
            "drift": np.outer(ones, (0.1, 0)),
            "outline": np.full((len(ones), len(ANGLES)), 5.0),
        }
        series.append(rfcore.Cores(**rows, grid=grid, step=step, time=step))
    return series


def tracking() -> None:
    """Linking, and the summary of the tracks."""
    print_heads("Vortices a step", "Steps", "Tracks", "µs a vortex and step")
    rfcore.link(_crowd(4, 2)).summary()
    for count, steps in ((1024, 25), (10_000, 25), (1024, 250), (10_000, 250)):
        cores, start = _crowd(count, steps), time.perf_counter()
        summary = rfcore.link(cores).summary()
        cost = (time.perf_counter() - start) / (count * steps)
        print_row(count, steps, len(summary), f"{cost * 1e6:.1f}")


class _Traffic(TorchDispatchMode):
    """Counts the bytes that torch's operations read and write."""

    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not func.is_view and "empty" not in func.__name__:
            parts = [*(args[0] if args and isinstance(args[0], list) else args), result]
            for part in (part for part in parts if isinstance(part, torch.Tensor)):
                self.total += min(part.nbytes, part.untyped_storage().nbytes())
        return result


def limits() -> None:
    """A 640 x 80 step against this core's arithmetic, and the bandwidth of its last cache."""
    torch.set_num_threads(1)
    images = torch.randn(4, 64, 40, 160).contiguous(memory_format=torch.channels_last)
    kernel, source, target = torch.randn(64, 64, 3, 3), torch.randn(2**20), torch.randn(2**20)
    convolving = fastest(lambda: functional.conv2d(images, kernel, padding=1), 30)
    rate = 2 * images.numel() * kernel[0].numel() / convolving
    bandwidth = 2 * source.nbytes / fastest(lambda: target.copy_(source), 100)
    print(f"\nThis core does {rate / 1e9:.0f} GFLOP/s, and copies {bandwidth / 1e9:.0f} GB/s.")
    print_heads("Method", "ms", "GFLOP", "Their ms", "MB moved", "Their ms", "Times both")
    flow = in_memory(lattice_flow(640, 80, 48))
    for method in METHODS:

        def job(method: str = method) -> None:
            _series(flow, method)

        with FlopCounterMode(display=False) as counter:
            job()
        with _Traffic() as traffic:
            job()
        seconds, operations, moved = (
            part / len(flow) for part in (fastest(job), counter.get_total_flops(), traffic.total)
        )
        least = operations / rate, moved / bandwidth
        figures = seconds * 1e3, operations / 1e9, least[0] * 1e3, moved / 1e6, least[1] * 1e3
        print_row(method, *(f"{x:.1f}" for x in figures), f"{seconds / sum(least):.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (growth, threads, tracking, limits)}
    for name in sys.argv[1:] or parts:
        parts[name]()
