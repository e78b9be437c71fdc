"""Charts of the experiments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rfcore.pictures.texture import SENSE_COLORS
from rfcore.vortices.results import Tracks


def save_distributions(path: Path, titles: Sequence[str], tables: Mapping[str, np.ndarray]) -> None:
    """For each column of the tables ``[case, column]``, its box plot for each method."""
    figure = Figure(figsize=(4 * len(titles), 3), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, len(titles), sharey=True)):
        values = [table[:, column] for table in tables.values()]
        axes.boxplot(values, orientation="horizontal", whis=(5, 95), showfliers=False)
        axes.set(xscale="log", title=titles[column])
    axes.set_yticks(range(1, len(tables) + 1), list(tables))
    figure.savefig(path, dpi=110)


def save_corelines(path: Path, results: Mapping[str, Tracks]) -> None:
    """Tracks in space-time, seen from the side: the grid's longer axis across, and time upwards."""
    figure = Figure(figsize=(10, 1.7 * len(results)), layout="constrained")
    places = figure.subplots(len(results), sharex=True, sharey=True)
    for axes, (title, tracks) in zip(places, results.items(), strict=True):
        axis = int(np.argmax([np.ptp(line) for line in tracks.grid.coordinates]))
        for rows in np.split(np.arange(len(tracks)), tracks.lengths.cumsum())[:-1]:
            color = SENSE_COLORS[tracks.sense[rows[0]]]
            axes.plot(
                tracks.position[rows, axis], tracks.time[rows], ".-", color=color, markersize=3
            )
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_ylabel("time")
    axes.set_xlabel("xy"[axis])
    figure.savefig(path, dpi=110)
