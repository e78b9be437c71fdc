"""NetCDF and Zarr through xarray, and xarray's datasets in memory."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from rfcore.errors import InputError
from rfcore.io.formats.cf_plane import find_plane, regridder
from rfcore.io.formats.cf_variables import choose_level, choose_pair, coordinate
from rfcore.io.options import ReadOptions
from rfcore.io.recording import Recording, mask_blank_patches, naming

_DAMAGE = (OSError, ValueError, RuntimeError, KeyError)
# NetCDF's own fill value, which stands where a file names none, is above this.
UNSET = 1e30
_STAGGERED = (
    "The grid is staggered: {} and {} lie at different points. Interpolate them to the same "
    "points, and turn them to east and north, first; for instance with xgcm."
)


class _Slab(NamedTuple):
    """One step of one component."""

    source: object
    variable: Any
    place: dict[Any, int]


def _open(path: Path) -> Any:
    engine: dict[str, Any] = {"engine": "netcdf4"}
    if path.is_dir():
        engine = {"engine": "zarr", "consolidated": False}
        for metadata in (
            *path.glob("*/.zarray"),
            *path.glob("*/zarr.json"),
            *path.glob(".zm*"),
            *path.glob("zarr.json"),
        ):
            if b"pickle" in metadata.read_bytes().lower():
                raise InputError("The store holds pickled objects, which rfcore does not load.")
    try:
        dataset = xr.open_dataset(
            path, decode_times=False, decode_timedelta=False, cache=False, **engine
        )
    except _DAMAGE as error:
        raise InputError(f"The file is damaged or is not NetCDF or Zarr: {error}") from error
    if path.is_file():
        _require_whole(path, dataset)
    return dataset


def _require_whole(path: Path, dataset: Any) -> None:
    """NetCDF's classic format reads as zeros past the end of a file."""
    with path.open("rb") as file:
        classic = file.read(3) == b"CDF"
    stored = (
        v.size * np.dtype(v.encoding.get("dtype", "b")).itemsize for v in dataset.variables.values()
    )
    if classic and path.stat().st_size < (needed := sum(stored)):
        raise InputError(f"The file is truncated: its variables need {needed:,} bytes.")


def _moments(time: Any) -> tuple[list[Any], str]:
    """The values of a time coordinate, as dates or as numbers, and the unit of the numbers."""
    values, unit = np.atleast_1d(time.values), str(time.attrs.get("units", ""))
    if " since " in unit:
        import cftime

        try:
            return list(cftime.num2date(values, unit, time.attrs.get("calendar", "standard"))), "s"
        except (ValueError, OverflowError):
            # Months and years are not fixed spans of time.
            return values.tolist(), ""
    if values.dtype.kind == "M":
        return values.astype("datetime64[us]").tolist(), "s"
    if values.dtype.kind == "m":
        return (values / np.timedelta64(1, "s")).tolist(), "s"
    return values.tolist(), "s" if values.dtype.kind == "O" else unit


class _Component:
    """The steps of u or of v, by their times, in all the datasets that hold it."""

    def __init__(self, sources: dict[Any, Any], name: str, options: ReadOptions) -> None:
        self.slabs: dict[Any, _Slab] = {}
        self.timed, self.time_unit = True, ""
        for source, dataset in sources.items():
            if name in dataset:
                with naming(source):
                    self._add(source, dataset, dataset[name], options)

    def _add(self, source: object, dataset: Any, variable: Any, options: ReadOptions) -> None:
        plane, unit = find_plane(dataset, variable), str(variable.attrs.get("units", ""))
        if not self.slabs:
            self.plane, self.unit = plane, unit
        elif not plane.same_as(self.plane) or unit != self.unit:
            raise InputError("The grid or the unit of the velocity changes within the series.")
        time = coordinate(dataset, variable, "time")
        unnamed = [dim for dim in variable.dims if dim in ("time", "t", "Time", "frame")]
        dims = list(time.dims) if time is not None and time.ndim else unnamed[:1]
        level, self.notes = choose_level(dataset, variable, {*plane.dims, *dims}, options.level)
        count = variable.sizes[dims[0]] if dims else 1
        if time is None or time.size != count:
            self.timed = False
            moments = list(range(len(self.slabs), len(self.slabs) + count))
        else:
            moments, self.time_unit = _moments(time)
        ordered = variable.transpose(..., *plane.dims)
        for step, moment in enumerate(moments):
            if moment in self.slabs:
                raise InputError(f"The time {moment} repeats that of {self.slabs[moment].source}.")
            index = {**level, **dict.fromkeys(dims, step)}
            self.slabs[moment] = _Slab(source, ordered, index)


