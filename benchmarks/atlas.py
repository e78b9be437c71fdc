"""The default method against an eddy atlas from py-eddy-tracker.

python benchmarks/atlas.py CURRENTS.nc ATLAS.csv

The atlas has the columns step, track, longitude, latitude, vorticity_sign and observation_flag.
"""

from __future__ import annotations

import sys

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import rfcore

DEGREES = 0.25


def main(currents: str, atlas: str) -> None:
    """Print how many of the atlas's observed eddies and links rfcore has too."""
    flow = rfcore.read(currents)
    tracks = rfcore.track(flow)
    eddies = pd.read_csv(atlas).query("observation_flag == 0").sort_values(["track", "step"])
    places = flow.grid.wrapped(eddies[["longitude", "latitude"]].to_numpy())
    # Another step or sense is far away.
    ours = KDTree(np.column_stack([tracks.position, tracks.sense, tracks.step]))
    distance, row = ours.query(np.column_stack([places, eddies.vorticity_sign, eddies.step]))
    found = distance < DEGREES
    links = found[1:] & found[:-1] & (np.diff(eddies.track) == 0) & (np.diff(eddies.step) == 1)
    daily = np.bincount(tracks.step)
    columns, rows = np.rint(flow.grid.to_cells(tracks.position)).astype(int).T
    land = np.isnan(flow[0][rows, columns % flow.grid.shape[1], 0])
    print(f"Eddies with a core of their sense within {DEGREES} degrees: {found.mean():.1%}")
    print(f"Their links that keep one track: {(np.diff(tracks.track[row]) == 0)[links].mean():.1%}")
    print(f"Rows a step: {daily.mean():.1f}, at most {daily.max()}. On land: {land.sum()}")
    print(
        f"Of those, cores above the minimum confidence: {(tracks.region > 0).sum() / len(flow):.1f}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
