"""A flow from a series of VTK images, wherever they come from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from rfcore.errors import InputError
from rfcore.flow import Flow
from rfcore.io.arrays import choose_arrays
from rfcore.io.images import plane_grid, plane_velocity, require_image


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of the file or step in front of any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def image_flow(
    load: Callable[[int], Any],
    names: Sequence[object],
    times: Callable[[], np.ndarray],
    array: str | Sequence[str] | None,
) -> Flow:
    """A lazy flow. ``times`` is asked once the first image has been found to be a planar flow."""
    with naming(names[0]):
        first = require_image(load(0))
        arrays = choose_arrays(first, array)
        grid = plane_grid(first, arrays.on_cells)

    def velocity(step: int) -> np.ndarray:
        with naming(names[step]):
            image = require_image(load(step)) if step else first
            return plane_velocity(image, choose_arrays(image, arrays.names, arrays.on_cells), grid)

    flow = Flow.lazy(velocity, grid, times())
    flow.require_data()
    return flow
