"""Tracks as a table, as CF trajectories, or as VTK lines."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from rfcore import __version__
from rfcore.errors import InputError
from rfcore.io.staging import staged_file
from rfcore.vortices.results import Tracks

MEANINGS = {
    "circulation": "circulation around the boundary, positive counter-clockwise",
    "sense": "1 for counter-clockwise, -1 for clockwise",
    "radius": "radius of the circle with the area of the boundary",
    "swirl": "swirling strength at the core",
    "peak_speed": "mean speed along the boundary",
    "ellipticity": "1 less the ratio of the short and the long axis of the boundary",
    "confidence": "confidence in the core",
    "uncertainty": "distance within which the true core lies in two cases out of three",
    "drift_x": "velocity of the core along x, or eastward",
    "drift_y": "velocity of the core along y, or northward",
    "step": "number of the time step, from 0",
    "region": "number of the vortex in the label image of its step, or 0",
    "interpolated": "1 where the vortex was not seen, and the track is bridged",
    "birth": "how the track began",
    "death": "how the track ended",
    "split_from": "track that this one left, or -1",
    "merged_into": "track that this one joined, or -1",
}


def _trajectories(tracks: Tracks) -> Any:
    """CF's contiguous ragged array: each track's rows follow those of the one before."""
    import xarray as xr

    table, summary, grid = tracks.to_dataframe(), tracks.summary(), tracks.grid
    # UDUNITS knows neither pixels nor frames.
    units = {
        name: unit
        for name, unit in tracks.units.items()
        if unit and not {"px", "fr"} & {p[:2] for p in unit.split()}
    }

    def variable(dims: Any, name: str, values: Any, **attributes: str) -> Any:
        values = np.asarray(values, dtype=str if name in ("birth", "death") else None)
        known = {"long_name": MEANINGS.get(name), "units": units.get(name), **attributes}
        values = values.astype(np.int32) if values.dtype.kind in "ib" else values
        return dims, values, {key: text for key, text in known.items() if text}

    names = ("longitude", "latitude") if grid.geographic else ("x", "y")
    standard = names if grid.geographic else [f"projection_{axis}_coordinate" for axis in "xy"]
    clock = {"units": f"seconds since {grid.units.epoch}", "calendar": grid.units.calendar}
    coordinates = {
        "track": variable("track", "track", summary["track"], cf_role="trajectory_id"),
        "time": variable(
            "obs",
            "time",
            tracks.time,
            standard_name="time",
            axis="T",
            **(clock if grid.units.epoch else {}),
        ),
    }
    data = {
        "row_size": variable(
            "track", "", tracks.lengths, long_name="number of steps", sample_dimension="obs"
        ),
        **{
            name: variable("track", name, summary[name])
            for name in MEANINGS
            if name in ("birth", "death", "split_from", "merged_into")
        },
    }
    data |= {name: variable("obs", name, table[name]) for name in MEANINGS if name not in data}
    boundary = tracks.boundary
    for index, (axis, name) in enumerate(zip("xy", names, strict=True)):
        coordinates[name] = variable(
            "obs", axis, table[axis], standard_name=standard[index], axis=axis.upper()
        )
        data[f"boundary_{name}"] = variable(
            ("obs", "vertex"),
            axis,
            boundary[..., index],
            long_name=f"{name} of the boundary",
        )
    attributes = {
        "Conventions": "CF-1.8",
        "featureType": "trajectory",
        "title": "Vortex tracks",
        "source": f"rfcore {__version__}",
    }
    return xr.Dataset(data, coordinates, attributes)


def save_tracks(tracks: Tracks, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """See `Tracks.save`."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".nc", ".vtp"):
        raise InputError(f"{path}: Tracks are saved as .csv, .nc or .vtp.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or give overwrite=True.")
    with staged_file(path) as draft:
        if suffix == ".csv":
            tracks.to_dataframe().to_csv(draft, index=False)
        elif suffix == ".nc":
            dataset = _trajectories(tracks)
            unfilled = {name: {"_FillValue": None} for name in dataset.coords}
            dataset.to_netcdf(draft, engine="netcdf4", encoding=unfilled)
        else:
            from rfcore.io.markers import tracks_to_mesh
            from rfcore.io.vtk_files import write_dataset

            write_dataset(draft, tracks_to_mesh(tracks))
