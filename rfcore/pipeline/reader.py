"""The source that reads a series of files, through the worker, with `rfcore.read`'s own code."""

from __future__ import annotations

import dataclasses
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkDataObject
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

from rfcore.errors import InputError, RfcoreError
from rfcore.io import datasets
from rfcore.io.arrays import array_names
from rfcore.io.options import ReadOptions
from rfcore.io.paths import SUFFIXES
from rfcore.pipeline.algorithm import Algorithm, announce, asked_step
from rfcore.pipeline.pieces import Piece

# ParaView has its own readers for the files of simulations.
EXTENSIONS = [
    spelling(suffix[1:])
    for kind, suffixes in SUFFIXES.items()
    for suffix in suffixes
    for spelling in (str.lower, str.upper)
    if kind not in ("collection", "mesh")
]


def _numbers(text: str | None, name: str) -> list[float]:
    try:
        return [float(word) for word in (text or "").split()]
    except ValueError:
        raise InputError(
            f"{name} must be numbers, with blanks between them, not {text!r}."
        ) from None


class SeriesReader(Algorithm):
    """A series of flat images with the point array "Velocity"."""

    title = "Flow Reader"
    input_ports = 0

    def __init__(self) -> None:
        super().__init__(files=[], whole=True, **dataclasses.asdict(ReadOptions()))
        self._source: dict[str, Any] = {}
        self._survey: dict[str, Any] | None = None

    def _open(self) -> dict[str, Any]:
        options = dict(self.options)
        files, whole = options.pop("files"), options.pop("whole")
        options["array"] = array_names(options["array"])
        options["level"] = next(iter(_numbers(options["level"], "Level")), None)
        options["bounds"] = _numbers(options["bounds"], "Region") or None
        self._source = {
            "files": files,
            "whole": whole,
            "options": options,
            "version": uuid.uuid4().hex,
        }
        return dict(self.call("survey", **self._source))

    def RequestInformation(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        """Open the files. Without true times, the steps are numbered."""
        output, self._survey = outputs.GetInformationObject(0), None
        for key in (Pipeline.TIME_STEPS(), Pipeline.TIME_RANGE()):
            output.Remove(key)
        try:
            survey = self._survey = self._open()
        except RfcoreError as error:
            # The user may mend this in the panel, which appears only if this request succeeds.
            self._problem = error
            output.Set(Pipeline.WHOLE_EXTENT(), (0, -1) * 3, 6)
            return 1
        announce(output, survey["grid"])
        output.Set(self.CAN_PRODUCE_SUB_EXTENT(), 1)
        times = survey["times"].tolist()
        output.Set(Pipeline.TIME_STEPS(), times, len(times))
        output.Set(Pipeline.TIME_RANGE(), [times[0], times[-1]], 2)
        return 1

    def RequestData(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        """Read the step that is nearest to the time asked for."""
        information = outputs.GetInformationObject(0)
        output, survey = vtkDataObject.GetData(information), self._survey
        try:
            if survey is None:
                raise self._problem
            step = asked_step(information, survey["times"])
            velocity = self.call("step", step=step, **self._source)
        except RfcoreError as error:
            output.Initialize()
            self.tell(error, "Error")
            return 0
        while survey["notes"]:
            self.tell(survey["notes"].pop(0))
        time = float(survey["times"][step])
        output.ShallowCopy(datasets.velocity_image(velocity, survey["grid"]))
        if Piece.asked_of(information).pieces > 1:
            output.Crop(information.Get(Pipeline.UPDATE_EXTENT()))
        datasets.add_array(output.GetFieldData(), "FlowTimed", np.array([int(survey["timed"])]))
        output.GetInformation().Set(vtkDataObject.DATA_TIME_STEP(), time)
        return 1
