"""The base of filters that need several time steps for one result."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from vtkmodules.vtkCommonDataModel import vtkDataObject
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

from rfcore.errors import InputError, RfcoreError
from rfcore.memory import keep_freed_memory, remember
from rfcore.pipeline.algorithm import Algorithm, asked_step
from rfcore.pipeline.pieces import FRAME_GHOSTS, Piece
from rfcore.pipeline.upstream import Upstream

# Each filter keeps its latest results up to this size, so that going back costs nothing.
CACHE_KIB = 512 * 1024


class TemporalFilter(Algorithm):
    """Gathers the steps that `wanted` names, then keeps the result of `compute`."""

    # Whether the ranks share the work. If not, the first does it all.
    parallel = False

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.inputs = [Upstream() for _ in range(self.input_ports)]
        self._results: dict[int, Any] = {}
        self._version: object = None
        # A new result then takes the memory of the one that leaves the cache.
        keep_freed_memory(2 * 1024 * CACHE_KIB)
        self.piece, self._idle = Piece(), False
        self._pending: tuple[int, list[Sequence[int]]] | RfcoreError = (0, [])

    def digest_options(self) -> object:
        """The settings that `digest` depends on."""
        return None

    def input_piece(self, port: int) -> Piece:
        """What this rank needs of an input, for its own `piece`."""
        return self.piece

    def digest(self, port: int, data: Any) -> Any:
        """What to keep of one step of an input. The pipeline will overwrite ``data``."""
        raise NotImplementedError

    def wanted(self, step: int) -> list[Sequence[int]]:
        """For each connected input, the steps that the result at ``step`` needs."""
        raise NotImplementedError

    def compute(self, step: int) -> Any:
        """The dataset for a step, from the digests in `inputs`."""
        raise NotImplementedError

    def requested_step(self, output: Any) -> int:
        """The step that downstream asks for."""
        return asked_step(output, self.inputs[0].times)

    def _connected(self, inputs: Sequence[Any]) -> list[tuple[Upstream, Any]]:
        ports = [p for p in range(self.input_ports) if inputs[p].GetNumberOfInformationObjects()]
        return [(self.inputs[port], inputs[port].GetInformationObject(0)) for port in ports]

    def RequestUpdateExtent(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        """Ask each input for the first step that is missing."""
        connected = self._connected(inputs)
        asked = Piece.asked_of(outputs.GetInformationObject(0))
        shared = self.parallel and asked.of_a_rank
        self._idle = asked.number > 0 and not shared
        self.piece = asked._replace(ghosts=max(asked.ghosts, FRAME_GHOSTS)) if shared else Piece()
        for port, (upstream, information) in enumerate(connected):
            piece = self.input_piece(port) if shared else Piece()
            upstream.refresh(information, self.digest_options(), piece)
        version = ([upstream.version for upstream, _ in connected], dict(self.options), self.piece)
        if version != self._version:
            self._version, self._results = version, {}
        step = self.requested_step(outputs.GetInformationObject(0))
        wanted: list[Sequence[int]] = [()] * len(connected)
        try:
            wanted = wanted if step in self._results or self._idle else self.wanted(step)
            self._pending = step, wanted
        except RfcoreError as error:
            # Failing here would leave the old output on display.
            self._pending = error
        busy = False
        for (upstream, information), steps in zip(connected, wanted, strict=True):
            # The inputs take turns, since they may come from one reader.
            missing = [] if busy else upstream.missing(steps)
            upstream.request(information, next(iter(missing), None))
            busy |= bool(missing)
        return 1

    def RequestData(self, request: Any, inputs: Sequence[Any], outputs: Any) -> int:
        """Take in a step, and either ask for more or deliver the result."""
        # An exception while this key is set would hang ParaView.
        request.Remove(Pipeline.CONTINUE_EXECUTING())
        information = outputs.GetInformationObject(0)
        output = vtkDataObject.GetData(information)
        if self._idle:
            output.Initialize()
            return 1
        try:
            result = self._advance(self._connected(inputs))
        except RfcoreError as error:
            output.Initialize()
            self.tell(error, "Error")
            return 0
        if result is None:
            request.Set(Pipeline.CONTINUE_EXECUTING(), 1)
            return 1
        output.ShallowCopy(result)
        if information.Has(Pipeline.TIME_STEPS()):
            time = self.inputs[0].times[self.requested_step(information)]
            output.GetInformation().Set(vtkDataObject.DATA_TIME_STEP(), float(time))
        return 1

    def _receive(self, upstream: Upstream, information: Any) -> None:
        if self.piece.pieces > 1 and any(
            self.piece.gather(lambda: upstream.lacks_cells(information))
        ):
            if upstream.piece.pieces == 1:
                raise InputError(
                    "Under MPI, the input gives neither ghost cells nor the whole image. "
                    "Connect this filter to the reader, or run on one rank."
                )
            upstream.take_all()
        else:
            digest = functools.partial(self.digest, self.inputs.index(upstream))
            self.piece.gather(lambda: upstream.receive(information, digest))

    def _advance(self, connected: list[tuple[Upstream, Any]]) -> Any:
        if isinstance(self._pending, RfcoreError):
            raise self._pending
        step, wanted = self._pending
        if step not in self._results:
            missing = 0
            for (upstream, information), steps in zip(connected, wanted, strict=True):
                self._receive(upstream, information)
                missing += len(upstream.missing(steps))
            self.SetProgressText(self.title)
            self.UpdateProgress(1 - (missing + 1) / (sum(map(len, wanted)) + 1))
            if missing:
                return None
            for (upstream, _), steps in zip(connected, wanted, strict=True):
                upstream.keep_only(steps)
            self._results[step] = self.compute(step)
        result = self._results[step]
        # The results of one filter are all about as large.
        most = max(CACHE_KIB // max(result.GetActualMemorySize(), 1), 3)
        return remember(self._results, step, result, most)
