"""The life of each track, as a table."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rfcore.vortices.results import Tracks

MEDIANS = ("circulation", "radius", "peak_speed", "ellipticity", "confidence")


def _at_border(tracks: Tracks, rows: np.ndarray) -> np.ndarray:
    """Whether a vortex touches the border, or is within two steps' travel of doing so."""
    grid, position = tracks.grid, tracks.position[rows]
    cells = grid.to_cells(position)
    sizes = np.abs(grid.metric(position) * grid.spacing)
    room = np.minimum(cells, np.subtract(grid.shape[::-1], 1) - cells) * sizes
    duration = np.ptp(tracks.time) / max(np.ptp(tracks.step), 1) if len(rows) else 0
    reach = tracks.radius[rows, None] + 2 * duration * np.abs(tracks.drift[rows])
    return np.asarray((room < reach)[:, int(grid.periodic) :].any(1))


def summarise(tracks: Tracks) -> pd.DataFrame:
    """See `Tracks.summary`."""
    table, lengths = tracks.to_dataframe(), tracks.lengths
    last = lengths.cumsum() - 1
    columns = {"track": np.arange(len(lengths)), "steps": lengths, "sense": tracks.sense[last]}
    for end, rows, limit, partner, words in (
        ("birth", last + 1 - lengths, 0, "split_from", ("present", "split", "entered", "formed")),
        ("death", last, 1, "merged_into", ("present", "merged", "left", "faded")),
    ):
        other = getattr(tracks, partner)[rows]
        cases = [tracks.step[rows] == tracks.span[limit], other >= 0, _at_border(tracks, rows)]
        columns[end], columns[partner] = np.select(cases, words[:3], words[3]), other
        for name in table.columns.intersection(["time", "x", "y", "date"]):
            columns[f"{end}_{name}"] = table[name].to_numpy()[rows]
    medians = table.groupby("track")[list(MEDIANS)].median().reset_index(drop=True)
    return pd.concat([pd.DataFrame(columns), medians], axis=1)
