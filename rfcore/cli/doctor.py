"""``rfcore doctor``: what is found, what is missing, and how to mend it."""

from __future__ import annotations

import functools
import importlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable

import rfcore
from rfcore.cli.paraview import PROGRAMS, find_program, plugin_environment
from rfcore.errors import RfcoreError, SetupError
from rfcore.resources import DEFAULT_WEIGHTS, SAMPLE_DATA

LIBRARIES = (
    "numpy",
    "scipy",
    "torch",
    "vtkmodules",
    "pyvista",
    "pandas",
    "matplotlib",
    "safetensors",
    "xarray",
    "netCDF4",
    "zarr",
)
_REINSTALL = "Install rfcore again."
_PROBE = """
import sys
from paraview import simple
flow = simple.PVDReader(FileName=sys.argv[1])
cores = simple.VortexCoreExtraction(Input=simple.ReferenceFrameCNN(Input=flow))
cores.UpdatePipeline()
assert cores.GetDataInformation().GetNumberOfPoints() > 0, "the filters found no vortex"
print(simple.GetParaViewSourceVersion())
"""


def _library(name: str) -> str:
    return str(importlib.import_module(name).__version__)


def _weights() -> str:
    flow = rfcore.read(SAMPLE_DATA / "street_noisy.pvd")
    count = len(rfcore.vortex_cores(rfcore.reference_frame(flow, 0)))
    return f"{DEFAULT_WEIGHTS} finds {count} vortices in the sample"


def _gpu() -> str:
    import torch

    if torch.cuda.is_available():
        return str(torch.cuda.get_device_name())
    if shutil.which("nvidia-smi"):
        raise SetupError(f"there is an NVIDIA driver, but torch {torch.__version__} cannot use it.")
    return "none, so rfcore uses the CPU"


def _plugin() -> str:
    command = [find_program("pvpython"), "-c", _PROBE, str(SAMPLE_DATA / "street_noisy.pvd")]
    run = subprocess.run(
        command, env=plugin_environment(), capture_output=True, text=True, timeout=300
    )
    if run.returncode:
        raise SetupError(" ".join(run.stderr.strip().splitlines()[-3:]) or "pvpython crashed.")
    return f"the filters run in {run.stdout.strip().splitlines()[-1]}"


def _display() -> str:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        raise SetupError("there is none.")
    return "found"


def _check(name: str, test: Callable[[], str], remedy: str, *, needed: bool) -> bool:
    try:
        print(f"ok       {name}: {test()}")
    except (RfcoreError, ImportError, OSError, subprocess.TimeoutExpired) as error:
        print(f"{'BROKEN ' if needed else 'missing'}  {name}: {error} {remedy}".rstrip())
        return False
    return True


def doctor() -> int:
    """Print a line for each check. ParaView, a GPU and a display may be missing without failure."""
    print(f"rfcore {rfcore.__version__} on Python {platform.python_version()}, {sys.executable}")
    sound = [_check(n, functools.partial(_library, n), _REINSTALL, needed=True) for n in LIBRARIES]
    if all(sound):
        sound.append(_check("weights", _weights, _REINSTALL, needed=True))
        _check("GPU", _gpu, "Install a CUDA build of torch: see pytorch.org.", needed=False)
    found = {p: _check(p, functools.partial(find_program, p), "", needed=False) for p in PROGRAMS}
    if found["pvpython"] and all(sound):
        remedy = "It needs a ParaView with Python and numpy (Debian: apt install python3-paraview)."
        sound.append(_check("plugin", _plugin, remedy, needed=True))
    _check("display", _display, "For ParaView's pictures, put xvfb-run in front.", needed=False)
    return 0 if all(sound) else 1
