"""A recording from a series of VTK datasets, wherever they come from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rfcore.io.meshes import PlaneSampler
from rfcore.io.options import ReadOptions
from rfcore.io.recording import Recording, naming
from rfcore.times import stated_times


def dataset_recording(
    kind: str,
    load: Callable[[int], Any],
    names: Sequence[object],
    times: ArrayLike | None,
    options: ReadOptions,
) -> Recording:
    """Only the first dataset is loaded now. Its units are known if rfcore itself wrote it."""
    with naming(names[0]):
        first = load(0)
        sampler = PlaneSampler(first, options)

    def velocity(step: int) -> np.ndarray:
        return sampler.velocity(load(step) if step else first)

    units = sampler.grid.units
    return Recording(
        kind,
        sampler.grid,
        velocity,
        names,
        sampler.arrays.names,
        times=np.array(times, dtype=float) if times is not None and np.size(times) else None,
        counted=stated_times(times) is None,
        length_unit=units.length,
        velocity_unit=f"{units.length}/{units.time}" if units.length and units.time else "",
        time_unit=units.time,
        epoch=units.epoch,
        calendar=units.calendar,
        notes=sampler.notes,
    )
