"""The steps of a filter's input, which the pipeline delivers one at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from vtkmodules.vtkCommonCore import vtkInformationKeyLookup
from vtkmodules.vtkCommonDataModel import vtkDataObject
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

from rfcore.errors import InputError
from rfcore.pipeline.pieces import Piece
from rfcore.times import nearest_step

# Filters that shift or scale time round it, and readers then take the step before or after.
# Asking this share of a step to the right side of the time avoids that.
NUDGE = 1e-9
_LAST_REQUEST = vtkInformationKeyLookup.Find("PREVIOUS_UPDATE_TIME_STEP", Pipeline.__name__)


class Upstream:
    """What one input port has delivered since its pipeline last changed."""

    def __init__(self) -> None:
        self.times = np.empty(0)
        self.steps: dict[int, Any] = {}
        self.version: object = None
        self._asked: int | None = None
        self._side, self._misses = 1, 0
        self.piece = Piece()
        self.extent: tuple[int, ...] | None = None  # of all pieces of an image

    def refresh(self, information: Any, settings: object, piece: Piece) -> None:
        """Forget all steps if the pipeline, or the settings that digest them, have changed."""
        producer = Pipeline.PRODUCER().GetExecutive(information)
        self.times = np.array(information.Get(Pipeline.TIME_STEPS()) or ())
        version = (
            producer.GetPipelineMTime(),
            Pipeline.PRODUCER().GetPort(information),
            settings,
            piece,
        )
        if version != self.version:
            self.version, self.steps, self._misses, self.piece = version, {}, 0, piece
        self.extent = information.Get(Pipeline.WHOLE_EXTENT())

    def take_all(self) -> None:
        """Ask for whole steps from now on, since the input does not give the ghost cells."""
        self.piece, self.steps = Piece(), {}

    def missing(self, wanted: Iterable[int]) -> list[int]:
        """The wanted steps that are not here yet."""
        return [step for step in wanted if step not in self.steps]

    def keep_only(self, wanted: Iterable[int]) -> None:
        """Free the other steps, but for next ones that arrived early."""
        near = {step + side for step in wanted for side in (0, 1)}
        self.steps = {step: kept for step, kept in self.steps.items() if step in near}

    def request(self, information: Any, step: int | None) -> None:
        """Ask for a step or, with None, for what upstream holds, so that it need not run."""
        self._asked = step
        self.piece.ask(information)
        held = _time_of(vtkDataObject.GetData(information))
        # No rounding can make the first time give another step.
        if step is None or len(self.times) < 2 or (step == 0 and held == self.times[0]):
            if not information.Has(_LAST_REQUEST):
                information.Remove(Pipeline.UPDATE_TIME_STEP())
                return
            time = information.Get(_LAST_REQUEST)
        else:
            slack = max(NUDGE * np.diff(self.times).min(), 4 * np.spacing(np.abs(self.times).max()))
            time = np.clip(self.times[step] + self._side * slack, self.times[0], self.times[-1])
        information.Set(Pipeline.UPDATE_TIME_STEP(), float(time))

    def lacks_cells(self, information: Any) -> bool:
        """Whether the answer to the last request is a smaller piece than was asked for."""
        data = vtkDataObject.GetData(information)
        return self._asked is not None and not self.piece.lies_in(data, self.extent)

    def receive(self, information: Any, digest: Callable[[Any], Any]) -> None:
        """Keep the digest of the data that answers the last request."""
        if self._asked is None:
            return
        data = vtkDataObject.GetData(information)
        time = _time_of(data)
        step = self._asked if time is None else nearest_step(self.times, time)
        self._misses = self._misses + 1 if step != self._asked else 0
        if self._misses > 2:
            self._misses = 0
            raise InputError(f"The input gives time {time:g} for time {self.times[self._asked]:g}.")
        if step != self._asked:
            self._side = -1 if step > self._asked else 1
        self.steps[step] = digest(data)


def peek(information: Any, first: bool = False) -> Any:
    """A whole step of an input, before any is requested: the one it holds, or else the first."""
    times = information.Get(Pipeline.TIME_STEPS())
    if times and (first or not information.Has(Pipeline.UPDATE_TIME_STEP())):
        information.Set(Pipeline.UPDATE_TIME_STEP(), times[0])
    Piece().ask(information)
    Pipeline.PRODUCER().GetExecutive(information).Update(Pipeline.PRODUCER().GetPort(information))
    return vtkDataObject.GetData(information)


def _time_of(data: Any) -> float | None:
    key = vtkDataObject.DATA_TIME_STEP()
    return data.GetInformation().Get(key) if data and data.GetInformation().Has(key) else None
