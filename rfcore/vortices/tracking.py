"""From a flow to its tracks in one call."""

from __future__ import annotations

import logging
from typing import Unpack

from rfcore import defaults
from rfcore.flow import Flow
from rfcore.frames.estimation import Options, reference_frames
from rfcore.vortices.cores import vortex_cores
from rfcore.vortices.linking import link
from rfcore.vortices.results import Tracks


def track(
    flow: Flow,
    method: str = defaults.METHOD,
    *,
    min_confidence: float = defaults.MIN_CONFIDENCE,
    max_gap: int = defaults.MAX_GAP,
    **options: Unpack[Options],
) -> Tracks:
    """Find the vortices of every step and follow them.

    The options are those of `reference_frame`, `vortex_cores` and `link`.
    """
    frames = reference_frames(flow, method, **options)
    cores = (vortex_cores(frame, min_confidence=min_confidence) for frame in frames)
    tracks = link(cores, max_gap=max_gap)
    if not len(tracks):
        logging.getLogger("rfcore").warning("No vortex was found. %s", tracks.explain())
    return tracks
