"""How long each method and class takes."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from rfcore import defaults
from rfcore.experiments.accuracy import Rows
from rfcore.experiments.setup import Setup
from rfcore.flow import Flow
from rfcore.mixture.dataset import make_dataset
from rfcore.mixture.gaussians import Gaussians
from rfcore.resources import GAUSSIANS

STEPS = 4


def timings(setup: Setup) -> Rows:
    """The best time for one step of the cylinder within a series, and the benchmark's time."""
    source = setup.cylinder
    flow = Flow(np.stack(list(source)), source.grid.spacing, times=source.times)
    jobs: list[tuple[str, dict[str, Any]]] = [
        (method, {"invariance": invariance})
        for method in ("linear", "cnn")
        for invariance in defaults.INVARIANCES
    ]
    jobs += [("patch-cnn", {"stride": stride}) for stride in (setup.stride, 4 * setup.stride)]
    seconds = {}
    for method, options in jobs:
        estimator, times = setup.estimator(flow, method, **options), []
        for step in range(len(flow))[len(flow) // 2 :][:STEPS]:
            start = time.perf_counter()
            estimator.frame(step)
            times.append(time.perf_counter() - start)
        seconds[", ".join([method, *(f"{name}={value}" for name, value in options.items())])] = min(
            times
        )
    start = time.perf_counter()
    make_dataset(Gaussians.read(GAUSSIANS), count=setup.patches)
    seconds[f"data set of {setup.patches:,} patches"] = time.perf_counter() - start
    linear = next(iter(seconds.values()))
    for job, taken in seconds.items():
        yield {"job": job, "milliseconds": 1e3 * taken, "times linear": taken / linear}
