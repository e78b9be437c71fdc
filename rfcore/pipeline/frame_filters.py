"""Filters from a flow to its reference frames, and from those to the residual."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkDataSetAttributes, vtkImageData
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

from rfcore import defaults
from rfcore.errors import InputError, RfcoreError
from rfcore.frames.tiles import whole
from rfcore.grid import Grid
from rfcore.io import datasets
from rfcore.io.arrays import VelocityArrays, array_names, attributes, choose_arrays
from rfcore.io.images import is_flat_image, plane_grid, plane_velocity, require_image
from rfcore.io.meshes import PlaneSampler, fluid_part
from rfcore.io.numbering import places
from rfcore.io.options import ReadOptions
from rfcore.pipeline.algorithm import announce
from rfcore.pipeline.client import WORKER
from rfcore.pipeline.pieces import Piece, box_in, extent_in, whole_grid
from rfcore.pipeline.temporal import TemporalFilter
from rfcore.pipeline.upstream import peek
from rfcore.times import require_series, resolve_times, stated_times, step_at, steps_around

_LIBRARY_OPTIONS = {
    "radius": defaults.RADIUS,
    "invariance": defaults.INVARIANCES[0],
    "order": defaults.ORDER,
    "stride": 1,
    "device": "auto",
    "weights": None,
}


class _Step(NamedTuple):
    image: Any
    arrays: VelocityArrays

    @property
    def grid(self) -> Grid:
        return plane_grid(self.image, self.arrays.on_cells)

    def velocity(self, grid: Grid) -> np.ndarray:
        return plane_velocity(self.image, self.arrays, grid)


def _copy(data: Any) -> vtkImageData:
    image = vtkImageData()
    image.DeepCopy(require_image(data))
    return image


def _sampled(sampler: PlaneSampler, data: Any) -> _Step:
    """An image keeps all its arrays. Of other data, the velocity is resampled."""
    if sampler.is_direct:
        image = _copy(fluid_part(data))
        return _Step(image, choose_arrays(image, sampler.arrays.names, sampler.arrays.on_cells))
    image = datasets.velocity_image(sampler.velocity(data), sampler.grid)
    return _Step(image, VelocityArrays(False, ("Velocity",)))


class FrameFilter(TemporalFilter):
    """The reference frames of a series of planes. The arrays of images are passed on.

    The options vectors, u and v are each None, or an array's name and whether it is on the cells.
    """

    method = defaults.METHOD
    parallel = True
    _grid: Grid

    def __init__(self) -> None:
        super().__init__(
            vectors=None,
            u=None,
            v=None,
            dt=None,
            cell_size=None,
            check=True,
            method=self.method,
            **_LIBRARY_OPTIONS,
        )
        self._identity = uuid.uuid4().hex
        self._sampler: PlaneSampler | None = None
        # Whether the times are true, if rfcore's own reader says so.
        self._timed: bool | None = None

    def digest_options(self) -> tuple[Any, ...]:
        """The choice of arrays and of the grid."""
        return tuple(self.options[name] for name in ("vectors", "u", "v", "cell_size"))

    def _make_sampler(self, data: Any) -> PlaneSampler:
        vectors, u, v, cell_size = self.digest_options()
        if bool(u) != bool(v):
            raise InputError("Choose both U Component and V Component, or neither.")
        array, on_cells = ((u[0], v[0]), u[1]) if u else vectors or (None, None)
        return PlaneSampler(data, ReadOptions(array, cell_size=cell_size), on_cells)

    def digest(self, port: int, data: Any) -> _Step:
        """A copy of the step, on the grid."""
        return _sampled(self._sampler or self._make_sampler(data), data)

    def RequestInformation(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        """Announce the output's grid, whose points are the centres if the velocity is on cells."""
        self._sampler, information = None, inputs[0].GetInformationObject(0)
        try:
            # Only the data tells where its arrays lie. A mesh may move, so its first step decides.
            data = peek(information)
            data = data if is_flat_image(fluid_part(data)) else peek(information, first=True)
            self._sampler = self._make_sampler(data)
        except RfcoreError:
            return 1  # RequestData reports it
        flag = data.GetFieldData().GetArray("FlowTimed")
        self._timed = bool(flag.GetTuple1(0)) if flag else None
        self._grid, extent = self._sampler.grid, information.Get(Pipeline.WHOLE_EXTENT())
        if extent and data.IsA("vtkImageData") and self._sampler.is_direct:
            # What upstream holds may be one rank's piece.
            self._grid = whole_grid(data, extent, self._sampler.arrays.on_cells)
        announce(outputs.GetInformationObject(0), self._grid)
        return 1

    def _times(self) -> np.ndarray:
        times, dt = self.inputs[0].times, self.options["dt"]
        require_series(max(len(times), 1))
        stated = times if self._timed else stated_times(times) if self._timed is None else None
        resolved = resolve_times(len(times), stated, dt, "the Time Step property")
        # The reader leaves out the numbers of missing files.
        numbers = places(times) if dt else None
        return resolved if numbers is None else dt * numbers

    def wanted(self, step: int) -> list[Sequence[int]]:
        """The steps within the method's reach."""
        return [steps_around(step, defaults.REACH[self.options["method"]], len(self._times()))]

    def input_piece(self, port: int) -> Piece:
        """The piece with the ghost cells that its frames depend on."""
        sampler = self._sampler
        if sampler is None or not sampler.is_direct:
            return Piece()
        # A network's frame depends faintly on cells that are hundreds away.
        local = self.options["method"] == "linear" and not sampler.arrays.on_cells
        if local and not self._grid.geographic:
            return self.piece._replace(ghosts=self.piece.ghosts + self.options["radius"] + 2)
        return self.piece._replace(ghosts=max(self._grid.shape))

    def _frame(self, step: int, grid: Grid, **piece: Any) -> Any:
        steps, token = self.inputs[0].steps, uuid.uuid4().hex
        options = {name: self.options[name] for name in ("method", *_LIBRARY_OPTIONS)}
        frame = self.call(
            "frame",
            lambda index: steps[index].velocity(grid),
            series=repr((self._identity, self.inputs[0].version, self.options, grid)),
            grid=grid,
            times=self._times(),
            step=step,
            check=self.options["check"] and (not self._timed or bool(self.options["dt"])),
            options=options,
            token=token,
            **piece,
        )
        image = datasets.frame_to_image(frame)
        WORKER.latest_frame = {datasets.frame_version(image): token}
        return image

    def compute(self, step: int) -> Any:
        """The frame, beside the arrays of the input."""
        steps, (source, arrays) = self.inputs[0].steps, self.inputs[0].steps[step]
        grid = steps[step].grid
        velocity = steps[step].velocity(grid)

        def is_empty() -> bool:
            others = (other.velocity(grid) for other in steps.values())
            return all(np.isnan(field).all() for field in itertools.chain([velocity], others))

        if all(self.piece.gather(is_empty)):
            raise InputError("The velocity is NaN at every point of this step and those around it.")
        if self.piece.pieces == 1:
            return _with_arrays(self._frame(step, grid), velocity, grid, source, arrays.on_cells)

        entire = datasets.grid_image(self._grid)
        held, kept = extent_in(grid, self._grid), self.piece.extent(entire.GetExtent())
        if self._grid.periodic:
            along = slice(2 * grid.axes[0], 2 * grid.axes[0] + 2)
            kept[along] = held[along]
        region = [(part.start, part.stop) for part in box_in(kept, held, grid)]
        local = self.options["method"] == "linear" and not grid.geographic
        top_speed = np.nan_to_num(self.piece.greatest(velocity)) if local else None
        images = []
        self.piece.gather(
            lambda: images.append(self._frame(step, grid, region=region, top_speed=top_speed))
        )
        image = _with_arrays(images[0], velocity, grid, source, arrays.on_cells)
        image.SetOrigin(entire.GetOrigin())
        image.SetExtent(*held)
        image.GetPointData().RemoveArray(vtkDataSetAttributes.GhostArrayName())
        image.Crop(kept)
        image.GenerateGhostArray(self.piece._replace(ghosts=0).extent(entire.GetExtent()))
        return image


