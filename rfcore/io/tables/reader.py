"""A series of tables, or one table with several times, as a `Recording`."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rfcore.errors import InputError
from rfcore.io.numbering import by_number
from rfcore.io.options import ReadOptions
from rfcore.io.recording import Recording, naming
from rfcore.io.regridding import even_step
from rfcore.io.tables.columns import assign_roles
from rfcore.io.tables.files import Table, header_time, read_table
from rfcore.io.tables.layout import read_layout
from rfcore.io.tables.placing import Placer


def _file_time(path: Path, options: ReadOptions) -> float:
    """The time in a file's header or first row, or NaN."""
    with naming(path):
        layout = read_layout(path)
        column = assign_roles(layout, options.names).time if layout.first_row else None
    if column is not None and column < len(layout.first_row):
        return float(layout.first_row[column].replace(",", ".") or "nan")
    time = header_time(layout)
    return np.nan if time is None else time


def _file_times(files: list[Path], first: Table, options: ReadOptions) -> np.ndarray | None:
    if first.roles.dialect == "OpenFOAM raw":
        # OpenFOAM keeps each time in a folder of that name.
        names = [file.resolve().parent.name for file in files]
        timed = all(re.fullmatch(r"\d+(\.\d+)?(e[-+]\d+)?", name) for name in names)
        return np.array(names, dtype=float) if timed else None
    if first.times is None:
        return None
    times = np.array([_file_time(file, options) for file in files])
    if not np.isfinite(times).all() or len(set(times)) < len(times):
        return None
    # Times are often printed with few digits, so the files' numbers tell whether they are even.
    numbers = by_number(files)[1]
    if (
        numbers is None
        or (np.diff(times) < 0).any()
        or not (fit := even_step(times, numbers, 0.55))
    ):
        return times
    even = fit[0] + fit[1] * numbers
    last_digit = 10.0 ** -next(
        (n for n in range(9) if np.allclose(times.round(n), times, 0, 1e-12)), 9
    )
    return even if 1e-9 * fit[1] < np.abs(even - times).max() < last_digit < 1 else times


def _first_table(files: list[Path], options: ReadOptions) -> tuple[Path, Table]:
    for path in files:
        with naming(path):
            table = read_table(path, options)
        if table is not None and len(table.points):
            return path, table
    raise InputError(f"{files[0]}: The table has titles but no rows. It may be truncated.")


def _unit(table: Table, columns: tuple[int, ...]) -> str:
    first, second = (table.roles.columns[k] for k in columns[:2])
    if first.unit.lower() != second.unit.lower() and not table.roles.geographic:
        raise InputError(f"The columns {first.title!r} and {second.title!r} differ in their units.")
    return first.unit


def read_tables(files: list[Path], options: ReadOptions) -> Recording:
    """Only the first file is parsed now."""
    path, first = _first_table(files, options)
    roles = first.roles
    times: np.ndarray | None
    table_of: Callable[[int], Table | None]
    if first.times is not None and np.ptp(first.times) > 0:
        if len(files) > 1:
            raise InputError(f"{path}: The table holds several times. Name it alone.")
        whole, order = first, np.argsort(first.times, kind="stable")
        distinct, starts = np.unique(first.times[order], return_index=True)
        rows, times = np.split(order, starts[1:]), distinct
        names: list[object] = [f"{path} at time {time:g}" for time in distinct]
        first = whole.select(rows[0])

        def table_of(step: int) -> Table | None:
            return whole.select(rows[step])
    else:
        times = _file_times(files, first, options)
        if times is not None:
            files, times = [files[k] for k in np.argsort(times)], np.sort(times)
        names = list(files)

        def table_of(step: int) -> Table | None:
            return first if files[step] == path else read_table(files[step], options)

    with naming(path):
        placer = Placer(first, options)
        units = _unit(first, roles.position), _unit(first, roles.velocity)

    def load(step: int) -> np.ndarray:
        table = table_of(step)
        if table is None or not len(table.points):
            return np.full((*placer.grid.shape, 2), np.nan, np.float32)
        if (_unit(table, table.roles.position), _unit(table, table.roles.velocity)) != units:
            raise InputError(f"The units differ from those of {path}.")
        return placer.field(table)

    time_column = roles.columns[roles.time] if roles.time is not None else None
    recording = Recording(
        roles.dialect,
        placer.grid,
        load,
        names,
        [roles.columns[k].title for k in roles.velocity[:2]],
        times=times,
        length_unit="" if roles.geographic else units[0],
        velocity_unit=units[1],
        time_unit=time_column.unit if time_column else "s" * (roles.dialect == "Dantec"),
        notes=placer.notes,
    )
    if roles.dialect == "OpenFOAM raw":
        recording.length_unit, recording.velocity_unit, recording.time_unit = "m", "m/s", "s"
    # Whole numbers without a unit are mostly those of the frames.
    recording.counted = times is not None and bool((times == times.round()).all())
    return recording
