"""``image.rfcore``: the operations on a frame, as methods."""

from __future__ import annotations

from typing import Any

import pyvista as pv

import rfcore


@pv.register_dataset_accessor("rfcore", pv.ImageData)
class FrameAccessor:
    """Methods of an image that holds a reference frame."""

    def __init__(self, image: pv.ImageData) -> None:
        self._image = image

    def vortex_cores(self, **options: Any) -> Any:
        """See `rfcore.pv.vortex_cores`."""
        return rfcore.pv.vortex_cores(self._image, **options)

    def vortex_regions(self, **options: Any) -> Any:
        """See `rfcore.pv.vortex_regions`."""
        return rfcore.pv.vortex_regions(self._image, **options)

    def time_partial_residual(self, source: Any, **options: Any) -> Any:
        """See `rfcore.pv.time_partial_residual`."""
        return rfcore.pv.time_partial_residual(source, self._image, **options)

    def plot(self, style: str = "lic", **options: Any) -> Any:
        """See `rfcore.pv.plot_frame`."""
        return rfcore.pv.plot_frame(self._image, style, **options)
