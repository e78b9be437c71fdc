"""The cores of a step, from those that were found in pieces of its grid."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rfcore.grid import Grid
from rfcore.vortices.neighbours import strongest_apart
from rfcore.vortices.results import PROPERTIES, TALLY, Cores

# Cores of two pieces that are closer than this many cells are one.
SAME_PLACE = 0.1


def _once_each(parts: Sequence[dict[str, np.ndarray]], grid: Grid) -> dict[str, np.ndarray]:
    rows = {name: np.concatenate([part[name] for part in parts]) for name in PROPERTIES}
    cells = grid.to_cells(rows["position"])
    if grid.periodic:
        cells[:, 0] %= grid.shape[1]
    kept = strongest_apart(cells, rows["confidence"], SAME_PLACE)
    # As in the whole grid: by x, and then by y.
    kept = kept[np.lexsort(cells[kept].round(7).T[::-1])]
    return {name: values[kept] for name, values in rows.items()}


def join_pieces(pieces: Sequence[Cores], grid: Grid) -> Cores:
    """One list for the whole grid. A core at a seam may be in the lists of both sides."""
    faint = [cores.faint for cores in pieces if cores.faint]
    tally = {name: sum(cores.tally[name] for cores in pieces) for name in TALLY}
    return Cores(
        **_once_each([{name: getattr(c, name) for name in PROPERTIES} for c in pieces], grid),
        faint=_once_each(faint, grid) if faint else None,
        grid=grid,
        tally=tally | {"empty steps": min(tally["empty steps"], 1)},
        step=pieces[0].step,
        time=pieces[0].time,
    )
