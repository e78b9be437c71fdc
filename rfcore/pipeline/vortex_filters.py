"""Filters from frames to cores, and from cores to tracks."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

from rfcore import defaults
from rfcore.grid import Grid
from rfcore.io import datasets, markers
from rfcore.io.images import require_image
from rfcore.pipeline.client import WORKER
from rfcore.pipeline.pieces import whole_grid
from rfcore.pipeline.temporal import TemporalFilter
from rfcore.vortices.regions import vortex_regions
from rfcore.vortices.results import PROPERTIES, TALLY, Cores


class _MeshFilter(TemporalFilter):
    output_type = "vtkPolyData"
    parallel = True

    def RequestInformation(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        outputs.GetInformationObject(0).Remove(Pipeline.WHOLE_EXTENT())
        return 1

    def wanted(self, step: int) -> list[Sequence[int]]:
        """Only the step itself."""
        return [[step]]

    def find_cores(self, data: Any, min_confidence: float) -> Cores:
        """The cores of a frame. Under MPI, each rank gets those of all."""
        image = require_image(data)
        datasets.get_array(image.GetPointData(), "SteadyVelocity")

        def search(**piece: Any) -> Cores:
            token = WORKER.latest_frame.get(datasets.frame_version(image))
            found: Cores = self.call(
                "cores",
                lambda _: datasets.image_to_frame(image),
                token=token,
                min_confidence=min_confidence,
                **piece,
            )
            return found

        extent = self.inputs[0].extent
        if self.piece.pieces == 1 or not extent:
            return search()
        grid, own = whole_grid(image, extent), self.piece._replace(ghosts=0).extent(extent)
        corners = np.subtract(np.reshape(own, (3, 2)).T, image.GetExtent()[::2], dtype=float)
        # The outer pieces also own what lies on the border, or across the seam of the globe.
        outer = np.reshape(np.equal(own, extent), (3, 2)).T
        corners = np.where(outer, [[-np.inf], [np.inf]], corners)[:, grid.axes]
        top_speed = self.piece.greatest(datasets.image_to_frame(image).flow_velocity)
        return self.joined(lambda: search(own=corners, top_speed=top_speed), grid)

    def joined(self, job: Callable[[], Cores], grid: Grid) -> Cores:
        """The cores that a job gives on all ranks."""
        cores: Cores = self.call("join", pieces=self.piece.gather(job), grid=grid)
        return cores


def _none_of(cores: Cores) -> Cores:
    """What the other ranks give, as the first gives all cores."""
    rows = {name: getattr(cores, name)[:0] for name in PROPERTIES}
    return dataclasses.replace(cores, **rows, faint=None, tally=dict.fromkeys(TALLY, 0))


class CoreFilter(_MeshFilter):
    """The vortex cores of a frame, as vertices."""

    title = "Vortex Core Extraction"

    def __init__(self) -> None:
        super().__init__(min_confidence=defaults.MIN_CONFIDENCE)

    def digest_options(self) -> object:
        """The threshold."""
        return self.options["min_confidence"]

    def digest(self, port: int, data: Any) -> Cores:
        """The cores of the frame."""
        return self.find_cores(data, self.options["min_confidence"])

    def compute(self, step: int) -> Any:
        """The cores as a mesh."""
        cores = self.inputs[0].steps[step]
        if self.piece.number:
            return markers.cores_to_mesh(_none_of(cores))
        if not len(cores):
            self.tell(f"No vortex at step {step}. {cores.explain()}", "")
        return markers.cores_to_mesh(cores)


class BoundaryFilter(_MeshFilter):
    """A closed line around each point of cores or tracks."""

    title = "Vortex Boundaries"

    def digest(self, port: int, data: Any) -> Any:
        """The lines."""
        return markers.boundaries_of(data)

    def compute(self, step: int) -> Any:
        """The lines."""
        return self.inputs[0].steps[step]


class RegionFilter(CoreFilter):
    """A frame, with the insides of its vortices numbered."""

    title = "Vortex Regions"
    output_type = "vtkImageData"

    def RequestInformation(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        """The extent is the input's."""
        return 1

    def digest(self, port: int, data: Any) -> Any:
        """The frame's image, with the array "Region"."""
        image = require_image(data)
        cores, frame = super().digest(port, data), datasets.image_to_frame(image)
        regions = vortex_regions(frame, dataclasses.replace(cores, grid=frame.grid))
        return datasets.with_regions(image, regions)

    def compute(self, step: int) -> Any:
        """That image."""
        return self.inputs[0].steps[step]


class TrackFilter(_MeshFilter):
    """The tracks of a whole series of cores or frames, as lines that do not change with time."""

    title = "Vortex Tracks"

    def __init__(self) -> None:
        super().__init__(max_gap=defaults.MAX_GAP, time_scale=0.0)

    def RequestInformation(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        """Announce that the output has no time."""
        for key in (Pipeline.TIME_STEPS(), Pipeline.TIME_RANGE()):
            outputs.GetInformationObject(0).Remove(key)
        return super().RequestInformation(request, inputs, outputs)

    def requested_step(self, output: Any) -> int:
        """One result serves all times."""
        return 0

    def digest(self, port: int, data: Any) -> Cores:
        """The cores of a step."""
        if data.IsA("vtkPointSet"):
            cores = markers.mesh_to_cores(data)
            return cores if self.piece.pieces == 1 else self.joined(lambda: cores, cores.grid)
        return self.find_cores(data, defaults.MIN_CONFIDENCE)

    def wanted(self, step: int) -> list[Sequence[int]]:
        """All steps."""
        return [range(max(len(self.inputs[0].times), 1))]

    def compute(self, step: int) -> Any:
        """The tracks as a mesh."""
        cores = [self.inputs[0].steps[index] for index in self.wanted(step)[0]]
        cores = [_none_of(cores[0])] if self.piece.number else cores
        tracks = self.call("link", cores=cores, max_gap=self.options["max_gap"])
        if not len(tracks) and not self.piece.number:
            self.tell(f"No vortex was found. {tracks.explain()}")
        return markers.tracks_to_mesh(tracks, self.options["time_scale"])
