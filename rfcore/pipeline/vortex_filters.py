"""Filters from frames to cores, and from cores to tracks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

from rfcore import defaults
from rfcore.io import datasets, markers
from rfcore.io.images import require_image
from rfcore.pipeline.temporal import TemporalFilter
from rfcore.vortices.regions import vortex_regions
from rfcore.vortices.results import Cores


class _MeshFilter(TemporalFilter):
    output_type = "vtkPolyData"

    def RequestInformation(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        outputs.GetInformationObject(0).Remove(Pipeline.WHOLE_EXTENT())
        return 1

    def wanted(self, step: int) -> list[Sequence[int]]:
        """Only the step itself."""
        return [[step]]

    def find_cores(self, data: Any, min_confidence: float) -> Cores:
        frame = datasets.image_to_frame(require_image(data))
        cores: Cores = self.call("cores", frame=frame, min_confidence=min_confidence)
        return cores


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
        regions = vortex_regions(datasets.image_to_frame(image), super().digest(port, data))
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
            return markers.mesh_to_cores(data)
        return self.find_cores(data, defaults.MIN_CONFIDENCE)

    def wanted(self, step: int) -> list[Sequence[int]]:
        """All steps."""
        return [range(max(len(self.inputs[0].times), 1))]

    def compute(self, step: int) -> Any:
        """The tracks as a mesh."""
        cores = [self.inputs[0].steps[index] for index in self.wanted(step)[0]]
        tracks = self.call("link", cores=cores, max_gap=self.options["max_gap"])
        if not len(tracks):
            self.tell(f"No vortex was found. {tracks.explain()}")
        return markers.tracks_to_mesh(tracks, self.options["time_scale"])
