"""From PyVista's series to `Flow`."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import pyvista as pv
from numpy.typing import ArrayLike

from rfcore.errors import InputError
from rfcore.flow import Flow
from rfcore.io import assembly
from rfcore.io.options import ReadOptions
from rfcore.io.recording import Recording
from rfcore.io.series import dataset_recording
from rfcore.pv.reader import FlowReader
from rfcore.times import resolve_times

Series = Flow | pv.TimeReader | pv.MultiBlock | Sequence[pv.DataSet]


def read_step(reader: Any, step: int) -> Any:
    """One step of a time reader, which keeps its active time."""
    active = reader.active_time_value
    reader.set_active_time_point(step)
    try:
        data = reader.read()
        # Readers that have times of their own fill the same dataset again.
        return data if isinstance(reader, pv.PVDReader) else data.copy()
    finally:
        reader.set_active_time_value(active)


def _recording(source: Any, options: ReadOptions) -> Recording:
    if isinstance(source, FlowReader):
        return dataclasses.replace(source.reader.series.recording)
    if isinstance(source, pv.TimeReader):
        count, own = source.number_time_points, source.time_values
    elif isinstance(source, list | tuple | pv.MultiBlock) and len(source):
        fields = [getattr(data, "field_data", {}) for data in source]
        timed = all("TimeValue" in field for field in fields)
        count, own = len(source), [field["TimeValue"].item() for field in fields if timed]
    else:
        raise InputError(
            f"Expected a time reader or a list of datasets, one for each step, not {source!r:.60}."
        )
    return dataset_recording(
        "PyVista",
        lambda step: read_step(source, step) if isinstance(source, pv.TimeReader) else source[step],
        [f"Step {step}" for step in range(max(count, 1))],
        own,
        options,
    )


def to_flow(source: Series, *, times: ArrayLike | None = None, **options: Any) -> Flow:
    """A lazy flow from a time reader or a list of planar datasets.

    Parameters
    ----------
    source
        A reader keeps its active time. A `Flow` is returned as it is.
    times
        These or ``dt`` are required unless the reader has true times, or each dataset a
        "TimeValue" field.
    **options
        Those of `rfcore.read`.
    """
    if isinstance(source, Flow):
        if times is not None or any(value is not None for value in options.values()):
            raise InputError("A Flow has its array and times already.")
        return source
    if isinstance(source, FlowReader) and options:
        source = FlowReader(source.path, **{**source.options, **options})
    settings = ReadOptions(**(source.options if isinstance(source, FlowReader) else options))
    recording = _recording(source, settings)
    if times is not None:
        recording.times, recording.counted = resolve_times(len(recording.names), times, None), False
    return assembly.Series(recording, settings).flow()
