"""Smoke synthesis on PyVista's types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pyvista as pv
from numpy.typing import ArrayLike

from rfcore.errors import InputError
from rfcore.pv.sources import read_step
from rfcore.smoke.images import density_image, image_series
from rfcore.smoke.series import Smoke
from rfcore.times import stated_times

SmokeSeries = Smoke | pv.TimeReader | pv.MultiBlock | Sequence[pv.ImageData]


class FineSmoke:
    """A lazy series of images with the point array Density. Index it, or iterate."""

    def __init__(self, smoke: Smoke, **options: Any) -> None:
        from rfcore.smoke.synthesis import Synthesis

        self.synthesis = Synthesis(smoke, **options)
        self.times = smoke.times

    def __len__(self) -> int:
        return len(self.synthesis)

    def __getitem__(self, step: int) -> pv.ImageData:
        image = pv.ImageData(density_image(self.synthesis[step], self.synthesis.grid))
        image.field_data["TimeValue"] = [self.times[step]]
        return image

    def __iter__(self) -> Iterator[pv.ImageData]:
        return (self[step] for step in range(len(self)))


def to_smoke(
    source: SmokeSeries,
    *,
    times: ArrayLike | None = None,
    dt: float | None = None,
    density: str | None = None,
    velocity: str | None = None,
) -> Smoke:
    """Lazy smoke from a time reader or a list of images, with the options of `rfcore.smoke.read`.

    ``times`` or ``dt`` is required unless the reader has true times, or each image a "TimeValue".
    """
    if isinstance(source, Smoke):
        if any(option is not None for option in (times, dt, density, velocity)):
            raise InputError("Smoke has its arrays and times already.")
        return source
    if isinstance(source, pv.TimeReader):
        count, own = max(source.number_time_points, 1), source.time_values
    elif isinstance(source, list | tuple | pv.MultiBlock) and len(source):
        fields = [getattr(data, "field_data", {}) for data in source]
        count, own = len(source), [f["TimeValue"].item() for f in fields if "TimeValue" in f]
    else:
        raise InputError(f"Expected a time reader or a list of images, not {source!r:.60}.")
    return image_series(
        lambda step: read_step(source, step) if isinstance(source, pv.TimeReader) else source[step],
        [f"Step {step}" for step in range(count)],
        stated_times(own) if times is None and len(own) == count else times,
        dt,
        density,
        velocity,
    )


def upres_smoke(source: SmokeSeries, **options: Any) -> FineSmoke:
    """Coarse smoke with fine detail, by the options of `to_smoke` and `rfcore.smoke.Synthesis`."""
    reading = {name: options.pop(name, None) for name in ("times", "dt", "density", "velocity")}
    return FineSmoke(to_smoke(source, **reading), **options)
