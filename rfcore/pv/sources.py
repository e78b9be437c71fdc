"""From PyVista's series to `Flow`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyvista as pv
from numpy.typing import ArrayLike

from rfcore.errors import InputError
from rfcore.flow import Flow
from rfcore.io.series import image_flow
from rfcore.pv.reader import FlowReader
from rfcore.times import resolve_times, stated_times

Series = Flow | pv.TimeReader | pv.MultiBlock | Sequence[pv.ImageData]


def _read_step(reader: Any, step: int) -> Any:
    active = reader.active_time_value
    reader.set_active_time_point(step)
    try:
        return reader.read()
    finally:
        reader.set_active_time_value(active)


def to_flow(
    source: Series,
    *,
    array: str | Sequence[str] | None = None,
    dt: float | None = None,
    times: ArrayLike | None = None,
) -> Flow:
    """A lazy flow from a time reader or a list of flat ImageData.

    Parameters
    ----------
    source
        A reader keeps its active time. A `Flow` is returned as it is.
    array
        The name of the velocity, or the names of its two components.
    dt, times
        One is required unless the reader has true times, or each image a "TimeValue" field.
    """
    if isinstance(source, Flow):
        if any(option is not None for option in (array, dt, times)):
            raise InputError("A Flow has its array and times already.")
        return source
    if isinstance(source, FlowReader) and times is None:
        times = source.time_values
    if isinstance(source, pv.TimeReader):
        count, own = source.number_time_points, source.time_values
    elif isinstance(source, list | tuple | pv.MultiBlock) and len(source):
        fields = [getattr(image, "field_data", {}) for image in source]
        timed = all("TimeValue" in field for field in fields)
        count, own = len(source), [field["TimeValue"].item() for field in fields if timed]
    else:
        raise InputError(
            f"Expected a time reader or a list of ImageData, one for each step, not {source!r:.60}."
        )
    return image_flow(
        lambda step: (
            _read_step(source, step) if isinstance(source, pv.TimeReader) else source[step]
        ),
        [f"Step {step}" for step in range(max(count, 1))],
        lambda: resolve_times(count, stated_times(own) if times is None else times, dt),
        array,
    )
