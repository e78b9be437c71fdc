"""Time every feature, from files on, through each interface and on several sizes of grid.

python benchmarks/speed.py [--device cuda] [--sizes 128x128,640x80] [--only cnn,reading]
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import io
import json
import logging
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyvista as pv

import rfcore
from flows import fastest, lattice_flow, print_heads, print_row
from rfcore.cli.main import main as command_line
from rfcore.io import datasets
from rfcore.io.vtk_files import write_collection, write_dataset
from rfcore.pictures.figures import save_comparison


class Job(NamedTuple):
    """All stages up to the last one, with some options of the frames."""

    last: str
    options: dict[str, Any]


LINEAR = {"method": "linear"}
JOBS = {
    "reading": Job("reading", {}),
    "cnn": Job("frames", {"method": "cnn"}),
    "cnn, cores": Job("cores", {"method": "cnn"}),
    "patch-cnn": Job("frames", {"method": "patch-cnn", "stride": 16}),
    "linear": Job("frames", LINEAR),
    **{
        f"linear, {name}": Job("frames", {**LINEAR, "invariance": name})
        for name in ("translation", "similarity", "affine", "displacement")
    },
    **{
        f"linear, {name}": Job(name, LINEAR)
        for name in ("residual", "cores", "regions", "tracks", "writing", "picture")
    },
}


def write_flow(folder: Path, flow: rfcore.Flow) -> Path:
    """A flow as a .pvd series."""
    files = {moment: folder / f"{step}.vti" for step, moment in enumerate(flow.times)}
    for file, velocity in zip(files.values(), flow, strict=True):
        write_dataset(file, datasets.velocity_image(velocity, flow.grid))
    write_collection(folder / "flow.pvd", files)
    return folder / "flow.pvd"


def library(path: Path, last: str, options: dict[str, Any]) -> None:
    flow = rfcore.read(path)
    if last == "reading":
        deque(flow, 0)
    elif last == "tracks":
        rfcore.track(flow, **options)
    elif last == "picture":
        frame = rfcore.reference_frame(flow, len(flow) // 2, **options)
        save_comparison(path.with_name("picture.png"), flow[frame.step], {"Steady": frame})
    else:
        stage = {
            "frames": lambda frame: (frame.velocity, frame.parameters, frame.vorticity),
            "residual": functools.partial(rfcore.time_partial_residual, flow),
            "cores": rfcore.vortex_cores,
            "regions": lambda frame: rfcore.vortex_regions(frame, rfcore.vortex_cores(frame)),
            "writing": lambda frame: write_dataset(
                path.with_name("frame.vti"), datasets.frame_to_image(frame)
            ),
        }
        deque(map(stage[last], rfcore.reference_frames(flow, **options)), 0)  # type: ignore[call-overload]


def pyvista(path: Path, last: str, options: dict[str, Any]) -> None:
    reader: Any = pv.get_reader(path)
    if last == "reading":
        deque(rfcore.pv.to_flow(reader), 0)
    elif last == "tracks":
        rfcore.pv.track(reader, **options)
    elif last == "picture":
        image = rfcore.pv.reference_frame(reader, reader.number_time_points // 2, **options)
        rfcore.pv.plot_frame(image, off_screen=True, screenshot=path.with_name("picture.png"))
    else:
        flow = rfcore.pv.to_flow(reader)
        stage = {
            "frames": id,
            "residual": functools.partial(rfcore.pv.time_partial_residual, flow),
            "cores": rfcore.pv.vortex_cores,
            "regions": rfcore.pv.vortex_regions,
            "writing": lambda image: write_dataset(path.with_name("frame.vti"), image),
        }
        deque(map(stage[last], rfcore.pv.reference_frames(flow, **options)), 0)


def command(path: Path, last: str, options: dict[str, Any]) -> None:
    """`rfcore info`, or `rfcore extract`, which always does all stages but the residual."""
    words = ["extract", str(path), "--overwrite", "--out", str(path.parent / "out")]
    words += [f"--{name}={value}" for name, value in options.items()]
    log = io.StringIO()
    with contextlib.redirect_stdout(log), contextlib.redirect_stderr(log):
        status = command_line(["info", str(path)] if last == "reading" else words)
    if status:
        sys.exit(log.getvalue())


def paraview(path: Path, jobs: Sequence[Job], device: str, runs: int) -> list[float]:
    """The seconds of each job in pvpython."""
    script = Path(__file__).with_name("speed_in_paraview.py")
    words = [
        sys.executable,
        "-m",
        "rfcore",
        "pvpython",
        script,
        path,
        device,
        runs,
        json.dumps(jobs),
    ]
    if shutil.which("xvfb-run"):
        words = ["xvfb-run", "-a", "-s", "-screen 0 1280x1024x24 -noreset", *words]
    run = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stdout + run.stderr)
    return list(json.loads(run.stdout.splitlines()[-1]))


def compare(size: str, names: Sequence[str], device: str, folder: Path) -> None:
    """Print the rows of one size."""
    width, height = map(int, size.split("x"))
    steps, runs = (26, 3) if width * height < 10**6 else (4, 3) if width < 4000 else (2, 1)
    path = write_flow(folder, lattice_flow(width, height, steps))
    in_paraview = paraview(path, [JOBS[name] for name in names], device, runs)
    for name, filtered in zip(names, in_paraview, strict=True):
        last, options = JOBS[name]
        setting = (path, last, {**options, "device": device} if options else {})
        base, wrapped = (
            fastest(functools.partial(job, *setting), runs) for job in (library, pyvista)
        )
        count, cells = 1 if last == "picture" else steps, []
        for seconds in (wrapped, filtered):
            # Each interface draws its own kind of picture.
            over = last != "picture" and seconds > 1.3 * base + 0.015 * count
            cells.append(f"{seconds / base:.2f}" + " (over)" * over)
        has_command = last in ("reading", "frames")
        extracted = fastest(functools.partial(command, *setting), 1) if has_command else 0
        cells.append(f"{extracted / base:.1f}" * has_command)
        print_row(size.replace("x", " × "), name, f"{base / count * 1e3:.1f}", *cells)  # noqa: RUF001


def main() -> None:
    """Print a table in Markdown. "(over)" marks more than 1.3 times the library, plus 15 ms."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--sizes", default="128x128,640x80,1024x1024,4096x4096")
    parser.add_argument("--only", help="the jobs whose names end in one of these")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    names = [name for name in JOBS if name.endswith(tuple((options.only or "").split(",")))]
    with tempfile.TemporaryDirectory() as folder:
        # Imports and the weights are loaded once, whatever the size.
        small = write_flow(Path(folder), lattice_flow(64, 64, 3))
        for job in (JOBS[name] for name in names):
            for interface in (library, pyvista, command):
                interface(small, *job)
        print_heads("Grid", "Job", "Library, ms", "PyVista", "ParaView", "Command")
        for size in options.sizes.split(","):
            compare(size, names, options.device, Path(folder))


if __name__ == "__main__":
    main()
