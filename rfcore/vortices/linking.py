"""Joining the cores of successive steps into tracks."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from rfcore import defaults
from rfcore.errors import InputError
from rfcore.grid import Grid
from rfcore.vortices.matching import Rows, hosts, match
from rfcore.vortices.results import PROPERTIES, TALLY, Cores, Tracks

# Steps without data do not count as misses, but no track outlasts more of them than this.
MAX_OUTAGE = 10


def _all_rows(steps: Sequence[Cores]) -> Rows:
    """The cores and then the faint candidates of each step in turn."""
    parts = []
    for cores in steps:
        own = {name: getattr(cores, name) for name in PROPERTIES}
        for rows, sure in ((own, True), (cores.faint, False)):
            if rows:
                count = len(rows["sense"])
                when = {
                    "time": np.full(count, float(cores.time)),
                    "step": np.full(count, cores.step),
                }
                parts.append({**rows, **when, "region": (np.arange(count) + 1) * sure})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _track_numbers(steps: Sequence[Cores], rows: Rows, max_gap: int) -> np.ndarray:
    """The track of each row, in the order of their births."""
    track, times = np.full(len(rows["time"]), -1), [cores.time for cores in steps]
    firsts = np.searchsorted(rows["time"], [*times, np.inf])
    searched = np.cumsum([not cores.tally["empty steps"] for cores in steps])
    chances = np.repeat(searched, np.diff(firsts))
    longest = (MAX_OUTAGE + max_gap + 1.5) * np.median(np.diff(times)) if len(times) > 1 else 0
    ends, born = np.empty(0, dtype=int), 0
    for index, cores in enumerate(steps):
        missed = searched[index] - chances[ends] - 1
        ends = ends[(missed <= max_gap) & (cores.time - rows["time"][ends] <= longest)]
        here = np.arange(firsts[index], firsts[index + 1])
        if len(ends) and len(here):
            old, new = match(cores.grid, rows, ends, here)
            track[here[new]] = track[ends[old]]
            ends = np.delete(ends, old)
        newborn = here[track[here] < 0]
        track[newborn] = born + np.arange(len(newborn))
        ends, born = np.r_[ends, here], born + len(newborn)
    return track


def _linked(steps: Sequence[Cores], max_gap: int) -> Rows:
    """The rows with their tracks. Faint candidates count only in tracks that are mostly cores."""
    rows = _all_rows(steps)
    track, sure = _track_numbers(steps, rows, max_gap), rows["region"] > 0
    kept = sure | (2 * np.bincount(track, sure) > np.bincount(track))[track]
    if not kept.all():
        rows = {name: values[kept] for name, values in rows.items()}
        track = _track_numbers(steps, rows, max_gap)
    return {**rows, "track": track}


def _bridged(steps: Sequence[Cores], rows: Rows) -> Rows:
    """The rows by track and time, with interpolated ones for the steps that a track missed."""
    grid, times = steps[0].grid, np.array([cores.time for cores in steps])
    order = np.argsort(rows["track"], kind="stable")
    index = np.searchsorted(times, rows["time"][order])
    continues = np.diff(rows["track"][order], append=-1) == 0
    counts = np.where(continues, np.diff(index, append=0), 1)
    source = np.repeat(np.arange(len(order)), counts)
    later = np.arange(len(source)) - (counts.cumsum() - counts)[source]
    full = {name: values[order[source]] for name, values in rows.items()}

    full["interpolated"] = later > 0
    new = np.flatnonzero(later)
    before, after, at = order[source[new]], order[source[new] + 1], index[source[new]] + later[new]
    share = (times[at] - rows["time"][before]) / (rows["time"][after] - rows["time"][before])
    for name in set(PROPERTIES) - {"sense"}:
        change = rows[name][after] - rows[name][before]
        change = grid.wrapped(change, -180) if name == "position" else change
        full[name][new] += (change.T * share).T
    full["position"] = grid.wrapped(full["position"])
    full["time"][new], full["region"][new] = times[at], 0
    full["step"][new] = np.array([cores.step for cores in steps])[at]
    return full


def _record_meetings(grid: Grid, rows: Rows) -> None:
    """Note which track each one split from at its birth, and merged into at its death."""
    track = rows["track"]
    first, last = (np.diff(track, **{side: -1}) != 0 for side in ("prepend", "append"))
    rows["split_from"], rows["merged_into"] = np.full((2, len(track)), -1)
    order = np.argsort(rows["time"], kind="stable")
    by_step = np.split(order, np.flatnonzero(np.diff(rows["time"][order])) + 1)
    for earlier, later in itertools.pairwise(by_step):
        # The partner must live in both steps.
        for name, ends, others in (
            ("merged_into", earlier[last[earlier]], later[~first[later]]),
            ("split_from", later[first[later]], earlier[~last[earlier]]),
        ):
            host = hosts(grid, rows, ends, others)
            rows[name][ends] = np.where(host < 0, -1, track[host])


def link(cores_per_step: Iterable[Cores], *, max_gap: int = defaults.MAX_GAP) -> Tracks:
    """Join cores into tracks, the corelines of the vortices in space-time.

    Parameters
    ----------
    cores_per_step
        The result of `vortex_cores` for each step, in order of time.
    max_gap
        A track goes on if its vortex is missed in at most this many steps in a row. Those steps
        get interpolated rows.
    """
    steps = list(cores_per_step)
    if not steps:
        raise InputError("link needs the cores of at least one step.")
    if any(np.diff([cores.time for cores in steps]) <= 0):
        raise InputError("link needs the cores of each step once, in order of time.")
    if max_gap < 0:
        raise InputError(f"max_gap must be at least 0, not {max_gap}.")
    rows = _bridged(steps, _linked(steps, max_gap))
    _record_meetings(steps[0].grid, rows)
    tally = {name: sum(cores.tally[name] for cores in steps) for name in TALLY}
    return Tracks(**rows, grid=steps[0].grid, tally=tally, span=(steps[0].step, steps[-1].step))
