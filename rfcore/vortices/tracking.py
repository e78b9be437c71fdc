"""From a flow to its tracks in one call."""

from __future__ import annotations

import functools
import logging
from collections.abc import Sequence
from typing import Any, Unpack

from rfcore import defaults
from rfcore.cluster import map_chunks
from rfcore.flow import Flow
from rfcore.frames.estimation import FrameEstimator, Options
from rfcore.vortices.cores import vortex_cores
from rfcore.vortices.linking import link
from rfcore.vortices.results import Cores, Tracks


def _cores_of(
    flow: Flow, steps: Sequence[int], min_confidence: float, **options: Any
) -> list[Cores]:
    frames = FrameEstimator(flow, **options).frames(steps)
    return [vortex_cores(frame, min_confidence=min_confidence) for frame in frames]


def track(
    flow: Flow,
    method: str = defaults.METHOD,
    *,
    min_confidence: float = defaults.MIN_CONFIDENCE,
    max_gap: int = defaults.MAX_GAP,
    workers: int | None = None,
    scheduler: Any = None,
    **options: Unpack[Options],
) -> Tracks:
    """Find the vortices of every step and follow them.

    Parameters
    ----------
    workers, scheduler
        Share out the steps among this many processes, or on a Dask cluster: its address, or a
        client. The result is the same. A script that starts processes needs the usual
        ``if __name__ == "__main__":``.

    The other options are those of `reference_frame`, `vortex_cores` and `link`.
    """
    # This refuses bad options before any worker starts. Only the workers need the device.
    here: Options = {**options, "device": "cpu"}
    reach = FrameEstimator(flow, method, **here).reach
    job = functools.partial(_cores_of, min_confidence=min_confidence, method=method, **options)
    steps = range(len(flow))
    if workers is None and scheduler is None:
        cores = job(flow, steps)
    else:
        chunks = map_chunks(job, flow, steps, reach, scheduler, workers)
        cores = sorted((one for chunk in chunks for one in chunk), key=lambda one: one.step)
    tracks = link(cores, max_gap=max_gap)
    if not len(tracks):
        logging.getLogger("rfcore").warning("No vortex was found. %s", tracks.explain())
    return tracks
