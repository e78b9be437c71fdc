"""The process that runs the library for the filters. It ends when its standard input closes."""

from __future__ import annotations

import functools
import importlib
import operator
import os
import queue
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

import rfcore
from rfcore.errors import MissingTimesError, RfcoreError
from rfcore.frames.tiles import as_box
from rfcore.memory import remember
from rfcore.pipeline.messages import receive, send
from rfcore.times import DT_OPTION, steps_around

if TYPE_CHECKING:
    from rfcore.frames.estimation import FrameEstimator
    from rfcore.io.assembly import Series

# How many estimators, and how many open series, are kept. Each holds some steps.
KEPT = 4


class Service:
    """The operations that a filter can ask for. ``load`` fetches a step from that filter."""

    def __init__(self, load: Callable[[int], Any]) -> None:
        self._load = load
        self._estimators: dict[str, FrameEstimator] = {}
        self._opened: dict[str, Series] = {}
        self._latest: dict[str | None, rfcore.Frame] = {}

    @functools.cached_property
    def smoke(self) -> Any:
        """The operations whose names start with "smoke."."""
        return importlib.import_module("rfcore.pipeline.smoke_service").SmokeService(self._load)

    def _series(
        self, files: list[str], whole: bool, options: dict[str, Any], version: str
    ) -> Series:
        from rfcore.io.options import ReadOptions
        from rfcore.io.paths import whole_series
        from rfcore.io.reading import open_series

        series = self._opened.get(version) or open_series(
            whole_series(Path(files[0])) if whole and len(files) == 1 else files,
            ReadOptions(**options),
        )
        return remember(self._opened, version, series, KEPT)

    def survey(self, **source: Any) -> dict[str, Any]:
        """The grid and times of some files, whether those are true, and notes on them."""
        series = self._series(**source)
        try:
            timed, notes = True, list(series.flow().notes)
        except MissingTimesError as error:
            timed = False
            notes = [*series.notes, str(error).replace(DT_OPTION, "the Time Step property")]
        times = series.times_or_numbers()
        return {"grid": series.grid, "times": times, "timed": timed, "notes": notes}

    def step(self, step: int, **source: Any) -> np.ndarray:
        """One step of some files."""
        return self._series(**source).numbered[step]

    def frame(
        self,
        series: str,
        grid: rfcore.Grid,
        times: np.ndarray,
        step: int,
        check: bool,
        options: dict[str, Any],
        token: str,
        region: list[tuple[int, int]] | None = None,
        top_speed: float | None = None,
    ) -> rfcore.Frame:
        """A frame. Calls with the same ``series`` have the same data and options.

        `cores` knows the latest by its ``token``. The rest is for a piece: see `FrameEstimator`.
        """
        from rfcore.frames.estimation import FrameEstimator
        from rfcore.plausibility import measure, require_plausible

        estimator = self._estimators.get(series)
        if estimator is None:
            estimator = FrameEstimator(rfcore.Flow.lazy(self._load, grid, times), **options)
            if check:
                steps = steps_around(step, 1, len(times))
                motion = measure([estimator.flow[index] for index in steps], grid)
                require_plausible(motion, float(np.diff(times[steps]).max()), grid)
        estimator.region = as_box(slice(*ends) for ends in region) if region else None
        estimator.top_speed, self._latest = top_speed, {}
        self._latest[token] = remember(self._estimators, series, estimator, KEPT).frame(step)
        return self._latest[token]

    def residual(self, frame: rfcore.Frame, grid: rfcore.Grid, times: np.ndarray) -> np.ndarray:
        """The residual of a flow in a frame."""
        return rfcore.time_partial_residual(rfcore.Flow.lazy(self._load, grid, times), frame)

    def cores(self, token: str | None, **options: Any) -> rfcore.Cores:
        """The cores of a frame, which is loaded unless it is the latest."""
        from rfcore.vortices.cores import cores_in_piece

        return cores_in_piece(self._latest.get(token) or self._load(0), **options)

    def join(self, pieces: list[rfcore.Cores], grid: rfcore.Grid) -> rfcore.Cores:
        """The cores of all ranks."""
        from rfcore.vortices.joining import join_pieces

        return join_pieces(pieces, grid)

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

    def load(step: int) -> Any:
        send(replies, {"need": step})
        return inbox.get()["step"]

    service = Service(load)
    while True:
        request = inbox.get()
        try:
            reply = {"result": operator.attrgetter(request.pop("operation"))(service)(**request)}
        except (RfcoreError, OSError) as error:
            reply = {"error": str(error)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__} in rfcore's worker: {error}"}
        send(replies, reply)


if __name__ == "__main__":
    # Whatever a library prints must not end up among the replies.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    serve(channel)