def _values(slab: _Slab, rows: slice, columns: np.ndarray) -> np.ndarray:
    variable = slab.variable
    y, x = variable.dims[-2:]
    try:
        block = variable.variable.isel(
            {**slab.place, y: rows, x: slice(columns.min(), columns.max() + 1)}
        )
        values = np.asarray(block.values, dtype=float)[:, columns - columns.min()]
    except _DAMAGE as error:
        raise InputError(f"The file is damaged: {error}") from error
    limits = variable.attrs.get("valid_range")
    for side, name in enumerate(("valid_min", "valid_max")):
        limit = np.asarray(variable.attrs.get(name, np.nan) if limits is None else limits[side])
        if limit.dtype.kind in "iu":
            # A limit of the packed type is in packed units.
            limit = limit * variable.encoding.get("scale_factor", 1) + variable.encoding.get(
                "add_offset", 0
            )
        if limit.dtype.kind in "fiu":
            values[(values - limit) * (2 * side - 1) > 1e-6 * np.abs(limit)] = np.nan
    values[np.abs(values) > UNSET] = np.nan
    return values


def _rejected(flags: np.ndarray) -> np.ndarray:
    """pivpy's "chc": positive is valid, unless its source called 0 valid and 1 rejected."""
    return np.asarray(flags <= 0 if (flags > 0).mean() > 0.2 or (flags < 0).any() else flags > 0)


def _recording(kind: str, sources: dict[Any, Any], options: ReadOptions) -> Recording:
    notes: list[str] = []
    variables = {
        str(n): v for data in sources.values() for n, v in data.data_vars.items() if v.ndim > 1
    }
    with naming(next(iter(sources))):
        names = choose_pair(variables, options.names, notes)
        if set(variables[names[0]].dims) != set(variables[names[1]].dims):
            raise InputError(_STAGGERED.format(*names))
    u, v = (_Component(sources, name, options) for name in names)
    with naming(next(iter(sources))):
        if not u.plane.same_as(v.plane):
            raise InputError(_STAGGERED.format(*names))
        if u.unit != v.unit:
            raise InputError(f"{names[0]} is in {u.unit!r}, but {names[1]} in {v.unit!r}.")
        regrid, columns = regridder(u.plane, options)
        moments = sorted(u.slabs.keys() & v.slabs.keys())
        if not moments:
            raise InputError(f"{names[0]} and {names[1]} have no time in common.")
    if alone := sorted(u.slabs.keys() ^ v.slabs.keys()):
        notes.append(
            f"Left out, as only one component has them: the times {', '.join(map(str, alone[:9]))}."
        )
    rows, columns = regrid.window[0], columns[regrid.window[1]]

    def load(step: int) -> np.ndarray:
        first, second = (part.slabs[moments[step]] for part in (u, v))
        velocity = np.stack([_values(slab, rows, columns) for slab in (first, second)], -1)
        flags = sources[first.source].get("chc")
        if flags is not None and set(flags.dims) == set(first.variable.dims):
            flags = first._replace(variable=flags.transpose(*first.variable.dims))
            velocity[_rejected(_values(flags, rows, columns))] = np.nan
        if u.plane.east is not None:
            turned = (velocity @ (1, 1j)) * u.plane.east[rows, columns]
            velocity = np.stack([turned.real, turned.imag], -1)
        return regrid(mask_blank_patches(velocity))

    recording = Recording(
        kind,
        regrid.grid,
        load,
        [f"{u.slabs[moment].source} at {moment}" for moment in moments],
        names,
        length_unit="" if regrid.grid.geographic else u.plane.unit,
        velocity_unit=u.unit,
        time_unit=u.time_unit,
        notes=notes + u.notes + regrid.notes,
    )
    start = moments[0]
    if hasattr(start, "isoformat"):
        recording.times = np.array(
            [(moment - start) / datetime.timedelta(seconds=1) for moment in moments]
        )
        recording.epoch = start.isoformat()
        recording.calendar = getattr(start, "calendar", "proleptic_gregorian")
    elif u.timed:
        recording.times = np.array(moments, dtype=float)
        recording.counted = regrid.grid.geographic or bool((np.diff(moments) == 1).all())
    return recording


def read_labelled(files: Sequence[Path], options: ReadOptions) -> Recording:
    """Files that share out the times, the two components, or both."""
    sources = {}
    for path in files:
        with naming(path):
            sources[path] = _open(path)
    return _recording("Zarr" if files[0].is_dir() else "NetCDF", sources, options)


def read_xarray(objects: Sequence[Any], options: ReadOptions) -> Recording:
    """Datasets, or the two components as DataArrays."""
    if len(objects) == 2 and all(isinstance(part, xr.DataArray) for part in objects):
        objects = [part.to_dataset(name=name) for part, name in zip(objects, "uv", strict=True)]
    if not all(isinstance(part, xr.Dataset) for part in objects):
        raise InputError("Give xarray Datasets, or a pair of DataArrays as (u, v).")
    sources = {
        f"Dataset {k}" if len(objects) > 1 else "The dataset": d for k, d in enumerate(objects)
    }
    return _recording("xarray", sources, options)
