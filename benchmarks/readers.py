"""Reading tables and meshes, against the libraries that only parse them.

python benchmarks/readers.py
"""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyvista as pv

import rfcore
from flows import fastest, lattice_flow


def tables(folder: Path, flow: rfcore.Flow) -> Iterator[tuple[str, str, float]]:
    """A PIV series against pandas' bare parse of its files."""
    nodes = np.dstack(np.meshgrid(*flow.grid.coordinates))
    files = [folder / f"B{step:05d}.txt" for step in range(len(flow))]
    for file, field in zip(files, flow, strict=True):
        table = pd.DataFrame(np.dstack([nodes, field]).reshape(-1, 4), columns=[*"xyuv"])
        table.assign(mask=0).to_csv(file, sep="\t", index=False, float_format="%.4f")
    bare = fastest(lambda: [pd.read_csv(file, sep="\t") for file in files])
    yield (
        "Reading tables",
        "`pandas.read_csv`",
        fastest(lambda: list(rfcore.read(files, dt=0.5))) / bare,
    )


def meshes(folder: Path, flow: rfcore.Flow) -> Iterator[tuple[str, str, float]]:
    """A series of triangles against PyVista's bare reading of its files."""
    mesh = pv.ImageData(dimensions=(*flow.grid.shape[::-1], 1)).triangulate()
    mesh.points[:, :2] += np.random.default_rng(0).uniform(-0.2, 0.2, (mesh.n_points, 2))
    files = [folder / f"{step}.vtu" for step in range(len(flow))]
    for file, field in zip(files, flow, strict=True):
        mesh["U"] = field.reshape(-1, 2)
        mesh.save(file)
    bare = fastest(lambda: [pv.read(file) for file in files])
    yield (
        "Reading and resampling triangles",
        "`pyvista.read`",
        fastest(lambda: list(rfcore.read(files, dt=0.5))) / bare,
    )


def main() -> None:
    """Print a table in Markdown."""
    logging.disable(logging.WARNING)
    sizes = (128, 64), (400, 300)
    rows: dict[str, str] = {}
    for width, height in sizes:
        flow = lattice_flow(width, height, 20)
        for stage in (tables, meshes):
            with tempfile.TemporaryDirectory() as folder:
                for name, against, ratio in stage(Path(folder), flow):
                    rows[name] = f"{rows.get(name, f'| {name} | {against} |')} {ratio:.2f} |"
    print("| Stage | As a ratio to |" + "".join(f" {w} x {h} |" for w, h in sizes))
    print("|---" * (2 + len(sizes)) + "|", *rows.values(), sep="\n")


if __name__ == "__main__":
    main()
