"""The library's operations on PyVista's types.

A series takes the options of `to_flow` beside those of the library's function of the same name.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import pyvista as pv

import rfcore
from rfcore import defaults
from rfcore.io import datasets, markers
from rfcore.io.images import require_image
from rfcore.io.options import ReadOptions
from rfcore.pv.sources import Series, to_flow

_READING = ("times", *(field.name for field in dataclasses.fields(ReadOptions)))


def _flow(source: Series, options: dict[str, Any]) -> rfcore.Flow:
    """Take the options of `to_flow` out of ``options``, and use them."""
    return to_flow(source, **{name: options.pop(name) for name in _READING if name in options})


def reference_frame(
    source: Series, step: int, method: str = defaults.METHOD, **options: Any
) -> pv.ImageData:
    """One step's frame, with the active vectors SteadyVelocity."""
    frame = rfcore.reference_frame(_flow(source, options), step, method, **options)
    return pv.ImageData(datasets.frame_to_image(frame))


def reference_frames(
    source: Series, method: str = defaults.METHOD, **options: Any
) -> Iterator[pv.ImageData]:
    """Yield the frame of every step, reading each step once."""
    frames = rfcore.reference_frames(_flow(source, options), method, **options)
    return (pv.ImageData(datasets.frame_to_image(frame)) for frame in frames)


def time_partial_residual(source: Series, frame: pv.ImageData, **options: Any) -> pv.ImageData:
    """A copy of the frame, with the Residual of the series in it as active scalars."""
    flow, image = to_flow(source, **options), require_image(frame)
    residual = rfcore.time_partial_residual(flow, datasets.image_to_frame(image))
    return pv.ImageData(datasets.with_residual(image, residual), deep=True)


def vortex_cores(frame: pv.ImageData, **options: Any) -> pv.PolyData:
    """The cores of a frame, as points."""
    cores = rfcore.vortex_cores(datasets.image_to_frame(require_image(frame)), **options)
    return pv.PolyData(markers.cores_to_mesh(cores))


def vortex_boundaries(vortices: pv.PolyData) -> pv.PolyData:
    """A closed line around each point of `vortex_cores` or `track`."""
    return pv.PolyData(markers.boundaries_of(vortices))


def vortex_regions(frame: pv.ImageData, **options: Any) -> pv.ImageData:
    """A copy of the frame, whose active scalars Region number the insides of its vortices."""
    image = require_image(frame)
    result = datasets.image_to_frame(image)
    regions = rfcore.vortex_regions(result, rfcore.vortex_cores(result, **options))
    return pv.ImageData(datasets.with_regions(image, regions), deep=True)


def link(cores: Iterable[pv.PolyData], *, time_scale: float = 0.0, **options: Any) -> pv.PolyData:
    """Tracks as lines, which rise from the plane by ``time_scale`` per unit of time."""
    tracks = rfcore.link(map(markers.mesh_to_cores, cores), **options)
    return pv.PolyData(markers.tracks_to_mesh(tracks, time_scale))


def track(
    source: Series, method: str = defaults.METHOD, *, time_scale: float = 0.0, **options: Any
) -> pv.PolyData:
    """Frames, cores and `link` in one call."""
    tracks = rfcore.track(_flow(source, options), method, **options)
    return pv.PolyData(markers.tracks_to_mesh(tracks, time_scale))
