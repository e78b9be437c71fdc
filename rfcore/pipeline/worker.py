"""The process that runs the library for the filters. It ends when its standard input closes."""

from __future__ import annotations

import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

import numpy as np

import rfcore
from rfcore.errors import RfcoreError
from rfcore.pipeline.messages import receive, send

if TYPE_CHECKING:
    from rfcore.frames.estimation import FrameEstimator

# Each estimator holds a window of prepared steps.
KEPT_ESTIMATORS = 4


class Service:
    """The operations that a filter can ask for. ``load`` fetches a step from that filter."""

    def __init__(self, load: Callable[[int], np.ndarray]) -> None:
        self._load = load
        self._estimators: dict[str, FrameEstimator] = {}

    def frame(
        self, series: str, grid: rfcore.Grid, times: np.ndarray, step: int, options: dict[str, Any]
    ) -> rfcore.Frame:
        """A frame. Calls with the same ``series`` have the same data and options."""
        from rfcore.frames.estimation import FrameEstimator

        estimator = self._estimators.pop(series, None) or FrameEstimator(
            rfcore.Flow.lazy(self._load, grid, times), **options
        )
        self._estimators[series] = estimator
        if len(self._estimators) > KEPT_ESTIMATORS:
            del self._estimators[next(iter(self._estimators))]
        return estimator.frame(step)

    def residual(self, frame: rfcore.Frame, grid: rfcore.Grid, times: np.ndarray) -> np.ndarray:
        """The residual of a flow in a frame."""
        return rfcore.time_partial_residual(rfcore.Flow.lazy(self._load, grid, times), frame)

    def cores(self, frame: rfcore.Frame, min_confidence: float) -> rfcore.Cores:
        """The cores of a frame."""
        return rfcore.vortex_cores(frame, min_confidence=min_confidence)

    def link(self, cores: list[rfcore.Cores], max_gap: int) -> rfcore.Tracks:
        """The tracks of a series of cores."""
        return rfcore.link(cores, max_gap=max_gap)


def _listen(inbox: queue.SimpleQueue[dict[str, Any]]) -> None:
    """Read on a thread, to notice ParaView's end even in the middle of a long job."""
    try:
        while True:
            inbox.put(receive(sys.stdin.buffer))
    finally:
        os._exit(0)


def serve(replies: IO[bytes]) -> None:
    """Answer requests for ever."""
    inbox: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()

    def load(step: int) -> np.ndarray:
        send(replies, {"need": step})
        return np.asarray(inbox.get()["velocity"])

    service = Service(load)
    while True:
        request = inbox.get()
        try:
            reply = {"result": getattr(service, request.pop("operation"))(**request)}
        except RfcoreError as error:
            reply = {"error": str(error)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__} in rfcore's worker: {error}"}
        send(replies, reply)


if __name__ == "__main__":
    # Whatever a library prints must not end up among the replies.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    serve(channel)
