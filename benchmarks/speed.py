"""Time per step, from files to cores, through each interface and on several sizes of grid.

python benchmarks/speed.py [--device cuda] [--sizes 128x128,640x80]
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyvista as pv

import rfcore
from rfcore.cli.main import main as command_line
from rfcore.io.datasets import velocity_image
from rfcore.io.vtk_files import write_collection, write_dataset

STEPS = 20
IN_PARAVIEW = """
import sys, time
from paraview import simple
for _ in range(3):
    start = time.perf_counter()
    flow = simple.PVDReader(FileName=sys.argv[1])
    frames = getattr(simple, sys.argv[2])(Input=flow, Device=sys.argv[3])
    cores = simple.VortexCoreExtraction(Input=frames)
    for moment in flow.TimestepValues:
        cores.UpdatePipeline(moment)
    print(time.perf_counter() - start)
    assert frames.GetDataInformation().GetNumberOfPoints()
"""


def lattice_flow(width: int, height: int) -> rfcore.Flow:
    """A noisy lattice of vortices, 30 cells apart, in a stream."""
    y, x = np.indices((height, width), np.float32) * np.pi / 30
    phase = x - np.arange(STEPS, dtype=np.float32).reshape(-1, 1, 1) * np.pi / 30
    velocity = np.stack([2 + np.sin(phase) * np.cos(y), -np.cos(phase) * np.sin(y)], -1)
    velocity += 0.01 * np.random.default_rng(0).standard_normal(velocity.shape, np.float32)
    return rfcore.Flow(velocity, (1, 1), dt=0.5)


def write_flow(folder: Path, width: int, height: int) -> Path:
    """That flow as a .pvd series."""
    flow = lattice_flow(width, height)
    files = {moment: folder / f"{step}.vti" for step, moment in enumerate(flow.times)}
    for file, velocity in zip(files.values(), flow, strict=True):
        write_dataset(file, velocity_image(velocity, flow.grid))
    write_collection(folder / "flow.pvd", files)
    return folder / "flow.pvd"


def fastest(job: Callable[[], object]) -> float:
    """The seconds of the best of three runs."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def library(path: Path, method: str, device: str) -> None:
    for frame in rfcore.reference_frames(rfcore.read(path), method, device=device):
        rfcore.vortex_cores(frame)


def pyvista(path: Path, method: str, device: str) -> None:
    for frame in rfcore.pv.reference_frames(pv.get_reader(path), method, device=device):
        rfcore.pv.vortex_cores(frame)


def extract(path: Path, method: str, device: str) -> None:
    words = ["extract", str(path), "--method", method, "--device", device, "--overwrite"]
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as log,
    ):
        status = command_line([*words, "--out", str(path.parent / "out")])
    if status:
        sys.exit(log.getvalue())


def paraview(path: Path, method: str, device: str) -> float:
    """The seconds of the best run in pvpython, or NaN if it does not run."""
    name = {"cnn": "ReferenceFrameCNN", "linear": "ReferenceFrameLinear"}[method]
    command = [
        sys.executable,
        "-m",
        "rfcore",
        "pvpython",
        "-c",
        IN_PARAVIEW,
        str(path),
        name,
        device,
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    return np.nan if run.returncode else min(map(float, run.stdout.split()))


def main() -> None:
    """Print a table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--sizes", default="128x128,640x80,512x512")
    options = parser.parse_args()
    print(
        "| Grid | Method | Library, ms | PyVista | ParaView | `rfcore extract` |\n"
        + "|---" * 6
        + "|"
    )
    for size in options.sizes.split(","):
        with tempfile.TemporaryDirectory() as folder:
            path = write_flow(Path(folder), *map(int, size.split("x")))
            for method in ("linear", "cnn"):
                setting = (path, method, options.device)
                base, *others = (
                    fastest(functools.partial(job, *setting)) for job in (library, pyvista, extract)
                )
                others.insert(1, paraview(*setting))
                ratios = " | ".join(f"{seconds / base:.2f}x" for seconds in others)
                print(f"| {size} | {method} | {base / STEPS * 1e3:.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