def _with_arrays(image: Any, velocity: np.ndarray, grid: Grid, source: Any, on_cells: bool) -> Any:
    """A frame's image, to which the recorded velocity and the input's arrays are added."""
    data, given = image.GetPointData(), attributes(source, on_cells)
    datasets.add_vectors(data, "RecordedVelocity", velocity, grid)
    # The flags of cells would mean something else on points.
    skipped = (None, *datasets.FRAME_ARRAYS, *[vtkDataSetAttributes.GhostArrayName()] * on_cells)
    for array in map(given.GetAbstractArray, range(given.GetNumberOfArrays())):
        if array.GetName() not in skipped and not data.HasArray(array.GetName()):
            data.AddArray(array)
    return image


class CnnFrameFilter(FrameFilter):
    """Frames by a network: the default, or patch-cnn."""

    title = "Reference Frame CNN"
    method = "cnn"


class LinearFrameFilter(FrameFilter):
    """Frames by the linear method."""

    title = "Reference Frame Linear"
    method = "linear"


class ResidualFilter(TemporalFilter):
    """The residual of a frame's own flow or, if the second input is connected, of that flow."""

    title = "Time Partial Residual"
    input_ports = 2
    parallel = True

    def __init__(self) -> None:
        super().__init__(array=None)
        self._sampler: tuple[object, PlaneSampler] | None = None

    def input_piece(self, port: int) -> Piece:
        """The frame's piece, and all of the clean flow."""
        return Piece() if port else self.piece

    def FillInputPortInformation(self, port: int, information: Any) -> int:
        """Make the second input optional."""
        information.Set(self.INPUT_IS_OPTIONAL(), port)
        return int(super().FillInputPortInformation(port, information))

    def digest_options(self) -> object:
        """The choice of the clean flow's array."""
        return self.options["array"]

    def digest(self, port: int, data: Any) -> _Step:
        """A step of the clean flow, or a frame with the velocity that it was made from."""
        if port:
            version = self.inputs[port].version
            if self._sampler is None or self._sampler[0] != version:
                options = ReadOptions(array_names(self.options["array"]))
                self._sampler = version, PlaneSampler(data, options)
            return _sampled(self._sampler[1], data)
        # No filter writes into a frame's arrays again.
        image = vtkImageData()
        image.ShallowCopy(require_image(data))
        datasets.get_array(image.GetPointData(), "FrameParameters")
        return _Step(image, choose_arrays(image, "RecordedVelocity"))

    def wanted(self, step: int) -> list[Sequence[int]]:
        """The step and its neighbours, and the steps of the clean flow at the same times."""
        times, clean = (upstream.times for upstream in self.inputs)
        steps = steps_around(step, 1, max(len(times), 1))
        if not self.GetNumberOfInputConnections(1):
            return [steps]
        require_series(max(len(times), 1))
        gap, matches = np.diff(times).min(), []
        for time in times[steps.start : steps.stop]:
            if (match := step_at(clean, time, gap)) is None:
                raise InputError(f"The clean flow has no step at the frame's time, {time:g}.")
            matches.append(match)
        return [steps, matches]

    def compute(self, step: int) -> Any:
        """The frame, with the array "Residual" added."""
        frames, wanted = self.inputs[0].steps, self.wanted(step)
        flow = [self.inputs[len(wanted) - 1].steps[index] for index in wanted[-1]]
        image, grid = frames[step].image, flow[0].grid
        frame, box = datasets.image_to_frame(image), whole(grid.shape)
        extent = self.inputs[0].extent
        if self.piece.pieces > 1 and extent and grid.matches(whole_grid(image, extent)):
            grid, box = frame.grid, box_in(image.GetExtent(), extent, grid)
        residual = self.call(
            "residual",
            lambda index: flow[index].velocity(flow[0].grid)[box],
            frame=frame,
            grid=grid,
            times=np.array([datasets.stamp_of(frames[index].image)["time"] for index in wanted[0]]),
        )
        return datasets.with_residual(image, residual)
