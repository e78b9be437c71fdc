"""rfcore for PyVista: time readers or lists of datasets in, PyVista datasets out."""

from rfcore.pv.accessor import FrameAccessor
from rfcore.pv.operations import (
    link,
    reference_frame,
    reference_frames,
    time_partial_residual,
    track,
    vortex_boundaries,
    vortex_cores,
    vortex_regions,
)
from rfcore.pv.plotting import plot_frame, plot_tracks
from rfcore.pv.reader import FlowReader
from rfcore.pv.smoke import to_smoke, upres_smoke
from rfcore.pv.sources import to_flow

__all__ = [
    "FlowReader",
    "FrameAccessor",
    "link",
    "plot_frame",
    "plot_tracks",
    "reference_frame",
    "reference_frames",
    "time_partial_residual",
    "to_flow",
    "to_smoke",
    "track",
    "upres_smoke",
    "vortex_boundaries",
    "vortex_cores",
    "vortex_regions",
]
