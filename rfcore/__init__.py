"""Find and track vortices in unsteady flows, in the moving frames that make the flow steady."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rfcore.errors import InputError as InputError
    from rfcore.errors import RfcoreError as RfcoreError
    from rfcore.flow import Flow as Flow
    from rfcore.frames.estimation import reference_frame as reference_frame
    from rfcore.frames.estimation import reference_frames as reference_frames
    from rfcore.frames.frame import Frame as Frame
    from rfcore.frames.residual import time_partial_residual as time_partial_residual
    from rfcore.grid import Grid as Grid
    from rfcore.io.reading import read as read
    from rfcore.units import Units as Units
    from rfcore.vortices.cores import vortex_cores as vortex_cores
    from rfcore.vortices.linking import link as link
    from rfcore.vortices.regions import vortex_regions as vortex_regions
    from rfcore.vortices.results import Cores as Cores
    from rfcore.vortices.results import Tracks as Tracks
    from rfcore.vortices.tracking import track as track

__version__ = "0.1.0"

# Names load on first use: ParaView imports this package, and has neither torch nor scipy.
_HOMES = {
    "Cores": "vortices.results",
    "Flow": "flow",
    "Frame": "frames.frame",
    "Grid": "grid",
    "InputError": "errors",
    "RfcoreError": "errors",
    "Tracks": "vortices.results",
    "Units": "units",
    "link": "vortices.linking",
    "read": "io.reading",
    "reference_frame": "frames.estimation",
    "reference_frames": "frames.estimation",
    "time_partial_residual": "frames.residual",
    "track": "vortices.tracking",
    "vortex_cores": "vortices.cores",
    "vortex_regions": "vortices.regions",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("pv", "smoke"):
        return importlib.import_module(f"rfcore.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'rfcore' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rfcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "pv", "smoke", "__version__"]
