"""Smoke synthesis against the fine simulation, through each interface, and its peak memory.

python benchmarks/smoke_speed.py [--3d]
"""

from __future__ import annotations

import argparse
import functools
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyvista as pv

import rfcore
from flows import fastest, print_heads, print_row
from rfcore.io.datasets import add_array
from rfcore.io.vtk_files import write_collection, write_dataset
from rfcore.smoke import Smoke, Synthesis, simulate
from rfcore.smoke.building import open_repository
from rfcore.smoke.images import density_image
from rfcore.smoke.scenes import WARM_UP

SHAPES, STEPS = {2: (128, 128), 3: (32, 32, 32)}, 80
IN_PARAVIEW = """
import sys
from paraview import simple
reader = simple.PVDReader(FileName=sys.argv[1])
fine = simple.SmokeUpRes(Input=reader)
for moment in reader.TimestepValues:
    fine.UpdatePipeline(moment)
    assert fine.GetDataInformation().GetNumberOfPoints()
"""
# The command line, which then prints its peak memory in KiB.
WITH_PEAK = """
import re, sys
from rfcore.cli.main import main
assert main(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def python(*words: object) -> str:
    """Run Python, and return what it prints."""
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_input(smoke: Smoke, folder: Path, laps: int) -> Path:
    """A .pvd series that runs there and back, so that longer ones hold no more smoke."""
    files: list[Path] = []
    for sign in (1, -1):
        for density, velocity in list(smoke)[::sign]:
            image = density_image(density, smoke.grid)
            add_array(image.GetPointData(), "Velocity", sign * velocity.reshape(density.size, -1))
            files.append(folder / f"{len(files)}.vti")
            write_dataset(files[-1], image)
    listed = {k * smoke.times[1]: files[k % len(files)] for k in range(laps * len(smoke))}
    write_collection(folder / f"{laps}.pvd", listed)
    return folder / f"{laps}.pvd"


def main() -> None:
    """Print times for a step, as measured in this one run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--3d", action="store_const", const=3, default=2, dest="dimensions")
    shape = SHAPES[parser.parse_args().dimensions]
    open_repository(None, len(shape), None, "auto")
    run = simulate(shape, STEPS, fine=True)
    run[0]
    fine = fastest(lambda: run[-1], 1) / (STEPS - 1)
    coarse = fastest(lambda: simulate(shape, STEPS), 1) / (WARM_UP + STEPS)
    smoke = simulate(shape, STEPS)
    filled = np.mean([(step.density > 0.01).mean() for step in smoke])
    print(f"{run.grid}; smoke fills {filled:.0%} of it.")
    print(
        f"A step takes {1e3 * fine:.0f} ms on the fine grid, and {1e3 * coarse:.0f} on the coarse."
    )

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        series = write_input(smoke, folder, 1)
        (folder / "script.py").write_text(IN_PARAVIEW)
        upres = ("smoke", "upres", "--out", folder / "out", "--overwrite")
        interfaces: dict[str, Callable[[], object]] = {
            "Library": lambda: deque(Synthesis(smoke), 0),
            "PyVista": lambda: deque(rfcore.pv.upres_smoke(pv.get_reader(series)), 0),
            "Command line": functools.partial(python, "-m", "rfcore", *upres, series),
            "ParaView": functools.partial(
                python, "-m", "rfcore", "pvpython", folder / "script.py", series
            ),
        }
        print_heads("Interface", "ms a step", "Times as fast as the fine simulation")
        for interface, work in interfaces.items():
            step = fastest(work, 1) / STEPS
            print_row(interface, f"{1e3 * step:.0f}", f"{fine / step:.1f}")
        for laps in (1, 4) if sys.platform == "linux" else ():
            peak = python("-c", WITH_PEAK, *upres, write_input(smoke, folder, laps)).split()[-1]
            print(f"Peak memory for {laps * STEPS} steps: {int(peak) / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
